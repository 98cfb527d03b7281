// SPDX-License-Identifier: GPL-2.0

//! A character device for root, on which each open file is a stream of its own.

use core::ffi::{c_int, c_uint, CStr};

use super::{
    attempt,
    memory::{boxed, filled, Box, Opaque},
    negated,
    sync::Wakeup,
    Result,
};
use crate::sys::{self, ffi::c_char};

/// The longest write.
const WRITE_LIMIT: usize = 4096;
/// Two readers of one file can take each other's wake-up; this bounds the delay.
const READ_RECHECK_NS: u64 = 100_000_000;

/// One open file. It is dropped when the last process that has it closes it or dies.
pub(crate) trait Stream: Send + Sync + Sized + 'static {
    /// What all files of the device share.
    type Shared: Send + Sync + 'static;

    fn open(shared: &Self::Shared) -> Result<Self>;
    /// Takes one whole write.
    fn write(&self, bytes: &[u8]) -> Result;
    /// Fills the start of `buffer`. `Some(0)` is the end of the stream; `None` is nothing yet.
    fn read(&self, buffer: &mut [u8]) -> Result<Option<usize>>;
    /// Whether `read` would give anything but `None`.
    fn is_readable(&self) -> bool;
    /// Raised when that becomes so. It must be the same wakeup on every call.
    fn wakeup(&self) -> &Wakeup;
}

/// `device` comes first: the kernel hands `open` its address.
#[repr(C)]
struct Registered<S: Stream> {
    device: Opaque<sys::miscdevice>,
    operations: Opaque<sys::file_operations>,
    shared: S::Shared,
}

/// A device in `/dev`, until the module's exit drops this.
///
/// Open files hold the module, so there is none by then. A failed `init` would not wait for them:
/// register last.
///
/// # Invariants
///
/// The device is registered.
pub(crate) struct MiscDevice<S: Stream>(Box<Registered<S>>);

// SAFETY: Any thread may deregister the device, and what is shared is `Send`.
unsafe impl<S: Stream> Send for MiscDevice<S> {}
// SAFETY: There is no method that takes `&self`.
unsafe impl<S: Stream> Sync for MiscDevice<S> {}

impl<S: Stream> MiscDevice<S> {
    pub(crate) fn register(name: &'static CStr, shared: S::Shared) -> Result<Self> {
        let operations = Opaque::new(sys::file_operations {
            // SAFETY: This returns a constant.
            owner: unsafe { sys::shim_this_module() },
            open: Some(open::<S>),
            release: Some(release::<S>),
            read: Some(read::<S>),
            write: Some(write::<S>),
            poll: Some(poll::<S>),
            ..Default::default()
        });
        let registered = boxed(Registered {
            device: Opaque::uninit(),
            operations,
            shared,
        })?;
        let device = sys::miscdevice {
            minor: sys::MISC_DYNAMIC_MINOR as c_int,
            name: name.to_bytes_with_nul().as_ptr().cast(),
            fops: registered.operations.get(),
            mode: 0o600,
            ..Default::default()
        };
        // SAFETY: The box keeps the device and its operations in place until `drop` deregisters it.
        attempt("misc_register", || unsafe {
            registered.device.get().write(device);
            sys::misc_register(registered.device.get())
        })?;
        Ok(Self(registered))
    }
}

impl<S: Stream> Drop for MiscDevice<S> {
    fn drop(&mut self) {
        // SAFETY: It is registered, by the invariant. This waits for any `open` in progress.
        unsafe { sys::misc_deregister(self.0.device.get()) }
    }
}

/// # Safety
///
/// `open::<S>` must have succeeded on `file`, which must stay open for `'a`.
unsafe fn stream_of<'a, S>(file: *mut sys::file) -> &'a S {
    // SAFETY: `open` stored a box of `S` there, and only `release` takes it out.
    unsafe { &*sys::shim_file_private_data(file).read().cast() }
}

/// # Safety
///
/// Only the VFS may call this and the functions below, for a device of `MiscDevice<S>`.
unsafe extern "C" fn open<S: Stream>(inode: *mut sys::inode, file: *mut sys::file) -> c_int {
    // SAFETY: This only looks at the calling task.
    if !unsafe { sys::shim_capable(sys::CAP_SYS_ADMIN as c_int) } {
        return negated(sys::EPERM);
    }
    // SAFETY: `misc_open` has put our device's address there, and keeps it registered meanwhile.
    let registered = unsafe {
        &*sys::shim_file_private_data(file)
            .read()
            .cast::<Registered<S>>()
    };
    match S::open(&registered.shared).and_then(boxed) {
        // SAFETY: The file is still ours alone, and `stream_open` cannot fail.
        Ok(stream) => unsafe {
            sys::shim_file_private_data(file).write(Box::into_raw(stream).cast());
            sys::shim_stream_open(inode, file)
        },
        Err(error) => error.errno.wrapping_neg(),
    }
}

/// # Safety
///
/// As for `open`.
unsafe extern "C" fn release<S: Stream>(_: *mut sys::inode, file: *mut sys::file) -> c_int {
    // SAFETY: `open` stored the box, and no other call on this file is running or will follow.
    drop(unsafe { Box::<S>::from_raw(sys::shim_file_private_data(file).read().cast()) });
    0
}

/// # Safety
///
/// As for `open`.
unsafe extern "C" fn read<S: Stream>(
    file: *mut sys::file,
    to: *mut c_char,
    room: usize,
    _: *mut sys::loff_t,
) -> isize {
    // SAFETY: The VFS keeps the file open during the call.
    let (stream, nonblocking) =
        unsafe { (stream_of::<S>(file), sys::shim_file_is_nonblocking(file)) };
    let mut buffer = [0; 512];
    let buffer = buffer.get_mut(..room.min(512)).unwrap_or_default();
    let errno = loop {
        match stream.read(buffer) {
            Ok(Some(len)) => {
                let len = len.min(buffer.len());
                // SAFETY: The buffer has `len` bytes, and the copy checks the user's address.
                if unsafe { sys::shim_copy_to_user(to.cast(), buffer.as_ptr().cast(), len) } == 0 {
                    return len as isize;
                }
                break negated(sys::EFAULT);
            }
            Err(error) => break error.errno.wrapping_neg(),
            Ok(None) if nonblocking => break negated(sys::EAGAIN),
            // SAFETY: This only looks at the calling task.
            Ok(None) if unsafe { sys::shim_signal_pending() } => break negated(sys::ERESTARTSYS),
            Ok(None) => stream.wakeup().wait(READ_RECHECK_NS),
        }
    };
    errno as isize
}

/// # Safety
///
/// As for `open`.
unsafe extern "C" fn write<S: Stream>(
    file: *mut sys::file,
    from: *const c_char,
    len: usize,
    _: *mut sys::loff_t,
) -> isize {
    if len > WRITE_LIMIT {
        return negated(sys::E2BIG) as isize;
    }
    let written = filled(len, || 0u8).and_then(|mut bytes| {
        // SAFETY: The vector has `len` bytes, and the copy checks the user's address.
        if unsafe { sys::shim_copy_from_user(bytes.as_mut_ptr().cast(), from.cast(), len) } != 0 {
            return Err(super::Error::new("copy_from_user", sys::EFAULT));
        }
        // SAFETY: The VFS keeps the file open during the call.
        unsafe { stream_of::<S>(file) }.write(&bytes)
    });
    written.map_or_else(
        |error| error.errno.wrapping_neg() as isize,
        |()| len as isize,
    )
}

/// # Safety
///
/// As for `open`.
unsafe extern "C" fn poll<S: Stream>(
    file: *mut sys::file,
    table: *mut sys::poll_table_struct,
) -> c_uint {
    // SAFETY: The VFS keeps the file open during the call.
    let stream = unsafe { stream_of::<S>(file) };
    // SAFETY: The stream keeps its wakeup until `release`, and every poller has left the queue by then.
    unsafe { sys::shim_poll_wait(file, stream.wakeup().queue(), table) };
    sys::POLLOUT | if stream.is_readable() { sys::POLLIN } else { 0 }
}
