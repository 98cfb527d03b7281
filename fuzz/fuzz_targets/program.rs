//! The dynamic linking tables of a program or library.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = rdmalat_doctor::Linking::parse(data);
});
