// SPDX-License-Identifier: GPL-2.0

//! How an end finds its device and its peer.

use core::net::{IpAddr, SocketAddr};

use super::{
    platform::{ConnectionId, Gid, Port, Reply},
    Endpoint, Platform, Worker,
};
use crate::logic::{
    errno::Errno,
    fault::Fault,
    link::{Clock, PortFacts},
    prefix::can_be_served,
};

/// How long one attempt to resolve an address lasts. The core misses a neighbour's answer that comes
/// at once, and then looks again only when the attempt's time is up.
const ATTEMPT_MS: u32 = 1000;

impl<'a, P: Platform> Worker<'a, P> {
    /// Resolves the address and the route, from a port that `dev` and `ib_port` permit.
    pub fn resolve(&self, peer: SocketAddr) -> Result<Endpoint<'a, P>, Fault> {
        let options = self.options();
        let mut source = self.source()?;
        loop {
            let endpoint = self.resolve_from(source, peer)?;
            if endpoint.port().matches(options) {
                return Ok(endpoint);
            }
            drop(endpoint);
            if source.is_some() || !peer.is_ipv4() {
                return Err(Fault::OtherDevice);
            }
            // The route prefers another port. Sending from an address of the wanted one overrules it.
            source = Some(self.own_address()?);
        }
    }

    /// The address to send from: `src_ip`, or the one that the GID at `gid_index` stands for.
    pub(super) fn source(&self) -> Result<Option<IpAddr>, Fault> {
        let options = self.options();
        let Some(index) = options.gid_index.filter(|_| options.src_ip.is_none()) else {
            return Ok(options.src_ip);
        };
        // Without `dev`, perftest takes the first device too.
        let port = self
            .platform()
            .find_port(options.dev, options.ib_port.map(u32::from))?;
        let address = self
            .gid(&port, index)
            .ok_or(Fault::NO_GID)?
            .address
            .to_canonical();
        let is_routed = port.facts().lid.is_none() && !port.facts().iwarp && can_be_served(address);
        let fits = options
            .server_ip
            .is_none_or(|server| server.is_ipv4() == address.is_ipv4());
        Ok((is_routed && fits).then_some(address))
    }

    /// An entry of `port`'s table, which also holds those of other network namespaces.
    pub(super) fn gid(&self, port: &P::Port, index: u8) -> Option<Gid> {
        let is_shared = port.facts().lid.is_some()
            || port.facts().iwarp
            || !self.platform().has_own_namespace();
        port.gid(index)
            .filter(|gid| is_shared || self.platform().is_local(gid.address.to_canonical()))
    }

    /// Never inlined, so that the ids of its attempts leave the stack before the test begins.
    #[inline(never)]
    pub(super) fn resolve_from(
        &self,
        source: Option<IpAddr>,
        peer: SocketAddr,
    ) -> Result<Endpoint<'a, P>, Fault> {
        let deadline = self.deadline();
        let mut id = loop {
            let mut id = self.new_id(source)?;
            self.options().tos.map_or(Ok(()), |tos| id.set_tos(tos))?;
            let asked = id.resolve_address(peer, ATTEMPT_MS);
            match asked.and_then(|()| self.await_resolution(&mut id)) {
                Err(Fault::Call(_, Errno::ETIMEDOUT)) if self.now() < deadline => self.check()?,
                outcome => break outcome.map(|()| id).map_err(Fault::of_route)?,
            }
        };
        id.resolve_route(self.options().timeout.saturating_mul(1000))
            .and_then(|()| self.await_resolution(&mut id))
            .map_err(Fault::of_route)?;
        Endpoint::new(*self, id, peer.ip())
    }

    fn await_resolution(&self, id: &mut P::Id) -> Result<(), Fault> {
        match self.await_event(self.deadline(), |wait| id.await_reply(wait))? {
            Reply::Failed(errno) => Err(Fault::Call("resolving the route", errno)),
            _ => Ok(()),
        }
    }

    pub(super) fn new_id(&self, source: Option<IpAddr>) -> Result<P::Id, Fault> {
        let mut id = self.platform().new_id(self.options().dev)?;
        if let Some(source) = source {
            id.bind(SocketAddr::new(source, 0))
                .map_err(Fault::of_bind)?;
        }
        Ok(id)
    }

    /// The port that carries `address`, if `dev` and `ib_port` permit it.
    pub(super) fn port_at(&self, address: IpAddr) -> Result<PortFacts, Fault> {
        let port = *self
            .platform()
            .port_of(&self.new_id(Some(address))?)?
            .facts();
        port.matches(self.options())
            .then_some(port)
            .ok_or(Fault::OtherDevice)
    }

    /// An IPv4 address of this host on a port that `dev` and `ib_port` permit.
    pub(super) fn own_address(&self) -> Result<IpAddr, Fault> {
        let mut verdict = Fault::NotCarried;
        for address in self
            .platform()
            .addresses()?
            .map(|prefix| prefix.address)
            .filter(|ip| ip.is_ipv4() && !ip.is_loopback())
        {
            match self.port_at(address) {
                Ok(_) => return Ok(address),
                Err(Fault::NotCarried | Fault::Bind(_)) => {}
                Err(Fault::OtherDevice) => verdict = Fault::OtherDevice,
                Err(fault) => return Err(fault),
            }
        }
        Err(verdict)
    }
}

impl Fault {
    /// What a failed call to bind an address means.
    pub(super) fn of_bind(self) -> Self {
        self.of_address(Self::Bind)
    }

    /// What a failure to resolve an address or a route means.
    pub(super) fn of_route(self) -> Self {
        match self {
            Self::Call(_, Errno::ETIMEDOUT) | Self::Silent => {
                Self::Unreachable(Errno::EHOSTUNREACH)
            }
            _ => self.of_address(Self::Unreachable),
        }
    }

    /// What a failure of a TCP connection means, be it perftest's or iWARP's.
    pub(super) fn of_tcp(self) -> Self {
        match self {
            Self::Call(_, Errno::ECONNREFUSED) => Self::NotListening,
            Self::Call(_, Errno::ECONNRESET | Errno::EPIPE) => Self::Disconnected,
            Self::Call(_, Errno::ETIMEDOUT) => Self::Silent,
            Self::Call(_, errno @ (Errno::EHOSTUNREACH | Errno::ENETUNREACH)) => {
                Self::Unreachable(errno)
            }
            _ => self,
        }
    }

    /// Blames the address, unless this host has run short of something.
    fn of_address(self, blame: fn(Errno) -> Self) -> Self {
        match self {
            Self::Call(_, Errno::ENODEV) => Self::NotCarried,
            Self::Call(_, errno) if errno.is_shortage() => self,
            Self::Call(_, errno) => blame(errno),
            _ => self,
        }
    }
}
