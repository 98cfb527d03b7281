//! Whether the kernel insists on signed modules, and whose signatures it trusts.

use ib_rdma_lat::logic::errno::Errno;
use rdmalat_host::{Kernel, KernelConfig, Root};

const SECURE_BOOT: &str =
    "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
const LOCKDOWN: &str = "/sys/kernel/security/lockdown";
/// Mainline does not lock down under Secure Boot; distributions patch that in under these names.
const LOCKS_UNDER_SECURE_BOOT: [&str; 3] = [
    "LOCK_DOWN_IN_EFI_SECURE_BOOT",
    "LOCK_DOWN_IN_SECURE_BOOT",
    "EFI_SECURE_BOOT_SECURELEVEL",
];

/// Why unsigned modules are refused.
pub struct Enforcement {
    pub evidence: String,
    pub errno: Errno,
}

/// A kernel's policy on signatures.
#[derive(Default)]
pub struct Signing {
    pub enforcement: Option<Enforcement>,
    /// `None` without UEFI, or where its variables cannot be read.
    pub secure_boot: Option<bool>,
    /// The descriptions of the kernel's certificates. Only root sees any.
    pub(crate) keys: Vec<String>,
}

impl Signing {
    pub(super) fn read(kernel: &Kernel, config: Option<&KernelConfig>) -> Self {
        let has = |option| config.is_some_and(|config| config.is_set(option));
        let forced = has("MODULE_SIG_FORCE").then(|| Enforcement {
            evidence: "the kernel was built with CONFIG_MODULE_SIG_FORCE".into(),
            errno: Errno::EKEYREJECTED,
        });
        if !kernel.is_running {
            return Self {
                enforcement: forced,
                ..Self::default()
            };
        }
        let root = &kernel.root;
        // Four bytes of attributes precede the value.
        let secure_boot = root
            .read(SECURE_BOOT)
            .ok()
            .and_then(|bytes| Some(*bytes.get(4)? == 1));
        let would_lock = config.is_none() || LOCKS_UNDER_SECURE_BOOT.into_iter().any(has);
        let keys = root.read_text("/proc/keys").unwrap_or_default();
        let keys = keys
            .lines()
            .filter_map(|line| line.split_once(" asymmetri "));
        Self {
            enforcement: forced
                .or_else(|| at_run_time(root, secure_boot == Some(true) && would_lock)),
            secure_boot,
            keys: keys
                .map(|(_, description)| description.trim().to_owned())
                .collect(),
        }
    }
}

fn at_run_time(root: &Root, is_locked_by_firmware: bool) -> Option<Enforcement> {
    let refuse = |errno, evidence: &str| {
        Some(Enforcement {
            evidence: evidence.into(),
            errno,
        })
    };
    if root
        .attribute("/sys/module/module/parameters/sig_enforce")
        .as_deref()
        == Some("Y")
    {
        return refuse(Errno::EKEYREJECTED, "module.sig_enforce is on");
    }
    let command_line = root.attribute("/proc/cmdline").unwrap_or_default();
    let mut asked = command_line
        .split(' ')
        .filter_map(|word| word.strip_prefix("lockdown="));
    match root.attribute(LOCKDOWN) {
        Some(modes) if modes.contains("[none]") => None,
        Some(modes) => refuse(
            Errno::EPERM,
            &format!("the kernel is locked down: {LOCKDOWN} reads {modes}"),
        ),
        None if asked.any(|mode| mode != "none") => {
            refuse(Errno::EPERM, "the kernel's command line asks for lockdown")
        }
        None if is_locked_by_firmware => refuse(Errno::EPERM, "Secure Boot is on"),
        None => None,
    }
}
