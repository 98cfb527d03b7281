//! Says why the module cannot be used, and offers user space.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::record::Record;
use rdmalat_host::{Kernel, Root};
use rdmalat_loadcheck::machine::Machine;
use rdmalat_loadcheck::module::{self, Subject};
use rdmalat_loadcheck::{Finding, Report};
use rdmalat_model::{Failure, Stage};
use rdmalat_stack_survey::Survey;
use rustix::fs::{Mode, OFlags};

use super::{DEVICE, MODULE};
use crate::option_line::in_flags;

const OFFER: &str = "To run the same test from user space, without the module, add --user.";

fn offering_user(errno: Errno, why: &str) -> Failure {
    Failure::new(Stage::Load, errno, format!("{why}\n{OFFER}"))
}

pub(super) fn not_root(action: &str) -> Failure {
    offering_user(
        Errno::EPERM,
        &format!("{action} needs root; run this with sudo"),
    )
}

pub(super) fn unopened(error: &io::Error) -> Failure {
    let path = DEVICE;
    let why = match error.kind() {
        ErrorKind::PermissionDenied if !rustix::process::geteuid().is_root() => {
            return not_root(path);
        }
        ErrorKind::NotFound => {
            format!("{MODULE} is loaded, but there is no {path}; a container needs it passed in")
        }
        _ => format!("cannot open {path}: {error}"),
    };
    offering_user(error.raw_os_error().map_or(Errno::EIO, Errno), &why)
}

/// `complaint` is what `insmod` or `modprobe` said, which is seldom the cause.
pub(super) fn not_loaded(complaint: &str, log: KernelLog, file: Option<&Path>) -> Failure {
    let mut lines = vec![format!("{MODULE} cannot be loaded"), complaint.to_owned()];
    lines.extend(
        log.about_the_module()
            .iter()
            .map(|line| format!("kernel: {}", in_flags(line))),
    );
    let Some(findings) = findings(file) else {
        lines.extend(file.is_none().then(how_to_install));
        return offering_user(Errno::ENOENT, &lines.join("\n"));
    };
    for Finding { cause, fix, .. } in &findings {
        lines.extend([format!("cause: {cause}"), format!("fix: {}", fix.advice)]);
        lines.extend(fix.commands.iter().map(|command| format!("  {command}")));
    }
    let errno = findings.iter().find_map(|finding| finding.errno);
    offering_user(errno.unwrap_or(Errno::ENOEXEC), &lines.join("\n"))
}

/// What the kernel will object to in `file`, or else in the installed module, if there is one.
fn findings(file: Option<&Path>) -> Option<Vec<Finding>> {
    let (root, mut report) = (Root::system(), Report::default());
    let machine = Machine::read(Kernel::select(&root, None).ok()?).ok()?;
    match file {
        Some(file) => module::examine(
            &machine,
            &Subject::read(&machine, &root, file).ok()?,
            &mut report,
        ),
        None => module::examine_name(&machine, MODULE, &mut report).then_some(())?,
    }
    Some(report.findings)
}

fn how_to_install() -> String {
    let kernel = Kernel::select(&Root::system(), None).ok();
    match kernel.and_then(|kernel| Survey::of(&kernel).ok()?.build_obstacle()) {
        Some(obstacle) => format!(
            "cause: it is not installed, and cannot be built here yet: {}\nfix: `rdmalat doctor` says what is needed; a module built elsewhere goes in --module FILE",
            obstacle.cause
        ),
        None => "cause: it is not installed\nfix: install its DKMS package, or build it with `make` and pass --module ib_rdma_lat.ko".to_owned(),
    }
}

/// The kernel's log from a moment on. Where it cannot be read, it is empty.
pub(super) struct KernelLog(Option<File>);

impl KernelLog {
    pub(super) fn from_now() -> Self {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut file = rustix::fs::open("/dev/kmsg", flags, Mode::empty())
            .ok()
            .map(File::from);
        file.take_if(|file| file.seek(SeekFrom::End(0)).is_err());
        Self(file)
    }

    /// The first few lines that name the module.
    fn about_the_module(self) -> Vec<String> {
        /// A stack that does not fit gives two lines for every symbol.
        const MOST: usize = 3;
        let Some(mut file) = self.0 else {
            return Vec::new();
        };
        let mut buffer = [0; 8192];
        // Each read gives one record: `PREFIX;MESSAGE`, then lines of metadata.
        let records = std::iter::from_fn(|| {
            let length = file.read(&mut buffer).ok().filter(|&length| length > 0)?;
            Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
        });
        let about_it = |record: String| {
            let line = record.lines().next()?.split_once(';')?.1;
            let own_words = Record::parse_log(line).and_then(|record| record.get("msg"));
            let matters = line.contains(MODULE) && !line.contains("taint");
            matters.then(|| own_words.unwrap_or(line).to_owned())
        };
        records.filter_map(about_it).take(MOST).collect()
    }
}
