//! Datagrams that are lost, late or overtaken, control messages among them.

use ib_rdma_lat::logic::{
    errno::Errno,
    units::{MILLISECOND, SECOND},
};

use crate::sim::{Host, World};

/// Whether this datagram is among `percent` of all, chosen as if at random.
fn is_among(number: u64, percent: u64) -> bool {
    (number
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .rotate_left(23)
        .wrapping_mul(number | 1)
        >> 40)
        % 100
        < percent
}

fn lossy(fate: fn(u64, u32) -> Option<u64>) -> [Host; 2] {
    let (_, hosts) = World::of();
    hosts
        .iter()
        .for_each(|host| host.with(|host| host.fate = fate));
    hosts
}

fn lost_payloads(hosts: &[Host]) -> f64 {
    let take = |host: &Host| host.with(|host| std::mem::take(&mut host.lost_payloads));
    hosts.iter().map(take).sum::<u64>() as f64
}

#[test]
fn a_latency_test_counts_each_loss_and_goes_on() {
    let hosts = lossy(|number, _| (!is_among(number, 10)).then_some(0));
    for options in ["", "poll=event", "verify=1 size=100"] {
        let serving = hosts[0].serve(options);
        let run = hosts[1].measure(&format!("op=send qp=ud iters=300 warmup=0 {options}"));
        let lost = run.succeeds().figure("lost");
        assert!(lost > 30.0 && lost == lost_payloads(&hosts), "{lost}");
        assert_eq!(run.figure("samples"), 300.0 - lost);
        // No wait for a lost one is part of a sample.
        assert!(run.figure("max_us") < 1000.0);
        serving.await_lines("served", 1);
    }
}

#[test]
fn a_stream_counts_each_loss_and_is_not_starved_of_credits() {
    let hosts = lossy(|number, _| (!is_among(number, 10)).then_some(0));
    let _serving = hosts[0].serve("");
    for options in ["depth=1", "depth=8", "depth=128", "depth=16 bidir=1"] {
        let run = hosts[1].measure(&format!(
            "op=send qp=ud test=bw iters=1000 warmup=0 {options}"
        ));
        let lost = run.succeeds().figure("lost");
        assert!(
            lost > 50.0 && lost == lost_payloads(&hosts),
            "{options}: {lost}"
        );
    }
}

#[test]
fn a_clean_link_loses_none_and_a_connection_has_no_such_key() {
    let (_, [host]) = World::of();
    let lost = |test| {
        host.run(&format!("role=loopback op=send iters=50 {test}"))
            .values("result", "lost")
    };
    assert_eq!(
        ["qp=ud", "qp=ud test=bw", "qp=rc"].map(lost),
        [vec!["0"], vec!["0"], vec![]]
    );
}

#[test]
fn every_control_message_can_be_lost() {
    let hosts = lossy(|number, len| (len != 64 || !is_among(number, 40)).then_some(0));
    let serving = hosts[0].serve("");
    for test in ["test=lat", "test=bw", "test=bw bidir=1"].repeat(7) {
        let run = hosts[1].measure(&format!("op=send qp=ud size=2,40,512 {test}"));
        assert_eq!(run.succeeds().values("result", "lost"), ["0"; 3]);
    }
    serving.await_lines("served", 21);
    assert_eq!(serving.lines("error"), [""; 0]);
}

#[test]
fn the_repeat_of_a_streams_last_message_is_no_part_of_its_time() {
    let hosts = lossy(|number, len| (len != 64 || !is_among(number, 40)).then_some(0));
    let _serving = hosts[0].serve("");
    for _ in 0..10 {
        let run = hosts[1].measure("op=send qp=ud test=bw iters=20");
        // A post takes 200 µs here.
        assert!((4000.0..7000.0).contains(&run.succeeds().figure("elapsed_us")));
    }
}

#[test]
fn a_slow_answer_is_a_sample_and_no_loss() {
    let (_, [server, client]) = World::of();
    server.with(|host| host.delay = SECOND / 2);
    let _serving = server.serve("");
    let run = client.measure("op=send qp=ud warmup=0");
    assert_eq!(
        (run.succeeds().figure("lost"), run.figure("samples")),
        (0.0, 5.0)
    );
    assert!((250e3..255e3).contains(&run.figure("min_us")));
}

#[test]
fn an_echo_that_was_overtaken_ends_no_later_round() {
    let hosts = lossy(|number, _| {
        Some(if is_among(number, 5) {
            300 * MILLISECOND
        } else {
            0
        })
    });
    hosts[0].with(|host| host.delay = 2 * MILLISECOND);
    let _serving = hosts[0].serve("");
    for options in ["", "verify=1 size=100"] {
        let run = hosts[1].measure(&format!("op=send qp=ud iters=500 {options}"));
        assert!(run.succeeds().figure("lost") > 10.0);
        assert!(run.figure("min_us") >= 1000.0, "{}", run.figure("min_us"));
    }
}

#[test]
fn a_size_of_which_nothing_passes_is_a_failure() {
    let hosts = lossy(|_, len| (len <= 500).then_some(0));
    let _serving = hosts[0].serve("timeout=2");
    for length in ["iters=5", "iters=1000000"] {
        let run = hosts[1].measure(&format!("op=send qp=ud size=501 timeout=2 {length}"));
        run.fails(
            "measure",
            Errno::ETIMEDOUT,
            "every datagram of this size was lost",
        );
        assert_eq!(run.lines("result"), [""; 0]);
    }
}
