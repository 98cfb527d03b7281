// SPDX-License-Identifier: GPL-2.0

//! Makes a chosen call fail or wait, for tests. Only kernels with `CONFIG_FAULT_INJECTION` get it.

use super::{log, time, Error, Result};
use crate::sys;

/// Comes before each call that can fail, and obeys the parameters `hold_call` and `fail_nth`.
pub(crate) fn may_fail(call: &'static str) -> Result {
    if is_held(call) {
        log::info(format_args!("notice held={call}"));
        while is_held(call) {
            time::sleep(20_000);
        }
    }
    // SAFETY: This only counts down an atomic.
    if unsafe { sys::shim_count_down_fail_nth() } {
        log::info(format_args!("notice injected={call}"));
        return Err(Error::new(call, sys::EIO));
    }
    Ok(())
}

fn is_held(call: &str) -> bool {
    let mut name = [0u8; sys::shim_hold_call_len as usize];
    // SAFETY: Both have that length. C copies, since a write to the parameter may be under way.
    unsafe {
        sys::shim_memcpy(
            name.as_mut_ptr().cast(),
            (&raw const sys::shim_hold_call).cast(),
            name.len(),
        )
    };
    name.split(|byte| !byte.is_ascii_graphic()).next() == Some(call.as_bytes())
}
