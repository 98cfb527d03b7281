//! One end of a run: its place, its clock and its waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use ib_rdma_lat::logic::fault::Fault;
use ib_rdma_lat::logic::link::{Clock, Placement};
use ib_rdma_lat::logic::units::seconds;

use crate::clock::now;
use crate::ffi::{CmId, Reply};
use crate::job::Job;

/// How often a wait for the connection manager looks whether it should give up.
pub(crate) const RECHECK: Duration = Duration::from_millis(20);

/// What the thread at one end of a connection works with.
#[derive(Clone)]
pub(crate) struct End {
    pub(crate) job: Arc<Job>,
    pub(crate) placement: Placement,
    /// Stops this end alone: a loopback's server, when its client is done.
    pub(crate) dismissed: Arc<AtomicBool>,
}

impl End {
    pub(crate) fn new(job: &Arc<Job>) -> Self {
        let cpu = job.options.cpu.map(|cpu| cpu.own);
        Self::placed(job, Placement { cpu, shared: false })
    }

    pub(crate) fn placed(job: &Arc<Job>, placement: Placement) -> Self {
        Self {
            job: Arc::clone(job),
            placement,
            dismissed: Arc::default(),
        }
    }

    /// A check that also fails once `timeout` has passed from now.
    pub(crate) fn patience(&self) -> impl Fn() -> Result<(), Fault> + Copy + Send {
        let deadline = now().saturating_add(seconds(self.job.options.timeout));
        move || {
            self.check()?;
            (now() < deadline).then_some(()).ok_or(Fault::Silent)
        }
    }
}

impl Clock for End {
    fn now(&self) -> u64 {
        now()
    }

    fn sleep(&self, nanoseconds: u64) {
        thread::sleep(Duration::from_nanos(nanoseconds));
    }

    fn check(&self) -> Result<(), Fault> {
        let goes_on = !self.job.is_stopped() && !self.dismissed.load(Ordering::Acquire);
        goes_on.then_some(()).ok_or(Fault::Stopped)
    }
}

/// Waits for the outcome of `id`'s last step, for as long as `may_go_on` agrees.
pub(crate) fn await_reply(
    id: &CmId,
    may_go_on: impl Fn() -> Result<(), Fault>,
) -> Result<Reply, Fault> {
    loop {
        if let Some(reply) = id.await_reply(RECHECK) {
            return Ok(reply);
        }
        id.hangup().map_or_else(&may_go_on, Err)?;
    }
}
