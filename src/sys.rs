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
    unsafe_op_in_unsafe_fn
)]

use core::mem::offset_of;

include!(concat!(env!("IB_RDMA_LAT_GENERATED"), "/bindings.rs"));
include!(concat!(env!("IB_RDMA_LAT_GENERATED"), "/layout.rs"));
