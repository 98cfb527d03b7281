//! The module's options.

#![no_main]

libfuzzer_sys::fuzz_target!(|line: &str| {
    if let Err(error) = ib_rdma_lat::logic::options::Options::parse(line) {
        assert!(!error.to_string().is_empty());
    }
});
