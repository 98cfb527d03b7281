//! What makes a folder of build products safe to share and to interrupt: keys, stamps and locks.

use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{FlockOperation, flock};

use crate::files;

/// A digest of a product's inputs. It is FNV-1a, because the standard library's hash may change
/// with the compiler, and that would rebuild every kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(u64);

impl Key {
    /// The digest of one input.
    pub fn of(input: impl AsRef<[u8]>) -> Self {
        Self(0xcbf2_9ce4_8422_2325).and(input)
    }

    /// Adds an input.
    pub fn and(self, input: impl AsRef<[u8]>) -> Self {
        let bytes = input.as_ref().iter().chain(&[0xff]);
        Self(bytes.fold(self.0, |hash, &byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        }))
    }

    /// Adds the names and contents of files.
    pub fn and_files(self, paths: &[PathBuf]) -> Result<Self> {
        paths.iter().try_fold(self, |key, path| {
            Ok(key.and(files::name(path)).and(files::read_bytes(path)?))
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// Runs `make` unless the file `stamp` says that it has finished for `key`.
///
/// Other processes wait meanwhile. The stamp is written last, so an interrupted `make` runs again.
pub fn once(stamp: &Path, key: Key, make: impl FnOnce() -> Result<()>) -> Result<()> {
    let is_done = || fs::read_to_string(stamp).is_ok_and(|text| text == key.to_string());
    if is_done() {
        return Ok(());
    }
    let _lock = lock(stamp)?;
    if is_done() {
        return Ok(());
    }
    files::write(stamp, "")?;
    make()?;
    files::write(stamp, key.to_string())
}

/// Excludes other processes from `path` until the returned file is dropped.
pub fn lock(path: &Path) -> Result<File> {
    let dir = files::make_dir(path.parent().context("a lock needs a folder")?.to_owned())?;
    let path = dir.join(format!("{}.lock", files::name(path)));
    let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
    if flock(&file, FlockOperation::NonBlockingLockExclusive).is_err() {
        eprintln!("waiting for another job, which holds {}", path.display());
        flock(&file, FlockOperation::LockExclusive)?;
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_do_not_run_together() {
        assert_ne!(Key::of("ab").and("c"), Key::of("a").and("bc"));
    }

    #[test]
    fn work_is_repeated_only_after_a_change_or_a_failure() {
        let dir = tempfile::tempdir().unwrap();
        let stamp = dir.path().join("stamp");
        let runs = |key: &str, succeeds: bool| {
            let mut ran = false;
            let result = once(&stamp, Key::of(key), || {
                ran = true;
                succeeds.then_some(()).context("interrupted")
            });
            assert_eq!(result.is_ok(), succeeds);
            ran
        };
        assert!(runs("old", true));
        assert!(!runs("old", true));
        assert!(runs("new", false));
        assert!(
            runs("old", true),
            "the failed attempt may have spoiled the old product"
        );
    }
}
