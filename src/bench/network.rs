// SPDX-License-Identifier: GPL-2.0

//! How an end finds its device and its peer.

use core::net::{IpAddr, SocketAddr};

use super::{end::End, endpoint::Path};
use crate::{
    logic::{
        client,
        errno::Errno,
        fault::{During, Failure, Fault, Stage},
        link::{Endpoint, Network},
        name::Name,
        options::Role,
        route,
        stats::BUCKETS,
    },
    os::{memory::filled, net},
    rdma::{CmId, Lease, Reply},
};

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

    pub(super) fn new_id(&self, source: Option<IpAddr>) -> Result<CmId, Fault> {
        let mut id = CmId::new(self.named_device()?.as_ref())?;
        if let Some(source) = source {
            id.bind(SocketAddr::new(source, 0))
                .map_err(|error| Fault::from(error).of_bind())?;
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
        let addresses = net::addresses()?;
        let addresses = addresses.iter().map(|&(address, _)| address);
        route::first_carried(addresses.filter(IpAddr::is_ipv4), |address| {
            self.device_at(address)
        })
    }

    pub(super) fn resolve_from(
        &self,
        source: Option<IpAddr>,
        peer: SocketAddr,
    ) -> Result<Path<'a>, Fault> {
        let options = &self.run.options;
        let mut id = route::resolve_address(
            self,
            options,
            || self.new_id(source),
            |id| {
                if let Some(tos) = options.tos {
                    id.set_tos(tos);
                }
                id.resolve_address(peer, route::ATTEMPT_MS.into())?;
                self.await_resolution(id)
            },
        )?;
        id.resolve_route(options.timeout.saturating_mul(1000))
            .map_err(Fault::from)
            .and_then(|()| self.await_resolution(&mut id))
            .map_err(Fault::of_route)?;
        Path::new(*self, id, peer.ip())
    }

    fn await_resolution(&self, id: &mut CmId) -> Result<(), Fault> {
        let bell = id.bell().clone();
        let reply = self.await_event(&bell, self.deadline(), || match id.take_reply() {
            None if id.hangup().is_some() => id.take_reply().map(Some).ok_or(Fault::DeviceRemoved),
            reply => Ok(reply),
        });
        match reply? {
            Reply::Failed(errno) => Err(Fault::Call("resolving the route", Errno(errno))),
            _ => Ok(()),
        }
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
        if !route::needs_own_source(path.port(), options, peer) {
            return Ok(path);
        }
        drop(path);
        self.resolve_from(Some(self.own_address()?), peer)
    }
}
