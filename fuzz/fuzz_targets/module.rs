//! A module's ELF file: sections, symbol versions, exports and signature.

#![no_main]

use rdmalat_host::Module;
use rdmalat_host::compression::Compression;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if Compression::detect(data) != Compression::None {
        return;
    }
    if let Ok(module) = Module::parse("fuzz.ko".as_ref(), data.to_vec()) {
        assert!(module.imports.is_sorted_by_key(|import| &import.name));
        assert!(
            module
                .exports
                .iter()
                .all(|export| module.export(&export.name).is_some())
        );
    }
});
