// SPDX-License-Identifier: GPL-2.0

//! The bindings that Kbuild generates from the target's headers. Only `os` and `rdma` use them.

#![allow(
    clippy::all,
    clippy::cast_lossless,
    clippy::ptr_as_ptr,
    clippy::ref_as_ptr,
    clippy::undocumented_unsafe_blocks,
    dead_code,
    improper_ctypes,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    unreachable_pub,
    unknown_lints,
    unnecessary_transmutes,
    unsafe_op_in_unsafe_fn,
    unused_imports
)]

use core::mem::offset_of;

/// C's types as the kernel sees them: `char` is unsigned, and a `long` holds a pointer.
pub(crate) mod ffi {
    pub(crate) use core::ffi::{
        c_int, c_longlong, c_schar, c_short, c_uchar, c_uint, c_ulonglong, c_ushort, c_void,
    };

    pub(crate) type c_char = u8;
    pub(crate) type c_long = isize;
    pub(crate) type c_ulong = usize;
}

include!(concat!(env!("IB_RDMA_LAT_GENERATED"), "/bindings.rs"));
include!(concat!(env!("IB_RDMA_LAT_GENERATED"), "/layout.rs"));
