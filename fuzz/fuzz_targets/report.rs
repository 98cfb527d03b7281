//! What `rdmalat report` reads: saved runs, kernel logs and perftest's output.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = rdmalat_model::read::parse(text);
});
