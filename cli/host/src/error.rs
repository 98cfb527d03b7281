//! Why a file could not be used.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::io::Errno;

/// A result whose error names the file.
pub type Result<T> = std::result::Result<T, Error>;

/// What is wrong with some bytes, in words for the user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

impl Malformed {
    /// Wraps a reason.
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }

    /// Names the file that the bytes came from.
    pub fn at(self, path: impl Into<PathBuf>) -> Error {
        Error::Malformed {
            path: path.into(),
            reason: self,
        }
    }
}

impl From<object::Error> for Malformed {
    fn from(error: object::Error) -> Self {
        Self(format!("truncated or corrupt ELF file ({error})"))
    }
}

/// A file that could not be read or understood. Paths are as seen from inside the root.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused.
    #[error("cannot read {}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// Symbolic links lead in a circle.
    #[error("cannot read {}: its symbolic links form a loop", .0.display())]
    LinkLoop(PathBuf),
    /// The file is not what it should be.
    #[error("{}: {reason}", path.display())]
    Malformed {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: Malformed,
    },
    /// No single kernel can be chosen.
    #[error("{0}")]
    NoKernel(String),
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| match Errno::from_io_error(&cause) {
            Some(Errno::LOOP) => Self::LinkLoop(path.to_owned()),
            _ => Self::Io {
                path: path.to_owned(),
                cause,
            },
        }
    }

    /// Whether the file, or a directory on the way to it, is absent.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { cause, .. }
            if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
    }

    /// Whether more privilege would have helped.
    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == ErrorKind::PermissionDenied)
    }
}
