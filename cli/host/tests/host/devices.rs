//! Devices in sysfs.

use rdmalat_host::devices;
use rdmalat_host::testing::FakeMachine;

#[test]
fn a_roce_port_has_its_gids_and_the_mtu_that_fits_its_interface() {
    let machine = FakeMachine::new("k");
    machine.attributes("/sys/class/net/eth0", &[("mtu", "1500"), ("type", "1")]);
    machine.attributes(
        "/sys/class/infiniband/rxe0/ports/1",
        &[
            ("state", "4: ACTIVE"),
            ("link_layer", "Ethernet"),
            ("gids/0", "0000:0000:0000:0000:0000:0000:0000:0000"),
            ("gids/10", "0000:0000:0000:0000:0000:ffff:c000:0201"),
            ("gid_attrs/types/10", "RoCE v2"),
            ("gid_attrs/ndevs/10", "eth0"),
        ],
    );
    let port = &devices::list(&machine.root())[0].ports[0];
    assert!(port.is_active());
    assert_eq!(
        (port.mtu, port.gids.len(), port.gids[0].index),
        (Some(1024), 1, 10)
    );
    assert_eq!(port.gids[0].address().to_string(), "192.0.2.1");
    assert_eq!(port.interfaces[0].ipoib_mode, None);
}

#[test]
fn an_outline_stops_at_the_first_gid_and_still_knows_the_mtu() {
    let machine = FakeMachine::new("k");
    machine.attributes("/sys/class/net/eth0", &[("mtu", "9000")]);
    machine.attributes(
        "/sys/class/infiniband/rxe0/ports/1",
        &[
            ("link_layer", "Ethernet"),
            ("gids/0", "::"),
            ("gids/2", "fe80::1"),
            ("gid_attrs/ndevs/2", "eth0"),
            ("gids/10", "::ffff:192.0.2.1"),
        ],
    );
    let root = machine.root();
    let port = &devices::outline(&root, "rxe0").unwrap().ports[0];
    assert_eq!((port.mtu, port.gids.len()), (Some(4096), 1));
    assert_eq!(devices::list(&root)[0].ports[0].gids.len(), 2);
    assert_eq!(devices::outline(&root, "rxe1"), None);
}

#[test]
fn an_infiniband_port_has_its_lid_and_its_own_ipoib_interface() {
    let machine = FakeMachine::new("k");
    let device = "/sys/class/infiniband/mlx4_0";
    machine
        .attributes(device, &[("fw_ver", "2.42.5000"), ("ports/1/lid", "0x0")])
        .attributes(
            device,
            &[("ports/2/lid", "0x1a"), ("ports/2/lid_mask_count", "1")],
        )
        .link(format!("{device}/device/driver"), "../../drivers/mlx4_core")
        .mkdir(format!("{device}/device/net/ib1"))
        .attributes(
            "/sys/class/net/ib1",
            &[("type", "32"), ("dev_port", "1"), ("mode", "connected")],
        );
    let device = &devices::list(&machine.root())[0];
    assert_eq!(device.driver.as_deref(), Some("mlx4_core"));
    assert_eq!(device.firmware.as_deref(), Some("2.42.5000"));
    let [first, second] = &device.ports[..] else {
        panic!("{device:?}")
    };
    assert_eq!((second.lid, second.lmc), (Some(26), Some(1)));
    assert_eq!(
        second.interfaces[0].ipoib_mode.as_deref(),
        Some("connected")
    );
    assert_eq!(first.interfaces, []);
}
