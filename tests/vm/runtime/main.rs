// SPDX-License-Identifier: GPL-2.0

//! Takes the place of the module's crate root, and logs what `os` does where kernels differ.

#![allow(dead_code, unused_imports)]

mod os;
mod sys;

use core::hint::black_box;

use os::{build_id::BuildId, log, memory, sync::Event, thread};

/// These two sizes are no power of two, for which the kernel would promise more.
#[repr(align(64))]
struct CacheLines([u8; 192]);

#[repr(align(16))]
struct Wide([u8; 96]);

/// How many of some allocations that live at the same time are not aligned.
fn misaligned<T>(value: impl Fn() -> T) -> os::Result<usize> {
    let kept = memory::filled(40, || memory::boxed(value()))?;
    let addresses = kept.iter().flatten().map(|it| &raw const **it as usize);
    Ok(addresses
        .filter(|&at| black_box(at) % align_of::<T>() != 0)
        .count())
}

fn examine() -> os::Result {
    let count = misaligned(|| Wide([1; 96]))? + misaligned(|| CacheLines([1; 192]))?;
    log::info(format_args!("heap misaligned={count}"));

    let never = Event::new()?;
    let happened = thread::interruptible(c"sleeper", || never.wait_interruptible(), || true)?;
    log::info(format_args!("wait cancelled={}", !happened));

    if let (Some(expected), Some(running)) = (BuildId::expected(), BuildId::running()) {
        log::info(format_args!(
            "ib_core expected={expected} running={running}"
        ));
    }
    log::info(format_args!("long text={:x<2000}", ""));
    Ok(())
}

fn load() -> Result<(), i32> {
    examine().map_err(|error| error.errno)
}

os::base::module!((), load);
