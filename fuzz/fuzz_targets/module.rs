//! A module's ELF file: sections, symbol versions, exports and signature.

#![no_main]

use rdmalat_host::ModuleImage;
use rdmalat_host::compression::Compression;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if Compression::detect(data) != Compression::None {
        return;
    }
    let image = ModuleImage::from_bytes("fuzz.ko", data.to_vec());
    if let Ok(module) = image.and_then(|image| image.module()) {
        assert!(module.imports.is_sorted_by_key(|import| &import.name));
        assert!(
            module
                .exports
                .iter()
                .all(|export| module.export(&export.name).is_some())
        );
    }
});
