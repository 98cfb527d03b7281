//! How an end finds its device and its peer.

use std::net::{IpAddr, SocketAddr};

use ib_rdma_lat::logic::client;
use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::fault::{Failure, Fault};
use ib_rdma_lat::logic::link::{Endpoint, Network};
use ib_rdma_lat::logic::options::Role;
use ib_rdma_lat::logic::stats::BUCKETS;

use crate::end::{End, await_reply};
use crate::endpoint::Path;
use crate::ffi::{CmId, Device, Reply, os};

/// How long one attempt to resolve an address lasts. The core misses a neighbour's answer that comes
/// at once, and then looks again only when the attempt's time is up.
const ATTEMPT_MS: i32 = 1000;

impl End {
    /// Runs the native client against `peer`.
    pub(crate) fn measure(&self, peer: SocketAddr, role: Role) -> Result<(), Failure> {
        client::run(self, peer, role, self.job.reporter(), &mut vec![0; BUCKETS])
    }

    fn new_id(&self, source: Option<IpAddr>) -> Result<CmId, Fault> {
        let mut id = CmId::new(self.job.library)?;
        if let Some(source) = source {
            id.bind(SocketAddr::new(source, 0)).map_err(bind_fault)?;
        }
        Ok(id)
    }

    /// The device that carries `address`, if `dev` and `ib_port` permit it.
    pub(crate) fn device_at(&self, address: IpAddr) -> Result<Device, Fault> {
        let device = self.new_id(Some(address))?.device()?;
        let is_permitted = device.port.matches(&self.job.options);
        is_permitted.then_some(device).ok_or(Fault::OtherDevice)
    }

    /// An IPv4 address of this host on a port that `dev` and `ib_port` permit.
    pub(crate) fn own_address(&self) -> Result<IpAddr, Fault> {
        let mut addresses = os::interface_addresses()?;
        addresses.retain(|address| address.is_ipv4() && !address.is_loopback());
        let mut verdict = Fault::NotCarried;
        for address in addresses {
            match self.device_at(address) {
                Ok(_) => return Ok(address),
                Err(Fault::NotCarried | Fault::Bind(_)) => {}
                Err(fault) => verdict = fault,
            }
        }
        Err(verdict)
    }

    fn resolve_from(&self, source: Option<IpAddr>, peer: SocketAddr) -> Result<Path, Fault> {
        let options = &self.job.options;
        let mut id = self.resolve_address(source, peer)?;
        let timeout_ms = i32::try_from(options.timeout * 1000).unwrap_or(i32::MAX);
        id.resolve_route(timeout_ms)
            .and_then(|()| self.await_resolution(&id))
            .map_err(route_fault)?;
        Path::new(self.clone(), id, peer.ip(), Role::Client)
    }

    fn resolve_address(&self, source: Option<IpAddr>, peer: SocketAddr) -> Result<CmId, Fault> {
        let may_go_on = self.patience();
        loop {
            let mut id = self.new_id(source)?;
            self.job.options.tos.map_or(Ok(()), |tos| id.set_tos(tos))?;
            let started = id.resolve_address(peer, ATTEMPT_MS);
            match started.and_then(|()| self.await_resolution(&id)) {
                Err(Fault::Call(_, Errno::ETIMEDOUT)) => may_go_on().map_err(route_fault)?,
                outcome => return outcome.map(|()| id).map_err(route_fault),
            }
        }
    }

    fn await_resolution(&self, id: &CmId) -> Result<(), Fault> {
        match await_reply(id, self.patience())? {
            Reply::Failed(errno) => Err(Fault::Call("resolving the route", errno)),
            _ => Ok(()),
        }
    }
}

pub(crate) fn bind_fault(fault: Fault) -> Fault {
    match fault {
        Fault::Call(_, Errno::ENODEV) => Fault::NotCarried,
        Fault::Call(_, Errno::ENOMEM | Errno::EMFILE) => fault,
        Fault::Call(_, errno) => Fault::Bind(errno),
        _ => fault,
    }
}

fn route_fault(fault: Fault) -> Fault {
    match fault {
        Fault::Call(_, Errno::ENODEV) => Fault::NotCarried,
        Fault::Call(_, Errno::ENOMEM) => fault,
        Fault::Call(_, Errno::ETIMEDOUT) | Fault::Silent => Fault::Unreachable(Errno::EHOSTUNREACH),
        Fault::Call(_, errno) => Fault::Unreachable(errno),
        _ => fault,
    }
}

impl Network for End {
    type Endpoint<'a> = Path;

    fn resolve(&self, peer: SocketAddr) -> Result<Path, Fault> {
        let options = &self.job.options;
        match self.resolve_from(options.src_ip, peer)? {
            // The route prefers another port. Sending from an address of the wanted one overrules it.
            path if !path.port().matches(options) && options.src_ip.is_none() && peer.is_ipv4() => {
                self.resolve_from(Some(self.own_address()?), peer)
            }
            path => Ok(path),
        }
    }
}
