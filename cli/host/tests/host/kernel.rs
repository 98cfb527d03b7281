//! Kernels, their module indexes and their loaded modules.

use rdmalat_host::loaded::{self, Identity};
use rdmalat_host::testing::{FakeMachine, FakeModule};
use rdmalat_host::{Kernel, Module};

#[test]
fn an_image_with_several_kernels_needs_a_choice() {
    let machine = FakeMachine::new("5.0-a");
    let select = |release| Kernel::select(&machine.root(), release);
    assert!(!select(None).unwrap().is_running);
    machine.mkdir("/lib/modules/5.0-b");
    assert!(
        select(None)
            .unwrap_err()
            .to_string()
            .contains("5.0-a, 5.0-b")
    );
    machine.boot();
    assert!(select(None).unwrap().is_running);
    assert!(!select(Some("5.0-b")).unwrap().is_running);
    assert!(select(Some("../x")).is_err());
}

#[test]
fn the_running_kernels_own_config_wins() {
    let machine = FakeMachine::new("k");
    machine.write(
        "/boot/config-k",
        "# CONFIG_RUST is not set\nCONFIG_A=\"x y\"\n",
    );
    machine.write("/proc/config.gz", "CONFIG_RUST=y\n");
    let installed = machine.kernel().config().unwrap();
    assert_eq!(
        (installed.is_set("RUST"), installed.get("A")),
        (false, Some("x y"))
    );
    assert!(machine.boot().kernel().config().unwrap().is_set("RUST"));
}

#[test]
fn the_index_names_the_winning_copy_with_or_without_depmod() {
    let machine = FakeMachine::new("k");
    let core = FakeModule::new("ib_core").export("ib_x", 1);
    let nfs = FakeModule::new("rpcrdma")
        .import("ib_x", 1)
        .info("alias", "svcrdma");
    machine
        .install("kernel/ib_core.ko.xz", &core)
        .install("updates/ib_core.ko", &core)
        .install("kernel/rpcrdma.ko.zst", &nfs)
        .write("/lib/modules/k/modules.builtin", "kernel/a/nvme-core.ko\n");
    let searched = machine.kernel().index().unwrap();
    let index = machine.depmod().kernel().index().unwrap();
    assert!(!searched.has_dep_file && index.has_dep_file);
    for index in [&searched, &index] {
        assert!(
            index
                .get("ib-core")
                .unwrap()
                .path
                .ends_with("updates/ib_core.ko")
        );
    }
    assert_eq!(index.lookup("svcrdma").unwrap().dependencies, ["ib_core"]);
    assert_eq!(index.exporter("ib_x").unwrap().name, "ib_core");
    assert!(index.is_builtin("nvme_core") && !index.is_builtin("ib_core"));
    assert_eq!(index.files().len(), 3);
}

#[test]
fn a_loaded_module_is_told_from_another_build_of_the_same_sources() {
    let machine = FakeMachine::new("k");
    let old = FakeModule::new("ib_core")
        .info("srcversion", "AB")
        .export("ib_x", 1);
    machine
        .install("/old.ko", &old)
        .install("/new.ko", &old.clone().export("ib_y", 2));
    let root = machine.boot().load(&old).root();
    let identity = Identity::read(&root, "ib_core");
    let is_loaded = |path| {
        identity
            .compare(&Module::read(&root, path).unwrap())
            .unwrap()
            .is_same()
    };
    assert!(is_loaded("/old.ko") && !is_loaded("/new.ko"));
    assert_eq!(loaded::exporters(&root).unwrap()["ib_x"], "ib_core");
}

#[test]
fn proc_files_are_parsed() {
    let modules =
        loaded::parse_modules("ib_core 4096 2 rdma_cm,[permanent],iw_cm, Live 0x0 (OE)\nbad\n");
    assert_eq!(modules.len(), 1);
    assert_eq!(modules["ib_core"].users, ["rdma_cm", "iw_cm"]);
    assert_eq!(modules["ib_core"].taints, "OE");
    let exporters = loaded::parse_kallsyms("00 r __ksymtab_kfree\n00 T kfree\n");
    assert_eq!(
        Vec::from_iter(exporters),
        [("kfree".into(), "vmlinux".into())]
    );
}

#[test]
fn sysfs_alone_shows_what_is_loaded() {
    let machine = FakeMachine::new("k");
    machine.attributes(
        "/sys/module/ib_core",
        &[
            ("initstate", "live"),
            ("taint", "OE"),
            ("holders/rdma_cm", ""),
        ],
    );
    machine.attributes("/sys/module/printk", &[("uevent", "")]);
    assert!(machine.kernel().is_running);
    assert_eq!(
        loaded::modules(&machine.root()).unwrap(),
        loaded::parse_modules("ib_core 1 1 rdma_cm, Live 0x0 (OE)")
    );
}
