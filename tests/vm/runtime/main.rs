// SPDX-License-Identifier: GPL-2.0

//! Takes the place of the module's crate root, and logs what `os` does where kernels differ.

#![allow(dead_code, unused_imports)]

mod os;
mod sys;

use core::hint::black_box;

use os::{build_id::BuildId, log, memory, sync::Event, thread};

#[repr(align(64))]
struct CacheLines([u8; 192]);

#[repr(align(16))]
struct Wide([u8; 96]);

#[repr(align(8192))]
struct Pages([u8; 8192]);

/// How many of some allocations that live at the same time are not aligned.
fn misaligned<T>() -> os::Result<usize> {
    let mut kept = memory::filled(40, memory::Vec::<T>::new)?;
    for (index, vector) in kept.iter_mut().enumerate() {
        memory::reserve(vector, 1 + index % 5)?;
    }
    let addresses = kept
        .iter()
        .map(|vector| black_box(vector.as_ptr() as usize));
    Ok(addresses.filter(|at| at % align_of::<T>() != 0).count())
}

fn examine() -> os::Result {
    let counts = [
        misaligned::<Wide>()?,
        misaligned::<CacheLines>()?,
        misaligned::<Pages>()?,
    ];
    log::info(format_args!(
        "heap misaligned={}",
        counts.iter().sum::<usize>()
    ));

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
