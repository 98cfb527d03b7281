//! The tester in user space: `ib_rdma_lat::logic` over libibverbs and librdmacm.
//!
//! A [`Run`] takes the module's option line and gives the module's lines. Both libraries are opened
//! when the first run starts, so a program that links this crate starts without them.

#![deny(unsafe_code)]

mod advice;
mod clock;
mod connection;
mod counters;
mod cpus;
mod end;
mod endpoint;
mod feed;
#[allow(unsafe_code)]
mod ffi;
mod job;
mod loopback;
mod network;
mod run;
mod server;

pub use job::StartError;
pub use run::{Run, network};

/// Takes a lock whose data no panic can leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
