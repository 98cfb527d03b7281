//! Loads and unloads the module with kmod's programs, which know compression and signatures.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ib_rdma_lat::logic::errno::Errno;
use rdmalat_host::loaded::Identity;
use rdmalat_host::{Module, Root};
use rdmalat_model::{Failure, Stage};

use super::refusal::{self, KernelLog};
use super::{DEVICE, MODULE};

/// How to load the module if it is not loaded.
#[derive(Clone, Debug)]
pub struct Loader {
    /// The module's file; without one, `modprobe` finds it.
    pub file: Option<PathBuf>,
    /// Whether the module checks that `ib_core` is the one it was built for.
    pub stack_check: bool,
}

/// What making an engine ready changed on the machine.
#[derive(Debug, Default)]
pub struct Loaded {
    /// Whether the module was loaded for this caller, and not found loaded.
    pub by_us: bool,
}

impl Loaded {
    /// Unloads the module if it was loaded for this caller. It fails while another run uses it.
    pub fn undo(self) -> Result<(), Failure> {
        if !self.by_us {
            return Ok(());
        }
        kmod("rmmod", [MODULE]).map_err(|why| Failure::new(Stage::Teardown, Errno::EBUSY, why))
    }
}

impl Loader {
    /// Whether the module is loaded from another build than [`Loader::file`].
    pub fn is_outdated(&self) -> bool {
        let root = Root::system();
        let file = self.file.as_ref().filter(|_| is_loaded());
        let module = file.and_then(|file| Module::read(&root, file).ok());
        let comparison = module.and_then(|module| Identity::read(&root, MODULE).compare(&module));
        comparison.is_some_and(|comparison| !comparison.is_same())
    }

    pub(super) fn load(&self) -> Result<Loaded, Failure> {
        if is_loaded() {
            return Ok(Loaded::default());
        }
        if !rustix::process::geteuid().is_root() {
            return Err(refusal::not_root("loading ib_rdma_lat"));
        }
        let log = KernelLog::from_now();
        match self.insert() {
            Ok(()) => Ok(Loaded { by_us: true }),
            // Another command loaded it at the same moment.
            Err(_) if is_loaded() => Ok(Loaded::default()),
            Err(complaint) => Err(refusal::not_loaded(&complaint, log, self.file.as_deref())),
        }
    }

    fn insert(&self) -> Result<(), String> {
        let options = (!self.stack_check).then_some(OsStr::new("stack_check=0"));
        let Some(file) = &self.file else {
            return kmod("modprobe", [OsStr::new(MODULE)].into_iter().chain(options));
        };
        // insmod loads no dependency. If one is missing, its own complaint says more.
        let _ = kmod("modprobe", ["--all", "ib_core", "rdma_cm"]);
        // The dot keeps a name that starts with a dash from being read as a flag.
        let file = Path::new(".").join(file);
        kmod("insmod", [file.as_os_str()].into_iter().chain(options))
    }
}

fn is_loaded() -> bool {
    Path::new(DEVICE).exists() || Path::new("/sys/class/misc").join(MODULE).exists()
}

/// Runs one of kmod's programs; the error is what it said.
fn kmod(
    program: &str,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<(), String> {
    let arguments: Vec<_> = arguments.into_iter().collect();
    // cron and `su` leave the sbin folders out of PATH.
    for folder in ["", "/usr/sbin", "/sbin"] {
        let mut command = Command::new(Path::new(folder).join(program));
        return match command.args(&arguments).stdin(Stdio::null()).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) => Err(format!("cannot run {program}: {error}")),
            Ok(output) if output.status.success() => Ok(()),
            Ok(output) if output.stderr.is_empty() => {
                Err(format!("{program} ended with {}", output.status))
            }
            Ok(output) => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        };
    }
    Err(format!("there is no {program}; install kmod"))
}
