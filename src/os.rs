// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers for the kernel's services other than RDMA.
//!
//! `base` is the runtime: memory, a lock, the log and the module's entry. It is the kernel's own
//! where that has Rust, and ours elsewhere. All else goes through shims, and is the same for both.

#[cfg_attr(own_runtime, path = "os/base/own.rs")]
#[cfg_attr(not(own_runtime), path = "os/base/rfl.rs")]
pub(crate) mod base;
pub(crate) mod build_id;
pub(crate) mod cpu;
mod error;
#[cfg(CONFIG_FAULT_INJECTION)]
mod inject;
pub(crate) mod log;
pub(crate) mod memory;
pub(crate) mod misc;
pub(crate) mod namespace;
pub(crate) mod net;
pub(crate) mod parameters;
pub(crate) mod sync;
pub(crate) mod tcp;
pub(crate) mod thread;
pub(crate) mod time;

pub(crate) use error::{attempt, attempt_pointer, check, check_pointer, negated, Error, Result};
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
pub(crate) unsafe fn c_bytes<'a>(string: *const crate::sys::ffi::c_char) -> &'a [u8] {
    // SAFETY: Every byte up to and including the terminator is readable, and the count stops there.
    let is_text = |&index: &usize| unsafe { string.add(index).read() } != 0;
    let len = (0..).take_while(is_text).count();
    // SAFETY: Those `len` bytes were just read, and the caller vouches for their lifetime.
    unsafe { core::slice::from_raw_parts(string.cast(), len) }
}
