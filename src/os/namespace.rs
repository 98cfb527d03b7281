// SPDX-License-Identifier: GPL-2.0

//! Network namespaces.
//!
//! A connection id keeps its namespace alive, so the kernel never tells a listener that the namespace
//! was deleted. Instead we count the references that we cause, and compare.

use core::{
    ptr::NonNull,
    sync::atomic::{fence, AtomicU64, Ordering::SeqCst},
};

use super::{
    memory::{shared, Arc, Slots},
    sync::Mutex,
    Error, Result,
};
use crate::sys;

/// Our references to one namespace in the lower half, and how often that has changed in the upper.
type Tally = Arc<AtomicU64>;
const CHANGE: u64 = 1 << 32;

/// The tally of each namespace that we hold, by its address.
pub(crate) struct Namespaces(Mutex<Slots<(usize, Tally)>>);

impl Namespaces {
    pub(crate) fn new() -> Result<Self> {
        Mutex::new(Slots::new()).map(Self)
    }

    /// That of the calling task.
    pub(crate) fn current(&self) -> Result<Namespace> {
        // SAFETY: This only looks at the calling task, which keeps its namespace during this function.
        let raw = unsafe { sys::shim_current_net() };
        let raw = NonNull::new(raw).ok_or(Error::invalid("get_net"))?;
        let address = raw.as_ptr() as usize;
        self.0.with(|tallies| {
            tallies.retain(|(_, tally)| tally.load(SeqCst) as u32 != 0);
            let tally = match tallies.take(|entry| entry.0 == address) {
                Some((_, tally)) => tally,
                None => shared(AtomicU64::new(0))?,
            };
            *tallies.vacancy()? = Some((address, tally.clone()));
            // SAFETY: As above.
            Ok(unsafe { Namespace::get(raw, tally, 1) })
        })
    }
}

/// # Invariants
///
/// It holds a reference to `raw`.
pub(crate) struct Namespace {
    raw: NonNull<sys::net>,
    tally: Tally,
    /// How many references it stands for in the tally.
    counted: u64,
}

// SAFETY: Any thread may use and put a reference to a namespace.
unsafe impl Send for Namespace {}
// SAFETY: As above.
unsafe impl Sync for Namespace {}

impl Namespace {
    /// # Safety
    ///
    /// Something must hold `raw` during the call.
    unsafe fn get(raw: NonNull<sys::net>, tally: Tally, counted: u64) -> Self {
        // SAFETY: By this function's contract.
        unsafe { sys::shim_get_net(raw.as_ptr()) };
        tally.fetch_add(CHANGE + counted, SeqCst);
        Self {
            raw,
            tally,
            counted,
        }
    }

    /// A clone that also stands for the reference that an id or a socket holds. Make it after that
    /// object and drop it before, or a living namespace could be taken for deleted.
    pub(crate) fn clone_for_object(&self) -> Self {
        // SAFETY: `self` holds it.
        unsafe { Self::get(self.raw, self.tally.clone(), 2) }
    }

    pub(crate) fn raw(&self) -> *mut sys::net {
        self.raw.as_ptr()
    }

    pub(crate) fn is_initial(&self) -> bool {
        // SAFETY: This returns a constant.
        self.raw() == unsafe { sys::shim_init_net() }
    }

    /// Whether nothing but this module keeps it: no name, no task and no other socket.
    pub(crate) fn is_deleted(&self) -> bool {
        let ours = self.tally.load(SeqCst);
        fence(SeqCst);
        // SAFETY: The namespace is valid, by the invariant.
        let all = unsafe { sys::shim_net_references(self.raw()) };
        fence(SeqCst);
        !self.is_initial() && all == ours as u32 && self.tally.load(SeqCst) == ours
    }
}

impl Clone for Namespace {
    fn clone(&self) -> Self {
        // SAFETY: `self` holds it.
        unsafe { Self::get(self.raw, self.tally.clone(), 1) }
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        self.tally.fetch_add(CHANGE - self.counted, SeqCst);
        // SAFETY: This is the reference of the invariant.
        unsafe { sys::shim_put_net(self.raw()) }
    }
}
