// SPDX-License-Identifier: GPL-2.0

//! A lock and two ways to wait, each on the heap so that its users need no pinning.
//!
//! Lock order: there is none. No code holds two of these locks, or calls into the RDMA stack with
//! one held. They share one lockdep class, so lockdep reports any that does.

use core::sync::atomic::{AtomicBool, Ordering};

use super::{
    base,
    memory::{shared, Arc, Opaque, NO_MEMORY},
    Result,
};
use crate::sys;

/// A sleeping lock.
pub(crate) struct Mutex<T>(base::Mutex<T>);

impl<T: Unpin> Mutex<T> {
    pub(crate) fn new(value: T) -> Result<Self> {
        base::Mutex::new(value).map(Self).ok_or(NO_MEMORY)
    }

    /// Runs `action` with the lock held.
    pub(crate) fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        self.0.with(action)
    }
}

/// Wakes a thread so that it looks again at whatever it waits for. Clones are the same one.
#[derive(Clone)]
pub(crate) struct Wakeup(Arc<Waiters>);

/// # Invariants
///
/// `queue` is initialised, and never moves.
struct Waiters {
    queue: Opaque<sys::wait_queue_head>,
    raised: AtomicBool,
}

// SAFETY: A wait queue has its own lock, and belongs to no thread.
unsafe impl Send for Waiters {}
// SAFETY: As above.
unsafe impl Sync for Waiters {}

impl Wakeup {
    pub(crate) fn new() -> Result<Self> {
        let wakeup = shared(Waiters {
            queue: Opaque::uninit(),
            raised: AtomicBool::new(false),
        })?;
        // SAFETY: The queue is at its final address, and nobody else has it yet.
        unsafe { sys::shim_init_waitqueue_head(wakeup.queue.get()) };
        Ok(Self(wakeup))
    }

    /// May be called in any context.
    pub(crate) fn raise(&self) {
        self.0.raised.store(true, Ordering::Release);
        // SAFETY: The queue is initialised, by the invariant.
        unsafe { sys::shim_wake_up(self.queue()) };
    }

    /// Sleeps for `nanoseconds`, or until a signal or a `raise`, also one since the last wait.
    pub(crate) fn wait(&self, nanoseconds: u64) {
        // SAFETY: The queue is initialised, and C reads the flag only with `READ_ONCE`.
        unsafe { sys::shim_wait_flag(self.queue(), self.0.raised.as_ptr(), nanoseconds) };
        // A swap, so that what was written before a `raise` that this erases is visible afterwards.
        self.0.raised.swap(false, Ordering::AcqRel);
    }

    pub(super) fn queue(&self) -> *mut sys::wait_queue_head {
        self.0.queue.get()
    }
}

/// Something that happens once. Clones are the same event.
#[derive(Clone)]
pub(crate) struct Event(Arc<Completion>);

/// # Invariants
///
/// The completion is initialised, and never moves.
struct Completion(Opaque<sys::completion>);

// SAFETY: A completion has its own lock, and belongs to no thread.
unsafe impl Send for Completion {}
// SAFETY: As above.
unsafe impl Sync for Completion {}

impl Event {
    pub(crate) fn new() -> Result<Self> {
        let completion = shared(Completion(Opaque::uninit()))?;
        // SAFETY: The completion is at its final address, and nobody else has it yet.
        unsafe { sys::shim_init_completion(completion.0.get()) };
        Ok(Self(completion))
    }

    fn raw(&self) -> *mut sys::completion {
        let Completion(completion) = &*self.0;
        completion.get()
    }

    pub(crate) fn announce(&self) {
        // SAFETY: The completion is initialised, by the invariant.
        unsafe { sys::complete_all(self.raw()) }
    }

    pub(crate) fn has_happened(&self) -> bool {
        // SAFETY: As in `announce`.
        unsafe { sys::completion_done(self.raw()) }
    }

    /// For events that a bounded wait elsewhere is sure to bring about.
    pub(crate) fn wait(&self) {
        // SAFETY: As in `announce`.
        unsafe { sys::wait_for_completion(self.raw()) }
    }

    /// Returns whether it happened within `milliseconds`.
    pub(crate) fn wait_for(&self, milliseconds: u32) -> bool {
        // SAFETY: As in `announce`; the conversion has no preconditions.
        unsafe {
            sys::wait_for_completion_timeout(self.raw(), sys::shim_msecs_to_jiffies(milliseconds))
                != 0
        }
    }

    /// Returns whether it happened before a signal came.
    pub(crate) fn wait_interruptible(&self) -> bool {
        // SAFETY: As in `announce`.
        unsafe { sys::wait_for_completion_interruptible(self.raw()) == 0 }
    }
}
