//! What a device and its port are.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use ib_rdma_lat::logic::engine::platform::Carrier;
use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::fault::Fault;
use ib_rdma_lat::logic::link::{PortFacts, Provider};
use ib_rdma_lat::logic::name::Name;

use super::{Library, Owned, Result, Zeroed, check, sys};

/// The first call of a run that needs no rdma_cm.
pub(crate) const LIST_DEVICES: &str = "ibv_get_device_list";

/// `IBV_LINK_LAYER_ETHERNET`. The other values, "unspecified" too, stand for InfiniBand.
const ETHERNET: u8 = 2;
const SIW_VENDOR: u32 = 0x62_6d74;
/// Older kernels leave rxe's at zero.
const RXE_VENDORS: [u32; 2] = [0xff_ffff, 0];

/// A description of one port of one device.
pub(crate) struct Device {
    pub(crate) port: PortFacts,
    /// The device's folder in sysfs.
    pub(crate) sysfs: PathBuf,
    pub(super) library: &'static Library,
    /// Only if we opened it. The device of an id is librdmacm's to keep open.
    pub(super) context: Option<Owned<sys::ibv_context>>,
}

// SAFETY: Verbs on a context may be called from several threads at once.
unsafe impl Sync for Device {}

impl Device {
    /// Fails with [`Fault::OtherDevice`] if the device has no such port.
    ///
    /// # Safety
    ///
    /// `context` must be open.
    pub(super) unsafe fn query(
        library: &'static Library,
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
            if !(1..=limits.phys_port_cnt).contains(&port) {
                return Err(Fault::OtherDevice);
            }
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
        let sysfs = PathBuf::from(OsStr::from_bytes(sysfs.to_bytes()));
        let node = std::fs::read_to_string(sysfs.join("device/numa_node"));
        Ok(Self {
            port: PortFacts {
                device: Name::new(name.to_bytes()),
                port: port.into(),
                mtu: 128 << state.active_mtu.min(sys::IBV_MTU_4096),
                iwarp: transport == sys::IBV_TRANSPORT_IWARP,
                atomics: limits.atomic_cap != sys::IBV_ATOMIC_NONE,
                reads: reads.try_into().unwrap_or(u8::MAX),
                provider: match limits.vendor_id {
                    SIW_VENDOR => Provider::Siw,
                    vendor if RXE_VENDORS.contains(&vendor) => Provider::Rxe,
                    _ => Provider::Hardware,
                },
                node: node.ok().and_then(|node| node.trim().parse().ok()),
                lid: (state.link_layer != ETHERNET).then_some(state.lid),
            },
            sysfs,
            library,
            context: None,
        })
    }

    /// siw takes any address for a region, and then goes by the process's all the same.
    pub(super) fn honours_iova(&self) -> bool {
        self.port.provider != Provider::Siw
    }
}

/// # Safety
///
/// `context` must be open.
pub(super) unsafe fn carrier(
    library: &Library,
    context: *mut sys::ibv_context,
    port: u8,
) -> Result<Carrier> {
    let mut limits = sys::ibv_device_attr::zeroed();
    // SAFETY: The context is open, and keeps its device, whose name is a string.
    let name = unsafe {
        let device = &*(*context).device;
        if device.transport_type == sys::IBV_TRANSPORT_IWARP {
            check(
                "ibv_query_device",
                (library.ibv_query_device)(context, &mut limits),
            )?;
        }
        CStr::from_ptr(device.name.as_ptr())
    };
    Ok(Carrier {
        device: Name::new(name.to_bytes()),
        port: port.into(),
        is_siw: limits.vendor_id == SIW_VENDOR,
    })
}

/// The devices that libibverbs can use; at least one.
pub(crate) struct DeviceList {
    library: &'static Library,
    raw: Owned<*mut sys::ibv_device, ()>,
    len: usize,
}

impl DeviceList {
    pub(crate) fn new(library: &'static Library) -> Result<Self> {
        let mut len = 0;
        // SAFETY: The list is new, and a device that was opened outlives it.
        let raw = unsafe {
            let raw = (library.ibv_get_device_list)(&mut len);
            Owned::new(LIST_DEVICES, raw, library.ibv_free_device_list)?
        };
        match usize::try_from(len) {
            Ok(len @ 1..) => Ok(Self { library, raw, len }),
            _ => Err(Fault::Call(LIST_DEVICES, Errno::ENODEV)),
        }
    }

    /// Opens `port` of the device of this name, or of the first. [`Fault::OtherDevice`] if there is none.
    pub(crate) fn open(&self, name: Option<Name>, port: u32) -> Result<Device> {
        let (library, port) = (
            self.library,
            port.try_into().map_err(|_| Fault::OtherDevice)?,
        );
        // SAFETY: The list holds `len` devices, whose names are strings. The context is new, and
        // whatever is made on it borrows the `Device` that owns it.
        unsafe {
            let name_of = |device: *mut sys::ibv_device| {
                Name::new(CStr::from_ptr((*device).name.as_ptr()).to_bytes())
            };
            let mut devices = std::slice::from_raw_parts(self.raw.raw(), self.len)
                .iter()
                .copied();
            let device = devices.find(|&device| name.is_none_or(|name| name == name_of(device)));
            let context = (library.ibv_open_device)(device.ok_or(Fault::OtherDevice)?);
            let context = Owned::new("ibv_open_device", context, library.ibv_close_device)?;
            let device = Device::query(library, context.raw(), port)?;
            Ok(Device {
                context: Some(context),
                ..device
            })
        }
    }
}
