//! Why a run failed: one `error` line as data.

use std::{fmt, io};

use ib_rdma_lat::logic::errno::Errno;
use serde::{Deserialize, Serialize};

use crate::Word;

/// The step that failed: one of [the engine's](ib_rdma_lat::logic::fault::Stage), or its start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// The engine could not be started.
    Load,
    Options,
    Stack,
    Device,
    Listen,
    Resolve,
    Connect,
    Setup,
    Handshake,
    Measure,
    Verify,
    Teardown,
    /// One of another release; empty if the source gave none.
    #[serde(untagged)]
    Other(String),
}

impl Default for Stage {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

impl From<&str> for Stage {
    fn from(word: &str) -> Self {
        serde_json::from_value(word.into()).unwrap_or_default()
    }
}

/// Why a run failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    /// Where.
    pub stage: Stage,
    /// The kind of cause.
    pub errno: Word<Errno>,
    /// The cause and, where known, the fix. It may have several lines.
    pub msg: String,
}

impl Failure {
    /// A failure that `rdmalat` itself found.
    pub fn new(stage: Stage, errno: Errno, msg: impl Into<String>) -> Self {
        let (errno, msg) = (Word::Known(errno), msg.into());
        Self { stage, errno, msg }
    }

    /// A system call's `error` while `doing` something.
    pub fn of_call(stage: Stage, doing: &str, error: &io::Error) -> Self {
        let errno = error.raw_os_error().map_or(Errno::EIO, Errno);
        Self::new(stage, errno, format!("{doing}: {error}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stage.serialize(&mut *f)?;
        write!(f, " failed ({}): {}", self.errno, self.msg)
    }
}
