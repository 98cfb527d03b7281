// SPDX-License-Identifier: GPL-2.0

//! Measures the RDMA latency and bandwidth that a consumer in the kernel gets.
//!
//! `bench` runs the tests of `logic` over the wrappers in `rdma` and `os`, which alone use `sys`.

use kernel::prelude::*;

mod bench;
pub mod logic;
mod os;
mod rdma;
mod sys;

module! {
    type: RdmaLatency,
    name: "ib_rdma_lat",
    description: "Measures RDMA latency and bandwidth from the kernel",
    license: "GPL",
}

struct RdmaLatency {
    _tester: bench::Tester,
}

impl kernel::Module for RdmaLatency {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let tester =
            bench::Tester::load().map_err(|errno| Error::from_errno(errno.0.wrapping_neg()))?;
        Ok(Self { _tester: tester })
    }
}
