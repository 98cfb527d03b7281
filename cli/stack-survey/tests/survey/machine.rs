//! Stand-ins for installed stacks.

use std::path::Path;

use rdmalat_host::testing::{FakeMachine, FakeModule};
use rdmalat_stack_survey::{Confidence, NoFit, Survey};

pub const RELEASE: &str = "6.8.0-20-generic";
pub const OLD_RELEASE: &str = "6.8.0-10-generic";
pub const HEADERS: &str = "/usr/src/linux-headers-6.8.0-20-generic";
pub const TREE: &str = "/usr/src/ofa_kernel/x86_64/6.8.0-20-generic";
pub const OLD_TREE: &str = "/usr/src/ofa_kernel/x86_64/6.8.0-10-generic";
pub const INBOX_DIR: &str = "kernel/drivers/infiniband/core";

/// One build of a stack.
#[derive(Clone)]
pub struct Build {
    pub ib_core: FakeModule,
    pub rdma_cm: FakeModule,
}

impl Build {
    /// A build whose CRCs are multiples of `seed`; 0 gives none, as without MODVERSIONS.
    pub fn new(seed: u32) -> Self {
        Self {
            ib_core: FakeModule::new("ib_core")
                .export("ib_register_client", seed)
                .export_as("ib_create_qp_kernel", seed * 3, true, None),
            rdma_cm: FakeModule::new("rdma_cm").export("rdma_connect", seed * 5),
        }
    }

    pub fn inbox() -> Self {
        Self::new(0x1111)
    }

    pub fn vendor() -> Self {
        Self::new(0x2222).needing("mlx_compat")
    }

    pub fn old_vendor() -> Self {
        Self::new(0x3333).needing("mlx_compat")
    }

    pub fn needing(self, compat: &str) -> Self {
        self.map(|module| module.info("depends", compat))
    }

    pub fn map(self, change: impl Fn(FakeModule) -> FakeModule) -> Self {
        Self {
            ib_core: change(self.ib_core),
            rdma_cm: change(self.rdma_cm),
        }
    }

    pub fn symvers(&self) -> String {
        self.ib_core.symvers() + &self.rdma_cm.symvers()
    }

    pub fn install(&self, machine: &FakeMachine, dir: &str) {
        self.install_as(machine, dir, "ko");
    }

    pub fn install_as(&self, machine: &FakeMachine, dir: &str, ending: &str) {
        machine
            .install(&format!("{dir}/ib_core.{ending}"), &self.ib_core)
            .install(&format!("{dir}/rdma_cm.{ending}"), &self.rdma_cm)
            .depmod();
    }

    /// Writes a complete MLNX_OFED development tree.
    pub fn tree(&self, machine: &FakeMachine, dir: &str, release: &str) {
        source_folder(machine, dir);
        machine
            .write(format!("{dir}/Module.symvers"), self.symvers())
            .write(format!("{dir}/compat/config.h"), "")
            .write(
                format!("{dir}/configure.mk.kernel"),
                format!("KVERSION={release}\n"),
            );
    }
}

/// A vendor's source as it is before any build.
pub fn source_folder(machine: &FakeMachine, dir: &str) {
    let compat = "#include \"../../compat/config.h\"\n";
    machine
        .write(format!("{dir}/include/rdma/ib_verbs.h"), "")
        .write(format!("{dir}/include/linux/compat-2.6.h"), compat);
}

/// A machine with the kernel's own stack and headers.
pub fn inbox_machine() -> FakeMachine {
    machine_with(&Build::inbox())
}

pub fn machine_with(inbox: &Build) -> FakeMachine {
    let machine = FakeMachine::new(RELEASE);
    inbox.install(&machine, INBOX_DIR);
    let release = format!("#define UTS_RELEASE \"{RELEASE}\"\n");
    machine
        .write(format!("{HEADERS}/Module.symvers"), inbox.symvers())
        .write(format!("{HEADERS}/include/rdma/ib_verbs.h"), "")
        .write(format!("{HEADERS}/include/generated/utsrelease.h"), release)
        .link(machine.modules_dir().join("build"), HEADERS);
    machine
}

/// A machine whose vendor's modules are in `dir`, with no development tree yet.
pub fn vendor_machine(dir: &str) -> FakeMachine {
    let machine = inbox_machine();
    Build::vendor().install(&machine, dir);
    machine
}

pub fn survey(machine: &FakeMachine) -> Survey {
    Survey::of(&machine.kernel()).unwrap()
}

#[track_caller]
pub fn assert_live(survey: &Survey, tree: &str, confidence: Confidence) {
    let choice = survey.verdict.as_ref().unwrap();
    assert_eq!(survey.live().unwrap().tree, Path::new(tree));
    assert_eq!(choice.confidence, confidence, "{}", choice.reason);
}

/// Asserts that `tree` is certainly the live one.
#[track_caller]
pub fn assert_picks(machine: &FakeMachine, tree: &str) -> Survey {
    let survey = survey(machine);
    assert_live(&survey, tree, Confidence::Certain);
    survey
}

#[track_caller]
pub fn no_fit(machine: &FakeMachine) -> NoFit {
    survey(machine).verdict.unwrap_err()
}

pub fn has_note(survey: &Survey, words: &str) -> bool {
    survey.notes.iter().any(|note| note.contains(words))
}

/// Why `path` is not usable.
#[track_caller]
pub fn why_ignored<'a>(survey: &'a Survey, path: &str) -> &'a str {
    let found = survey.ignored.iter().find(|i| i.path == Path::new(path));
    &found.unwrap().reason
}
