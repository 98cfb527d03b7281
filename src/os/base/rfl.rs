// SPDX-License-Identifier: GPL-2.0

//! The runtime of a kernel with Rust: the little of its `kernel` crate that is the same from 6.12 on.

use core::{fmt::Arguments, pin::Pin};

use kernel::{alloc::flags::GFP_KERNEL, pr_err, pr_info, pr_warn, prelude::*, sync::new_mutex};

use super::log::Level;

pub(crate) use kernel::{
    alloc::{KBox as Box, KVVec as Vec},
    sync::Arc,
    types::Opaque,
};

pub(super) fn boxed<T>(value: T) -> Option<Box<T>> {
    Box::new(value, GFP_KERNEL).ok()
}

pub(super) fn shared<T>(value: T) -> Option<Arc<T>> {
    Arc::new(value, GFP_KERNEL).ok()
}

pub(super) fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Option<()> {
    vector.reserve(more, GFP_KERNEL).ok()
}

pub(super) fn push<T>(vector: &mut Vec<T>, element: T) -> Option<()> {
    vector.push(element, GFP_KERNEL).ok()
}

pub(super) struct Mutex<T>(Pin<Box<kernel::sync::Mutex<T>>>);

impl<T: Unpin> Mutex<T> {
    pub(super) fn new(value: T) -> Option<Self> {
        let mutex = Box::pin_init(new_mutex!(value, "ib_rdma_lat"), GFP_KERNEL);
        mutex.ok().map(Self)
    }

    pub(super) fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        action(&mut self.0.lock())
    }
}

pub(super) fn log(level: Level, line: Arguments<'_>) {
    match level {
        Level::Error => pr_err!("{}\n", line),
        Level::Warning => pr_warn!("{}\n", line),
        Level::Info => pr_info!("{}\n", line),
    }
}

/// Makes the crate a module. Loading calls `$load`, which gives a `$state` or a positive errno, and
/// unloading drops that.
macro_rules! module {
    ($state:ty, $load:expr) => {
        kernel::prelude::module! {
            type: Loaded,
            name: "ib_rdma_lat",
            license: "GPL",
        }

        struct Loaded {
            _state: $state,
        }

        impl kernel::Module for Loaded {
            fn init(_module: &'static kernel::ThisModule) -> kernel::error::Result<Self> {
                let failed = |errno: i32| kernel::error::Error::from_errno(errno.wrapping_neg());
                let state = $load().map_err(failed)?;
                Ok(Self { _state: state })
            }
        }
    };
}
pub(crate) use module;
