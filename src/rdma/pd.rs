// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use core::ptr::NonNull;

use super::Lease;
use crate::{
    os::{
        attempt_pointer,
        memory::{shared, Arc},
        Result,
    },
    sys,
};

/// A protection domain without the global rkey. Whatever is made in it keeps a reference.
///
/// # Invariants
///
/// `raw` is a domain on `device`, and ours.
pub(super) struct Pd {
    raw: NonNull<sys::ib_pd>,
    device: Lease,
}

// SAFETY: A domain may be used from any thread, also at the same time.
unsafe impl Send for Pd {}
// SAFETY: As above.
unsafe impl Sync for Pd {}

impl Pd {
    pub(super) fn new(device: &Lease) -> Result<Arc<Self>> {
        // SAFETY: The lease keeps the device usable.
        let raw = attempt_pointer("ib_alloc_pd", || unsafe {
            sys::shim_ib_alloc_pd(device.raw())
        })?;
        shared(Self {
            raw,
            device: device.clone(),
        })
    }

    pub(super) fn raw(&self) -> *mut sys::ib_pd {
        self.raw.as_ptr()
    }

    pub(super) fn device(&self) -> &Lease {
        &self.device
    }

    /// The key for local use of any mapped memory. It gives a peer nothing.
    pub(super) fn local_dma_lkey(&self) -> u32 {
        // SAFETY: The domain is valid, and the key never changes.
        unsafe { (*self.raw()).local_dma_lkey }
    }
}

impl Drop for Pd {
    fn drop(&mut self) {
        // SAFETY: Everything made in the domain held a reference, and so is gone.
        unsafe { sys::shim_ib_dealloc_pd(self.raw()) }
    }
}
