//! The real agent, reading synthetic sysfs trees of InfiniBand nodes. Soft-RoCE cannot run IPoIB.

use std::os::unix::fs::symlink;
use std::process::Command;

use rdmalat_host::testing::{FakeMachine, FakeModule};
use serde_json::json;
use tempfile::TempDir;

use crate::{RDMALAT, column, report, stdout};

fn node(lid: usize, kernel: &str, srcversion: &str, mode: &str) -> FakeMachine {
    let machine = FakeMachine::new(kernel);
    machine.boot().load(&FakeModule::new("ib_core"));
    machine.load(&FakeModule::new("ib_ipoib").info("srcversion", srcversion));
    let device = [
        ("fw_ver", "20.39.1002"),
        ("node_guid", &format!("0000:0000:0000:{lid:04x}")),
        ("ports/1/lid", &lid.to_string()),
        ("ports/1/state", "4: ACTIVE"),
        ("ports/1/rate", "100 Gb/sec (4X EDR)"),
        ("ports/1/link_layer", "InfiniBand"),
        ("ports/1/gids/0", &format!("fe80::{lid}")),
        ("ports/1/gid_attrs/types/0", "IB/RoCE v1"),
    ];
    machine.attributes("/sys/class/infiniband/mlx5_0", &device);
    machine.mkdir("/sys/class/infiniband/mlx5_0/device/net/ib0");
    let mtu = if mode == "connected" { "65520" } else { "2044" };
    machine.attributes(
        "/sys/class/net/ib0",
        &[("type", "32"), ("mode", mode), ("mtu", mtu)],
    );
    machine
}

#[test]
fn ipoib_nodes_fold_and_their_differences_show() {
    let folder = TempDir::new().unwrap();
    let machines = [
        node(1, "6.12.0", "BBBB", "connected"),
        node(2, "6.12.0", "BBBB", "connected"),
        node(3, "6.1.0", "AAAA", "connected"),
        node(4, "6.12.0", "BBBB", "datagram"),
    ];
    for (index, machine) in machines.iter().enumerate() {
        symlink(machine.dir(), folder.path().join(format!("n{}", index + 1))).unwrap();
    }
    let run = |flags: &[&str]| {
        Command::new(RDMALAT)
            .args(["fabric", "n[1-4]", "--inventory", "--remote-path", RDMALAT])
            .args([
                "--launcher",
                "{command} --root {host}",
                "--node-timeout=600",
            ])
            .args(flags)
            .current_dir(folder.path())
            .output()
            .unwrap()
    };

    let report = report(&run(&["--json"]), 0);
    assert_eq!(
        column(&report["settings"], "nodes"),
        json!([["n1", "n2"], ["n3"], ["n4"]])
    );
    let usual = &report["settings"][0]["value"];
    for (key, value) in [
        ("stack", "inbox"),
        ("firmware", "20.39.1002"),
        ("port_rate", "100 Gb/sec (4X EDR)"),
        ("gid_type", "IB/RoCE v1"),
        ("ipoib_mode", "connected"),
        ("netdev_mtu", "65520"),
    ] {
        assert_eq!(usual[key], value);
    }
    let keys = json!([
        "ib_ipoib.build_id",
        "ib_ipoib.srcversion",
        "ipoib_mode",
        "kernel",
        "netdev_mtu"
    ]);
    assert_eq!(column(&report["differences"], "key"), keys);
    assert_eq!(report["pairs"], json!([]));

    let text = stdout(&run(&[]), 0);
    assert!(
        text.starts_with("The 4 nodes differ in 5 settings\n"),
        "{text}"
    );
    assert!(
        text.contains("n[1-2,4]") && text.contains("20.39.1002"),
        "{text}"
    );
}
