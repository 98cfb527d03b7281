// SPDX-License-Identifier: GPL-2.0

//! A port's own counters: those in `hw_counters` in sysfs.

use core::ptr::NonNull;

use super::Lease;
use crate::{os::c_bytes, sys};

/// The counters at one moment.
///
/// The core exports no way to read them, so this asks the driver for a set of its own, as sysfs does.
///
/// # Invariants
///
/// `raw` is ours, and has a name and a value for each of `num_counters`.
pub(crate) struct PortCounters {
    raw: NonNull<sys::rdma_hw_stats>,
    /// The names belong to the driver.
    _device: Lease,
}

impl PortCounters {
    /// `None` if the driver has none, or cannot read them now.
    pub(crate) fn read(device: &Lease, port: u32) -> Option<Self> {
        // SAFETY: The lease keeps the device usable.
        let has_counters = unsafe { sys::shim_ib_has_hw_stats(device.raw()) };
        if !has_counters || !device.port_numbers().contains(&port) {
            return None;
        }
        // SAFETY: The device has this port and this operation, which returns null on failure.
        let raw = NonNull::new(unsafe { sys::shim_ib_alloc_hw_stats(device.raw(), port) })?;
        let counters = Self {
            raw,
            _device: device.clone(),
        };
        // SAFETY: As above, and the set was made for this port.
        (unsafe { sys::shim_ib_get_hw_stats(device.raw(), raw.as_ptr(), port) } >= 0)
            .then_some(counters)
    }

    /// Each counter's name and value.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        let raw = self.raw.as_ptr();
        // SAFETY: The set is valid, by the invariant.
        let (count, values) =
            unsafe { ((*raw).num_counters, (&raw const (*raw).value).cast::<u64>()) };
        (0..usize::try_from(count).unwrap_or(0)).filter_map(move |index| {
            // SAFETY: The index is below `num_counters`, and a name is null or a string of the driver's.
            unsafe {
                let name = sys::shim_hw_stat_name(raw, index);
                (!name.is_null()).then(|| (c_bytes(name), values.add(index).read()))
            }
        })
    }
}

impl Drop for PortCounters {
    fn drop(&mut self) {
        // SAFETY: The set is ours, and not used again.
        unsafe { sys::shim_rdma_free_hw_stats_struct(self.raw.as_ptr()) }
    }
}
