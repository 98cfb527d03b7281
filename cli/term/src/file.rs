//! The files that a user names. A reader of one that is written never sees a part of it.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

/// The content of `path`, or of standard input for `-`; `None` if it is over `limit` bytes.
pub fn read_input(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let length = match path.to_str() {
        Some("-") => io::stdin().take(limit + 1).read_to_end(&mut bytes)?,
        _ => fs::File::open(path)?
            .take(limit + 1)
            .read_to_end(&mut bytes)?,
    };
    Ok((length as u64 <= limit).then_some(bytes))
}

/// Replaces `path` with `content` in one step. A pipe or a device is written in place.
pub fn write_atomically(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    replace(path, content).with_context(|| cannot_write(path))
}

/// Fails now if [`write_atomically`] would, so that a long run is not made in vain.
pub fn check_writable(path: &Path) -> anyhow::Result<()> {
    if !is_stream(path) {
        draft_beside(&target_of(path)).with_context(|| cannot_write(path))?;
    }
    Ok(())
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn replace(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    if is_stream(path) {
        let mut stream = fs::OpenOptions::new().append(true).open(path)?;
        return Ok(stream.write_all(content)?);
    }
    let target = target_of(path);
    let mut draft = draft_beside(&target)?;
    if let Ok(old) = fs::metadata(&target) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(&target).map_err(|failed| failed.error)?;
    Ok(())
}

/// `/dev/stdout` counts even when it leads to a file: renaming would cut the shell off from it.
fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd"]
        .iter()
        .any(|name| path.starts_with(name))
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// A symbolic link stays, and what it points to is replaced.
fn target_of(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

fn draft_beside(target: &Path) -> anyhow::Result<NamedTempFile> {
    ensure!(
        !target.is_dir() && !target.as_os_str().as_encoded_bytes().ends_with(b"/"),
        "it is a folder; name a file"
    );
    let folder = target
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    tempfile::Builder::new()
        .prefix(".rdmalat-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        // The full error would name the draft, which the user never asked for.
        .map_err(|error| io::Error::from(error.kind()).into())
}
