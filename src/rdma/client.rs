// SPDX-License-Identifier: GPL-2.0

//! The `ib_client`: learns of devices, and holds up their removal until we have let go.

use core::{
    ffi::{c_void, CStr},
    ptr::{null_mut, NonNull},
    sync::atomic::{AtomicBool, AtomicPtr, Ordering},
};

use super::Lease;
use crate::{
    os::{
        attempt, log,
        memory::{boxed, Box, Opaque, Slots},
        sync::Mutex,
        Error, Result,
    },
    sys,
};

struct Registry {
    client: Opaque<sys::ib_client>,
    devices: Mutex<Slots<Lease>>,
    on_add: fn(&Lease),
    /// A device could not be noted. The core tells nobody of a failed `add`.
    missed: AtomicBool,
}

/// The core passes its callbacks no client. Set from before registering until after unregistering.
static REGISTRY: AtomicPtr<Registry> = AtomicPtr::new(null_mut());

/// The module's one `ib_client`. Dropping it revokes every lease, and waits for them.
///
/// # Invariants
///
/// The client is registered, and `REGISTRY` points to the box.
pub(crate) struct Client(Box<Registry>);

// SAFETY: Only the core touches the `ib_client`, under its own locks; the rest is `Send` and `Sync`.
unsafe impl Send for Client {}
// SAFETY: As above.
unsafe impl Sync for Client {}

impl Client {
    /// Calls `on_add` for each device, now and later. That holds up the core, so keep it short.
    pub(crate) fn register(name: &'static CStr, on_add: fn(&Lease)) -> Result<Self> {
        let client = Opaque::new(sys::ib_client {
            name: name.to_bytes_with_nul().as_ptr().cast(),
            add: Some(add),
            remove: Some(remove),
            ..Default::default()
        });
        let registry = boxed(Registry {
            client,
            devices: Mutex::new(Slots::new())?,
            on_add,
            missed: AtomicBool::new(false),
        })?;
        let address = core::ptr::from_ref::<Registry>(&registry).cast_mut();
        if REGISTRY
            .compare_exchange(null_mut(), address, Ordering::AcqRel, Ordering::Acquire)
            .is_err()
        {
            return Err(Error::new("ib_register_client", sys::EBUSY));
        }
        // SAFETY: The box keeps the client in place until `drop` unregisters it.
        attempt("ib_register_client", || unsafe {
            sys::ib_register_client(registry.client.get())
        })
        .inspect_err(|_| REGISTRY.store(null_mut(), Ordering::Release))?;
        let client = Self(registry);
        if client.0.missed.load(Ordering::Acquire) {
            return Err(Error::no_memory("ib_register_client"));
        }
        Ok(client)
    }

    /// A lease on a device that is `wanted`.
    pub(crate) fn find(&self, wanted: impl Fn(&Lease) -> bool) -> Option<Lease> {
        self.0
            .devices
            .with(|devices| devices.iter().find(|&device| wanted(device)).cloned())
    }

    /// A lease on each device. One that comes meanwhile may be missed.
    pub(crate) fn devices(&self) -> impl Iterator<Item = Lease> + '_ {
        let slot = |index| self.0.devices.with(|devices| devices.slot(index).cloned());
        (0..).map_while(slot).flatten()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // SAFETY: It is registered, by the invariant. No callback runs once this returns.
        unsafe { sys::ib_unregister_client(self.0.client.get()) };
        REGISTRY.store(null_mut(), Ordering::Release);
    }
}

/// Returns zero, or nothing on an older stack. So `remove` also hears of devices that were not noted.
///
/// # Safety
///
/// Only the core may call this, as the client's `add`.
unsafe extern "C" fn add<Status: Default>(device: *mut sys::ib_device) -> Status {
    // SAFETY: The registry outlives the registration.
    let registry = unsafe { REGISTRY.load(Ordering::Acquire).as_ref() };
    let (Some(registry), Some(device)) = (registry, NonNull::new(device)) else {
        return Status::default();
    };
    // SAFETY: On failure the lease is dropped here unshared. Otherwise `remove` waits for it.
    let added = unsafe { Lease::new(device) }.and_then(|lease| {
        registry
            .devices
            .with(|devices| devices.vacancy().map(|slot| *slot = Some(lease.clone())))?;
        (registry.on_add)(&lease);
        Ok(())
    });
    if added.is_err() {
        registry.missed.store(true, Ordering::Release);
        log::warn(format_args!(
            "notice msg=\"no memory to note an RDMA device; load the module again to use it\""
        ));
    }
    Status::default()
}

/// # Safety
///
/// Only the core may call this, as the client's `remove`.
unsafe extern "C" fn remove(device: *mut sys::ib_device, _: *mut c_void) {
    // SAFETY: The registry outlives the registration.
    let Some(registry) = (unsafe { REGISTRY.load(Ordering::Acquire).as_ref() }) else {
        return;
    };
    if let Some(lease) = registry
        .devices
        .with(|devices| devices.take(|lease| lease.raw() == device))
    {
        lease.revoke_and_wait();
    }
}
