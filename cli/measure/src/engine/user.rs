//! The engine in user space.

use std::io;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use rdmalat_model::Failure;
use rdmalat_verbs::Run;

use super::{Next, Running};

/// Starts a run in this process.
pub(super) fn start(line: &str) -> Result<Box<dyn Running>, Failure> {
    match Run::start(line) {
        Ok(run) => Ok(Box::new(run)),
        Err(error) => Err(Failure::new(
            error.stage.into(),
            error.errno,
            error.to_string(),
        )),
    }
}

impl Running for Run {
    fn next_line(&mut self, wait: Duration) -> io::Result<Next> {
        Ok(match Run::next_line(self, wait) {
            Ok(line) => Next::Line(line),
            Err(RecvTimeoutError::Timeout) => Next::Pending,
            Err(RecvTimeoutError::Disconnected) => Next::End,
        })
    }

    fn stop(&mut self) -> io::Result<()> {
        Run::stop(self);
        Ok(())
    }
}
