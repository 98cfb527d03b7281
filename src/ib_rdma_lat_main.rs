// SPDX-License-Identifier: GPL-2.0

//! Measures the RDMA latency and bandwidth that a consumer in the kernel gets.
//!
//! `bench` runs the tests of `logic` over the wrappers in `rdma` and `os`, which alone use `sys`.

mod bench;
pub mod logic;
mod os;
mod rdma;
mod sys;

fn load() -> Result<bench::Tester, i32> {
    bench::Tester::load().map_err(|errno| errno.0)
}

os::base::module!(bench::Tester, load);
