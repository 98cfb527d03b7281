//! Finding the device and the peer.

use ib_rdma_lat::logic::{errno::Errno, units::SECOND};

use crate::sim::{Host, World};

fn calls_of(host: &Host, name: &str) -> usize {
    host.with(|host| host.calls.iter().filter(|&&call| call == name).count())
}

#[test]
fn a_host_without_a_device_is_told_how_to_get_one() {
    let (_, [_, client]) = World::of();
    client.with(|host| host.nics[0].is_present = false);
    client
        .measure("")
        .fails("device", Errno::ENODEV, "rdma link add");
}

#[test]
fn an_address_or_a_route_that_no_device_carries_is_named() {
    let (_, [server, client]) = World::of();
    server.with(|host| host.plain_addresses.push([198, 51, 100, 1].into()));
    server.run("server_ip=198.51.100.1").fails(
        "listen",
        Errno::ENODEV,
        "no RDMA device carries an address",
    );
    client.run("server_ip=198.51.100.1").fails(
        "resolve",
        Errno::ENODEV,
        "no RDMA device carries the route",
    );
    client.measure("src_ip=192.0.2.9").fails(
        "resolve",
        Errno::EADDRNOTAVAIL,
        "192.0.2.9 cannot be bound",
    );
}

#[test]
fn a_client_tries_for_two_seconds_where_nobody_listens() {
    for protocol in ["native", "perftest", "perftest_cm"] {
        let (world, [server, client]) = World::of();
        let _elsewhere = server.serve(&format!("protocol={protocol} port=18516"));
        client.measure(&format!("protocol={protocol}")).fails(
            "connect",
            Errno::ECONNREFUSED,
            "load the server first",
        );
        assert_eq!(world.now() / SECOND, 2);
    }
}

#[test]
fn only_an_unanswered_resolution_is_repeated_and_only_until_the_timeout() {
    let (world, [server, client]) = World::of();
    let _serving = server.serve("");
    client
        .run("server_ip=192.0.2.9 timeout=5")
        .fails("resolve", Errno::EHOSTUNREACH, "ping");
    assert_eq!(
        (calls_of(&client, "resolve_address"), world.now() / SECOND),
        (5, 5)
    );
    client.with(|host| {
        host.failures
            .insert("resolve_address", (2, Errno::ETIMEDOUT))
    });
    client.measure("").succeeds();
    client.with(|host| {
        host.failures
            .insert("resolve_address", (1, Errno::ENETUNREACH))
    });
    client
        .measure("")
        .fails("resolve", Errno::ENETUNREACH, "cannot be reached");
}

#[test]
fn a_client_draws_another_port_while_tcp_holds_its_own_but_not_for_ever() {
    let (_, [server, client]) = World::of();
    let _serving = server.serve("");
    client.with(|host| host.failures.insert("connect", (32 + 3, Errno::EADDRINUSE)));
    client
        .measure("")
        .fails("connect", Errno::EADDRINUSE, "every source port");
    client.measure("").succeeds();
    assert_eq!(calls_of(&client, "connect"), 32 + 4);
}

#[test]
fn a_shortage_on_this_host_is_not_blamed_on_the_address() {
    let (_, [_, client]) = World::of();
    for errno in [Errno::ENOBUFS, Errno::ENFILE, Errno::EMFILE] {
        for call in ["bind", "resolve_address"] {
            client.with(|host| host.failures.insert(call, (1, errno)));
            client
                .measure("src_ip=192.0.2.2")
                .fails("resolve", errno, "this host is short of");
        }
    }
}

#[test]
fn dev_overrules_the_route_or_says_why_it_cannot() {
    let (_, [server, client]) = World::of();
    client.add_nic("fake1", "192.0.2.102");
    client.with(|host| host.plain_addresses.push([198, 51, 100, 2].into()));
    let serving = server.serve("");
    assert_eq!(
        client
            .measure("dev=fake1")
            .succeeds()
            .values("result", "dev"),
        ["fake1"]
    );
    assert!(serving
        .await_lines("served", 1)
        .contains(" peer=192.0.2.102 "));
    assert_eq!(
        client
            .run("role=loopback dev=fake1 iters=5")
            .values("result", "peer"),
        ["192.0.2.102"]
    );
    for options in ["dev=fake1 src_ip=192.0.2.2", "ib_port=2"] {
        client
            .measure(options)
            .fails("resolve", Errno::ENODEV, "is not reached through device");
    }
}
