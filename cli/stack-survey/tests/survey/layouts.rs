//! Each way in which a stack is laid out on disk.

use std::fs;
use std::path::Path;

use rdmalat_host::testing::FakeModule;
use rdmalat_stack_survey::Family;

use crate::machine::*;

const DEFAULT: &str = "/usr/src/ofa_kernel/default";
const ALTERNATIVE: &str = "/etc/alternatives/ofa_kernel_headers";

#[test]
fn inbox() {
    let survey = assert_picks(&inbox_machine(), HEADERS);
    assert_eq!(survey.live().unwrap().family, Family::Inbox);
    assert_eq!(survey.notes, [""; 0]);
}

#[test]
fn inbox_with_headers_apart_from_the_build_tree() {
    let common = "/usr/src/linux-headers-common";
    let header = format!("{common}/include/rdma/ib_verbs.h");
    for by_makefile in [true, false] {
        let machine = inbox_machine();
        fs::remove_dir_all(machine.outside(format!("{HEADERS}/include/rdma"))).unwrap();
        machine.write(&header, "");
        if by_makefile {
            machine.write(
                format!("{HEADERS}/Makefile"),
                format!("include {common}/Makefile\n"),
            );
        } else {
            machine.link(machine.modules_dir().join("source"), common);
        }
        let survey = assert_picks(&machine, HEADERS);
        assert_eq!(survey.live().unwrap().verbs_header, Path::new(&header));
    }
}

#[test]
fn mlnx_with_a_real_default_folder() {
    let machine = vendor_machine("extra/mlnx-ofa_kernel/drivers/infiniband/core");
    Build::vendor().tree(&machine, DEFAULT, RELEASE);
    let survey = assert_picks(&machine, DEFAULT);
    assert_eq!(survey.live().unwrap().family, Family::MlnxOfed);
}

#[test]
fn mlnx_4_0_with_default_linked_into_dkms() {
    let tree = "/var/lib/dkms/mlnx-ofed-kernel/4.0/build";
    let machine = vendor_machine("updates/dkms");
    Build::vendor().tree(&machine, tree, RELEASE);
    machine.link(DEFAULT, tree);
    assert_eq!(assert_picks(&machine, tree).stacks.len(), 2);
}

#[test]
fn mlnx_4_2_with_a_tree_per_kernel_and_a_stale_default() {
    let machine = vendor_machine("updates/dkms");
    let tree = format!("/usr/src/ofa_kernel/{RELEASE}");
    Build::vendor().tree(&machine, &tree, RELEASE);
    Build::old_vendor().tree(
        &machine,
        &format!("/usr/src/ofa_kernel/{OLD_RELEASE}"),
        OLD_RELEASE,
    );
    machine.link(DEFAULT, OLD_RELEASE);
    assert!(has_note(
        &assert_picks(&machine, &tree),
        "default leads to a tree that is not live"
    ));
}

#[test]
fn mlnx_5_5_with_a_stale_alternative() {
    let machine = vendor_machine("updates");
    Build::vendor().tree(&machine, TREE, RELEASE);
    Build::old_vendor().tree(&machine, OLD_TREE, OLD_RELEASE);
    machine
        .link(DEFAULT, ALTERNATIVE)
        .link(ALTERNATIVE, OLD_TREE);
    let survey = assert_picks(&machine, TREE);
    let stale = survey
        .stacks
        .iter()
        .find(|s| s.tree == Path::new(OLD_TREE))
        .unwrap();
    assert_eq!(stale.aliases, [Path::new(DEFAULT)]);
    assert_eq!(survey.fit(stale).other_crc, 3);
}

#[test]
fn mlnx_with_a_dangling_default() {
    let machine = vendor_machine("updates");
    Build::vendor().tree(&machine, TREE, RELEASE);
    machine
        .link(DEFAULT, ALTERNATIVE)
        .link(ALTERNATIVE, OLD_TREE);
    assert!(why_ignored(&assert_picks(&machine, TREE), DEFAULT).contains("leads nowhere"));
}

#[test]
fn doca_with_an_absolute_link_that_exists_only_inside_the_root() {
    let tree = format!("/usr/src/ofa_kernel-dkms/aarch64/{RELEASE}");
    let machine = vendor_machine("updates/dkms");
    Build::vendor().tree(&machine, &tree, RELEASE);
    machine.link(format!("/usr/src/ofa_kernel/aarch64/{RELEASE}"), &tree);
    let survey = assert_picks(&machine, &tree);
    assert_eq!(survey.live().unwrap().aliases.len(), 1);
    assert_eq!(survey.ignored, []);
}

#[test]
fn doca_with_a_leftover_tree_of_the_same_build() {
    let machine = vendor_machine("updates/dkms");
    Build::vendor().tree(&machine, TREE, RELEASE);
    Build::vendor().tree(
        &machine,
        &format!("/usr/src/ofa_kernel/x86_64/dkms_moved_{RELEASE}"),
        RELEASE,
    );
    assert_picks(&machine, TREE);
}

#[test]
fn ofa_ofed() {
    for tree in [
        "/usr/src/compat-rdma",
        "/usr/src/ofa_kernel",
        "/usr/src/openib",
    ] {
        let machine = inbox_machine();
        let ofed = Build::new(0x4444).needing("compat");
        ofed.install(&machine, "updates/drivers/infiniband/core");
        machine
            .write(format!("{tree}/Module.symvers"), ofed.symvers())
            .write(format!("{tree}/include/rdma/ib_verbs.h"), "");
        assert_eq!(
            assert_picks(&machine, tree).live().unwrap().family,
            Family::OfaOfed
        );
    }
}

#[test]
fn omni_path_and_other_providers_leave_inbox_live() {
    let machine = inbox_machine();
    machine
        .install(
            "updates/ifs-kernel-updates/hfi1.ko",
            &FakeModule::new("hfi1"),
        )
        .install("extra/bnxt_re.ko", &FakeModule::new("bnxt_re"))
        .install(
            "kernel/drivers/infiniband/hw/irdma.ko",
            &FakeModule::new("irdma"),
        )
        .depmod();
    let survey = assert_picks(&machine, HEADERS);
    assert!(has_note(&survey, "hfi1.ko") && has_note(&survey, "bnxt_re.ko"));
    assert!(!has_note(&survey, "irdma"));
}

#[test]
fn source_folders_are_decoys() {
    let machine = vendor_machine("updates/dkms");
    Build::vendor().tree(&machine, TREE, RELEASE);
    let decoys = [
        "/usr/src/mlnx-ofed-kernel-4.7",
        "/usr/src/ofa_kernel-5.8/source",
        "/usr/src/mlnx-ofa_kernel-5.8",
        "/usr/src/compat-rdma-4.8",
    ];
    decoys.iter().for_each(|dir| source_folder(&machine, dir));
    machine
        .link("/usr/src/ofa_kernel-4.7", "mlnx-ofed-kernel-4.7")
        .mkdir("/var/lib/dkms/mlnx-ofed-kernel/4.7/build");
    let survey = assert_picks(&machine, TREE);
    for decoy in decoys.into_iter().chain(["/usr/src/ofa_kernel-4.7"]) {
        assert!(why_ignored(&survey, decoy).contains("source only"));
    }
}

#[test]
fn weak_updates_use_the_tree_of_another_kernel() {
    let machine = inbox_machine();
    let built = format!("/lib/modules/{OLD_RELEASE}/extra/mlnx-ofa_kernel");
    let vendor = Build::vendor().map(|module| module.built_for(OLD_RELEASE));
    vendor.install(&machine, &built);
    for file in ["ib_core.ko", "rdma_cm.ko"] {
        let link = machine.modules_dir().join("weak-updates").join(file);
        machine.link(link, format!("{built}/{file}"));
    }
    machine.depmod();
    vendor.tree(&machine, OLD_TREE, OLD_RELEASE);
    Build::old_vendor().tree(&machine, TREE, RELEASE);
    assert_picks(&machine, OLD_TREE);
}

#[test]
fn a_kernel_without_the_vendors_modules_is_inbox() {
    let machine = inbox_machine();
    Build::vendor().tree(&machine, OLD_TREE, OLD_RELEASE);
    machine.link(DEFAULT, OLD_TREE);
    assert!(has_note(
        &assert_picks(&machine, HEADERS),
        "does not use that vendor's modules"
    ));
}

#[test]
fn modules_dep_decides_between_copies() {
    let machine = vendor_machine("updates");
    Build::vendor().tree(&machine, TREE, RELEASE);
    let overridden =
        format!("{INBOX_DIR}/ib_core.ko:\n{INBOX_DIR}/rdma_cm.ko: {INBOX_DIR}/ib_core.ko\n");
    machine.write(machine.modules_dir().join("modules.dep"), overridden);
    assert_picks(&machine, HEADERS);
}

#[test]
fn link_loops_and_corrupt_trees_are_passed_over() {
    let machine = vendor_machine("updates");
    Build::vendor().tree(&machine, TREE, RELEASE);
    Build::vendor().tree(&machine, OLD_TREE, OLD_RELEASE);
    machine
        .link(DEFAULT, "default")
        .write(format!("{OLD_TREE}/Module.symvers"), "garbage\n");
    assert!(why_ignored(&assert_picks(&machine, TREE), OLD_TREE).contains("line 1"));
}
