use ib_rdma_lat::logic::{
    errno::Errno,
    fault::Stage,
    record::Record,
    report::{ErrorLine, Throttle},
    units::{Ratio, Thousandths, SECOND},
};
use proptest::prelude::*;

use crate::seeded;

#[test]
fn every_errno_of_linux_has_a_name() {
    let is_unnamed = |number: &i32| Errno(*number).to_string() == format!("E{number}");
    // Linux has left these two out.
    assert_eq!((1..=133).filter(is_unnamed).collect::<Vec<_>>(), [41, 58]);
    assert_eq!(Errno(23).to_string(), "ENFILE");
}

#[test]
fn a_slow_rate_keeps_three_significant_digits() {
    let per_second = [97_123_456_789, 123_456_789, 31_459_000, 2_718, 16, 0];
    assert_eq!(
        per_second.map(|bits| Ratio(bits, SECOND).to_string()),
        [
            "97.123",
            "0.123",
            "0.0314",
            "0.00000271",
            "0.0000000160",
            "0.000"
        ]
    );
}

#[test]
fn a_log_line_is_read_behind_any_prefix() {
    let record = Record::parse_log(
        "Dec 1 host kernel: [ 3.1] ib_rdma_lat: result run=7 p50_us=1.302 msg=\"a b=c\"\r",
    )
    .unwrap();
    assert_eq!(
        (
            record.kind,
            record.number("run"),
            record.thousandths("p50_us")
        ),
        ("result", Some(7), Some(1302))
    );
    assert_eq!((record.get("msg"), record.get("b")), (Some("a b=c"), None));
    assert_eq!(
        Record::parse_log("ib_rdma_lat: loading out-of-tree module taints kernel."),
        None
    );
}

#[test]
fn a_flood_gets_a_burst_and_then_a_line_a_second() {
    let throttle = Throttle::default();
    assert_eq!((0..1000).filter_map(|_| throttle.admit(SECOND)).count(), 32);
    assert_eq!(
        (throttle.admit(2 * SECOND), throttle.admit(2 * SECOND)),
        (Some(968), None)
    );
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn no_message_can_add_a_field_or_a_line(message in "[ -~\n\r\x1b\u{e9}]{0,40}") {
        let line = ErrorLine { stage: Stage::Options, errno: Errno::EINVAL, run: 1, message }.to_string();
        prop_assert!(line.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
        let keys: Vec<_> = Record::parse(&line).unwrap().fields().map(|field| field.0).collect();
        prop_assert_eq!(keys, ["stage", "errno", "run", "msg"]);
    }

    #[test]
    fn thousandths_read_back(value: u64) {
        prop_assert_eq!(Thousandths::parse(&Thousandths(value).to_string()), Some(Thousandths(value)));
    }
}
