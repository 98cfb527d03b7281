//! Connection ids. Each has an event channel of its own, read by the thread that owns the id.

use std::cell::Cell;
use std::ffi::c_int;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;
use std::time::Duration;

use ib_rdma_lat::logic::engine::platform::{Carrier, ConnectionId, Reply};
use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::fault::Fault;
use ib_rdma_lat::logic::link::{PrivateData, private_data};

use super::os::{self, RawAddress};
use super::{Device, Library, Owned, Result, check, device, invalid, sys};

/// The first call of any run, and so the one that fails on a host that is not set up.
pub(crate) const OPEN_CHANNEL: &str = "rdma_create_event_channel";

/// A copy of an event that has been acknowledged.
pub(super) struct Event {
    pub(super) kind: sys::rdma_cm_event_type,
    pub(super) id: *mut sys::rdma_cm_id,
    pub(super) private_data: PrivateData,
    status: c_int,
}

/// An event channel that never blocks. It must outlive its ids.
pub(super) struct EventChannel {
    pub(super) library: &'static Library,
    raw: Owned<sys::rdma_event_channel, ()>,
}

impl EventChannel {
    pub(super) fn new(library: &'static Library) -> Result<Self> {
        // SAFETY: The channel is new, and whoever puts an id on it drops that first.
        let raw = unsafe {
            let raw = (library.rdma_create_event_channel)();
            Owned::new(OPEN_CHANNEL, raw, library.rdma_destroy_event_channel)?
        };
        let channel = Self { library, raw };
        os::set_nonblocking(channel.file())?;
        Ok(channel)
    }

    pub(super) fn file(&self) -> BorrowedFd<'_> {
        // SAFETY: The channel is valid, and keeps its file open.
        unsafe { BorrowedFd::borrow_raw((*self.raw.raw()).fd) }
    }

    /// # Safety
    ///
    /// The id must be dropped before the channel.
    pub(super) unsafe fn new_id(&self) -> Result<Owned<sys::rdma_cm_id>> {
        let (library, mut id) = (self.library, null_mut());
        // SAFETY: The channel is valid, and the id is new.
        unsafe {
            let status =
                (library.rdma_create_id)(self.raw.raw(), &mut id, null_mut(), sys::RDMA_PS_TCP);
            check("rdma_create_id", status)?;
            Owned::new("rdma_create_id", id, library.rdma_destroy_id)
        }
    }

    pub(super) fn next_event(&self) -> Option<Event> {
        let mut raw = null_mut();
        // SAFETY: The event is valid until it is acknowledged. All our ids are of the connected
        // kind, so `conn` is set or zero, and its private data lasts as long.
        unsafe {
            if (self.library.rdma_get_cm_event)(self.raw.raw(), &mut raw) != 0 {
                return None;
            }
            let param = (*raw).param.conn;
            let bytes = match param.private_data.cast::<u8>() {
                start if start.is_null() => &[],
                start => std::slice::from_raw_parts(start, param.private_data_len.into()),
            };
            let event = Event {
                kind: (*raw).event,
                id: (*raw).id,
                private_data: private_data(bytes),
                status: (*raw).status,
            };
            (self.library.rdma_ack_cm_event)(raw);
            Some(event)
        }
    }
}

impl Owned<sys::rdma_cm_id> {
    /// `T` must be the integer that the option takes, or the kernel refuses it.
    pub(super) fn set_option<T>(&self, library: &Library, option: u32, mut value: T) -> Result {
        let (level, value) = (sys::RDMA_OPTION_ID as c_int, (&raw mut value).cast());
        // SAFETY: The id is valid, and the value is copied.
        check("rdma_set_option", unsafe {
            (library.rdma_set_option)(self.raw(), level, option as c_int, value, size_of::<T>())
        })
    }

    /// The device and port that the id is bound to.
    fn port(&self) -> Result<(*mut sys::ibv_context, u8)> {
        // SAFETY: The id is valid.
        let (context, port) = unsafe { ((*self.raw()).verbs, (*self.raw()).port_num) };
        (!context.is_null())
            .then_some((context, port))
            .ok_or(Fault::NotCarried)
    }

    pub(super) fn carrier(&self, library: &Library) -> Result<Carrier> {
        let (context, port) = self.port()?;
        // SAFETY: The id keeps its context open.
        unsafe { device::carrier(library, context, port) }
    }

    pub(super) fn bind(&self, library: &Library, address: SocketAddr) -> Result {
        // SAFETY: The id is valid, and the address is copied.
        check("rdma_bind_addr", unsafe {
            (library.rdma_bind_addr)(self.raw(), RawAddress::new(address).as_ptr())
        })
    }
}

/// One end of a connection, from resolving to hanging up.
pub(crate) struct CmId {
    /// Before `channel`, so that it goes first.
    id: Owned<sys::rdma_cm_id>,
    pub(super) channel: EventChannel,
    reply: Cell<Option<Reply>>,
    hangup: Cell<Option<Fault>>,
}

impl CmId {
    pub(crate) fn new(library: &'static Library) -> Result<Self> {
        let channel = EventChannel::new(library)?;
        // SAFETY: The order of the fields drops the id first.
        Ok(Self::on(unsafe { channel.new_id() }?, channel))
    }

    /// Moves an id that came with a request from the listener's channel to one of its own.
    pub(super) fn adopt(library: &'static Library, id: Owned<sys::rdma_cm_id>) -> Result<Self> {
        let channel = EventChannel::new(library)?;
        // SAFETY: Both are valid, and the id has no event that is not acknowledged.
        check("rdma_migrate_id", unsafe {
            (library.rdma_migrate_id)(id.raw(), channel.raw.raw())
        })?;
        Ok(Self::on(id, channel))
    }

    fn on(id: Owned<sys::rdma_cm_id>, channel: EventChannel) -> Self {
        Self {
            id,
            channel,
            reply: Cell::new(None),
            hangup: Cell::new(None),
        }
    }

    pub(super) fn raw(&self) -> *mut sys::rdma_cm_id {
        self.id.raw()
    }

    pub(super) fn library(&self) -> &'static Library {
        self.channel.library
    }

    /// Takes note of the events so far.
    pub(crate) fn read_events(&self) {
        while let Some(event) = self.channel.next_event() {
            let (data, ended) = (event.private_data, Some(Fault::Disconnected));
            let (reply, hangup) = match event.kind {
                sys::RDMA_CM_EVENT_ADDR_RESOLVED | sys::RDMA_CM_EVENT_ROUTE_RESOLVED => {
                    (Some(Reply::Resolved), None)
                }
                sys::RDMA_CM_EVENT_ESTABLISHED | sys::RDMA_CM_EVENT_CONNECT_RESPONSE => {
                    (Some(Reply::Accepted(data)), None)
                }
                sys::RDMA_CM_EVENT_REJECTED => (Some(Reply::Rejected(data)), ended),
                sys::RDMA_CM_EVENT_ADDR_ERROR
                | sys::RDMA_CM_EVENT_ROUTE_ERROR
                | sys::RDMA_CM_EVENT_CONNECT_ERROR
                | sys::RDMA_CM_EVENT_UNREACHABLE => (
                    Some(Reply::Failed(Errno(event.status.wrapping_abs()))),
                    ended,
                ),
                sys::RDMA_CM_EVENT_DISCONNECTED => (None, self.hangup.get().or(ended)),
                sys::RDMA_CM_EVENT_DEVICE_REMOVAL => (None, Some(Fault::DeviceRemoved)),
                _ => continue,
            };
            self.reply.set(reply.or(self.reply.get()));
            self.hangup.set(hangup.or(self.hangup.get()));
        }
    }

    /// Why the id is of no further use, as of the last events read.
    pub(crate) fn hangup(&self) -> Option<Fault> {
        self.hangup.get()
    }

    /// The id's device, which it keeps open, and the port's number.
    pub(super) fn context(&self) -> Option<(*mut sys::ibv_context, u8)> {
        // SAFETY: The id is valid.
        let (context, port) = unsafe { ((*self.raw()).verbs, (*self.raw()).port_num) };
        (!context.is_null()).then_some((context, port))
    }

    /// The device and port that the id is bound to, or [`Fault::NotCarried`].
    pub(crate) fn device(&self) -> Result<Device> {
        let (context, port) = self.id.port()?;
        // SAFETY: The id keeps its context open.
        unsafe { Device::query(self.library(), context, port) }
    }

    pub(crate) fn carrier(&self) -> Result<Carrier> {
        self.id.carrier(self.library())
    }

    /// The peer's address, once resolved or if the id came with a request.
    pub(super) fn peer(&self) -> Option<IpAddr> {
        // SAFETY: The id is valid, and this union is its destination's `sockaddr_storage`.
        unsafe { os::ip_of((&raw const (*self.raw()).route.addr.__bindgen_anon_2).cast()) }
    }
}

impl ConnectionId for CmId {
    fn bind(&mut self, address: SocketAddr) -> Result {
        self.id.bind(self.library(), address)
    }

    fn set_tos(&mut self, tos: u8) -> Result {
        self.id
            .set_option(self.library(), sys::RDMA_OPTION_ID_TOS, tos)
    }

    fn resolve_address(&mut self, peer: SocketAddr, timeout_ms: u32) -> Result {
        let (mut peer, timeout_ms) = (
            RawAddress::new(peer),
            timeout_ms.try_into().unwrap_or(c_int::MAX),
        );
        // SAFETY: The id is valid, and the address is copied.
        check("rdma_resolve_addr", unsafe {
            (self.library().rdma_resolve_addr)(self.raw(), null_mut(), peer.as_ptr(), timeout_ms)
        })
    }

    fn resolve_route(&mut self, timeout_ms: u32) -> Result {
        self.context().ok_or(invalid("rdma_resolve_route"))?;
        let timeout_ms = timeout_ms.try_into().unwrap_or(c_int::MAX);
        // SAFETY: The id is valid and has a device, and the kernel checks its state.
        check("rdma_resolve_route", unsafe {
            (self.library().rdma_resolve_route)(self.raw(), timeout_ms)
        })
    }

    fn await_reply(&mut self, nanoseconds: u64) -> Result<Option<Reply>> {
        os::await_readable(
            &mut [os::for_reading(self.channel.file())],
            Duration::from_nanos(nanoseconds),
        );
        self.read_events();
        match (self.reply.take(), self.hangup()) {
            (None, Some(fault)) => Err(fault),
            (reply, _) => Ok(reply),
        }
    }

    fn source_gid(&self) -> Option<Ipv6Addr> {
        // SAFETY: The id is valid, and both unions hold only bytes, which are zero until resolved.
        let gid = unsafe { (*self.raw()).route.addr.addr.ibaddr.sgid.raw };
        Some(Ipv6Addr::from(gid)).filter(|gid| !gid.is_unspecified())
    }

    fn reject(&mut self, private_data: &[u8]) {
        let len = u8::try_from(private_data.len()).unwrap_or(0);
        // SAFETY: The id is valid, the kernel checks its state, and the data is copied.
        unsafe { (self.library().rdma_reject)(self.raw(), private_data.as_ptr().cast(), len) };
    }
}
