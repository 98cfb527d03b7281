//! Listening for connection requests.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use ib_rdma_lat::logic::fault::Fault;
use ib_rdma_lat::logic::link::{PortFacts, PrivateData};
use ib_rdma_lat::logic::listening::{self, Local};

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

/// Listens on any number of addresses, until dropped.
pub(crate) struct Listener {
    /// Before `channel`, so that they go first.
    ids: Vec<(Local, Owned<sys::rdma_cm_id>)>,
    channel: EventChannel,
    port: u16,
    lost: bool,
}

impl listening::Listener for Listener {
    type Addresses = Vec<Local>;

    fn host_addresses(&self) -> Result<Vec<Local>> {
        os::interface_addresses()
    }

    fn listen(&mut self, address: Local, vet: impl Fn(&PortFacts) -> Result) -> Result {
        let library = self.channel.library;
        // SAFETY: The id is dropped here, or from `ids`, before the channel.
        let id = unsafe { self.channel.new_id() }?;
        let bind = |port| id.bind(library, SocketAddr::new(address.0, port));
        if let Err(fault) = bind(self.port) {
            return Err(bind(0).map_or_else(Fault::of_bind, |()| fault.of_listener()));
        }
        vet(&id.device(library)?.port)?;
        // SAFETY: The id is valid.
        let status = unsafe { (library.rdma_listen)(id.raw(), BACKLOG) };
        check("rdma_listen", status).map_err(Fault::of_listener)?;
        self.ids.push((address, id));
        Ok(())
    }

    fn has(&self, address: IpAddr) -> bool {
        self.ids.iter().any(|((own, _), _)| *own == address)
    }

    fn retain(&mut self, keep: impl Fn(&Local) -> bool) {
        self.ids.retain(|(address, _)| keep(address));
    }

    fn close_if_lost(&mut self) -> bool {
        if self.lost {
            self.ids.clear();
        }
        std::mem::take(&mut self.lost)
    }
}

impl Listener {
    /// Listens nowhere yet.
    pub(crate) fn new(library: &'static Library, port: u16) -> Result<Self> {
        Ok(Self {
            ids: Vec::new(),
            channel: EventChannel::new(library)?,
            port,
            lost: false,
        })
    }

    /// Waits up to `wait` for a request. A fault is that request's alone.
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
                self.lost = true;
                Ok(None)
            }
            _ => Ok(None),
        }
    }
}
