// SPDX-License-Identifier: GPL-2.0

//! Kernel threads that are always joined.

use core::{
    ffi::{c_int, c_void, CStr},
    ptr::NonNull,
};

use super::{
    attempt_pointer,
    memory::{boxed, Box},
    sync::Event,
    Error, Result,
};
use crate::sys;

struct Job<F> {
    body: Option<F>,
    finished: Event,
}

/// A running thread. Dropping it waits for the thread's end, so first tell its body to return.
///
/// # Invariants
///
/// We hold a reference on `task`. `job` is the `Box<Job<F>>` that `free` frees, and only the
/// thread touches it until it has been stopped.
pub(crate) struct Thread {
    task: NonNull<sys::task_struct>,
    job: *mut c_void,
    free: unsafe fn(*mut c_void),
    finished: Event,
}

// SAFETY: Any thread may stop a kthread, and the job's body is `Send`.
unsafe impl Send for Thread {}
// SAFETY: A shared reference reaches only `finished`, which is `Sync`.
unsafe impl Sync for Thread {}

impl Thread {
    pub(crate) fn spawn(name: &CStr, body: impl FnOnce() + Send + 'static) -> Result<Self> {
        // SAFETY: The body borrows nothing.
        unsafe { Self::spawn_borrowing(name, body) }
    }

    /// # Safety
    ///
    /// The result must be dropped before anything that `body` borrows.
    unsafe fn spawn_borrowing<F: FnOnce() + Send>(name: &CStr, body: F) -> Result<Self> {
        let finished = Event::new()?;
        let job = boxed(Job {
            body: Some(body),
            finished: finished.clone(),
        })?;
        let job = Box::into_raw(job).cast();
        // SAFETY: `job` is what `enter::<F>` expects, and the name is copied.
        let task = attempt_pointer("kthread_create", || unsafe {
            sys::shim_kthread_create(
                Some(enter::<F>),
                job,
                name.to_bytes_with_nul().as_ptr().cast(),
            )
        });
        let task = task.inspect_err(|_| {
            // SAFETY: Without a thread, nothing else has the job.
            unsafe { free::<F>(job) }
        })?;
        // SAFETY: The task cannot exit before it is woken; the reference then keeps it for `drop`.
        unsafe {
            sys::shim_get_task_struct(task.as_ptr());
            sys::wake_up_process(task.as_ptr());
        }
        Ok(Self {
            task,
            job,
            free: free::<F>,
            finished,
        })
    }

    /// Whether the body has returned and dropped all that it owned.
    pub(crate) fn is_finished(&self) -> bool {
        self.finished.has_happened()
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // On newer kernels `kthread_stop` makes interruptible sleeps return, and would spoil a teardown.
        self.finished.wait();
        // SAFETY: Our reference keeps the task until it is put. Once stopped, the thread has left our
        // code, so the job is ours again.
        unsafe {
            sys::kthread_stop(self.task.as_ptr());
            sys::shim_put_task_struct(self.task.as_ptr());
            (self.free)(self.job);
        }
    }
}

/// # Safety
///
/// `job` must point to a `Job<F>` that nothing else uses until this returns.
unsafe extern "C" fn enter<F: FnOnce()>(job: *mut c_void) -> c_int {
    // SAFETY: By this function's contract.
    let job = unsafe { &mut *job.cast::<Job<F>>() };
    if let Some(body) = job.body.take() {
        body();
    }
    job.finished.announce();
    0
}

/// # Safety
///
/// `job` must come from a `Box<Job<F>>`, and have no other user.
unsafe fn free<F>(job: *mut c_void) {
    // SAFETY: By this function's contract.
    drop(unsafe { Box::from_raw(job.cast::<Job<F>>()) });
}

/// Runs `other` on a new thread and `this` here, and returns when both have.
pub(crate) fn beside<R>(
    name: &CStr,
    other: impl FnOnce() + Send,
    this: impl FnOnce() -> R,
) -> Result<R> {
    // SAFETY: The thread is dropped before this returns.
    let _thread = unsafe { Thread::spawn_borrowing(name, other) }?;
    Ok(this())
}

/// Runs a call that only a signal can cut short, and sends it one when `give_up` says so.
pub(crate) fn interruptible<R: Send>(
    name: &CStr,
    call: impl FnOnce() -> R + Send,
    mut give_up: impl FnMut() -> bool,
) -> Result<R> {
    let mut result = None;
    let body = || {
        // SAFETY: This is a kernel thread, and it ends after the call.
        unsafe { sys::shim_allow_sigint() };
        result = Some(call());
    };
    // SAFETY: The thread is dropped below, and nothing in between can return.
    let thread = unsafe { Thread::spawn_borrowing(name, body) }?;
    while !thread.finished.wait_for(20) {
        // Again and again, since a signal is lost until the thread has allowed it.
        if give_up() {
            // SAFETY: We hold a reference on the task, and one that has ended takes no signal.
            unsafe { sys::shim_send_sigint(thread.task.as_ptr()) };
        }
    }
    drop(thread);
    result.ok_or(Error::invalid("kthread_create"))
}
