//! Telling xz, zstd and gzip apart, and keeping to the limit.

#![no_main]

const LIMIT: u64 = 1 << 20;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(plain) = rdmalat_host::compression::decompress(data.to_vec(), LIMIT) {
        assert!(plain.len() as u64 <= LIMIT || plain == data);
    }
});
