//! What decides when the loaded stack is not the installed one, or there are no CRCs.

use std::fs;

use rdmalat_host::testing::FakeMachine;
use rdmalat_stack_survey::{Confidence, CoreState, Query, Survey};

use crate::machine::*;

fn boot(machine: &FakeMachine, build: &Build) {
    machine.boot().load(&build.ib_core).load(&build.rdma_cm);
}

fn mark_out_of_tree(machine: &FakeMachine) {
    machine.write("/proc/modules", "ib_core 4096 0 - Live 0x0 (OE)\n");
}

/// A machine without MODVERSIONS on which a vendor's modules are installed.
fn unversioned() -> (FakeMachine, Build) {
    let machine = machine_with(&Build::new(0));
    let vendor = Build::new(0).needing("mlx_compat");
    vendor.install(&machine, "updates");
    (machine, vendor)
}

#[test]
fn the_loaded_stack_wins_until_a_restart() {
    let machine = vendor_machine("updates");
    Build::vendor().tree(&machine, TREE, RELEASE);
    boot(&machine, &Build::inbox());
    let now = assert_picks(&machine, HEADERS);
    assert_eq!(now.core.state, CoreState::Superseded);
    assert!(has_note(&now, "updates/ib_core.ko"));

    let query = Query {
        installed: true,
        ..Query::default()
    };
    assert_live(
        &Survey::with(&machine.kernel(), &query).unwrap(),
        TREE,
        Confidence::Certain,
    );
}

#[test]
fn a_loaded_module_is_found_where_dkms_put_it_aside() {
    let machine = vendor_machine("updates/dkms");
    fs::remove_dir_all(machine.outside(machine.modules_dir().join("kernel"))).unwrap();
    let aside = format!("/var/lib/dkms/mlnx-ofed-kernel/original_module/{RELEASE}/x86_64");
    Build::inbox().install(&machine, &aside);
    boot(&machine, &Build::inbox());
    assert_picks(&machine, HEADERS);
}

#[test]
fn a_stack_upgraded_while_loaded_is_only_a_guess() {
    let machine = vendor_machine("updates");
    Build::vendor().tree(&machine, TREE, RELEASE);
    boot(&machine, &Build::old_vendor());
    mark_out_of_tree(&machine);
    assert_live(&survey(&machine), TREE, Confidence::Guess);
}

#[test]
fn a_stack_removed_while_loaded_needs_a_restart() {
    let machine = inbox_machine();
    boot(&machine, &Build::vendor());
    mark_out_of_tree(&machine);
    assert!(no_fit(&machine).fix.contains("reboot"));
}

#[test]
fn a_kernel_not_yet_booted_ignores_what_is_loaded() {
    let machine = vendor_machine("updates");
    Build::vendor().tree(&machine, TREE, RELEASE);
    boot(&machine, &Build::inbox());
    machine.write("/proc/sys/kernel/osrelease", OLD_RELEASE);
    assert_eq!(
        assert_picks(&machine, TREE).core.state,
        CoreState::Installed
    );
}

#[test]
fn a_built_in_core_beats_any_module() {
    let machine = vendor_machine("updates");
    Build::vendor().tree(&machine, TREE, RELEASE);
    machine.write(
        machine.modules_dir().join("modules.builtin"),
        format!("{INBOX_DIR}/ib_core.ko\n"),
    );
    assert_eq!(
        assert_picks(&machine, HEADERS).verdict.unwrap().build_id,
        None
    );
}

#[test]
fn without_crcs_inbox_is_likely() {
    let machine = machine_with(&Build::new(0));
    Build::new(0).tree(&machine, TREE, RELEASE);
    assert_live(&survey(&machine), HEADERS, Confidence::Likely);
}

#[test]
fn without_crcs_the_recorded_kernel_beats_the_folders_name() {
    let (machine, vendor) = unversioned();
    vendor.tree(&machine, TREE, OLD_RELEASE);
    assert!(survey(&machine).verdict.is_err());
    vendor.tree(&machine, OLD_TREE, RELEASE);
    assert_live(&survey(&machine), OLD_TREE, Confidence::Likely);
}

#[test]
fn without_crcs_other_symbol_names_rule_a_tree_out() {
    let (machine, vendor) = unversioned();
    let newer = vendor.map(|module| {
        let name = format!("{}_newer", module.name);
        module.export(&name, 0)
    });
    newer.tree(&machine, TREE, RELEASE);
    assert!(survey(&machine).verdict.is_err());
}

#[test]
fn without_crcs_two_equal_trees_are_a_guess_and_a_build_id_settles_it() {
    let (machine, vendor) = unversioned();
    vendor.tree(&machine, TREE, RELEASE);
    vendor.tree(&machine, OLD_TREE, RELEASE);
    assert_eq!(
        survey(&machine).verdict.unwrap().confidence,
        Confidence::Guess
    );
    vendor.install(&machine, &format!("{OLD_TREE}/drivers/infiniband/core"));
    assert!(
        assert_picks(&machine, OLD_TREE)
            .verdict
            .unwrap()
            .build_id
            .is_some()
    );
}
