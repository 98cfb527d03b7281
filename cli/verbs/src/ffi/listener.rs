//! Listening for connection requests.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use ib_rdma_lat::logic::engine::platform::{self, Carrier, ConnectRequest};
use ib_rdma_lat::logic::name::Name;

use super::cm::EventChannel;
use super::{CmId, Device, Library, Owned, Result, check, os, sys};

/// The kernel turns down requests beyond this many that wait.
const BACKLOG: i32 = 128;

/// Listens on any number of addresses, until dropped.
pub(crate) struct Listener {
    /// Before `channel`, so that they go first.
    ids: Vec<(IpAddr, Carrier, Owned<sys::rdma_cm_id>)>,
    channel: EventChannel,
    lost: bool,
}

impl Listener {
    /// Listens nowhere yet.
    pub(crate) fn new(library: &'static Library) -> Result<Self> {
        Ok(Self {
            ids: Vec::new(),
            channel: EventChannel::new(library)?,
            lost: false,
        })
    }
}

impl platform::Listener<CmId, Device> for Listener {
    fn listen(
        &mut self,
        address: SocketAddr,
        _: Option<Name>,
        vet: impl Fn(Carrier) -> Result,
    ) -> Result {
        let library = self.channel.library;
        // SAFETY: The id is dropped here, or from `ids`, before the channel.
        let id = unsafe { self.channel.new_id() }?;
        id.bind(library, address)?;
        let carrier = id.carrier(library)?;
        vet(carrier)?;
        // SAFETY: The id is valid.
        check("rdma_listen", unsafe {
            (library.rdma_listen)(id.raw(), BACKLOG)
        })?;
        self.ids.push((address.ip(), carrier, id));
        Ok(())
    }

    fn addresses(&self) -> impl Iterator<Item = (IpAddr, Carrier)> {
        self.ids
            .iter()
            .map(|&(address, carrier, _)| (address, carrier))
    }

    fn retain(&mut self, keep: impl Fn(IpAddr, Carrier) -> bool) {
        self.ids
            .retain(|&(address, carrier, _)| keep(address, carrier));
    }

    fn close_if_lost(&mut self) -> bool {
        if self.lost {
            self.ids.clear();
        }
        std::mem::take(&mut self.lost)
    }

    fn await_news(&mut self, nanoseconds: u64) {
        let files = &mut [os::for_reading(self.channel.file())];
        os::await_readable(files, Duration::from_nanos(nanoseconds));
    }

    /// At most a backlog of them, so that a flood cannot keep the caller here.
    fn take_requests(&mut self, mut each: impl FnMut(ConnectRequest<CmId>)) -> Result {
        let library = self.channel.library;
        for event in (0..BACKLOG).map_while(|_| self.channel.next_event()) {
            match event.kind {
                sys::RDMA_CM_EVENT_CONNECT_REQUEST => {
                    // SAFETY: A request's id is new and ours. `adopt` takes it off the channel or drops it.
                    let id = unsafe { Owned::new("accepting", event.id, library.rdma_destroy_id) };
                    let (id, private_data) = (CmId::adopt(library, id?)?, event.private_data);
                    if let Some(peer) = id.peer() {
                        each(ConnectRequest {
                            id,
                            peer,
                            private_data,
                        });
                    }
                }
                sys::RDMA_CM_EVENT_DEVICE_REMOVAL | sys::RDMA_CM_EVENT_ADDR_CHANGE => {
                    self.lost = true
                }
                _ => {}
            }
        }
        Ok(())
    }
}
