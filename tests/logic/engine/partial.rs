//! Whatever ends a run, what it measured is kept.

use ib_rdma_lat::logic::{
    engine::platform::Capabilities, errno::Errno, record::Record, units::SECOND,
};

use super::ENDLESS;
use crate::sim::{Host, World};

const TESTS: [&str; 4] = [
    "op=write",
    "op=read",
    "test=bw depth=4",
    "test=bw op=send qp=ud",
];

fn logged_kinds(host: &Host) -> Vec<String> {
    let kind = |line: &String| Record::parse(line).unwrap().kind.to_owned();
    host.with(|host| host.log.iter().map(kind).collect())
}

#[test]
fn a_stopped_run_keeps_its_samples_while_the_others_go_on() {
    let (_, [server, client]) = World::of();
    let serving = server.serve("");
    let runs = TESTS.map(|it| client.measure(&format!("{it} {ENDLESS} warmup=0")));
    client.measure("op=fetch_add warmup=0").succeeds();
    assert!(serving.await_lines("served", 1).contains(" op=fetch_add "));
    for run in &runs {
        run.await_lines("progress", run.lines("progress").len() + 1);
        run.stop();
        run.fails("measure", Errno::EINTR, "stopped");
        assert_eq!(run.values("result", "partial"), ["1"]);
    }
}

#[test]
fn the_log_gets_them_under_another_kind_when_the_server_goes() {
    for test in TESTS {
        let (_, [server, client]) = World::of();
        let (serving, run) = (
            server.serve(""),
            client.measure(&format!("{test} {ENDLESS}")),
        );
        let progress = run.await_lines("progress", 2);
        drop(serving);
        run.fails("measure", Errno::ECONNRESET, "192.0.2.1");
        let done = Record::parse(&progress).unwrap().number("done").unwrap();
        assert!(run.figure("samples") > done as f64 / 2.0 && run.figure("partial") == 1.0);
        assert_eq!(logged_kinds(&client), ["partial", "error"]);
        assert_eq!(run.lines("partial"), [""; 0]);
        assert_eq!(
            run.values("result", "counts") == ["sent"],
            test.contains("qp=ud")
        );
    }
}

#[test]
fn a_platform_without_a_log_of_its_own_tells_of_them_once() {
    let (_, [server, client]) = World::of();
    client.with(|host| host.capabilities = Capabilities::USER);
    let (serving, run) = (server.serve(""), client.measure(ENDLESS));
    run.await_lines("progress", 1);
    drop(serving);
    assert_eq!(run.finish().figure("partial"), 1.0);
    assert_eq!(logged_kinds(&client), ["error"]);
}

#[test]
fn the_silence_that_ends_a_stream_is_no_part_of_its_rate() {
    let (_, [server, client]) = World::of();
    let (_serving, run) = (
        server.serve(""),
        client.measure(&format!("test=bw {ENDLESS}")),
    );
    run.await_lines("progress", 4);
    client.with(|host| host.is_cut_off = true);
    run.fails("measure", Errno::ETIMEDOUT, "silent for 10 s");
    assert!(run.figure("elapsed_us") * 1e3 < 2.0 * SECOND as f64);
    // A post takes 200 µs here.
    assert!((4800.0..=5000.0).contains(&run.figure("msg_s")));
}

#[test]
fn no_failed_call_after_the_first_round_costs_the_samples() {
    let options = "op=read warmup=0";
    let calls = {
        let (_, [server, client]) = World::of();
        let _serving = server.serve("server_ip=192.0.2.1");
        client.measure(options).succeeds();
        client.with(|host| host.calls.len())
    };
    let mut kept = Vec::new();
    for call in 1..=calls {
        let (world, [server, client]) = World::of();
        let _serving = server.serve("server_ip=192.0.2.1");
        client.with(|host| host.breakpoint = call);
        let run = client.measure(options);
        world.await_state(|| client.with(|host| host.calls.len() >= call));
        client.with(|host| host.failure = Some(Errno::ENOMEM));
        let samples = run.finish().values("result", "samples").pop();
        kept.push(samples.map_or(0, |samples| samples.parse().unwrap()));
    }
    assert!(kept.is_sorted(), "{kept:?}");
    kept.dedup();
    assert_eq!(kept, [0, 1, 2, 3, 4, 5]);
}
