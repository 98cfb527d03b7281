// SPDX-License-Identifier: GPL-2.0

//! The runtime for any other kernel: Rust's own `alloc` over `kvmalloc`, and shims for the rest.

extern crate alloc;

use core::{
    alloc::{GlobalAlloc, Layout},
    cell::UnsafeCell,
    ffi::c_int,
    fmt::{self, Arguments, Write},
    marker::PhantomPinned,
    mem::MaybeUninit,
    panic::PanicInfo,
};

use super::log::Level;
use crate::sys;

pub(crate) use alloc::{boxed::Box, sync::Arc, vec::Vec};

/// All that `kvmalloc` promises before Linux 5.4, and after that for most sizes.
const HEAP_ALIGNMENT: usize = sys::shim_kmalloc_alignment as usize;
/// The kernel would cut a longer line, and then hold it back for the lack of its newline.
const LINE_LIMIT: usize = 950;

/// May sleep. Only completion handlers run in atomic context, and they neither allocate nor free.
struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

// SAFETY: A block has the size asked for. A stricter alignment than the heap's is made by allocating
// that much more and skipping to the next boundary; the word before that keeps the block's start.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let slack = if layout.align() > HEAP_ALIGNMENT {
            layout.align()
        } else {
            0
        };
        // SAFETY: Any size may be asked for.
        let start = unsafe { sys::shim_kvmalloc(layout.size().saturating_add(slack)) }.cast::<u8>();
        if slack == 0 || start.is_null() {
            return start;
        }
        // SAFETY: This skips at most the slack, and at least the heap's alignment, which holds a word.
        unsafe {
            let aligned = start.add(slack - (start.addr() & (slack - 1)));
            aligned.cast::<*mut u8>().sub(1).write(start);
            aligned
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: The block comes from `alloc` with this layout, so the start is where that left it.
        unsafe {
            let start = if layout.align() > HEAP_ALIGNMENT {
                block.cast::<*mut u8>().sub(1).read()
            } else {
                block
            };
            sys::shim_kvfree(start.cast());
        }
    }
}

pub(super) fn boxed<T>(value: T) -> Option<Box<T>> {
    Box::try_new(value).ok()
}

pub(super) fn shared<T>(value: T) -> Option<Arc<T>> {
    Arc::try_new(value).ok()
}

pub(super) fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Option<()> {
    vector.try_reserve(more).ok()
}

pub(super) fn push<T>(vector: &mut Vec<T>, element: T) -> Option<()> {
    reserve(vector, 1)?;
    vector.push_within_capacity(element).ok().map(drop)
}

/// A value that C reads and writes, and that Rust therefore assumes nothing about.
#[repr(transparent)]
pub(crate) struct Opaque<T>(UnsafeCell<MaybeUninit<T>>, PhantomPinned);

impl<T> Opaque<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(UnsafeCell::new(MaybeUninit::new(value)), PhantomPinned)
    }

    pub(crate) const fn uninit() -> Self {
        Self(UnsafeCell::new(MaybeUninit::uninit()), PhantomPinned)
    }

    pub(crate) const fn get(&self) -> *mut T {
        self.0.get().cast()
    }
}

/// # Invariants
///
/// The lock is initialised and never moves, and only its holder touches the value.
pub(super) struct Mutex<T>(Box<(Opaque<sys::mutex>, UnsafeCell<T>)>);

// SAFETY: A mutex that is not held belongs to no thread.
unsafe impl<T: Send> Send for Mutex<T> {}
// SAFETY: The lock hands the value to one thread at a time.
unsafe impl<T: Send> Sync for Mutex<T> {}

impl<T: Unpin> Mutex<T> {
    pub(super) fn new(value: T) -> Option<Self> {
        let mutex = boxed((Opaque::uninit(), UnsafeCell::new(value)))?;
        // SAFETY: The lock is at its final address, and nobody else has it yet.
        unsafe { sys::shim_mutex_init(mutex.0.get()) };
        Some(Self(mutex))
    }

    pub(super) fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        let (lock, value) = &*self.0;
        // SAFETY: The lock is held for as long as the reference lives, and a panic does not return.
        unsafe {
            sys::shim_mutex_lock(lock.get());
            let outcome = action(&mut *value.get());
            sys::shim_mutex_unlock(lock.get());
            outcome
        }
    }
}

/// The start of a line. `printk` can format nothing of Rust's.
struct Line([u8; LINE_LIMIT], usize);

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = self.0.iter_mut().skip(self.1);
        self.1 += room.zip(text.bytes()).map(|(to, from)| *to = from).count();
        Ok(())
    }
}

/// Not inlined, or each caller's frame would have room for a line.
#[inline(never)]
pub(super) fn log(level: Level, text: Arguments<'_>) {
    let mut line = Line([0; LINE_LIMIT], 0);
    let _what_fits_is_logged = line.write_fmt(text);
    let print = match level {
        Level::Error => sys::shim_pr_err,
        Level::Warning => sys::shim_pr_warn,
        Level::Info => sys::shim_pr_info,
    };
    // SAFETY: The line has that many bytes.
    unsafe { print(line.0.as_ptr().cast(), line.1 as c_int) }
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    log(Level::Error, format_args!("{info}"));
    // It traps, as `BUG()` does. An older objtool would not know that a shim never returns.
    core::intrinsics::abort()
}

/// What lives from the module's `init` to its `exit`.
pub(crate) struct Loaded<T>(UnsafeCell<Option<T>>);

// SAFETY: Only `set` touches the value, on one thread at a time.
unsafe impl<T: Send> Sync for Loaded<T> {}

impl<T> Loaded<T> {
    pub(crate) const fn nothing() -> Self {
        Self(UnsafeCell::new(None))
    }

    /// # Safety
    ///
    /// No other call of this may be under way.
    pub(crate) unsafe fn set(&self, state: Option<T>) {
        // SAFETY: By this function's contract.
        unsafe { *self.0.get() = state }
    }
}

/// Makes the crate a module, together with `bindings/entry.c`. Loading calls `$load`, which gives a
/// `$state` or a positive errno, and unloading drops that.
macro_rules! module {
    ($state:ty, $load:expr) => {
        const _: () = {
            static LOADED: $crate::os::base::Loaded<$state> = $crate::os::base::Loaded::nothing();

            #[no_mangle]
            extern "C" fn ib_rdma_lat_load() -> core::ffi::c_int {
                // SAFETY: Only the module's `init` can name this, and the kernel runs that once.
                let keep = |state| unsafe { LOADED.set(Some(state)) };
                $load().map(keep).map_or_else(i32::wrapping_neg, |()| 0)
            }

            #[no_mangle]
            extern "C" fn ib_rdma_lat_unload() {
                // SAFETY: Only the module's `exit` can name this, which runs once and after `init`.
                unsafe { LOADED.set(None) }
            }
        };
    };
}
pub(crate) use module;
