//! The choice is the same in each format that CRCs come in.

use rdmalat_host::module::VersionEncoding;
use rdmalat_host::testing::{ExportEncoding, FakeModule};

use crate::machine::*;

#[test]
fn each_symvers_format() {
    let formats = [
        "CRC\tNAME\tMODULE\tEXPORT_SYMBOL\n",
        "CRC\tNAME\t\tMODULE\tEXPORT_SYMBOL\n",
        "CRC\tNAME\tMODULE\tEXPORT_SYMBOL\t\n",
        "CRC\tNAME\tMODULE\tEXPORT_SYMBOL_GPL\tRDMA\r\n",
    ];
    for format in formats {
        let (machine, vendor) = (vendor_machine("updates"), Build::vendor());
        vendor.tree(&machine, TREE, RELEASE);
        let mut symvers = String::new();
        for module in [&vendor.ib_core, &vendor.rdma_cm] {
            for export in &module.exports {
                symvers += &format
                    .replace("CRC", &format!("{:#010x}", export.crc.unwrap()))
                    .replace("NAME", &export.name)
                    .replace("MODULE", &format!("/var/tmp/build/core/{}", module.name));
            }
        }
        machine.write(format!("{TREE}/Module.symvers"), symvers);
        assert_picks(&machine, TREE);
    }
}

#[test]
fn each_export_encoding_in_each_compression() {
    use ExportEncoding::*;
    for export_encoding in [Absolute, Relative, Table, Flags] {
        for ending in ["ko", "ko.xz", "ko.zst", "ko.gz"] {
            let machine = inbox_machine();
            let vendor = Build::vendor().map(|module| FakeModule {
                export_encoding,
                ..module
            });
            vendor.install_as(&machine, "updates", ending);
            vendor.tree(&machine, TREE, RELEASE);
            assert_picks(&machine, TREE);
        }
    }
}

#[test]
fn each_import_encoding_tells_what_a_module_was_built_for() {
    use VersionEncoding::*;
    let machine = vendor_machine("updates");
    Build::vendor().tree(&machine, TREE, RELEASE);
    let survey = survey(&machine);
    for version_encoding in [Classic, Variable, Extended] {
        for (crc, expected) in [
            (0x1111, Some(HEADERS)),
            (0x2222, Some(TREE)),
            (0x9999, None),
        ] {
            let client = FakeModule::new("client")
                .import("ib_register_client", crc)
                .import("kfree", 7);
            machine.install(
                "/client.ko",
                &FakeModule {
                    version_encoding,
                    ..client
                },
            );
            let client = rdmalat_host::Module::read(&machine.root(), "/client.ko").unwrap();
            let found = survey
                .built_for(&client)
                .and_then(|stack| stack.tree.to_str());
            assert_eq!(found, expected);
        }
    }
}
