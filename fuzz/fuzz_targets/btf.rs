//! BTF type information.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some(btf) = rdmalat_loadcheck::btf::Btf::parse(data) {
        assert!(btf.layouts.keys().all(|name| name.starts_with("ib_")));
    }
});
