//! The native client against the native server, over the stand-in fabric.

use std::{cell::RefCell, fmt::Arguments};

use ib_rdma_lat::logic::{
    client,
    fault::{Corruption, Failure, Fault, Refusal, Stage},
    link::Clock,
    options::Role,
    plan::Plan,
    record::Record,
    report::{Audience, Output, Reporter},
    server,
    stats::BUCKETS,
};

use crate::{
    fabric::{End, Fabric, CLIENT, INJECTED, SERVER},
    parse,
};

#[derive(Default)]
struct Lines(RefCell<Vec<(Audience, String)>>);

impl Output for Lines {
    fn emit(&self, audience: Audience, line: Arguments<'_>) {
        self.0.borrow_mut().push((audience, line.to_string()));
    }

    fn is_watched(&self) -> bool {
        true
    }
}

struct Ran {
    ends: [Result<(), Failure>; 2],
    lines: Vec<(Audience, String)>,
}

impl Ran {
    fn values(&self, kind: &str, key: &str) -> Vec<&str> {
        let records = self
            .lines
            .iter()
            .map(|line| Record::parse(&line.1).unwrap());
        records
            .filter(|record| record.kind == kind)
            .filter_map(|record| record.get(key))
            .collect()
    }
}

fn run_on(fabric: &Fabric, client: &str, server: &str) -> Ran {
    let [client, server] = [client, server].map(|line| parse(&format!("timeout=120 {line}")));
    let serve = || {
        let mut end = End(fabric, SERVER);
        while fabric.state().request.is_none() && !fabric.state().client_is_done {
            end.sleep(1000);
        }
        let request = fabric.state().request;
        request.map_or(Ok(()), |request| {
            server::serve(&mut end, Plan::decode(&request).unwrap(), &server).map(drop)
        })
    };
    std::thread::scope(|scope| {
        let served = scope.spawn(serve);
        let lines = Lines::default();
        let reporter = Reporter {
            run: 1,
            options: &client,
            output: &lines,
        };
        let peer = ([192, 0, 2, 1], 18515).into();
        let measured = client::run(
            &End(fabric, CLIENT),
            peer,
            Role::Client,
            reporter,
            &mut vec![0; BUCKETS],
        );
        fabric.state().client_is_done = true;
        Ran {
            ends: [measured, served.join().unwrap()],
            lines: lines.0.take(),
        }
    })
}

fn run(client: &str) -> Ran {
    let ran = run_on(&Fabric::new(false), client, "");
    assert_eq!(ran.ends, [Ok(()); 2], "{client}");
    ran
}

#[test]
fn every_operation_runs_every_size() {
    // 64 is also the shortest control message, and 257 rounds leave a marker where the next size polls.
    for op in ["write", "write_imm", "send", "send qp=ud", "read", "reg"] {
        let ran = run(&format!("op={op} size=64,1,65,64 iters=256 warmup=1"));
        assert_eq!(ran.values("result", "size"), ["64", "1", "65", "64"]);
        assert_eq!(ran.values("result", "samples"), ["256"; 4]);
        assert_eq!(
            run(&format!("op={op} size=1,700 iters=9 verify=1")).values("result", "verified"),
            ["9"; 2]
        );
    }
}

#[test]
fn a_result_begins_with_the_promised_keys() {
    let ran = run("iters=5");
    let (audience, line) = ran.lines.last().unwrap();
    let keys: Vec<_> = Record::parse(line)
        .unwrap()
        .fields()
        .map(|field| field.0)
        .collect();
    let promised = "run role test op qp size iters samples measure min_us p50_us mean_us p99_us p999_us max_us stdev_us dev peer poll cq cpu ";
    assert!(
        keys.join(" ").starts_with(promised) && *audience == Audience::Log,
        "{line}"
    );
    assert_eq!(ran.values("result", "counters"), ["completer_retry_err:2"]);
    let buckets = ran.values("histogram", "ns").join(",");
    assert_eq!(
        buckets
            .split(',')
            .map(|bucket| bucket.split_once(':').unwrap().1.parse::<u64>().unwrap())
            .sum::<u64>(),
        5
    );
}

#[test]
fn atomics_leave_their_count_at_the_server() {
    for op in ["fetch_add", "cmp_swap"] {
        assert_eq!(
            run(&format!("op={op} size=8,8 iters=30 warmup=3 verify=1"))
                .values("result", "atomic_final"),
            ["33", "66"]
        );
    }
}

#[test]
fn streams_never_overrun_a_queue() {
    for (op, iwarp) in [
        ("write", false),
        ("read", true),
        ("send", true),
        ("write_imm", false),
    ] {
        for rest in [
            "depth=1",
            "depth=5 bidir=1",
            "depth=128",
            "depth=300 bidir=1",
        ] {
            let ran = run_on(
                &Fabric::new(iwarp),
                &format!("op={op} test=bw size=3,64 iters=700 {rest}"),
                "",
            );
            assert_eq!(ran.ends, [Ok(()); 2], "{op} {rest}");
            assert_eq!(ran.values("result", "iters"), ["700"; 2]);
            let counted: &[&str] = if op.starts_with("write_") || op == "send" {
                &["700"; 2]
            } else {
                &[]
            };
            assert_eq!(ran.values("result", "received"), counted);
        }
    }
}

#[test]
fn a_server_that_sleeps_gets_a_send_behind_each_write() {
    let ran = run_on(&Fabric::new(false), "iters=9", "poll=event");
    assert_eq!(
        (ran.ends, ran.values("result", "notify")),
        ([Ok(()); 2], vec!["send"])
    );
}

#[test]
fn corruption_is_found_at_its_round_and_offset() {
    let corruption = Corruption {
        round: 4,
        offset: 300,
    };
    for (op, victim) in [
        ("write", CLIENT),
        ("write", SERVER),
        ("send", SERVER),
        ("read", CLIENT),
        ("reg", CLIENT),
    ] {
        let fabric = Fabric::new(false);
        fabric.state().sides[victim].corrupt = (4, 300);
        let ran = run_on(&fabric, &format!("op={op} size=600 verify=1"), "");
        let fault = if victim == CLIENT {
            Fault::Corrupt(corruption)
        } else {
            Fault::Refused(Refusal::Corrupt(corruption))
        };
        assert_eq!(
            ran.ends[CLIENT],
            Err(Failure {
                stage: Stage::Verify,
                fault
            }),
            "{op}"
        );
    }
}

#[test]
fn whichever_post_fails_both_ends_stop_and_its_own_end_says_why() {
    for options in [
        "op=write iters=3 warmup=1",
        "op=send test=bw bidir=1 depth=2 iters=4",
        "op=reg verify=1 iters=2",
    ] {
        for victim in [CLIENT, SERVER] {
            for call in 1.. {
                let fabric = Fabric::new(false);
                fabric.state().sides[victim].fail_call = call;
                let ran = run_on(&fabric, options, "");
                if fabric.state().sides[victim].calls < call {
                    assert!(call > 5 && ran.ends == [Ok(()); 2]);
                    break;
                }
                // The farewell alone may fail unreported, since the result is out by then.
                let only_the_farewell = victim == CLIENT && ran.values("result", "size").len() == 1;
                assert!(
                    only_the_farewell || ran.ends[victim].unwrap_err().fault == INJECTED,
                    "{options} {call}"
                );
                assert_eq!(
                    ran.ends[1 - victim].unwrap_err().fault,
                    Fault::Disconnected,
                    "{options} {call}"
                );
            }
        }
    }
}

#[test]
fn a_stopped_run_gives_its_watcher_a_partial_result() {
    for options in ["op=write", "op=read", "test=bw depth=4"] {
        let fabric = Fabric::new(false);
        fabric.state().sides[CLIENT].stop_at_call = 50;
        let ran = run_on(&fabric, &format!("{options} iters=1000000 warmup=0"), "");
        assert_eq!(ran.ends[CLIENT], Err(Fault::Stopped.at(Stage::Measure)));
        assert_eq!(
            (ran.values("result", "partial"), ran.lines.last().unwrap().0),
            (vec!["1"], Audience::Watcher)
        );
    }
}

#[test]
fn a_run_past_the_servers_limit_is_told_so() {
    let ran = run_on(&Fabric::new(false), "iters=1000000000", "max_duration=1");
    assert_eq!(
        ran.ends[CLIENT].unwrap_err().fault,
        Fault::Refused(Refusal::Duration(1))
    );
}

#[test]
fn what_a_device_lacks_is_refused_before_connecting() {
    let fabric = Fabric::new(true);
    let failure = run_on(&fabric, "op=write_imm", "").ends[CLIENT].unwrap_err();
    assert!(matches!(
        failure,
        Failure {
            stage: Stage::Device,
            fault: Fault::Unsupported(_)
        }
    ));
    assert!(fabric.state().request.is_none());
}

#[test]
fn an_iwarp_server_that_overlooks_the_greeting_is_nudged() {
    let fabric = Fabric::new(true);
    fabric.state().sides[SERVER].overlooks = true;
    let ran = run_on(&fabric, "iters=5 timeout=20", "timeout=20");
    assert_eq!(ran.ends, [Ok(()); 2]);
}
