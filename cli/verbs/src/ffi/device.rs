//! What a device and its port are.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use ib_rdma_lat::logic::link::PortFacts;
use ib_rdma_lat::logic::name::Name;

use super::{Library, Result, Zeroed, check, sys};

const SIW_VENDOR: u32 = 0x62_6d74;
/// Older kernels leave rxe's at zero.
const RXE_VENDORS: [u32; 2] = [0xff_ffff, 0];

/// A description of one port of one device.
pub(crate) struct Device {
    pub(crate) port: PortFacts,
    /// The device's folder in sysfs.
    pub(crate) sysfs: PathBuf,
    vendor: u32,
}

impl Device {
    /// # Safety
    ///
    /// `context` must be open.
    pub(super) unsafe fn query(
        library: &Library,
        context: *mut sys::ibv_context,
        port: u8,
    ) -> Result<Self> {
        let mut limits = sys::ibv_device_attr::zeroed();
        let mut state = sys::ibv_port_attr::zeroed();
        // SAFETY: The context is open, and keeps its device, whose name and path are strings. The
        // exported `ibv_query_port` fills the start of today's structure, as the header's does.
        let (name, sysfs, transport) = unsafe {
            check(
                "ibv_query_device",
                (library.ibv_query_device)(context, &mut limits),
            )?;
            let status = (library.ibv_query_port)(context, port, (&raw mut state).cast());
            check("ibv_query_port", status)?;
            let device = &*(*context).device;
            (
                CStr::from_ptr(device.name.as_ptr()),
                CStr::from_ptr(device.ibdev_path.as_ptr()),
                device.transport_type,
            )
        };
        let reads = limits.max_qp_rd_atom.min(limits.max_qp_init_rd_atom);
        Ok(Self {
            port: PortFacts {
                device: Name::new(name.to_bytes()),
                port: port.into(),
                mtu: 128 << state.active_mtu.min(sys::IBV_MTU_4096),
                iwarp: transport == sys::IBV_TRANSPORT_IWARP,
                siw: limits.vendor_id == SIW_VENDOR,
                atomics: limits.atomic_cap != sys::IBV_ATOMIC_NONE,
                reads: reads.try_into().unwrap_or(u8::MAX),
            },
            sysfs: OsStr::from_bytes(sysfs.to_bytes()).into(),
            vendor: limits.vendor_id,
        })
    }

    pub(super) fn is_siw(&self) -> bool {
        self.port.siw
    }

    /// Whether this host's CPUs move the data.
    pub(crate) fn is_software(&self) -> bool {
        self.is_siw() || RXE_VENDORS.contains(&self.vendor)
    }

    /// siw takes any address for a region, and then goes by the process's all the same.
    pub(super) fn honours_iova(&self) -> bool {
        !self.is_siw()
    }
}
