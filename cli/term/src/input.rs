//! The files that a user names as input.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

/// Whether `path` is the `-` that stands for standard input.
pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// Opens `path`, or standard input for `-`.
pub fn open_input(path: &Path) -> io::Result<File> {
    if is_stdin(path) {
        Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
    } else {
        File::open(path)
    }
}

/// The content of `path`, or of standard input for `-`; `None` if it is over `limit` bytes.
pub fn read_input(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let length = open_input(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((length as u64 <= limit).then_some(bytes))
}

/// Opens no file, since a named pipe would lose its writer.
pub(crate) fn metadata(path: &Path) -> io::Result<Metadata> {
    if is_stdin(path) {
        open_input(path)?.metadata()
    } else {
        fs::metadata(path)
    }
}
