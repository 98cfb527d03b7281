//! Where a server listens.

use ib_rdma_lat::logic::{errno::Errno, units::SECOND};

use crate::sim::{Host, World};

/// A host with only these devices.
fn host_with(nics: &[(&str, &str)]) -> (World, Host) {
    let (world, [host]) = World::of();
    host.with(|host| host.nics.clear());
    nics.iter()
        .for_each(|(name, address)| host.add_nic(name, address));
    (world, host)
}

#[test]
fn siw_listens_only_if_dev_names_that_very_device() {
    let (_, host) = host_with(&[("siw0", "192.0.2.1"), ("siw1", "192.0.2.2")]);
    for options in [
        "role=server",
        "server_ip=192.0.2.1",
        "role=loopback",
        "role=server protocol=perftest_cm",
    ] {
        host.run(options).fails("listen", Errno::EPERM, "port scan");
    }
    host.run("server_ip=192.0.2.1 dev=siw1")
        .fails("listen", Errno::ENODEV, "device siw1");
    for (options, expected) in [
        ("dev=siw1", "192.0.2.2%siw1"),
        ("server_ip=192.0.2.1 dev=siw0", "192.0.2.1%siw0"),
    ] {
        let _serving = host.serve(options);
        assert_eq!(host.listens_on(), [expected]);
    }
}

#[test]
fn of_two_devices_on_one_address_a_server_takes_the_one_that_is_not_siw() {
    let (_, host) = host_with(&[("siw0", "192.0.2.1"), ("rxe0", "192.0.2.1")]);
    let _serving = host.serve("server_ip=192.0.2.1");
    assert_eq!(host.listens_on(), ["192.0.2.1%rxe0"]);
}

#[test]
fn a_server_on_every_address_follows_the_host_and_says_once_that_it_leaves_siw_out() {
    let (world, host) = host_with(&[("mlx5_0", "127.0.0.1"), ("mlx5_1", "fe81::1")]);
    host.with(|host| host.plain_addresses.push([198, 51, 100, 1].into()));
    let _serving = host.serve("");
    assert_eq!(host.listens_on(), [""; 0]);

    host.add_nic("mlx5_2", "192.0.2.1");
    host.add_nic("siw0", "192.0.2.2");
    world.pass(SECOND);
    assert_eq!(host.listens_on(), ["192.0.2.1%mlx5_2"]);

    host.with(|host| host.nics[2].addresses.clear());
    host.add_nic("mlx5_3", "192.0.2.1");
    world.pass(SECOND);
    assert_eq!(host.listens_on(), ["192.0.2.1%mlx5_3"]);

    let log = host.with(|host| host.log.clone());
    assert_eq!(log.len(), 2, "{log:?}");
    assert_eq!(log[0], "listening run=1 addr=:: port=18515");
    assert!(log[1].starts_with("notice") && log[1].contains("port scan"));
}

#[test]
fn a_server_on_every_address_says_what_keeps_clients_out() {
    let (world, host) = host_with(&[("mlx5_0", "192.0.2.1"), ("mlx5_1", "fe80::1")]);
    let notices = || {
        world.pass(SECOND);
        let log = host.with(|host| host.log.clone());
        Vec::from_iter(log.into_iter().filter(|line| line.starts_with("notice")))
    };
    let _serving = host.serve("dev=mlx5_1");
    assert!(matches!(&notices()[..], [line] if line.contains("device mlx5_1")));

    // Between two of its passes over the addresses.
    world.pass(SECOND / 10);
    host.add_nic("mlx5_2", "192.0.2.2");
    let _rival = host.serve("server_ip=192.0.2.2");
    assert!(matches!(&notices()[..], [_, line] if line.contains("port 18515 is in use")));
}

#[test]
fn a_port_in_use_is_named_on_one_address_as_on_all() {
    let (_, [host]) = World::of();
    let _first = host.serve("server_ip=192.0.2.1");
    for options in ["role=server", "server_ip=192.0.2.1", "role=loopback"] {
        host.run(options)
            .fails("listen", Errno::EADDRINUSE, "port 18515 is in use");
    }
}

#[test]
fn a_server_listens_again_when_its_device_is_back() {
    let (_, [server, client]) = World::of();
    let serving = server.serve("server_ip=192.0.2.1");
    server.with(|host| host.nics[0].is_present = false);
    serving.logs_error(1, "listen", Errno::ENODEV, "removed");
    server.with(|host| host.nics[0].is_present = true);
    serving.await_lines("listening", 2);
    client.measure("").succeeds();
}
