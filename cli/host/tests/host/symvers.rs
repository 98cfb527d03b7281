//! `Module.symvers` in every format.

use proptest::prelude::*;
use rdmalat_host::symvers::Format;
use rdmalat_host::testing::{self, FakeMachine, FakeModule};
use rdmalat_host::{Symvers, text};

const LINE: &str = "0x0000abcd\tib_x\tdrivers/ib-core\tEXPORT_SYMBOL_GPL\t\n";

#[test]
fn every_format_gives_the_same_entry() {
    use Format::*;
    for (columns, format, namespace) in [
        ("a/ib-core\tEXPORT_SYMBOL_GPL", FourColumns, None),
        (
            "NS\ta/ib-core\tEXPORT_SYMBOL_GPL",
            NamespaceThird,
            Some("NS"),
        ),
        ("\ta/ib-core\tEXPORT_SYMBOL_GPL", NamespaceThird, None),
        (
            "a/ib-core\tEXPORT_SYMBOL_GPL\tNS",
            NamespaceLast,
            Some("NS"),
        ),
        ("a/ib-core\tEXPORT_SYMBOL_GPL\t", NamespaceLast, None),
        ("a/ib-core", ThreeColumns, None),
    ] {
        let symvers = Symvers::parse(&format!("0x0000abcd\tib_x\t{columns}\n")).unwrap();
        let entry = symvers.get("ib_x").unwrap();
        assert_eq!((entry.format, &*entry.module), (format, "ib_core"));
        assert_eq!(entry.export.crc, Some(0xabcd));
        assert_eq!(entry.export.namespace.as_deref(), namespace);
        assert_eq!(entry.export.gpl_only, format != ThreeColumns);
    }
}

#[test]
fn zero_means_no_crc() {
    let crc = |line: &str| {
        Symvers::parse(line)
            .unwrap()
            .entries()
            .next()
            .unwrap()
            .export
            .crc
    };
    assert_eq!(crc(LINE), Some(0xabcd));
    assert_eq!(crc(&LINE.replace("abcd", "0000")), None);
}

#[test]
fn a_bad_line_is_named() {
    let error = Symvers::parse(&format!("{LINE}0x1 ib_y ib_core\n")).unwrap_err();
    assert!(error.0.starts_with("line 2 has 1 field"), "{error}");
    let error = Symvers::parse(&LINE.replace("0x0000abcd", "crc")).unwrap_err();
    assert!(error.0.starts_with("line 1 does not begin"), "{error}");
}

#[test]
fn saved_and_compressed_copies_read_alike() {
    let windows = format!("\u{feff}{}", LINE.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect();
    let copies: [Vec<u8>; 3] = [
        windows.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for copy in copies {
        assert_eq!(text::decode(&copy), LINE);
    }
    let machine = FakeMachine::new("4.18.0");
    machine.write("/boot/symvers-4.18.0.gz", LINE);
    assert_eq!(
        machine.kernel().symvers().unwrap().crc("ib_x"),
        Some(0xabcd)
    );
}

proptest! {
    #![proptest_config(testing::seeded!())]

    #[test]
    fn any_export_is_read_back(
        name in "[a-z_]{1,40}", crc: u32, gpl: bool, space in prop::option::of("[A-Z]{1,5}"),
    ) {
        let fake = FakeModule::new("m").export_as(&name, crc, gpl, space.as_deref());
        let symvers = Symvers::parse(&fake.symvers()).unwrap();
        prop_assert_eq!(&symvers.get(&name).unwrap().export, &fake.exports[0]);
    }
}
