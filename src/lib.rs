// SPDX-License-Identifier: GPL-2.0

//! The part of `ib_rdma_lat.ko` that needs no kernel, as a library for `rdmalat` and the tests.

#![cfg_attr(not(test), no_std)]

pub mod driver;
pub mod logic;
