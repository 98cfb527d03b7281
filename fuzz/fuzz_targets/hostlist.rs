//! Host lists and host files.

#![no_main]

use rdmalat_fabric::hostlist;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for hosts in [hostlist::expand(text), hostlist::expand_file(text)]
        .into_iter()
        .flatten()
    {
        // ssh would take such a name for an option.
        assert!(hosts.iter().all(|host| !host.starts_with('-')));
    }
});
