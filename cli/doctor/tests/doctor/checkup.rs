//! The whole-machine check.

use rdmalat_host::testing::FakeMachine;

use crate::support::*;

const EMPTY_GID: &str = "0000:0000:0000:0000:0000:0000:0000:0000";
const IPV4_GID: &str = "0000:0000:0000:0000:0000:ffff:c000:0201";

fn port(machine: &FakeMachine, device: &str, values: &[(&str, &str)]) {
    machine.attributes(&format!("/sys/class/infiniband/{device}/ports/1"), values);
}

#[test]
fn a_sound_machine_is_described_and_has_no_finding() {
    let machine = vendor_machine();
    machine.boot().load(&vendor_core());
    port(
        &machine,
        "mlx5_0",
        &[
            ("state", "4: ACTIVE"),
            ("link_layer", "InfiniBand"),
            ("lid", "0x7"),
        ],
    );
    port(
        &machine,
        "mlx5_1",
        &[("state", "1: DOWN"), ("link_layer", "InfiniBand")],
    );
    machine
        .mkdir("/sys/class/infiniband/mlx5_0/device/net/ib0")
        .attributes(
            "/sys/class/net/ib0",
            &[("type", "32"), ("mode", "connected"), ("mtu", "65520")],
        )
        .write(
            "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c",
            [6, 0, 0, 0, 1],
        );
    let report = doctor(&machine, &[]);
    assert_clean(&report);
    assert_says(
        &report,
        &[
            &format!("Stack MLNX_OFED ({TREE}); certain"),
            "mlx5_0 port 1: ACTIVE, InfiniBand, LID 7 LMC 0, on ib0 with MTU 65520 in IPoIB connected mode",
            "Secure Boot is on",
            "suit ib_rdma_lat.ko",
        ],
    );
}

#[test]
fn every_installed_rdma_user_is_judged() {
    let machine = vendor_machine();
    machine
        .install("kernel/fs/ksmbd.ko", &client("ksmbd", INBOX))
        .install("kernel/fs/ext4.ko", &module("ext4"))
        .install("extra/good.ko", &client("good", VENDOR))
        .install("extra/orphan.ko", &module("orphan").import("ib_gone", 1))
        .install(
            "extra/siw.ko",
            &module("siw").info("description", "siw dummy kernel module"),
        )
        .install("extra/cut.ko", &module("cut"))
        .depmod()
        .write(machine.modules_dir().join("extra/cut.ko"), "\x7fELF")
        .install("extra/late.ko", &client("late", VENDOR));
    let report = doctor(&machine, &[]);
    assert_eq!(
        ids(&report),
        [
            "corrupt",
            "crc-mismatch",
            "missing-symbol",
            "stub",
            "stale-index"
        ]
    );
}

#[test]
fn many_faults_of_one_kind_are_abridged_in_text_only() {
    let machine = vendor_machine();
    for name in ["a", "b", "c", "d", "e"] {
        machine.install(&format!("kernel/{name}.ko"), &client(name, INBOX));
    }
    let report = doctor(machine.depmod(), &[]);
    assert_eq!(report.findings.len(), 5);
    assert_says(
        &report,
        &[
            "c ships with",
            "[crc-mismatch] Also: d e.",
            "5 faults found",
        ],
    );
}

#[test]
fn ports_that_cannot_carry_traffic() {
    let machine = inbox_machine();
    port(
        &machine,
        "mlx5_0",
        &[("state", "1: DOWN"), ("phys_state", "2: Polling")],
    );
    only(
        doctor(&machine, &[]),
        "port-down",
        &["has no link", "Polling"],
    );
    port(&machine, "mlx5_0", &[("state", "2: INIT")]);
    only(doctor(&machine, &[]), "port-down", &["no subnet manager"]);
}

#[test]
fn an_empty_or_stale_first_gid_gets_the_usable_ones() {
    let machine = inbox_machine();
    port(
        &machine,
        "rxe0",
        &[
            ("state", "4: ACTIVE"),
            ("link_layer", "Ethernet"),
            ("gids/0", EMPTY_GID),
        ],
    );
    only(
        doctor(&machine, &[]),
        "no-gid",
        &["another network namespace"],
    );
    port(&machine, "rxe0", &[("gids/1", IPV4_GID)]);
    assert_says(
        &doctor(&machine, &[]),
        &["is empty in this network namespace", "use 1 (192.0.2.1)"],
    );
    port(
        &machine,
        "rxe0",
        &[
            ("gids/0", "fe80::200:ff:fe00:1"),
            ("gid_attrs/ndevs/0", "eth0"),
        ],
    );
    machine.write("/proc/net/if_inet6", "");
    assert_says(
        &doctor(&machine, &[]),
        &["matches no address of eth0", "use 1 (192.0.2.1)"],
    );
    machine.write(
        "/proc/net/if_inet6",
        "fe80000000000000020000fffe000001 02 40 20 80 eth0\n",
    );
    assert!(!text(&doctor(&machine, &[])).contains("GID index"));
}

#[test]
fn what_cannot_work_here_is_said_but_is_no_fault() {
    let machine = inbox_machine();
    port(
        &machine,
        "efa_0",
        &[("state", "4: ACTIVE"), ("link_layer", "Unknown")],
    );
    machine.attributes(
        "/sys/class/infiniband/efa_0",
        &[("node_type", "7: unspecified")],
    );
    machine.write(format!("/boot/config-{RELEASE}"), "CONFIG_MODVERSIONS=y\n");
    let report = doctor(&machine, &[]);
    assert_clean(&report);
    assert_says(
        &report,
        &[
            "efa_0 offers no kernel verbs",
            "the kernel and headers suit ib_rdma_lat.ko",
        ],
    );
}
