//! The module's `KIND key=value` lines.

#![no_main]

use ib_rdma_lat::logic::record::Record;

libfuzzer_sys::fuzz_target!(|line: &str| {
    for record in [Record::parse(line), Record::parse_log(line)]
        .into_iter()
        .flatten()
    {
        for (key, _) in record.fields() {
            assert!(record.get(key).is_some());
            let _ = (record.number(key), record.thousandths(key));
        }
    }
});
