// SPDX-License-Identifier: GPL-2.0

//! An errno together with the call that gave it.

use core::ptr::NonNull;

use kernel::{alloc::AllocError, error::code};

use super::may_fail;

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
    pub(crate) fn new(call: &'static str, code: kernel::error::Error) -> Self {
        Self {
            call,
            errno: code.to_errno().wrapping_neg(),
        }
    }

    pub(crate) fn invalid(call: &'static str) -> Self {
        Self::new(call, code::EINVAL)
    }

    pub(crate) fn no_memory(call: &'static str) -> Self {
        Self::new(call, code::ENOMEM)
    }
}

impl From<AllocError> for Error {
    fn from(_: AllocError) -> Self {
        Self::no_memory("kmalloc")
    }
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
