//! A run's thread, which plays the role that its options give it.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::fault::{Failure, Stage};
use ib_rdma_lat::logic::link::Network;
use ib_rdma_lat::logic::options::Role;

use crate::end::End;
use crate::feed::Lines;
use crate::ffi::CmId;
use crate::job::{Job, StartError};
use crate::{loopback, server};

/// A run on its own thread. Dropping it stops the run, and waits for that.
pub struct Run {
    lines: Lines,
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Run {
    /// Starts what `line` asks for, in the options that `insmod` takes.
    pub fn start(line: &str) -> Result<Self, StartError> {
        let (job, lines) = Job::new(line)?;
        let stopped = Arc::clone(&job.stopped);
        let thread = thread::Builder::new()
            .name("rdmalat-run".into())
            .spawn(move || execute(&Arc::new(job)))
            .map_err(|error| {
                StartError::new(
                    "setup",
                    Errno::EAGAIN,
                    format!("cannot start a thread: {error}"),
                )
            })?;
        Ok(Self {
            lines,
            stopped,
            thread: Some(thread),
        })
    }

    /// Waits up to `wait` for the next line. `Disconnected` means that the run is over.
    pub fn next_line(&self, wait: Duration) -> Result<String, RecvTimeoutError> {
        self.lines.next(wait)
    }

    /// Asks the run to end early. Its last lines are still to be read.
    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Release);
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.stop();
        let _a_panic_has_been_printed = self.thread.take().map(JoinHandle::join);
    }
}

/// The bare transport under the options of `line`, for a program that speaks to a server itself.
pub fn network(line: &str) -> Result<impl Network + use<>, StartError> {
    Job::new(line).map(|(job, _)| End::new(&Arc::new(job)))
}

fn execute(job: &Arc<Job>) {
    let mut address = job.options.server_ip;
    if let Err(failure) = play(job, &mut address) {
        job.error(failure, address);
    }
}

/// Leaves in `address` the one that a failure is about.
fn play(job: &Arc<Job>, address: &mut Option<IpAddr>) -> Result<(), Failure> {
    CmId::new(job.library).map_err(|fault| fault.at(Stage::Device))?;
    match (job.role, *address) {
        (Role::Server, _) => server::serve(job),
        (Role::Client, Some(server)) => {
            End::new(job).measure(SocketAddr::new(server, job.options.port), Role::Client)
        }
        _ => loopback::measure(job, address),
    }
}
