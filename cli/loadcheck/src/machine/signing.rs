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

/// A kernel's policy on signatures.
#[derive(Default)]
pub struct Signing {
    /// If unsigned modules are refused: with which error, and the evidence.
    pub enforcement: Option<(Errno, String)>,
    /// `None` without UEFI, or where its variables cannot be read.
    pub secure_boot: Option<bool>,
    /// The descriptions of the kernel's certificates. Only root sees any.
    pub(crate) keys: Vec<String>,
}

impl Signing {
    pub(super) fn read(kernel: &Kernel, config: Option<&KernelConfig>) -> Self {
        let has = |option| config.is_some_and(|config| config.is_set(option));
        let mut signing = Self::default();
        if kernel.is_running {
            let root = &kernel.root;
            // Four bytes of attributes precede the value.
            let variable = root.read(SECURE_BOOT).unwrap_or_default();
            signing.secure_boot = variable.get(4).map(|&value| value == 1);
            let would_lock = config.is_none() || LOCKS_UNDER_SECURE_BOOT.into_iter().any(has);
            signing.enforcement =
                at_run_time(root, signing.secure_boot == Some(true) && would_lock);
            let keys = root.read_text("/proc/keys").unwrap_or_default();
            let describe = |line: &str| Some(line.split_once(" asymmetri ")?.1.trim().to_owned());
            signing.keys = keys.lines().filter_map(describe).collect();
        }
        if has("MODULE_SIG_FORCE") {
            let evidence = "the kernel was built with CONFIG_MODULE_SIG_FORCE";
            signing.enforcement = Some((Errno::EKEYREJECTED, evidence.into()));
        }
        signing
    }
}

fn at_run_time(root: &Root, is_locked_by_firmware: bool) -> Option<(Errno, String)> {
    let sig_enforce = root.attribute("/sys/module/module/parameters/sig_enforce");
    if sig_enforce.as_deref() == Some("Y") {
        return Some((Errno::EKEYREJECTED, "module.sig_enforce is on".into()));
    }
    let command_line = root.attribute("/proc/cmdline").unwrap_or_default();
    let locks = |word: &str| word.starts_with("lockdown=") && word != "lockdown=none";
    let is_asked_for = command_line.split(' ').any(locks);
    let evidence = match root.attribute(LOCKDOWN) {
        Some(modes) if modes.contains("[none]") => return None,
        Some(modes) => format!("the kernel is locked down: {LOCKDOWN} reads {modes}"),
        None if is_asked_for => "the kernel's command line asks for lockdown".into(),
        None if is_locked_by_firmware => "Secure Boot is on".into(),
        None => return None,
    };
    Some((Errno::EPERM, evidence))
}
