//! perftest's protocols, with the engine at both ends. `tests/vm` has perftest itself at one.

use ib_rdma_lat::driver::Driver;
use ib_rdma_lat::logic::{
    engine::{
        platform::{Capabilities, Socket},
        Platform,
    },
    errno::Errno,
    units::SECOND,
};

use super::ENDLESS;
use crate::sim::World;

const PROTOCOLS: [&str; 2] = ["protocol=perftest", "protocol=perftest_cm"];

#[test]
fn every_tool_runs_in_the_kernel_and_in_user_space() {
    for capabilities in [Capabilities::KERNEL, Capabilities::USER] {
        for protocol in PROTOCOLS {
            // The end that answers, and a warm-up, each cost a sample.
            for (test, measured, answered) in [
                ("op=write", "18", "19"),
                ("op=send", "19", "18"),
                ("op=read", "19", ""),
                ("op=fetch_add", "19", ""),
                ("op=cmp_swap", "19", ""),
                ("test=bw size=512", "", ""),
            ] {
                let (_, hosts) = World::of::<2>();
                hosts
                    .iter()
                    .for_each(|host| host.with(|host| host.capabilities = capabilities));
                let options = format!("{protocol} {test} iters=20");
                let (serving, run) = (hosts[0].serve(&options), hosts[1].measure(&options));
                assert_eq!(
                    run.succeeds().values("result", "iters"),
                    ["20"],
                    "{options}"
                );
                assert!(serving.await_lines("served", 1).contains(" iters=20 "));
                let samples = [&run, &serving].map(|end| end.values("result", "samples").concat());
                assert_eq!(samples, [measured, answered], "{options}");
            }
        }
    }
}

#[test]
fn all_sizes_run_on_one_connection() {
    let (_, [server, client]) = World::of();
    let options = "protocol=perftest size=all iters=5";
    let (serving, run) = (server.serve(options), client.measure(options));
    assert_eq!(run.succeeds().lines("result").len(), 23);
    assert!(serving.await_lines("result", 23).contains(" size=8388608 "));
}

#[test]
fn infiniband_needs_neither_ipoib_nor_rdma_cm() {
    for has_rdma_cm in [true, false] {
        let (_, hosts) = World::of::<2>();
        for (host, lid) in hosts.iter().zip(7..) {
            host.with(|host| {
                host.plain_addresses = std::mem::take(&mut host.nics[0].addresses);
                (host.nics[0].facts.lid, host.has_rdma_cm) = (Some(lid), has_rdma_cm);
                host.capabilities = Capabilities::USER;
            });
        }
        let _serving = hosts[0].serve("protocol=perftest iters=5");
        hosts[1].measure("protocol=perftest sl=3").succeeds();
        let path = hosts[1].with(|host| host.last_manual_path).unwrap();
        assert_eq!((path.lid, path.gids, path.service_level), (7, None, 3));
        assert!(hosts[1].measure("").finish().outcome().unwrap().is_err());
    }
}

#[test]
fn the_gid_is_the_routes_and_only_the_kernel_is_given_the_next_hop() {
    for (server_ip, has_rdma_cm, capabilities, index, mac) in [
        ("192.0.2.1", true, Capabilities::KERNEL, 3, [2; 6]),
        ("2001:db8::1", true, Capabilities::KERNEL, 1, [2; 6]),
        ("2001:db8::1", false, Capabilities::USER, 3, [0; 6]),
    ] {
        let (_, hosts) = World::of::<2>();
        for host in &hosts {
            host.with(|host| (host.has_rdma_cm, host.capabilities) = (has_rdma_cm, capabilities));
        }
        let _serving = hosts[0].serve("protocol=perftest iters=5");
        hosts[1]
            .measure(&format!("protocol=perftest server_ip={server_ip}"))
            .succeeds();
        let path = hosts[1].with(|host| host.last_manual_path).unwrap();
        assert_eq!((path.gids.unwrap().0, path.mac), (index, mac));
    }
}

#[test]
fn overrides_are_used_or_refused() {
    let (_, [server, client]) = World::of();
    let serving = server.serve("protocol=perftest iters=5");
    let run = client.measure("protocol=perftest gid_index=2 mtu=512 tos=96");
    assert_eq!(
        [run.succeeds(), &serving].map(|end| end.values("result", "mtu")),
        [["512"]; 2]
    );
    let path = client.with(|host| host.last_manual_path).unwrap();
    assert_eq!(
        (path.gids.unwrap().0, path.mtu, path.traffic_class),
        (2, 512, 96)
    );
    client.measure("protocol=perftest gid_index=99").fails(
        "options",
        Errno::EOPNOTSUPP,
        "gid_index",
    );
    client.measure("protocol=perftest gid_index=0").fails(
        "handshake",
        Errno::EOPNOTSUPP,
        "choose alike",
    );
}

#[test]
fn a_count_that_differs_is_named() {
    let (_, [server, client]) = World::of();
    let _serving = server.serve("protocol=perftest iters=5");
    let run = client.measure("protocol=perftest iters=9 timeout=1");
    run.fails(
        "measure",
        Errno::ETIMEDOUT,
        "-s and -n match op=write test=lat size=2 iters=9",
    );
}

#[test]
fn a_version_that_we_cannot_talk_to_is_named() {
    let (_, [server, client]) = World::of();
    let serving = server.serve("protocol=perftest");
    let cases: [(&[u8; 16], _, _); 2] = [
        (
            b"6.28\0\0\0\0\0\0\0\0\0\0\0\0",
            Errno::EPROTONOSUPPORT,
            "version 6.28 and this end 6.24",
        ),
        (b"GET / HTTP/1.1\r\n", Errno::EPROTO, "not perftest's"),
    ];
    for (index, (greeting, errno, part)) in cases.into_iter().enumerate() {
        let mut socket = client
            .by_hand()
            .platform
            .socket_for([192, 0, 2, 1].into())
            .unwrap();
        assert_eq!(socket.connect(([192, 0, 2, 1], 18515).into()), Ok(true));
        socket.send(greeting).unwrap();
        serving.logs_error(index + 1, "handshake", errno, part);
    }
}

#[test]
fn allow_and_max_duration_hold() {
    for protocol in PROTOCOLS {
        let (world, [server, client, stranger]) = World::of();
        let options = format!("{protocol} {ENDLESS} timeout=1");
        let serving = server.serve(&format!("{options} allow=192.0.2.2 max_duration=1"));
        let _run = client.measure(&options);
        serving.logs_error(1, "measure", Errno::ETIME, "limit of 1 s");
        assert_eq!(world.now() / SECOND, 1);
        let refused = stranger.measure(&options);
        serving.logs_error(2, "connect", Errno::EACCES, "peer=192.0.2.3");
        assert!(refused.finish().outcome().unwrap().is_err());
    }
}

#[test]
fn iwarp_needs_rdma_cm() {
    let (_, [server, client]) = World::of();
    server.use_iwarp(&Driver::SIW);
    client.use_iwarp(&Driver::SIW);
    client
        .measure("protocol=perftest")
        .fails("device", Errno::EOPNOTSUPP, "perftest_cm");
    let _serving = server.serve("protocol=perftest_cm iters=5 dev=fake0");
    client.measure("protocol=perftest_cm").succeeds();
}
