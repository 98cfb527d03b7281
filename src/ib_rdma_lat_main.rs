// SPDX-License-Identifier: GPL-2.0

//! Measures the RDMA latency and bandwidth that a consumer in the kernel gets.
//!
//! `kernel_host` runs `logic`'s engine over the wrappers in `rdma` and `os`, which alone use `sys`.
//! `driver` is the table of what the engine and the wrappers must know of each driver.

pub mod driver;
mod kernel_host;
pub mod logic;
mod os;
mod rdma;
mod sys;

fn load() -> Result<kernel_host::Loaded, i32> {
    kernel_host::Loaded::load().map_err(|errno| errno.0)
}

os::base::module!(kernel_host::Loaded, load);
