//! How an end finds its device and its peer.

use std::net::{IpAddr, SocketAddr};

use ib_rdma_lat::logic::fault::{Failure, Fault};
use ib_rdma_lat::logic::link::{Endpoint, Network};
use ib_rdma_lat::logic::options::Role;
use ib_rdma_lat::logic::stats::BUCKETS;
use ib_rdma_lat::logic::{client, route};

use crate::end::{End, await_reply};
use crate::endpoint::Path;
use crate::ffi::{CmId, Device, Reply, os};

impl End {
    /// Runs the native client against `peer`.
    pub(crate) fn measure(&self, peer: SocketAddr, role: Role) -> Result<(), Failure> {
        client::run(self, peer, role, self.job.reporter(), &mut vec![0; BUCKETS])
    }

    fn new_id(&self, source: Option<IpAddr>) -> Result<CmId, Fault> {
        let mut id = CmId::new(self.job.library)?;
        if let Some(source) = source {
            id.bind(SocketAddr::new(source, 0))
                .map_err(Fault::of_bind)?;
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
        let addresses = os::interface_addresses()?.into_iter().map(|(ip, _)| ip);
        let addresses = addresses.filter(|address| address.is_ipv4() && !address.is_loopback());
        route::first_carried(addresses, |address| self.device_at(address))
    }

    fn resolve_from(&self, source: Option<IpAddr>, peer: SocketAddr) -> Result<Path, Fault> {
        let options = &self.job.options;
        let new_id = || {
            let mut id = self.new_id(source)?;
            options.tos.map_or(Ok(()), |tos| id.set_tos(tos))?;
            Ok(id)
        };
        let mut id = route::resolve_address(self, options, new_id, |id| {
            id.resolve_address(peer, route::ATTEMPT_MS.into())?;
            self.await_resolution(id)
        })?;
        let timeout_ms = i32::try_from(options.timeout * 1000).unwrap_or(i32::MAX);
        id.resolve_route(timeout_ms)
            .and_then(|()| self.await_resolution(&id))
            .map_err(Fault::of_route)?;
        Path::new(self.clone(), id, peer.ip(), Role::Client)
    }

    fn await_resolution(&self, id: &CmId) -> Result<(), Fault> {
        match await_reply(id, self.patience())? {
            Reply::Failed(errno) => Err(Fault::Call("resolving the route", errno)),
            _ => Ok(()),
        }
    }
}

impl Network for End {
    type Endpoint<'a> = Path;

    fn resolve(&self, peer: SocketAddr) -> Result<Path, Fault> {
        let options = &self.job.options;
        match self.resolve_from(options.src_ip, peer)? {
            path if route::needs_own_source(path.port(), options, peer) => {
                self.resolve_from(Some(self.own_address()?), peer)
            }
            path => Ok(path),
        }
    }
}
