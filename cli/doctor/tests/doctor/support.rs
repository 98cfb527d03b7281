//! A machine with an inbox and a vendor's stack, and ways to ask doctor about it.

use clap::Parser;
use rdmalat_doctor::DoctorArgs;
use rdmalat_host::testing::{FakeMachine, FakeModule};
use rdmalat_loadcheck::{Finding, Report};

pub const RELEASE: &str = "6.8.0-20-generic";
pub const TREE: &str = "/usr/src/ofa_kernel/x86_64/6.8.0-20-generic";
/// The CRC of every RDMA symbol in each stack, and of every symbol of the kernel.
pub const INBOX: u32 = 0x1111_1111;
pub const VENDOR: u32 = 0x2222_2222;
pub const KERNEL: u32 = 0x9999_9999;

pub const VERBS: [&str; 12] = [
    "__ib_alloc_pd",
    "ib_create_cq",
    "ib_create_qp",
    "ib_dealloc_pd",
    "ib_dereg_mr",
    "ib_destroy_cq",
    "ib_destroy_qp",
    "ib_get_dma_mr",
    "ib_modify_qp",
    "ib_query_port",
    "ib_register_client",
    "ib_unregister_client",
];

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    doctor: DoctorArgs,
}

pub fn try_doctor(machine: &FakeMachine, arguments: &[&str]) -> anyhow::Result<Report> {
    let start = ["doctor", "--root", machine.dir().to_str().unwrap()];
    Command::parse_from([&start[..], arguments].concat())
        .doctor
        .examine()
}

pub fn doctor(machine: &FakeMachine, arguments: &[&str]) -> Report {
    try_doctor(machine, arguments).unwrap()
}

pub fn explain(log: impl AsRef<[u8]>) -> Report {
    let mut report = Report::default();
    rdmalat_doctor::log::examine("log", log.as_ref(), &mut report).unwrap();
    report
}

pub fn ids(report: &Report) -> Vec<String> {
    report
        .findings
        .iter()
        .map(|finding| finding.id.to_string())
        .collect()
}

pub fn text(report: &Report) -> String {
    let mut out = Vec::new();
    report.write_text(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// Asserts that the printed report has every phrase, however its lines were wrapped.
#[track_caller]
pub fn assert_says(report: &Report, phrases: &[&str]) {
    let text = text(report);
    let joined = Vec::from_iter(text.split_whitespace()).join(" ");
    for phrase in phrases {
        assert!(joined.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

/// Asserts that the report has one finding, of the kind `id`, and says every phrase.
#[track_caller]
pub fn only(report: Report, id: &str, phrases: &[&str]) -> Finding {
    assert_eq!(ids(&report), [id], "{}", text(&report));
    assert_says(&report, phrases);
    report.findings[0].clone()
}

#[track_caller]
pub fn assert_clean(report: &Report) {
    assert!(report.findings.is_empty(), "{}", text(report));
}

/// A module that fits the kernel.
pub fn module(name: &str) -> FakeModule {
    FakeModule::new(name)
        .import("module_layout", KERNEL)
        .import("kfree", KERNEL)
}

/// A module that was built for the stack whose CRCs are `crc`.
pub fn client(name: &str, crc: u32) -> FakeModule {
    VERBS
        .iter()
        .fold(module(name), |module, verb| module.import(verb, crc))
}

pub fn inbox_core() -> FakeModule {
    core(INBOX).export("rdma_create_id", INBOX)
}

pub fn vendor_core() -> FakeModule {
    let core = core(VENDOR).export("__rdma_create_id", VENDOR);
    core.import("mlx_backport_dependency_symbol", 1)
        .info("depends", "mlx_compat")
}

pub fn core(crc: u32) -> FakeModule {
    VERBS
        .iter()
        .fold(module("ib_core"), |module, verb| module.export(verb, crc))
}

fn vmlinux() -> FakeModule {
    let kernel = FakeModule::new("vmlinux")
        .export("module_layout", KERNEL)
        .export("kfree", KERNEL);
    kernel.export_as("ktime_get", KERNEL, true, None).export_as(
        "dma_buf_get",
        KERNEL,
        false,
        Some("DMA_BUF"),
    )
}

/// A machine that is switched off, with the kernel's headers and the inbox stack.
pub fn inbox_machine() -> FakeMachine {
    let machine = FakeMachine::new(RELEASE);
    let build = machine.modules_dir().join("build");
    machine
        .install(
            "kernel/drivers/infiniband/core/ib_core.ko.xz",
            &inbox_core(),
        )
        .write(
            build.join("Module.symvers"),
            vmlinux().symvers() + &inbox_core().symvers(),
        )
        .write(build.join("include/rdma/ib_verbs.h"), "inbox")
        .write(
            build.join(".config"),
            "CONFIG_MODVERSIONS=y\nCONFIG_RUST=y\n",
        )
        .depmod();
    machine
}

/// The same with the vendor's modules, but without its tree.
pub fn vendor_modules() -> FakeMachine {
    let machine = inbox_machine();
    let compat = module("mlx_compat").export("mlx_backport_dependency_symbol", 1);
    machine
        .install("updates/dkms/mlx_compat.ko", &compat)
        .install("updates/dkms/ib_core.ko", &vendor_core())
        .depmod();
    machine
}

pub fn vendor_machine() -> FakeMachine {
    let machine = vendor_modules();
    add_tree(&machine, TREE, &vendor_core());
    machine
}

pub fn add_tree(machine: &FakeMachine, tree: &str, core: &FakeModule) {
    machine
        .write(format!("{tree}/Module.symvers"), core.symvers())
        .write(format!("{tree}/include/rdma/ib_verbs.h"), "vendor")
        .write(format!("{tree}/include/linux/compat-2.6.h"), "")
        .write(format!("{tree}/compat/config.h"), "");
}

/// doctor's report on `module`, as a file in its build directory `/src`.
pub fn judge(machine: &FakeMachine, module: &FakeModule) -> Report {
    machine
        .write("/src/Makefile", "")
        .install("/src/demo.ko", module);
    doctor(machine, &["/src/demo.ko"])
}

/// The finding's commands, whoever runs the test.
pub fn commands(finding: &Finding) -> Vec<String> {
    finding
        .fix
        .commands
        .iter()
        .map(|command| command.replace("sudo ", ""))
        .collect()
}
