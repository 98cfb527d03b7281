//! A view of the file system that links cannot lead out of.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;
use rustix::fs::{Mode, OFlags};

use crate::compression::{self, SIZE_LIMIT};
use crate::{Error, Malformed, Result, text};

/// As many links as Linux itself follows in one path.
const MAX_LINKS: usize = 40;

/// A directory treated as `/`.
///
/// Methods take and return paths as the inspected machine sees them. An absolute link starts again
/// at the root and `..` stops there, as after `chroot`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    dir: PathBuf,
}

impl Root {
    /// The machine that we run on.
    pub fn system() -> Self {
        Self { dir: "/".into() }
    }

    /// The machine whose files lie under `dir`.
    pub fn new(dir: impl AsRef<Path>) -> Result<Self> {
        let given = dir.as_ref();
        // Not `canonicalize`: that would turn /proc/1/root into our own root.
        let dir = std::path::absolute(given).map_err(Error::io(given))?;
        if !fs::metadata(&dir).map_err(Error::io(given))?.is_dir() {
            return Err(Malformed::new("a root must be a directory").at(given));
        }
        Ok(Self { dir })
    }

    /// The root that a `--root` option names, or else the system's.
    pub fn from_option(dir: Option<&Path>) -> Result<Self> {
        dir.map_or_else(|| Ok(Self::system()), Self::new)
    }

    /// Whether this is our own `/`.
    pub fn is_system(&self) -> bool {
        self.dir == Path::new("/")
    }

    /// Where the root is, seen from outside.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Follows every link in `path`, which must exist. A relative path starts at the root, or on
    /// the system's root at the working directory.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = path.as_ref();
        let mut pending = if self.is_system() {
            parts_reversed(&std::path::absolute(path).map_err(Error::io(path))?)
        } else {
            parts_reversed(path)
        };
        let mut resolved = PathBuf::from("/");
        let mut links = 0;
        while let Some(part) = pending.pop() {
            if part == ".." {
                resolved.pop();
                continue;
            }
            resolved.push(part);
            let target = match fs::read_link(self.outside(&resolved)) {
                Ok(target) => target,
                Err(not_a_link) if not_a_link.kind() == ErrorKind::InvalidInput => continue,
                Err(cause) => return Err(Error::io(path)(cause)),
            };
            links += 1;
            if links > MAX_LINKS {
                return Err(Error::LinkLoop(path.to_owned()));
            }
            resolved.pop();
            if target.is_absolute() {
                resolved = "/".into();
            }
            pending.extend(parts_reversed(&target));
        }
        Ok(resolved)
    }

    /// The link-free path by which other programs on our side of the root can open `path`.
    pub fn host_path(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        Ok(self.outside(&self.resolve(path)?))
    }

    /// A path for our own calls. On the system's root the kernel follows links as we would, and
    /// saves a call for each part of the path: a GID table alone can have 1,024 files.
    fn reach(&self, path: &Path) -> Result<PathBuf> {
        if self.is_system() {
            return Ok(path.to_owned());
        }
        self.host_path(path)
    }

    fn outside(&self, resolved: &Path) -> PathBuf {
        self.dir
            .join(resolved.strip_prefix("/").unwrap_or(resolved))
    }

    /// The metadata of what `path` leads to.
    pub fn metadata(&self, path: impl AsRef<Path>) -> Result<fs::Metadata> {
        let path = path.as_ref();
        fs::metadata(self.reach(path)?).map_err(Error::io(path))
    }

    /// Whether `path` leads anywhere.
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.resolve(path).is_ok()
    }

    /// Whether `path` leads to a directory.
    pub fn is_dir(&self, path: impl AsRef<Path>) -> bool {
        self.metadata(path).is_ok_and(|found| found.is_dir())
    }

    /// Whether `path` leads to a regular file.
    pub fn is_file(&self, path: impl AsRef<Path>) -> bool {
        self.metadata(path).is_ok_and(|found| found.is_file())
    }

    /// The text of the link `path`, even if it dangles; `None` if it is no link.
    pub fn read_link(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let path = path.as_ref();
        let parent = self.host_path(path.parent()?).ok()?;
        fs::read_link(parent.join(path.file_name()?)).ok()
    }

    /// Opens a regular file. Anything else is refused: a FIFO or a device could block for ever.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<File> {
        let path = path.as_ref();
        let outside = self.reach(path)?;
        if !fs::metadata(&outside).map_err(Error::io(path))?.is_file() {
            return Err(Malformed::new("not a regular file").at(path));
        }
        let mut flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
        flags.set(OFlags::NOFOLLOW, !self.is_system());
        rustix::fs::open(&outside, flags, Mode::empty())
            .map(File::from)
            .map_err(|errno| Error::io(path)(errno.into()))
    }

    /// A file's bytes, up to [`SIZE_LIMIT`].
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let path = path.as_ref();
        let file = self.open(path)?;
        let size = file.metadata().map_err(Error::io(path))?.len();
        let mut bytes = Vec::new();
        if size <= SIZE_LIMIT {
            bytes.reserve(size as usize);
            file.take(SIZE_LIMIT + 1)
                .read_to_end(&mut bytes)
                .map_err(Error::io(path))?;
        }
        if size.max(bytes.len() as u64) > SIZE_LIMIT {
            let reason = format!("larger than the limit of {} MiB", SIZE_LIMIT >> 20);
            return Err(Malformed(reason).at(path));
        }
        Ok(bytes)
    }

    /// A text file, decompressed if need be and decoded by [`text::decode`].
    pub fn read_text(&self, path: impl AsRef<Path>) -> Result<String> {
        let path = path.as_ref();
        let bytes = compression::decompress(self.read(path)?, SIZE_LIMIT)
            .map_err(|reason| reason.at(path))?;
        Ok(text::decode(&bytes))
    }

    /// A one-value file such as those in sysfs, trimmed; `None` if unreadable or empty.
    pub fn attribute(&self, path: impl AsRef<Path>) -> Option<String> {
        let text = self.read_text(path).ok()?;
        Some(text.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The sorted names in a directory; none if it cannot be read.
    pub fn list(&self, dir: impl AsRef<Path>) -> Vec<String> {
        let names = self.entries(dir.as_ref()).map(|entry| entry.file_name());
        names.flat_map(OsString::into_string).sorted().collect()
    }

    /// As [`Self::list`], with `dir` before each name.
    pub fn children(&self, dir: impl AsRef<Path>) -> Vec<PathBuf> {
        let names = self.list(&dir).into_iter();
        names.map(|name| dir.as_ref().join(name)).collect()
    }

    /// Every file and link below `dir`, sorted. Links to directories are listed, not entered.
    pub fn walk(&self, dir: impl AsRef<Path>) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let mut pending = vec![dir.as_ref().to_owned()];
        while let Some(dir) = pending.pop() {
            for entry in self.entries(&dir) {
                let is_dir = entry.file_type().is_ok_and(|kind| kind.is_dir());
                let list = if is_dir { &mut pending } else { &mut files };
                list.push(dir.join(entry.file_name()));
            }
        }
        files.sort();
        files
    }

    fn entries(&self, dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
        let listing = self.reach(dir).ok().and_then(|dir| dir.read_dir().ok());
        listing.into_iter().flatten().flatten()
    }
}

fn parts_reversed(path: &Path) -> Vec<OsString> {
    let is_step = |part: &Component| matches!(part, Component::Normal(_) | Component::ParentDir);
    let parts = path.components().rev().filter(is_step);
    parts.map(|part| part.as_os_str().to_owned()).collect()
}
