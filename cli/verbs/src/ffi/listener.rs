//! Listening for connection requests.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::fault::Fault;
use ib_rdma_lat::logic::link::PrivateData;

use super::cm::EventChannel;
use super::{CmId, Library, Owned, Result, check, os, sys};

/// The kernel turns down requests beyond this many that wait.
const BACKLOG: i32 = 128;

/// A peer's wish to connect. Dropping it turns the peer down.
pub(crate) struct Request {
    pub(crate) id: CmId,
    pub(crate) peer: IpAddr,
    pub(crate) private_data: PrivateData,
}

/// Listens until dropped.
pub(crate) struct Listener {
    /// Before `channel`, so that they go first.
    ids: Vec<Owned<sys::rdma_cm_id>>,
    channel: EventChannel,
}

impl Listener {
    /// Listens on `address`, or on every one.
    pub(crate) fn new(
        library: &'static Library,
        address: Option<IpAddr>,
        port: u16,
    ) -> Result<Self> {
        let mut listener = Self {
            ids: Vec::new(),
            channel: EventChannel::new(library)?,
        };
        listener.listen((address.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), port).into())?;
        // iWARP cannot use the IPv4-mapped addresses that one id for both families would give it.
        if address.is_none() {
            match listener.listen((Ipv6Addr::UNSPECIFIED, port).into()) {
                Err(Fault::Call(_, Errno::EAFNOSUPPORT)) => {}
                outcome => outcome?,
            }
        }
        Ok(listener)
    }

    fn listen(&mut self, address: SocketAddr) -> Result {
        let library = self.channel.library;
        // SAFETY: The id is dropped here, or from `ids`, before the channel.
        let id = unsafe { self.channel.new_id() }?;
        id.set_option(library, sys::RDMA_OPTION_ID_AFONLY, 1_i32)?;
        id.bind(library, address)?;
        // SAFETY: The id is valid.
        check("rdma_listen", unsafe {
            (library.rdma_listen)(id.raw(), BACKLOG)
        })?;
        self.ids.push(id);
        Ok(())
    }

    /// Waits up to `wait` for a request. Fails with [`Fault::DeviceRemoved`] once the address has
    /// lost its device; any other fault is one request's alone.
    pub(crate) fn await_request(&mut self, wait: Duration) -> Result<Option<Request>> {
        os::await_readable([self.channel.file()], wait);
        let Some(event) = self.channel.next_event() else {
            return Ok(None);
        };
        match event.kind {
            sys::RDMA_CM_EVENT_CONNECT_REQUEST => {
                let library = self.channel.library;
                // SAFETY: A request's id is new and ours. `adopt` takes it off the channel or drops it.
                let id = unsafe { Owned::new("accepting", event.id, library.rdma_destroy_id) };
                let id = CmId::adopt(library, id?)?;
                Ok(id.peer().map(|peer| Request {
                    id,
                    peer,
                    private_data: event.private_data,
                }))
            }
            sys::RDMA_CM_EVENT_DEVICE_REMOVAL | sys::RDMA_CM_EVENT_ADDR_CHANGE => {
                Err(Fault::DeviceRemoved)
            }
            _ => Ok(None),
        }
    }
}
