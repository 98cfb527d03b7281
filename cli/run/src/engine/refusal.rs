//! Says why the module cannot be used, and offers user space.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use ib_rdma_lat::logic::record::Record;
use rdmalat_report::Failure;
use rustix::fs::{Mode, OFlags};

use super::loader::MODULE;
use super::{device, errno_name};

const OFFER: &str = "To run the same test from user space, without the module, add --user.";

fn offering_user(errno: &str, why: &str) -> Failure {
    Failure::new("load", errno, format!("{why}\n{OFFER}"))
}

pub(super) fn not_root(action: &str) -> Failure {
    offering_user("EPERM", &format!("{action} needs root; run this with sudo"))
}

pub(super) fn unopened(error: &io::Error) -> Failure {
    let path = device::PATH;
    let why = match error.kind() {
        ErrorKind::PermissionDenied if !rustix::process::geteuid().is_root() => {
            return not_root(path);
        }
        ErrorKind::NotFound => {
            format!("{MODULE} is loaded, but there is no {path}; a container needs it passed in")
        }
        _ => format!("cannot open {path}: {error}"),
    };
    offering_user(&errno_name(error), &why)
}

/// `complaint` is what `insmod` or `modprobe` said, which is seldom the cause.
pub(super) fn not_loaded(complaint: &str, log: KernelLog, file: Option<&Path>) -> Failure {
    let mut lines = vec![format!("{MODULE} cannot be loaded"), complaint.to_owned()];
    lines.extend(
        log.about_the_module()
            .iter()
            .map(|line| format!("kernel: {line}")),
    );
    let _ = file;
    offering_user("ENODEV", &lines.join("\n"))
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
