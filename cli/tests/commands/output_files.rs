//! What an output may replace, and what becomes of one that cannot be written.

use crate::{Folder, data, latency_line};

/// It fails on any host, and sends nothing.
const FAILING_RUN: &str = "run --user --dev absent0";

#[test]
fn an_output_replaces_its_own_kind_and_no_other() {
    let exports = ["html", "svg", "hdr", "out_json_file"];
    let folder = Folder::new()
        .with("in", data("version-1.json"))
        .with("out", data("version-1.json"))
        .with("notes", "precious");
    for flag in exports {
        for _ in 0..2 {
            folder
                .rdmalat(&format!("report in --{flag} {flag}"))
                .output(0);
        }
    }
    let list = folder.rdmalat("report in out --json").output(0);
    let folder = folder.with("list", list);
    let flags = exports.into_iter().chain(["out"]);
    for flag in flags.clone() {
        let command = if flag == "out" {
            FAILING_RUN
        } else {
            "report in"
        };
        for file in flags.clone().chain(["notes", "list"]) {
            if file != flag {
                let before = folder.read(file);
                folder
                    .rdmalat(&format!("{command} --{flag} {file}"))
                    .assert_refused("would be overwritten");
                assert_eq!(folder.read(file), before);
            }
        }
    }
}

#[test]
fn an_input_is_not_replaced_under_any_name() {
    let perftest = data("perftest/write_lat.json");
    let folder = Folder::new().with("in", &perftest);
    for script in [
        "$0 report in --out_json_file ./in",
        "ln -s in link && $0 report link --out_json_file in",
        "$0 report - --out_json_file in <in",
    ] {
        folder.shell(script).assert_refused("overwritten");
        assert_eq!(folder.read("in"), perftest);
    }
}

#[test]
fn a_failed_run_is_saved_beside_an_earlier_one() {
    let folder = Folder::new().with("run.json", data("version-1.json"));
    for beside in ["run.failed.json", "run.failed-2.json"] {
        folder
            .rdmalat(&format!("{FAILING_RUN} --out run.json"))
            .assert_failed(beside);
        let saved = folder.rdmalat(&format!("report {beside} --json")).json(1);
        assert!(saved["runs"][0]["errors"][0]["msg"].is_string());
    }
    assert_eq!(folder.read("run.json"), data("version-1.json"));
}

#[test]
fn a_failed_run_takes_a_name_that_holds_nothing() {
    let folder = Folder::new().with("empty", "");
    for name in ["empty", "new"] {
        folder
            .rdmalat(&format!("{FAILING_RUN} --out {name}"))
            .output(1);
        assert!(folder.read(name).contains("rdmalat-run"));
    }
}

#[test]
fn a_report_of_nothing_but_failures_replaces_no_page() {
    let failure = "ib_rdma_lat: error stage=connect errno=ECONNREFUSED msg=\"nothing listens\"";
    let folder = Folder::new()
        .with("good", latency_line("write", 2, 1.0))
        .with("bad", failure);
    folder.rdmalat("report good --html page.html").output(0);
    let page = folder.read("page.html");
    folder
        .rdmalat("report bad --html page.html")
        .assert_failed("page.failed.html");
    assert_eq!(folder.read("page.html"), page);
    assert!(folder.read("page.failed.html").contains("nothing listens"));
}

#[test]
fn man_pages_replace_only_man_pages() {
    let folder = Folder::new();
    for _ in 0..2 {
        folder.rdmalat("man --dir .").output(0);
    }
    let folder = folder.with("rdmalat.1", "a rotated log");
    folder.rdmalat("man --dir .").assert_refused("overwritten");
    assert_eq!(folder.read("rdmalat.1"), "a rotated log");
}

#[test]
fn a_full_disk_is_a_failure_and_no_wrong_usage() {
    let folder = Folder::new().with("in", data("version-1.json"));
    for command in [
        "report in --html /dev/full",
        "report in >/dev/full",
        "compare in in --json >/dev/full",
        "run --user --dev absent0 --out /dev/full",
    ] {
        folder
            .shell(&format!("$0 {command}"))
            .assert_failed("No space left");
    }
}
