//! Module files in every encoding, and broken ones.

use proptest::prelude::*;
use rdmalat_host::Module;
use rdmalat_host::compression::{self, Compression};
use rdmalat_host::module::{Signature, VersionEncoding};
use rdmalat_host::testing::{self, Architecture, Endianness, ExportEncoding, FakeModule};

const PROCESSORS: [(Architecture, Endianness); 4] = [
    (Architecture::X86_64, Endianness::Little),
    (Architecture::I386, Endianness::Little),
    (Architecture::PowerPc64, Endianness::Big),
    (Architecture::PowerPc, Endianness::Big),
];
const VERSION_ENCODINGS: [VersionEncoding; 3] = [
    VersionEncoding::Classic,
    VersionEncoding::Variable,
    VersionEncoding::Extended,
];

fn sample() -> FakeModule {
    FakeModule::new("demo")
        .built_for("6.8.0-84-generic")
        .info("depends", "ib_core,nvme-fabrics")
        .import("ib_create_cq", 0x1122_3344)
        .import("rdma_connect", 0xffff_fffe)
        .export("demo_any", 0xa1b2_c3d4)
        .export_as("demo_gpl", 0x0102_0304, true, Some("DEMO"))
}

fn parse(bytes: Vec<u8>) -> rdmalat_host::Result<Module> {
    Module::parse("demo.ko".as_ref(), bytes)
}

#[test]
fn imports_read_alike_in_every_encoding_on_every_processor() {
    for version_encoding in VERSION_ENCODINGS {
        for architecture in PROCESSORS {
            let fake = FakeModule {
                version_encoding,
                architecture,
                ..sample().import("module_layout", 7)
            };
            let module = parse(fake.bytes()).unwrap();
            assert_eq!(module.imports, sample().imports, "{fake:?}");
            assert_eq!(module.versions["module_layout"], 7);
            assert_eq!(module.version_encoding, Some(version_encoding));
        }
    }
}

#[test]
fn exports_read_alike_in_every_encoding_on_every_processor() {
    use ExportEncoding::*;
    for export_encoding in [Absolute, Relative, Table, Flags] {
        for architecture in PROCESSORS {
            let fake = FakeModule {
                export_encoding,
                architecture,
                ..sample()
            };
            let module = parse(fake.bytes()).unwrap();
            assert_eq!(module.exports, fake.exports, "{fake:?}");
        }
    }
}

#[test]
fn extended_tables_outrank_the_classic_one() {
    let mut fake = sample();
    fake.version_encoding = VersionEncoding::Extended;
    let mut stale = [9u64.to_le_bytes().as_slice(), b"ib_create_cq"].concat();
    stale.resize(64, 0);
    fake.sections.push(("__versions".into(), stale));
    let module = parse(fake.bytes()).unwrap();
    assert_eq!(module.versions["ib_create_cq"], 0x1122_3344);
}

#[test]
fn every_compression_is_told_by_content() {
    let plain = parse(sample().bytes()).unwrap();
    let xz = |kernel_check| Compression::Xz { kernel_check };
    let packed = |name| testing::compress_for(name, &sample().bytes());
    for (bytes, compression) in [
        (packed("a.gz"), Compression::Gzip),
        (packed("a.zst"), Compression::Zstd),
        (packed("a.xz"), xz(true)),
        (testing::xz_with_crc64(&sample().bytes()), xz(false)),
    ] {
        let cut = parse(bytes[..bytes.len() / 2].to_vec()).unwrap_err();
        assert!(cut.to_string().contains("truncated or corrupt"), "{cut}");
        let expected = Module {
            compression,
            ..plain.clone()
        };
        assert_eq!(parse(bytes).unwrap(), expected);
    }
}

#[test]
fn a_file_that_decompresses_past_the_limit_is_refused() {
    for name in ["a.gz", "a.xz", "a.zst"] {
        let packed = testing::compress_for(name, &vec![0; (1 << 20) + 1]);
        let error = compression::decompress(packed, 1 << 20).unwrap_err();
        assert_eq!(error.0, "decompresses past the limit of 1 MiB");
    }
    let huge_window = vec![0x28, 0xb5, 0x2f, 0xfd, 0, 0xf8, 1, 0, 0];
    let error = compression::decompress(huge_window, 1 << 20).unwrap_err();
    assert!(error.0.contains("window"), "{error}");
}

#[test]
fn xz_streams_may_follow_each_other_but_not_ask_for_a_huge_dictionary() {
    let packed = testing::compress_for("a.xz", b"log\n");
    assert_eq!(
        compression::decompress(packed.repeat(2), 99).unwrap(),
        b"log\nlog\n"
    );
    // The block's header follows the stream's 12 bytes: its dictionary's size, and its checksum.
    let mut greedy = packed;
    greedy[16] = 40;
    let mut sum = flate2::Crc::new();
    sum.update(&greedy[12..20]);
    greedy[20..24].copy_from_slice(&sum.sum().to_le_bytes());
    let error = compression::decompress(greedy, 99).unwrap_err();
    assert!(error.0.contains("memory limit"), "{error}");
}

#[test]
fn modinfo_and_signature_are_described() {
    let module = parse(sample().signed_by("Site key").bytes()).unwrap();
    assert_eq!(module.release(), Some("6.8.0-84-generic"));
    assert_eq!(module.depends(), ["ib_core", "nvme_fabrics"]);
    assert_eq!(module.build_id.as_ref().map(String::len), Some(16));
    assert!(module.is_gpl_compatible() && !module.is_stub() && !module.is_in_tree());
    let expected = Signature {
        signer: Some("Site key".into()),
        key: Some("2a".into()),
    };
    assert_eq!(module.signature, Some(expected));
    assert_eq!(parse(sample().bytes()).unwrap().signature, None);
}

#[test]
fn every_truncation_is_an_error_that_names_the_file() {
    let bytes = sample().bytes();
    for length in 0..bytes.len() {
        let error = parse(bytes[..length].to_vec()).unwrap_err();
        assert!(error.to_string().starts_with("demo.ko: "), "{error}");
    }
}

proptest! {
    #![proptest_config(testing::seeded!())]

    #[test]
    fn any_imports_survive_every_encoding(
        imports in prop::collection::btree_map("[a-z][a-z_]{0,50}", prop_oneof![1..80u32, 1..u32::MAX], 1..8),
        version_encoding in prop::sample::select(&VERSION_ENCODINGS[..]),
        architecture in prop::sample::select(&PROCESSORS[..]),
    ) {
        let empty = FakeModule { version_encoding, architecture, ..FakeModule::new("m") };
        let fake = imports.iter().fold(empty, |fake, (name, &crc)| fake.import(name, crc));
        prop_assert_eq!(parse(fake.bytes()).unwrap().versions, imports);
    }

    #[test]
    fn corruption_gives_an_error_or_a_searchable_module(
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..20),
    ) {
        let mut bytes = sample().signed_by("key").bytes();
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        if let Ok(module) = parse(bytes) {
            prop_assert!(module.imports.is_sorted_by_key(|import| &import.name));
            prop_assert!(module.exports.iter().all(|e| module.export(&e.name).is_some()));
        }
    }
}
