//! A run in this process, as its starter sees it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use ib_rdma_lat::logic::engine::{Platform, RunThread};
use ib_rdma_lat::logic::explain::NotStarted;
use ib_rdma_lat::logic::fault::Fault;
use ib_rdma_lat::logic::options::Options;

use crate::feed::Lines;
use crate::platform::UserSpace;

/// Why a run did not start. It reads as the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// rdma-core's libraries cannot be used, for this reason.
    #[error("{0}")]
    Libraries(&'static str),
    /// The run got no thread.
    #[error("{}", NotStarted(*.0))]
    Setup(Fault),
}

/// A run on its own thread. Dropping it stops the run, and waits for that.
pub struct UserRun {
    lines: Lines,
    thread: RunThread<UserSpace>,
}

impl UserRun {
    /// Starts what `options` ask for.
    pub fn start(options: Options) -> Result<Self, StartError> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let (platform, lines) = UserSpace::new().map_err(StartError::Libraries)?;
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let thread = RunThread::start(platform, number, options).map_err(StartError::Setup)?;
        Ok(Self { lines, thread })
    }

    /// Waits up to `wait` for the next line. `Disconnected` means that the run is over.
    pub fn next_line(&self, wait: Duration) -> Result<String, RecvTimeoutError> {
        // A thread that has panicked never closes its feed.
        let was_finished = self.thread.is_finished();
        match self.lines.next(wait) {
            Err(_) if was_finished => Err(RecvTimeoutError::Disconnected),
            line => line,
        }
    }

    /// Asks the run to end early. Its last lines are still to be read.
    pub fn stop(&self) {
        self.thread.run().stop();
    }
}

/// The platform without a run, for a program that speaks to a server itself.
pub fn bare_platform() -> Result<impl Platform, StartError> {
    UserSpace::new()
        .map(|(platform, _)| platform)
        .map_err(StartError::Libraries)
}
