//! `mtu`, `sl`, `gid_index`, `tos` and `inline` are honoured or refused.

use ib_rdma_lat::logic::errno::Errno;

use crate::sim::World;

#[test]
fn a_client_measures_only_on_the_path_that_it_asked_for() {
    for protocol in ["protocol=native", "protocol=perftest_cm iters=5"] {
        let (world, [server, client]) = World::of();
        let _serving = server.serve(protocol);
        client
            .measure(&format!("{protocol} mtu=1024 sl=0 gid_index=3"))
            .succeeds();
        for (asked, chosen) in [
            ("mtu=512", "mtu=1024"),
            ("sl=3", "sl=0"),
            ("gid_index=2", "gid_index=3"),
        ] {
            world.pass(1 << 30);
            let run = client.measure(&format!("{protocol} {asked}"));
            run.fails("options", Errno::EINVAL, &format!("would have {chosen} "));
            assert_eq!(run.lines("result"), [""; 0]);
        }
    }
}

#[test]
fn a_server_refuses_a_connection_on_another_path() {
    for asked in ["mtu=512", "sl=3", "gid_index=1", "tos=32"] {
        let (_, [server, client]) = World::of();
        let serving = server.serve(asked);
        client
            .measure("")
            .fails("connect", Errno::EINVAL, "that the server was given");
        serving.logs_error(1, "options", Errno::EINVAL, "would have");
    }
}

#[test]
fn a_gid_chooses_the_address_to_send_from() {
    let (_, [server, client]) = World::of();
    let serving = server.serve("");
    client.with(|host| {
        host.nics[0].addresses.push([192, 0, 2, 102].into());
        host.path.gid_index = 1;
    });
    client.measure("gid_index=1").succeeds();
    assert!(serving
        .await_lines("served", 1)
        .contains(" peer=192.0.2.102 "));
    client
        .measure("gid_index=9")
        .fails("options", Errno::EOPNOTSUPP, "is empty");
}

#[test]
fn perftest_is_not_met_at_a_lower_mtu_than_was_asked_for() {
    let (_, [server, client]) = World::of();
    let _serving = server.serve("protocol=perftest iters=5");
    client.measure("protocol=perftest mtu=4096").fails(
        "options",
        Errno::EINVAL,
        "would have mtu=1024",
    );
}

#[test]
fn an_inline_limit_that_is_not_granted_is_refused_where_it_matters() {
    let (_, [host]) = World::of();
    let run = |options| host.run(&format!("role=loopback iters=5 inline=300 {options}"));
    run("size=256").succeeds();
    run("size=300 op=read").succeeds();
    run("size=2,257").fails("options", Errno::EINVAL, "at most 256 bytes inline");
}
