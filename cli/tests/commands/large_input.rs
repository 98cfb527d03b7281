//! Logs are read as streams, and what is past a limit is refused.

use std::fs::File;

use crate::{Folder, latency_line};

#[test]
fn a_log_may_be_larger_than_the_memory() {
    let folder = Folder::new()
        .with("other", "x".repeat(4000))
        .with("last", latency_line("write", 2, 1.302));
    let script = "{ yes $(cat other) | head -n 12000; cat last; } | \
                  (ulimit -d 32768 && exec $0 report -)";
    assert!(folder.shell(script).output(0).contains("1.302"));
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let folder = Folder::new();
    let file = File::create(folder.0.path().join("huge")).unwrap();
    file.set_len((1 << 30) + 1).unwrap();
    for command in ["report huge", "report - <huge", "compare huge huge"] {
        folder
            .shell(&format!("ulimit -d 32768 && exec $0 {command}"))
            .assert_refused("larger than 1 GiB");
    }
}

#[test]
fn an_endless_input_is_refused() {
    let capped = "(ulimit -d 131072 && exec $0 report -)";
    Folder::new()
        .shell(&format!("{capped} </dev/zero"))
        .assert_refused("it is binary");
    Folder::new()
        .shell(&format!("yes 'error stage=connect' | {capped}"))
        .assert_refused("more than 100000 results and errors");
}

#[test]
fn a_compressed_log_is_read_and_its_damaged_lines_are_counted() {
    let log = "\r\n\r".to_owned()
        + &"ib_rdma_lat: result size=two\r\n".repeat(8)
        + &latency_line("write", 2, 1.302);
    let ran = Folder::new()
        .with("log", log)
        .shell("gzip log && $0 report log.gz");
    assert!(
        ran.stderr.starts_with("rdmalat: warning: log.gz: line 3 ")
            && ran.stderr.ends_with("and 3 more\n"),
        "{ran:?}"
    );
    assert!(ran.output(0).contains("1.302"));
}
