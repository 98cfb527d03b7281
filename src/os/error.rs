// SPDX-License-Identifier: GPL-2.0

//! An errno together with the call that gave it.

use core::ptr::NonNull;

use super::may_fail;
use crate::sys;

/// A failed call.
#[derive(Clone, Copy)]
pub(crate) struct Error {
    /// The C function's name, or what was being done.
    pub(crate) call: &'static str,
    /// Positive.
    pub(crate) errno: i32,
}

pub(crate) type Result<T = ()> = core::result::Result<T, Error>;

impl Error {
    pub(crate) const fn new(call: &'static str, errno: u32) -> Self {
        Self {
            call,
            errno: errno as i32,
        }
    }

    pub(crate) const fn invalid(call: &'static str) -> Self {
        Self::new(call, sys::EINVAL)
    }

    pub(crate) const fn no_memory(call: &'static str) -> Self {
        Self::new(call, sys::ENOMEM)
    }
}

/// An errno as a C function returns it.
pub(crate) const fn negated(errno: u32) -> i32 {
    (errno as i32).wrapping_neg()
}

/// Makes a call that returns zero on success. Tests can have it fail instead.
#[inline(always)]
pub(crate) fn attempt(call: &'static str, make: impl FnOnce() -> i32) -> Result {
    may_fail(call)?;
    check(call, make())
}

/// The same for a call that returns a pointer, which may encode an errno.
pub(crate) fn attempt_pointer<T>(
    call: &'static str,
    make: impl FnOnce() -> *mut T,
) -> Result<NonNull<T>> {
    may_fail(call)?;
    check_pointer(call, make())
}

/// Reads a return value that is zero on success. Some drivers return a positive errno.
#[inline(always)]
pub(crate) fn check(call: &'static str, status: i32) -> Result {
    if status == 0 {
        Ok(())
    } else {
        Err(Error {
            call,
            errno: status.wrapping_abs(),
        })
    }
}

/// Reads a pointer that may encode an errno.
pub(crate) fn check_pointer<T>(call: &'static str, pointer: *mut T) -> Result<NonNull<T>> {
    const MAX_ERRNO: isize = 4095;
    let value = pointer as isize;
    if (-MAX_ERRNO..0).contains(&value) {
        return Err(Error {
            call,
            errno: value.wrapping_neg() as i32,
        });
    }
    NonNull::new(pointer).ok_or(Error::no_memory(call))
}
