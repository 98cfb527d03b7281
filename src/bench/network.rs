// SPDX-License-Identifier: GPL-2.0

//! One end of a run, and how it finds its peer.

use core::{
    net::{IpAddr, SocketAddr},
    sync::atomic::{AtomicBool, Ordering},
};

use super::{cpus::Placement, endpoint::Path, run::Run};
use crate::{
    logic::{
        client,
        errno::Errno,
        fault::{During, Failure, Fault, Stage},
        link::{Clock, Endpoint, Network},
        name::Name,
        options::Role,
        stats::BUCKETS,
        units::{seconds, MILLISECOND},
    },
    os::{self, memory::filled, net, sync::Doorbell, time},
    rdma::{CmId, Lease, Reply},
};

/// How often a wait for the connection manager looks whether it should give up.
const RECHECK: u64 = 20 * MILLISECOND;

/// What the thread at one end of a connection works with.
#[derive(Clone, Copy)]
pub(super) struct End<'a> {
    pub(super) run: &'a Run,
    pub(super) placement: Placement,
    /// False for a second connection of a thread that its first one pins.
    pub(super) pins: bool,
    /// Stops this end alone: a loopback's server, when its client is done.
    pub(super) dismissed: Option<&'a AtomicBool>,
}

impl<'a> End<'a> {
    pub(super) fn new(run: &'a Run, placement: Placement) -> Self {
        Self {
            run,
            placement,
            pins: true,
            dismissed: None,
        }
    }

    /// Runs the native client against `peer`.
    pub(super) fn measure(&self, peer: SocketAddr, role: Role) -> Result<(), Failure> {
        let mut counts = filled(BUCKETS, || 0)
            .map_err(Fault::from)
            .during(Stage::Setup)?;
        client::run(self, peer, role, self.run.reporter(), &mut counts)
    }

    /// When a wait that starts now has lasted `timeout`.
    pub(super) fn deadline(&self) -> u64 {
        time::now().saturating_add(seconds(self.run.options.timeout))
    }

    /// Sleeps on `bell` until `look` finds something or fails, or the deadline or a stop comes.
    pub(super) fn await_event<T>(
        &self,
        bell: &Doorbell,
        deadline: u64,
        mut look: impl FnMut() -> Result<Option<T>, Fault>,
    ) -> Result<T, Fault> {
        loop {
            if let Some(found) = look()? {
                return Ok(found);
            }
            self.check()?;
            if time::now() >= deadline {
                return Err(Fault::Silent);
            }
            bell.wait(RECHECK);
        }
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
        let mut id = self.new_id(source)?;
        if let Some(tos) = self.run.options.tos {
            id.set_tos(tos);
        }
        let timeout_ms = self.run.options.timeout.saturating_mul(1000);
        id.resolve_address(peer, timeout_ms)
            .map_err(|error| route_fault(error.errno))?;
        self.await_resolution(&mut id)?;
        id.resolve_route(timeout_ms)
            .map_err(|error| route_fault(error.errno))?;
        self.await_resolution(&mut id)?;
        Path::new(*self, id, peer.ip())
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

impl Clock for End<'_> {
    fn now(&self) -> u64 {
        time::now()
    }

    fn sleep(&self, nanoseconds: u64) {
        self.run.bell.wait(nanoseconds);
    }

    fn check(&self) -> Result<(), Fault> {
        time::cond_resched();
        let dismissed = self
            .dismissed
            .is_some_and(|flag| flag.load(Ordering::Acquire));
        if dismissed || self.run.is_stopped() {
            Err(Fault::Stopped)
        } else {
            Ok(())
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
        if path.port().matches(options) || options.src_ip.is_some() || peer.is_ipv6() {
            return Ok(path);
        }
        // The route prefers another port. Sending from an address of the wanted one overrules it.
        drop(path);
        self.resolve_from(Some(self.own_address()?), peer)
    }
}
