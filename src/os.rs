// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers for the kernel's services other than RDMA.
//!
//! The `kernel` crate changes with every release, so this uses only the little of it that is the
//! same from 6.12 on, and shims for the rest.

pub(crate) mod build_id;
pub(crate) mod cpu;
mod error;
#[cfg(CONFIG_FAULT_INJECTION)]
mod inject;
pub(crate) mod log;
pub(crate) mod memory;
pub(crate) mod misc;
pub(crate) mod net;
pub(crate) mod parameters;
pub(crate) mod sync;
pub(crate) mod tcp;
pub(crate) mod thread;
pub(crate) mod time;

pub(crate) use error::{attempt, attempt_pointer, check, check_pointer, Error, Result};
#[cfg(CONFIG_FAULT_INJECTION)]
pub(crate) use inject::may_fail;

/// Without fault injection, no call fails but by itself.
#[cfg(not(CONFIG_FAULT_INJECTION))]
#[inline(always)]
pub(crate) fn may_fail(_call: &'static str) -> Result {
    Ok(())
}

/// The bytes of a C string, without its terminator.
///
/// # Safety
///
/// `string` must point to a NUL-terminated string that stays unchanged for `'a`.
pub(crate) unsafe fn c_bytes<'a>(string: *const kernel::ffi::c_char) -> &'a [u8] {
    // SAFETY: Every byte up to and including the terminator is readable, and the count stops there.
    let is_text = |&index: &usize| unsafe { string.add(index).read() } != 0;
    let len = (0..).take_while(is_text).count();
    // SAFETY: Those `len` bytes were just read, and the caller vouches for their lifetime.
    unsafe { core::slice::from_raw_parts(string.cast(), len) }
}
