// SPDX-License-Identifier: GPL-2.0

//! Completion queues.
//!
//! The handlers may run in a soft interrupt. They only count, and the owner reads the counts, so
//! one interface serves all three kinds of polling.

use core::{
    ptr::NonNull,
    sync::atomic::{AtomicU32, AtomicU64, Ordering},
};

use super::Lease;
use crate::{
    os::{
        attempt_pointer,
        memory::{boxed, filled, Box, Opaque, Vec},
        sync::Wakeup,
        Error, Result,
    },
    sys,
};

/// The most completions that one poll handles, which bounds its time.
const POLL_BUDGET: i32 = 64;

/// Who runs the completion handlers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Poller {
    /// The owner, when it polls.
    Direct,
    Softirq,
    Workqueue,
}

/// What a request is, as far as its completion goes.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Signalled,
    /// Completes only if it fails or is flushed.
    Unsignalled,
    Receive,
}

/// A receive that succeeded.
#[derive(Clone, Copy, Default)]
pub(crate) struct Arrival {
    pub(crate) len: u32,
    /// Zero if it brought none.
    pub(crate) immediate: u32,
}

/// What the handlers write. The core runs them one at a time, so a load and a store can increment.
struct Tallies {
    signalled: Opaque<sys::ib_cqe>,
    unsignalled: Opaque<sys::ib_cqe>,
    receive: Opaque<sys::ib_cqe>,
    sends: AtomicU32,
    receives: AtomicU32,
    /// Signalled requests and receives that failed.
    failures: AtomicU32,
    /// That of the first failure.
    status: AtomicU32,
    /// Receive number n is at n modulo this ring's size, a power of two.
    arrivals: Vec<AtomicU64>,
    /// Nobody sleeps on a queue that its owner polls.
    wakeup: Option<Wakeup>,
}

impl Tallies {
    #[inline(always)]
    fn arrival(&self, number: u32) -> Option<&AtomicU64> {
        self.arrivals
            .get(number as usize & self.arrivals.len().wrapping_sub(1))
    }

    fn count(&self, kind: Kind, status: u32, arrival: Arrival) {
        let increment = |counter: &AtomicU32| {
            counter.store(
                counter.load(Ordering::Relaxed).wrapping_add(1),
                Ordering::Release,
            )
        };
        let failed = status != sys::IB_WC_SUCCESS;
        // The request at fault may be reported after others that were flushed because of it.
        if failed
            && matches!(
                self.status.load(Ordering::Relaxed),
                sys::IB_WC_SUCCESS | sys::IB_WC_WR_FLUSH_ERR
            )
        {
            self.status.store(status, Ordering::Release);
        }
        match kind {
            Kind::Unsignalled => {}
            _ if failed => increment(&self.failures),
            Kind::Signalled => increment(&self.sends),
            Kind::Receive => {
                if let Some(slot) = self.arrival(self.receives.load(Ordering::Relaxed)) {
                    slot.store(
                        (u64::from(arrival.immediate) << 32) | u64::from(arrival.len),
                        Ordering::Relaxed,
                    );
                }
                increment(&self.receives);
            }
        }
        if let Some(wakeup) = &self.wakeup {
            wakeup.raise();
        }
    }
}

/// # Invariants
///
/// `raw` is a queue on `_device`, and ours. Its context is `tallies`.
pub(super) struct Cq {
    raw: NonNull<sys::ib_cq>,
    poller: Poller,
    vector: u32,
    sends_taken: u32,
    receives_taken: u32,
    tallies: Box<Tallies>,
    _device: Lease,
}

impl Cq {
    /// Has room for both queues of a QP, full. Unless its owner polls it, completions raise `wakeup`.
    pub(super) fn new(
        device: &Lease,
        sends: u32,
        receives: u32,
        poller: Poller,
        wakeup: &Wakeup,
    ) -> Result<Self> {
        let entries = sends
            .checked_add(receives)
            .and_then(|entries| i32::try_from(entries).ok());
        let entries = entries
            .filter(|&entries| entries != 0)
            .ok_or(Error::invalid("ib_alloc_cq"))?;
        let cqe = |done| Opaque::new(sys::ib_cqe { done: Some(done) });
        let tallies = Tallies {
            signalled: cqe(done::<{ Kind::Signalled as u8 }>),
            unsignalled: cqe(done::<{ Kind::Unsignalled as u8 }>),
            receive: cqe(done::<{ Kind::Receive as u8 }>),
            sends: AtomicU32::new(0),
            receives: AtomicU32::new(0),
            failures: AtomicU32::new(0),
            status: AtomicU32::new(sys::IB_WC_SUCCESS),
            arrivals: filled(receives.next_power_of_two() as usize, AtomicU64::default)?,
            wakeup: (poller != Poller::Direct).then(|| wakeup.clone()),
        };
        let tallies = boxed(tallies)?;
        let context = core::ptr::from_ref::<Tallies>(&tallies).cast_mut().cast();
        let poll_context = match poller {
            Poller::Direct => sys::IB_POLL_DIRECT,
            Poller::Softirq => sys::IB_POLL_SOFTIRQ,
            Poller::Workqueue => sys::IB_POLL_WORKQUEUE,
        };
        let vector = device.nearest_vector();
        // SAFETY: The lease keeps the device usable, it has that vector, and the context outlives the queue.
        let raw = attempt_pointer("ib_alloc_cq", || unsafe {
            sys::shim_ib_alloc_cq(device.raw(), context, entries, vector as i32, poll_context)
        })?;
        if poller == Poller::Direct {
            // SAFETY: The queue is ours, and without a QP nothing calls its handler yet.
            unsafe { (*raw.as_ptr()).comp_handler = Some(ignore_event) };
        }
        Ok(Self {
            raw,
            poller,
            vector,
            sends_taken: 0,
            receives_taken: 0,
            tallies,
            _device: device.clone(),
        })
    }

    pub(super) fn raw(&self) -> *mut sys::ib_cq {
        self.raw.as_ptr()
    }

    /// Its completion vector, and whether the core delays interrupts by the load; unless its owner polls it.
    pub(super) fn interrupts(&self) -> Option<(u32, bool)> {
        // SAFETY: The queue is valid.
        let is_adaptive = unsafe { sys::shim_ib_cq_is_adaptive(self.raw()) };
        (self.poller != Poller::Direct).then_some((self.vector, is_adaptive))
    }

    /// The `wr_cqe` for a request of this kind. It lasts as long as the queue.
    #[inline(always)]
    pub(super) fn cqe(&self, kind: Kind) -> *mut sys::ib_cqe {
        match kind {
            Kind::Signalled => self.tallies.signalled.get(),
            Kind::Unsignalled => self.tallies.unsignalled.get(),
            Kind::Receive => self.tallies.receive.get(),
        }
    }

    /// Runs the handlers, if that is the owner's job. Gives the status of a failed completion.
    #[inline(always)]
    pub(super) fn poll(&mut self) -> Option<u32> {
        if self.poller == Poller::Direct {
            // SAFETY: The queue is valid and made for this, and `&mut self` admits one poller.
            unsafe { sys::ib_process_cq_direct(self.raw(), POLL_BUDGET) };
        }
        Some(self.tallies.status.load(Ordering::Acquire))
            .filter(|&status| status != sys::IB_WC_SUCCESS)
    }

    /// Signalled requests that have succeeded, modulo 2^32.
    #[inline(always)]
    pub(super) fn sends(&self) -> u32 {
        self.tallies.sends.load(Ordering::Acquire)
    }

    /// Signalled requests and receives that are over, for better or worse, modulo 2^32.
    pub(super) fn finished(&self) -> u32 {
        let Tallies {
            receives, failures, ..
        } = &*self.tallies;
        self.sends()
            .wrapping_add(receives.load(Ordering::Acquire))
            .wrapping_add(failures.load(Ordering::Acquire))
    }

    #[inline(always)]
    pub(super) fn take_sends(&mut self) -> u32 {
        let sends = self.sends();
        sends.wrapping_sub(core::mem::replace(&mut self.sends_taken, sends))
    }

    #[inline(always)]
    pub(super) fn take_receive(&mut self) -> Option<Arrival> {
        if self.tallies.receives.load(Ordering::Acquire) == self.receives_taken {
            return None;
        }
        let both = self
            .tallies
            .arrival(self.receives_taken)?
            .load(Ordering::Relaxed);
        self.receives_taken = self.receives_taken.wrapping_add(1);
        Some(Arrival {
            len: both as u32,
            immediate: (both >> 32) as u32,
        })
    }
}

impl Drop for Cq {
    fn drop(&mut self) {
        // SAFETY: The QP that owned the queue is destroyed. This waits for a running handler, and
        // the tallies go only afterwards.
        unsafe { sys::shim_ib_free_cq(self.raw()) }
    }
}

/// ionic tells even a queue that was never armed of a flush, and the core's own handler would warn.
extern "C" fn ignore_event(_: *mut sys::ib_cq, _: *mut core::ffi::c_void) {}

/// # Safety
///
/// Only the core may call this, for a completion on a queue made by [`Cq::new`].
unsafe extern "C" fn done<const KIND: u8>(cq: *mut sys::ib_cq, wc: *mut sys::ib_wc) {
    let kind = match KIND {
        _ if KIND == Kind::Signalled as u8 => Kind::Signalled,
        _ if KIND == Kind::Receive as u8 => Kind::Receive,
        _ => Kind::Unsignalled,
    };
    let mut arrival = Arrival::default();
    // SAFETY: The context is the queue's tallies. The status is always valid, the length and the flags
    // are in a receive that succeeded, and the immediate data is if the flags say so.
    let (tallies, status) = unsafe {
        let status = (*wc).status;
        if matches!(kind, Kind::Receive) && status == sys::IB_WC_SUCCESS {
            arrival.len = (*wc).byte_len;
            if (*wc).wc_flags as u32 & sys::IB_WC_WITH_IMM != 0 {
                arrival.immediate = u32::from_be((*wc).ex.imm_data);
            }
        }
        (&*(*cq).cq_context.cast::<Tallies>(), status)
    };
    tallies.count(kind, status, arrival);
}
