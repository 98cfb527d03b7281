//! The engine in user space.

use std::io;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::options::Options;
use rdmalat_model::{Failure, Stage};
use rdmalat_verbs::{StartError, UserRun};

use super::{Next, RunHandle};

/// Starts a run in this process.
pub(super) fn start(options: Options) -> Result<Box<dyn RunHandle>, Failure> {
    let failure = |error: StartError| {
        let (stage, errno) = match error {
            StartError::Libraries(_) => (Stage::Load, Errno::ENOENT),
            StartError::Setup(fault) => (Stage::Setup, fault.errno()),
        };
        Failure::new(stage, errno, error.to_string())
    };
    Ok(Box::new(UserRun::start(options).map_err(failure)?))
}

impl RunHandle for UserRun {
    fn next_line(&mut self, wait: Duration) -> io::Result<Next> {
        Ok(match UserRun::next_line(self, wait) {
            Ok(line) => Next::Line(line),
            Err(RecvTimeoutError::Timeout) => Next::Pending,
            Err(RecvTimeoutError::Disconnected) => Next::End,
        })
    }

    fn stop(&mut self) -> io::Result<()> {
        UserRun::stop(self);
        Ok(())
    }
}
