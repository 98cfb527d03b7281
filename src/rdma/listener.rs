// SPDX-License-Identifier: GPL-2.0

//! Listening for connection requests.

use core::{
    ffi::c_int,
    net::SocketAddr,
    ptr::NonNull,
    sync::atomic::{AtomicBool, Ordering},
};

use super::{
    cm::{context_of, private_data_of, restrict, Inbox},
    Client, CmId, Lease, PrivateData,
};
use crate::{
    os::{
        attempt, attempt_pointer,
        memory::{boxed, push, reserve, Box, Slots, Vec},
        namespace::Namespace,
        negated,
        net::RawAddress,
        sync::{Mutex, Wakeup},
        Error, Result,
    },
    sys,
};

/// Requests beyond this many that wait for the owner are turned down.
const BACKLOG: usize = 128;

/// A peer's wish to connect. Dropping it turns the peer down.
pub(crate) struct Request {
    pub(crate) id: CmId,
    pub(crate) private_data: PrivateData,
}

struct Backlog {
    requests: Mutex<Vec<Request>>,
    lost: AtomicBool,
    busy: AtomicBool,
    wakeup: Wakeup,
    namespace: Namespace,
}

/// # Invariants
///
/// The id is ours. Its handler is `on_event`, and its context a `Backlog` that outlives it.
struct ListeningId {
    raw: NonNull<sys::rdma_cm_id>,
    /// `None` only while it is dropped.
    namespace: Option<Namespace>,
}

impl ListeningId {
    fn device(&self) -> *mut sys::ib_device {
        // SAFETY: The id is valid, and only its owner's bind sets the field.
        unsafe { (*self.raw.as_ptr()).device }
    }
}

impl Drop for ListeningId {
    fn drop(&mut self) {
        self.namespace = None;
        // SAFETY: The id is ours, and this is not its handler.
        unsafe { sys::rdma_destroy_id(self.raw.as_ptr()) }
    }
}

/// Listens on any number of addresses, until dropped. It keeps its owner's `Label` for each.
pub(crate) struct Listener<'client, Label> {
    client: &'client Client,
    /// Before `backlog`, which their handler uses.
    ids: Slots<(ListeningId, Label)>,
    backlog: Box<Backlog>,
}

// SAFETY: An id belongs to no thread.
unsafe impl<Label: Send> Send for Listener<'_, Label> {}

impl<'client, Label> Listener<'client, Label> {
    /// Listens nowhere yet. Raises `wakeup` for news.
    pub(crate) fn new(
        client: &'client Client,
        namespace: Namespace,
        wakeup: &Wakeup,
    ) -> Result<Self> {
        let backlog = Backlog {
            requests: Mutex::new(Vec::new())?,
            lost: AtomicBool::new(false),
            busy: AtomicBool::new(false),
            wakeup: wakeup.clone(),
            namespace,
        };
        Ok(Self {
            client,
            ids: Slots::new(),
            backlog: boxed(backlog)?,
        })
    }

    /// Binds to `address`, and listens there if `vet` passes the device and port that this gave.
    /// `like` is as for [`CmId::new`].
    pub(crate) fn listen<E: From<Error>>(
        &mut self,
        address: SocketAddr,
        like: Option<&Lease>,
        vet: impl FnOnce(Option<(Lease, u32)>) -> core::result::Result<Label, E>,
    ) -> core::result::Result<(), E> {
        let (slot, namespace) = (self.ids.vacancy()?, &self.backlog.namespace);
        // SAFETY: The namespace is valid. The id is dropped here, or from `ids`, before the backlog.
        let raw = attempt_pointer("rdma_create_id", || unsafe {
            sys::shim_rdma_create_id(namespace.raw(), Some(on_event), context_of(&*self.backlog))
        })?;
        let id = ListeningId {
            raw,
            namespace: Some(namespace.clone_for_object()),
        };
        // SAFETY: The id is valid, the address is copied, and only the bind sets the port.
        let port = unsafe {
            restrict(raw.as_ptr(), like)?;
            attempt("rdma_bind_addr", || {
                sys::rdma_bind_addr(raw.as_ptr(), RawAddress::new(address).as_ptr())
            })?;
            sys::shim_rdma_id_port(raw.as_ptr())
        };
        let device = self.client.find(|device| device.raw() == id.device());
        let label = vet(device.map(|device| (device, port)))?;
        // SAFETY: The id is valid.
        attempt("rdma_listen", || unsafe {
            sys::rdma_listen(raw.as_ptr(), BACKLOG as c_int)
        })?;
        *slot = Some((id, label));
        Ok(())
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = &Label> {
        self.ids.iter().map(|(_, label)| label)
    }

    /// Stops listening on all but the addresses to `keep`.
    pub(crate) fn retain(&mut self, keep: impl Fn(&Label) -> bool) {
        self.ids.retain(|(_, label)| keep(label));
    }

    /// Turns down every request during `work` on `device`, and stops listening on other devices.
    /// A request or an id that nobody looks after would hold up its device's removal.
    pub(crate) fn while_busy<T>(&mut self, device: &Lease, work: impl FnOnce() -> T) -> T {
        self.backlog.busy.store(true, Ordering::Relaxed);
        self.take_requests().for_each(drop);
        self.ids.retain(|(id, _)| id.device() == device.raw());
        let outcome = work();
        self.backlog.busy.store(false, Ordering::Relaxed);
        outcome
    }

    /// The requests so far, oldest first.
    pub(crate) fn take_requests(&mut self) -> impl Iterator<Item = Request> {
        let mut taken = Vec::new();
        let requests = &self.backlog.requests;
        requests.with(|requests| core::mem::swap(requests, &mut taken));
        taken.into_iter()
    }

    /// Stops listening if an address has lost its device, and tells whether. A removal waits for this.
    pub(crate) fn close_if_lost(&mut self) -> bool {
        if !self.backlog.lost.load(Ordering::Acquire) {
            return false;
        }
        self.retain(|_| false);
        self.backlog.lost.swap(false, Ordering::AcqRel)
    }
}

impl<Label> Drop for Listener<'_, Label> {
    /// Having a `drop` makes the borrow of the client last this long.
    fn drop(&mut self) {}
}

/// # Safety
///
/// Only the core may call this, for an id whose context is a `Backlog`.
unsafe extern "C" fn on_event(id: *mut sys::rdma_cm_id, event: *mut sys::rdma_cm_event) -> c_int {
    // SAFETY: A request's new id inherits the listener's context, and the listener's mutex is held.
    let (backlog, event) = unsafe { (&*(*id).context.cast::<Backlog>(), &*event) };
    match (event.event, NonNull::new(id)) {
        (sys::RDMA_CM_EVENT_CONNECT_REQUEST, Some(id)) => {
            // An id that was not adopted is the core's to reject and destroy, when we return an error.
            let Ok(inbox) = Inbox::new() else {
                return negated(sys::ENOMEM);
            };
            let queued = backlog.requests.with(|requests| {
                let is_full = requests.len() >= BACKLOG || backlog.busy.load(Ordering::Relaxed);
                if is_full || reserve(requests, 1).is_err() {
                    return false;
                }
                // SAFETY: This is the request's handler. The push has its room, so it cannot fail and
                // drop the id, and 0 is returned.
                let request = unsafe {
                    Request {
                        private_data: private_data_of(event),
                        id: CmId::adopt(id, inbox, &backlog.namespace),
                    }
                };
                push(requests, request).is_ok()
            });
            if !queued {
                return negated(sys::EBUSY);
            }
        }
        (sys::RDMA_CM_EVENT_DEVICE_REMOVAL | sys::RDMA_CM_EVENT_ADDR_CHANGE, _) => {
            backlog.lost.store(true, Ordering::Release)
        }
        _ => return 0,
    }
    backlog.wakeup.raise();
    0
}
