//! The engine's queue pair, as libibverbs's.

use std::cell::Cell;
use std::time::Duration;

use ib_rdma_lat::logic::engine::platform::{ManualPath, QueuePair, Reply};
use ib_rdma_lat::logic::fault::Fault;
use ib_rdma_lat::logic::link::{
    BufferKind, Clock, Link, QpSpec, Remote, WorkRequest, inline_attempts,
};
use ib_rdma_lat::logic::name::Name;
use ib_rdma_lat::logic::options::{Options, Poll};
use ib_rdma_lat::logic::units::MILLISECOND;

use crate::clock::now;
use crate::counters::Mark;
use crate::ffi::{CmId, Device, Qp};

/// Reading the id's events is a system call inside some sample, so a busy link seldom does it.
const EVENT_INTERVAL: u64 = 100 * MILLISECOND;

pub(crate) struct UserQp<'a> {
    qp: Qp<'a>,
    /// When to read them next. A failed call makes that at once, since they may tell its cause.
    events_due: Cell<u64>,
    mark: Option<Mark>,
    device: &'a Device,
}

impl<'a> UserQp<'a> {
    /// Without an id, it is to be connected by hand.
    pub(crate) fn new(
        id: Option<&'a mut CmId>,
        device: &'a Device,
        spec: &QpSpec,
        options: &Options,
    ) -> Result<Self, Fault> {
        let (wakes, inline) = (options.poll == Poll::Event, inline_attempts(options.inline));
        Ok(Self {
            qp: Qp::new(id, device, spec, wakes, inline)?,
            events_due: Cell::new(0),
            mark: None,
            device,
        })
    }
}

impl Clock for UserQp<'_> {
    #[inline(always)]
    fn now(&self) -> u64 {
        now()
    }

    fn sleep(&self, nanoseconds: u64) {
        self.qp.sleep(Duration::from_nanos(nanoseconds));
    }

    fn check(&self) -> Result<(), Fault> {
        let (Some(id), now) = (self.qp.id(), now()) else {
            return Ok(());
        };
        if now >= self.events_due.get() {
            self.events_due.set(now + EVENT_INTERVAL);
            id.read_events();
        }
        id.hangup().map_or(Ok(()), Err)
    }
}

impl Link for UserQp<'_> {
    #[inline(always)]
    fn post(&mut self, request: WorkRequest, signalled: bool) -> Result<(), Fault> {
        let posted = self.qp.post(request, signalled);
        posted.inspect_err(|_| self.events_due.set(0))
    }

    #[inline(always)]
    fn post_receive(&mut self, kind: BufferKind) -> Result<(), Fault> {
        let posted = self.qp.post_receive(kind);
        posted.inspect_err(|_| self.events_due.set(0))
    }

    #[inline(always)]
    fn poll(&mut self) -> Result<(), Fault> {
        self.qp.poll()
    }

    #[inline(always)]
    fn take_completed(&mut self) -> u32 {
        self.qp.take_completed()
    }

    #[inline(always)]
    fn take_received(&mut self) -> Option<u32> {
        self.qp.take_received()
    }

    fn store(&mut self, kind: BufferKind, offset: u32, bytes: &[u8]) -> Result<(), Fault> {
        self.qp.store(kind, offset, bytes)
    }

    fn load(&self, kind: BufferKind, offset: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        self.qp.load(kind, offset, bytes)
    }

    fn place_marker(&mut self, offset: u32) -> Result<(), Fault> {
        self.qp.place_marker(offset)
    }

    #[inline(always)]
    fn set_marker(&mut self, value: u8) {
        self.qp.set_marker(value);
    }

    #[inline(always)]
    fn marker(&self) -> u8 {
        self.qp.marker()
    }

    #[inline(always)]
    fn yield_cpu(&self) {
        std::thread::yield_now();
    }

    fn mark_counters(&mut self) {
        self.mark = Mark::take(&self.device.sysfs, self.device.port.port);
    }

    fn counter_rises(&mut self, each: &mut dyn FnMut(Name, u64)) -> bool {
        self.mark.as_ref().is_some_and(|mark| mark.rises(each))
    }
}

impl QueuePair for UserQp<'_> {
    fn number(&self) -> u32 {
        self.qp.number()
    }

    fn inline_limit(&self) -> u32 {
        self.qp.inline_limit()
    }

    fn exposed(&self) -> Option<Remote> {
        self.qp.exposed()
    }

    fn connect(
        &mut self,
        private_data: &[u8],
        give_up: impl Fn() -> bool + Send,
    ) -> Result<(), Fault> {
        self.qp.connect(private_data, give_up)
    }

    fn await_answer(&mut self, nanoseconds: u64) -> Result<Option<Reply>, Fault> {
        self.qp.await_answer(nanoseconds)
    }

    fn accept(&mut self, private_data: &[u8]) -> Result<(), Fault> {
        let accepted = self.qp.accept(private_data);
        accepted.inspect_err(|_| self.events_due.set(0))
    }

    fn connect_by_hand(&mut self, path: &ManualPath) -> Result<(), Fault> {
        self.qp.connect_by_hand(path)
    }
}
