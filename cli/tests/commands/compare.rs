//! `rdmalat compare`.

use serde_json::{Value, json};

use crate::{Folder, bandwidth_line, data, latency_line};

fn repeats(medians: &[f64]) -> String {
    medians
        .iter()
        .map(|&p50| latency_line("write", 2, p50))
        .collect()
}

fn two(a: impl AsRef<[u8]>, b: impl AsRef<[u8]>) -> Folder {
    Folder::new().with("a", a).with("b", b)
}

/// The change in the median, with a regression limit of 10%.
fn median(a: &[f64], b: &[f64], status: i32) -> Value {
    let ran =
        two(repeats(a), repeats(b)).rdmalat("compare a b --metric p50 --max-regression 10% --json");
    let document = ran.json(status);
    assert_eq!(document["passed"], status == 0);
    document["pairs"][0]["changes"][0].clone()
}

#[test]
fn a_change_beyond_the_noise_fails_only_if_it_is_worse_and_large() {
    let steady = [9.9, 10.0, 10.1];
    let slower = median(&steady, &steady.map(|time| time * 1.2), 1);
    assert_eq!(
        (&slower["verdict"], &slower["change_percent"]),
        (&json!("worse"), &json!(20.0))
    );
    assert_eq!(
        median(&steady, &steady.map(|time| time * 1.05), 0)["verdict"],
        "worse"
    );
    assert_eq!(
        median(&steady, &steady.map(|time| time * 0.5), 0)["verdict"],
        "better"
    );
    assert_eq!(median(&steady, &steady, 0)["verdict"], "within_noise");
}

#[test]
fn the_same_change_among_scattered_runs_is_noise() {
    let scattered = [7.0, 10.0, 13.0];
    assert_eq!(
        median(&scattered, &scattered.map(|time| time * 1.2), 0)["verdict"],
        "within_noise"
    );
}

#[test]
fn single_runs_are_judged_by_the_limit_alone_and_say_so() {
    let change = median(&[10.0], &[12.0], 1);
    assert_eq!(
        (&change["verdict"], &change["noise_percent"]),
        (&json!("unknown"), &Value::Null)
    );
    let text = two(repeats(&[10.0]), repeats(&[12.0]))
        .rdmalat("compare a b")
        .output(0);
    assert!(
        text.contains("+20.0%") && text.contains("--repeat"),
        "{text}"
    );
}

#[test]
fn less_bandwidth_is_the_regression() {
    let folder = two(bandwidth_line(90.0), bandwidth_line(60.0));
    assert!(
        folder
            .rdmalat("compare a b --fail-on-regression")
            .output(1)
            .contains("-33.3%  REGRESSION")
    );
    folder.rdmalat("compare b a --fail-on-regression").output(0);
}

#[test]
fn operations_and_sizes_meet_their_like() {
    let a = latency_line("write", 2, 1.0)
        + &latency_line("read", 2, 2.0)
        + &latency_line("read", 64, 4.0);
    let b = latency_line("read", 64, 5.0)
        + &latency_line("read", 2, 3.0)
        + &latency_line("write", 2, 1.0);
    let expected = "\
test,size,metric,a,b,runs_a,runs_b,change_percent,noise_percent,verdict,regression
write latency (half round trip),2,p50_us,1.000,1.000,1,1,0,,unknown,0
read latency (half round trip),2,p50_us,2.000,3.000,1,1,50,,unknown,0
read latency (half round trip),64,p50_us,4.000,5.000,1,1,25,,unknown,0
";
    assert_eq!(
        two(a, b)
            .rdmalat("compare a b --metric p50 --csv")
            .output(0),
        expected
    );
}

#[test]
fn a_missing_size_cannot_pass() {
    let folder = two(
        repeats(&[1.0]) + &latency_line("write", 64, 1.0),
        repeats(&[1.0]),
    );
    let text = folder.rdmalat("compare a b --fail-on-regression").output(1);
    assert!(
        text.contains("only in a: write latency (half round trip) at 64 B"),
        "{text}"
    );
    folder.rdmalat("compare b a --fail-on-regression").output(0);
}

#[test]
fn nothing_in_common_is_no_pass() {
    let folder = two(repeats(&[1.0]), latency_line("write", 64, 1.0));
    folder
        .rdmalat("compare a b")
        .assert_refused("b has write latency (half round trip) at size 64");
    let timed = data("perftest/read_lat_duration.txt");
    two(&timed, &timed)
        .rdmalat("compare a b --fail-on-regression")
        .assert_refused("--metric");
}

#[test]
fn perftest_compares_with_a_saved_run() {
    let folder = two(data("perftest/write_lat.txt"), data("version-1.json"));
    let document = folder.rdmalat("compare a b --metric p50 --json").json(0);
    let change = &document["pairs"][0]["changes"][0];
    assert_eq!(
        (&change["a"], &change["runs_b"]),
        (&json!(8009.64), &json!(2))
    );
}

#[test]
fn a_different_setting_is_pointed_out() {
    let mut other: Value = serde_json::from_str(&data("version-1.json")).unwrap();
    other["setting"]["mtu"] = 4096.into();
    let text = two(data("version-1.json"), other.to_string())
        .rdmalat("compare a b")
        .output(0);
    assert!(
        text.contains("note: MTU differs: 1024 against 4096"),
        "{text}"
    );
}
