//! Streams on slow, shared and long links.

use ib_rdma_lat::driver::Driver;
use ib_rdma_lat::logic::units::{MILLISECOND, SECOND};

use crate::sim::World;

/// 32 Mbit/s.
const SLOW: u64 = 250;

#[test]
fn a_duration_ends_within_about_one_message() {
    for (test, size) in [
        ("op=write", 1 << 20),
        ("op=write warmup=0", 1 << 20),
        ("op=write bidir=1", 1 << 20),
        ("op=read", 1 << 18),
        ("op=send", 1 << 16),
        ("op=write depth=4096", 1 << 12),
    ] {
        let (world, hosts) = World::of::<2>();
        hosts
            .iter()
            .for_each(|host| host.with(|host| host.byte_time = SLOW));
        let _serving = hosts[0].serve("");
        let run = hosts[1].measure(&format!("test=bw {test} size={size} duration=1"));
        let late = run.succeeds().figure("elapsed_us") * 1e3 - SECOND as f64;
        let message = (size.max(1 << 16) * SLOW) as f64;
        assert!((0.0..1.5 * message).contains(&late), "{test}: {late}");
        assert!(world.now() < 2 * SECOND, "{test}: {}", world.now());
        let directions = 1.0 + run.figure("bidir");
        assert!(
            (0.031..=0.032).contains(&(run.figure("gbit_s") / directions)),
            "{test}"
        );
    }
}

#[test]
fn clients_that_share_a_slow_link_are_not_taken_for_silent() {
    let (world, [server, client]) = World::of();
    client.with(|host| host.byte_time = SLOW);
    let serving = server.serve("");
    let start = || client.measure("test=bw size=64k duration=5");
    // The first has the link to itself, and so fills its queue the most.
    let first = start();
    world.pass(SECOND);
    let others = [(); 15].map(|()| start());
    for run in others.iter().chain([&first]) {
        assert!(run.succeeds().figure("elapsed_us") < 6e6);
    }
    serving.await_lines("served", 16);
    assert_eq!(serving.lines("error"), [""; 0]);
}

#[test]
fn a_long_link_gets_the_whole_depth() {
    let (_, [server, client]) = World::of();
    client.with(|host| host.delay = 400 * MILLISECOND);
    let _serving = server.serve("");
    let run = client.measure("test=bw size=2 depth=64 duration=10");
    let in_flight = run.succeeds().figure("msg_s") * 0.4;
    assert!((60.0..=64.0).contains(&in_flight), "{in_flight}");
}

#[test]
fn no_sleep_is_part_of_a_stream_that_lasts_until_the_server_answers() {
    for test in ["op=write", "op=write bidir=1", "op=read bidir=1"] {
        let (_, hosts) = World::of::<2>();
        for host in &hosts {
            host.use_iwarp(&Driver::OTHER);
            host.with(|host| host.sleeps_through = true);
        }
        let _serving = hosts[0].serve("");
        for iters in 100..110 {
            let run = hosts[1].measure(&format!("test=bw {test} iters={iters}"));
            // A post takes 200 µs here, and the two ends' last messages are posts too.
            let extra = run.succeeds().figure("elapsed_us") - 200.0 * f64::from(iters);
            assert!(extra < 650.0, "{test}: {extra}");
        }
    }
}
