// SPDX-License-Identifier: GPL-2.0

//! Entries of a port's GID table.

use super::{CmId, Lease};
use crate::{os::check_pointer, sys};

/// A copy of one entry.
#[derive(Clone, Copy)]
pub(crate) struct Gid {
    pub(crate) index: u8,
    pub(crate) bytes: [u8; 16],
    pub(crate) is_roce_v2: bool,
}

impl Gid {
    /// # Safety
    ///
    /// `attr` must be null, or an entry on which a reference is held.
    unsafe fn copy(attr: *const sys::ib_gid_attr) -> Option<Self> {
        // SAFETY: The reference keeps the entry, and these fields of it never change.
        unsafe {
            let index = u8::try_from((!attr.is_null()).then(|| (*attr).index)?).ok()?;
            Some(Self {
                index,
                bytes: (*attr).gid.raw,
                is_roce_v2: (*attr).gid_type == sys::IB_GID_TYPE_ROCE_UDP_ENCAP,
            })
        }
    }

    /// The entry at `index`, unless that is empty.
    pub(crate) fn at(device: &Lease, port: u32, index: u8) -> Option<Self> {
        // SAFETY: The lease keeps the device usable, and the core checks the port and the index.
        let attr = unsafe { sys::shim_rdma_get_gid_attr(device.raw(), port, index.into()) };
        let attr = check_pointer("rdma_get_gid_attr", attr.cast_mut())
            .ok()?
            .as_ptr();
        // SAFETY: We hold a reference until we put it.
        unsafe {
            let gid = Self::copy(attr);
            sys::rdma_put_gid_attr(attr);
            gid
        }
    }

    /// The entry that the route of a resolved `id` leaves from.
    pub(crate) fn source_of(id: &CmId) -> Option<Self> {
        id.raw_device()?;
        // SAFETY: The id is valid and not resolving, and holds a reference on its entry.
        unsafe { Self::copy((*id.raw()).route.addr.dev_addr.sgid_attr) }
    }
}
