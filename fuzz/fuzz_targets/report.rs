//! What `rdmalat report` reads: saved runs, kernel logs and perftest's output.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = rdmalat_model::read::parse(bytes);
});
