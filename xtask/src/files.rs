//! File operations whose errors name the file.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};

use crate::step;

/// Reads a text file.
pub fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Reads any file.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Makes a folder and its parents, and returns it.
pub fn make_dir(path: PathBuf) -> Result<PathBuf> {
    fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
    Ok(path)
}

/// Removes a folder, if it is there.
pub fn remove_dir(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Replaces a file in one step, so that a running guest keeps the old one.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(path, content.as_ref(), 0o644)
}

/// As [`write`], for a program.
pub fn write_program(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(path, content.as_ref(), 0o755)
}

fn write_with_mode(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
    let mut draft = path.as_os_str().to_owned();
    draft.push(format!(".{}-{number}.new", std::process::id()));
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&draft, content))
        .and_then(|()| fs::set_permissions(&draft, fs::Permissions::from_mode(mode)))
        .and_then(|()| fs::rename(&draft, path))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Copies a file unless the copy is already equal, so that `make` sees only real changes.
pub fn update(from: &Path, to: &Path) -> Result<()> {
    let content = read_bytes(from)?;
    if fs::read(to).is_ok_and(|old| old == content) {
        return Ok(());
    }
    write_with_mode(to, &content, fs::metadata(from)?.permissions().mode())
}

/// The entries of a folder, sorted.
pub fn list(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut entries = fs::read_dir(dir)
        .and_then(|entries| {
            entries
                .map(|entry| Ok(entry?.path()))
                .collect::<Result<Vec<_>, _>>()
        })
        .with_context(|| format!("cannot list {}", dir.display()))?;
    entries.sort();
    Ok(entries)
}

/// The files at or below `path`, sorted, without links, `.git` and cargo's output.
pub fn walk(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_symlink() || !path.exists() || path.ends_with(".git") || path.ends_with("target") {
        return Ok(Vec::new());
    }
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in list(path)? {
        found.extend(walk(&entry)?);
    }
    Ok(found)
}

/// The repository's files, relative to it: those that git does not ignore, or all in an export.
pub fn tracked(repo: &Path) -> Result<Vec<PathBuf>> {
    let mut git = Command::new("git");
    git.current_dir(repo).args([
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ]);
    let paths = match step::output(&mut git) {
        Ok(names) if !names.is_empty() => names
            .split_terminator('\0')
            .map(|name| repo.join(name))
            .collect(),
        _ => walk(repo)?,
    };
    let files = paths.iter().filter(|path| path.is_file());
    files
        .map(|path| Ok(path.strip_prefix(repo)?.to_owned()))
        .collect()
}

/// The last component of a path.
pub fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_can_replace_one_file_at_once() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        std::thread::scope(|scope| {
            for content in ["one", "other"] {
                let path = &path;
                scope.spawn(move || (0..500).for_each(|_| write(path, content).unwrap()));
            }
        });
        assert!(["one", "other"].contains(&read(&path).unwrap().as_str()));
        assert_eq!(list(dir.path()).unwrap(), [path]);
    }
}
