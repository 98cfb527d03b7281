//! When no tree fits, the answer names the package.

use std::fs;

use rdmalat_stack_survey::Survey;

use crate::machine::*;

#[test]
fn each_packaging_has_its_own_package() {
    let cases = [
        (
            "/etc/debian_version",
            "updates/dkms",
            "apt install --reinstall mlnx-ofed-kernel-dkms",
        ),
        (
            "/etc/debian_version",
            "updates",
            "apt install --reinstall mlnx-ofed-kernel-modules",
        ),
        (
            "/etc/redhat-release",
            "extra/mlnx-ofa_kernel",
            "dnf install mlnx-ofa_kernel-devel",
        ),
        (
            "/etc/zypp/zypp.conf",
            "updates",
            "zypper install --force mlnx-ofa_kernel-devel",
        ),
    ];
    for (marker, dir, command) in cases {
        let machine = vendor_machine(dir);
        machine.write(marker, "");
        Build::old_vendor().tree(&machine, TREE, RELEASE);
        let fix = no_fit(&machine).fix;
        assert!(fix.ends_with(command), "{fix}");
    }
}

#[test]
fn ofa_ofed_needs_its_devel_package() {
    let machine = inbox_machine();
    Build::new(0x4444)
        .needing("compat")
        .install(&machine, "updates");
    assert_eq!(no_fit(&machine).package.unwrap(), "compat-rdma-devel");
}

#[test]
fn ubuntus_doca_package_installs_no_tree() {
    let machine = vendor_machine("updates/dkms");
    machine.mkdir("/var/lib/dkms/doca-ofed-26.01");
    assert!(
        no_fit(&machine)
            .cause
            .contains("doca-ofed-26.01 installs modules but no headers")
    );
}

#[test]
fn the_right_crcs_in_an_incomplete_tree_do_not_fit() {
    for file in [
        "compat/config.h",
        "include/rdma/ib_verbs.h",
        "include/linux/compat-2.6.h",
    ] {
        let machine = vendor_machine("updates");
        Build::vendor().tree(&machine, TREE, RELEASE);
        fs::remove_file(machine.outside(format!("{TREE}/{file}"))).unwrap();
        let survey = survey(&machine);
        assert!(survey.verdict.is_err());
        assert!(why_ignored(&survey, TREE).contains(file));
    }
}

#[test]
fn one_crc_of_rdma_cm_rules_a_tree_out() {
    let machine = vendor_machine("updates");
    let almost = Build {
        rdma_cm: Build::old_vendor().rdma_cm,
        ..Build::vendor()
    };
    almost.tree(&machine, TREE, RELEASE);
    assert!(survey(&machine).verdict.is_err());
}

#[test]
fn missing_or_foreign_kernel_headers() {
    let machine = inbox_machine();
    machine
        .write("/etc/debian_version", "")
        .write(format!("{HEADERS}/Module.symvers"), Build::new(9).symvers());
    assert!(no_fit(&machine).cause.contains("another build"));
    fs::remove_dir_all(machine.outside(HEADERS)).unwrap();
    assert_eq!(
        no_fit(&machine).package.unwrap(),
        format!("linux-headers-{RELEASE}")
    );
}

#[test]
fn half_of_a_vendors_stack() {
    let machine = inbox_machine();
    machine
        .install("updates/ib_core.ko", &Build::vendor().ib_core)
        .depmod();
    Build::vendor().tree(&machine, TREE, RELEASE);
    assert!(no_fit(&machine).cause.contains("different stacks"));
}

#[test]
fn a_corrupt_ib_core_is_an_error_that_names_it() {
    let machine = vendor_machine("updates");
    machine.write(machine.modules_dir().join("updates/ib_core.ko"), "\x7fELF");
    let error = Survey::of(&machine.kernel()).unwrap_err();
    assert!(error.to_string().contains("updates/ib_core.ko"));
}

#[test]
fn a_kernel_without_rust_is_no_obstacle_to_our_module() {
    let machine = inbox_machine();
    machine.write(format!("/boot/config-{RELEASE}"), "CONFIG_INFINIBAND=m\n");
    assert_eq!(survey(&machine).build_obstacle(), None);
}
