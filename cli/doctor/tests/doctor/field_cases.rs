//! Failures that people have reported, each with a made-up machine.

use ib_rdma_lat::logic::errno::Errno;
use rdmalat_host::testing::FakeMachine;

use crate::support::*;

const OLD_TREE: &str = "/usr/src/ofa_kernel/6.8.0-10-generic";
const OLD: u32 = 0x3333_3333;

#[test]
fn built_for_inbox_while_ofed_is_live() {
    let machine = vendor_machine();
    machine.boot().load(&vendor_core());
    let cause = format!("demo was built for inbox, but MLNX_OFED ({TREE}) is live.");
    let finding = only(
        judge(&machine, &client("demo", INBOX)),
        "crc-mismatch",
        &[&cause],
    );
    assert_eq!(finding.symbols, VERBS);
    assert_eq!(finding.errno, Some(Errno::EINVAL));
    assert_eq!(commands(&finding), ["rdmalat build /src"]);
    assert_clean(&judge(&machine, &client("demo", VENDOR)));
}

#[test]
fn the_right_symvers_is_named_among_look_alikes() {
    let machine = vendor_machine();
    machine.write("/usr/src/mlnx-ofed-kernel-4.7/include/rdma/ib_verbs.h", "");
    machine.link("/usr/src/ofa_kernel-4.7", "mlnx-ofed-kernel-4.7");
    let report = judge(&machine, &module("demo").import("rdma_create_id", INBOX));
    assert!(!text(&report).contains("4.7"));
    let renamed = "the live stack has __rdma_create_id in place of rdma_create_id";
    only(
        report,
        "missing-symbol",
        &[renamed, &format!("Module.symvers of MLNX_OFED ({TREE})")],
    );
}

#[test]
fn an_in_tree_module_under_ofed_is_found_by_its_alias() {
    let machine = vendor_machine();
    let nfs = client("rpcrdma", INBOX).info("alias", "svcrdma");
    machine.install("kernel/net/sunrpc/rpcrdma.ko.zst", &nfs);
    machine
        .install("kernel/fs/ksmbd.ko", &client("ksmbd", INBOX))
        .depmod();
    let phrases = [
        "rpcrdma ships with the kernel",
        "mlnx-nfsrdma",
        "/updates/rpcrdma.ko",
    ];
    only(doctor(&machine, &["svcrdma"]), "crc-mismatch", &phrases);
    only(
        doctor(&machine, &["ksmbd"]),
        "crc-mismatch",
        &["ksmbd ships with", "return to inbox"],
    );
    machine
        .write("/usr/bin/ofed_info", "")
        .write("/etc/debian_version", "");
    let packaged = only(doctor(&machine, &["rpcrdma"]), "crc-mismatch", &[]);
    assert_eq!(commands(&packaged), ["apt install mlnx-nfsrdma-dkms"]);
}

#[test]
fn a_stale_default_link() {
    let machine = vendor_machine();
    add_tree(&machine, OLD_TREE, &core(OLD));
    machine.link("/usr/src/ofa_kernel/default", "6.8.0-10-generic");
    let link = format!("/usr/src/ofa_kernel/default leads to {OLD_TREE}");
    let phrases = ["the tree for kernel 6.8.0-10-generic", TREE, &link];
    only(
        judge(&machine, &client("demo", OLD)),
        "crc-mismatch",
        &phrases,
    );
    only(
        doctor(&machine, &[]),
        "missing-tree",
        &[&format!("ln -sfn {TREE} ")],
    );
}

#[test]
fn vendor_crcs_over_inbox_headers() {
    let machine = vendor_machine();
    let built_with = |header: &str| {
        machine.write(
            "/src/.demo.o.cmd",
            format!("deps_demo.o := \\\n  {header} \\\n"),
        );
        judge(&machine, &client("demo", VENDOR))
    };
    let finding = only(
        built_with("include/rdma/ib_verbs.h"),
        "mixed-headers",
        &["do not load it"],
    );
    assert_eq!(finding.errno, None);
    assert_clean(&built_with(&format!("{TREE}/include/rdma/ib_verbs.h")));
    assert_clean(&built_with("/build/elsewhere/include/rdma/ib_verbs.h"));
}

#[test]
fn ofed_is_installed_for_the_previous_kernel_only() {
    let machine = inbox_machine();
    add_tree(&machine, OLD_TREE, &core(OLD));
    let phrases = [
        "but inbox is live",
        "OFED is installed for kernel 6.8.0-10-generic only",
    ];
    only(
        judge(&machine, &client("beegfs", OLD)),
        "crc-mismatch",
        &phrases,
    );
}

#[test]
fn a_stub_and_a_module_that_needs_one() {
    let machine = vendor_machine();
    let stub = module("nvme_rdma").info("description", "nvme-rdma dummy kernel module");
    machine
        .install("extra/mlnx-ofa_kernel/nvme-rdma.ko", &stub)
        .depmod();
    only(
        doctor(&machine, &["nvme-rdma"]),
        "stub",
        &["placeholder", "mlnx-nvme", "--with-nvmf"],
    );
    let user = module("demo")
        .import("nvme_x", 1)
        .info("depends", "nvme-rdma");
    only(
        judge(&machine, &user),
        "missing-symbol",
        &["nvme_rdma, which here is a placeholder"],
    );
}

#[test]
fn a_peer_memory_module_built_before_ofed() {
    let machine = vendor_machine();
    only(
        judge(&machine, &module("nvidia_peermem")),
        "stub",
        &["without a log line"],
    );
}

#[test]
fn a_link_that_dangles_in_a_container() {
    let machine = vendor_modules();
    let real = format!("/usr/src/ofa_kernel-dkms/aarch64/{RELEASE}");
    add_tree(&machine, &real, &vendor_core());
    machine.link(TREE, &real);
    let outside = format!("there the tree is {}{real}", machine.dir().display());
    only(
        judge(&machine, &client("demo", INBOX)),
        "crc-mismatch",
        &["absolute link", &outside],
    );
}

#[test]
fn a_hand_written_symvers_is_mended_by_the_printed_command() {
    let machine = FakeMachine::new("5.4.0-90");
    machine.write(
        "/my.symvers",
        "0x12345678\tnvidia_p2p_get_pages\tnvidia\n0x1\tb\tNS\tm\tEXPORT_SYMBOL_GPL\n",
    );
    let phrases = ["Line 1 of /my.symvers has 3 fields; kernel 5.4.0-90 wants 5."];
    let finding = only(doctor(&machine, &["/my.symvers"]), "bad-symvers", &phrases);
    let script = finding.fix.script().replace(" /my.", " ./my.");
    let mut shell = std::process::Command::new("sh");
    assert!(
        shell
            .args(["-c", &script])
            .current_dir(machine.dir())
            .status()
            .unwrap()
            .success()
    );
    assert_clean(&doctor(&machine, &["/my.symvers"]));
    assert!(
        machine
            .root()
            .read_text("/my.symvers")
            .unwrap()
            .ends_with("0x1\tb\tm\tEXPORT_SYMBOL_GPL\tNS\n")
    );
}

#[test]
fn a_dangling_default_link_names_the_tree_or_the_package() {
    let machine = vendor_modules();
    machine.link(
        "/usr/src/ofa_kernel/default",
        "/etc/alternatives/ofa_kernel_headers",
    );
    only(
        doctor(&machine, &[]),
        "missing-tree",
        &["install mlnx-ofa_kernel-devel"],
    );
    add_tree(&machine, TREE, &vendor_core());
    only(
        doctor(&machine, &[]),
        "missing-tree",
        &["leads nowhere", &format!("ln -sfn {TREE} ")],
    );
}
