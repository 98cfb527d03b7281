// SPDX-License-Identifier: GPL-2.0

//! How an end finds its device and its peer.

use core::net::{IpAddr, SocketAddr};

use super::{end::End, endpoint::Path};
use crate::{
    logic::{
        client,
        errno::Errno,
        fault::{During, Failure, Fault, Stage},
        link::{Clock, Endpoint, Network},
        name::Name,
        options::Role,
        stats::BUCKETS,
    },
    os::{self, memory::filled, net},
    rdma::{CmId, Lease, Reply},
};

/// How long one attempt to resolve an address lasts. The core misses a neighbour's answer that comes
/// at once, and then looks again only when the attempt's time is up.
const ATTEMPT_MS: u32 = 1000;

impl<'a> End<'a> {
    /// Runs the native client against `peer`.
    pub(super) fn measure(&self, peer: SocketAddr, role: Role) -> Result<(), Failure> {
        let mut counts = filled(BUCKETS, || 0)
            .map_err(Fault::from)
            .during(Stage::Setup)?;
        client::run(self, peer, role, self.run.reporter(), &mut counts)
    }

    /// The device that `dev` names, if that is given.
    pub(super) fn named_device(&self) -> Result<Option<Lease>, Fault> {
        let find = |name| {
            self.run
                .host
                .client
                .find(|device| Name::new(&device.name()) == name)
                .ok_or(Fault::OtherDevice)
        };
        self.run.options.dev.map(find).transpose()
    }

    fn new_id(&self, source: Option<IpAddr>) -> Result<CmId, Fault> {
        let mut id = CmId::new(self.named_device()?.as_ref())?;
        if let Some(source) = source {
            id.bind(SocketAddr::new(source, 0)).map_err(bind_fault)?;
        }
        Ok(id)
    }

    /// The device that carries `address`, if `dev` and `ib_port` permit it.
    pub(super) fn device_at(&self, address: IpAddr) -> Result<Lease, Fault> {
        let path = Path::new(*self, self.new_id(Some(address))?, address)?;
        path.port()
            .matches(&self.run.options)
            .then(|| path.device().clone())
            .ok_or(Fault::OtherDevice)
    }

    /// An IPv4 address of this host on a port that `dev` and `ib_port` permit.
    pub(super) fn own_address(&self) -> Result<IpAddr, Fault> {
        let mut verdict = Fault::NotCarried;
        for &address in net::interface_addresses()?.iter() {
            match self.device_at(address) {
                Ok(_) => return Ok(address),
                Err(Fault::NotCarried | Fault::Bind(_)) => {}
                Err(Fault::OtherDevice) => verdict = Fault::OtherDevice,
                Err(fault) => return Err(fault),
            }
        }
        Err(verdict)
    }

    pub(super) fn resolve_from(
        &self,
        source: Option<IpAddr>,
        peer: SocketAddr,
    ) -> Result<Path<'a>, Fault> {
        let mut id = self.resolve_address(source, peer)?;
        let timeout_ms = self.run.options.timeout.saturating_mul(1000);
        id.resolve_route(timeout_ms)
            .map_err(|error| route_fault(error.errno))?;
        self.await_resolution(&mut id)?;
        Path::new(*self, id, peer.ip())
    }

    fn resolve_address(&self, source: Option<IpAddr>, peer: SocketAddr) -> Result<CmId, Fault> {
        let deadline = self.deadline();
        loop {
            let mut id = self.new_id(source)?;
            if let Some(tos) = self.run.options.tos {
                id.set_tos(tos);
            }
            id.resolve_address(peer, ATTEMPT_MS)
                .map_err(|error| route_fault(error.errno))?;
            match self.await_resolution(&mut id) {
                Err(Fault::Unreachable(Errno::EHOSTUNREACH)) if self.now() < deadline => {
                    self.check()?
                }
                outcome => return outcome.map(|()| id),
            }
        }
    }

    fn await_resolution(&self, id: &mut CmId) -> Result<(), Fault> {
        let bell = id.bell().clone();
        let reply = self.await_event(&bell, self.deadline(), || match id.take_reply() {
            None if id.hangup().is_some() => id.take_reply().map(Some).ok_or(Fault::DeviceRemoved),
            reply => Ok(reply),
        });
        match reply {
            Ok(Reply::Failed(errno)) => Err(route_fault(errno)),
            Err(Fault::Silent) => Err(route_fault(Errno::ETIMEDOUT.0)),
            other => other.map(drop),
        }
    }
}

pub(super) fn bind_fault(error: os::Error) -> Fault {
    match Errno(error.errno) {
        Errno::ENODEV => Fault::NotCarried,
        Errno::ENOMEM => error.into(),
        errno => Fault::Bind(errno),
    }
}

fn route_fault(errno: i32) -> Fault {
    match Errno(errno) {
        Errno::ENODEV => Fault::NotCarried,
        Errno::ENOMEM => Fault::Call("resolving the route", Errno::ENOMEM),
        Errno::ETIMEDOUT => Fault::Unreachable(Errno::EHOSTUNREACH),
        errno => Fault::Unreachable(errno),
    }
}

impl<'end> Network for End<'end> {
    type Endpoint<'a>
        = Path<'end>
    where
        Self: 'a;

    fn resolve(&self, peer: SocketAddr) -> Result<Path<'end>, Fault> {
        let options = &self.run.options;
        let path = self.resolve_from(options.src_ip, peer)?;
        if path.port().matches(options) || options.src_ip.is_some() || peer.is_ipv6() {
            return Ok(path);
        }
        // The route prefers another port. Sending from an address of the wanted one overrules it.
        drop(path);
        self.resolve_from(Some(self.own_address()?), peer)
    }
}
