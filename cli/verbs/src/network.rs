//! One end of a run, and how it finds its peer.

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use ib_rdma_lat::logic::client;
use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::fault::{Failure, Fault};
use ib_rdma_lat::logic::link::{Clock, Endpoint, Network};
use ib_rdma_lat::logic::options::Role;
use ib_rdma_lat::logic::stats::BUCKETS;
use ib_rdma_lat::logic::units::seconds;

use crate::cpus::Placement;
use crate::endpoint::Path;
use crate::ffi::{CmId, Device, Reply, os};
use crate::run::Job;

/// How often a wait for the connection manager looks whether it should give up.
pub(crate) const RECHECK: Duration = Duration::from_millis(20);

/// Nanoseconds on the monotonic clock.
#[inline(always)]
pub(crate) fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// Whether one of this host's interfaces has `address`.
pub(crate) fn is_local(address: IpAddr) -> bool {
    os::interface_addresses().is_ok_and(|all| all.contains(&address))
}

/// What the thread at one end of a connection works with.
#[derive(Clone)]
pub(crate) struct End {
    pub(crate) job: Arc<Job>,
    pub(crate) placement: Placement,
    /// Stops this end alone: a loopback's server, when its client is done.
    pub(crate) dismissed: Arc<AtomicBool>,
}

impl End {
    pub(crate) fn new(job: &Arc<Job>) -> Self {
        let cpu = job.options.cpu;
        Self::placed(job, Placement { cpu, shared: false })
    }

    pub(crate) fn placed(job: &Arc<Job>, placement: Placement) -> Self {
        Self {
            job: Arc::clone(job),
            placement,
            dismissed: Arc::default(),
        }
    }

    /// Runs the native client against `peer`.
    pub(crate) fn measure(&self, peer: SocketAddr, role: Role) -> Result<(), Failure> {
        client::run(self, peer, role, self.job.reporter(), &mut vec![0; BUCKETS])
    }

    /// A check that also fails once `timeout` has passed from now.
    pub(crate) fn patience(&self) -> impl Fn() -> Result<(), Fault> + Copy + Send {
        let deadline = now().saturating_add(seconds(self.job.options.timeout));
        move || {
            self.check()?;
            (now() < deadline).then_some(()).ok_or(Fault::Silent)
        }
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
        let mut id = self.new_id(source)?;
        options.tos.map_or(Ok(()), |tos| id.set_tos(tos))?;
        let timeout_ms = i32::try_from(options.timeout * 1000).unwrap_or(i32::MAX);
        id.resolve_address(peer, timeout_ms)
            .and_then(|()| self.await_resolution(&id))
            .and_then(|()| id.resolve_route(timeout_ms))
            .and_then(|()| self.await_resolution(&id))
            .map_err(route_fault)?;
        Path::new(self.clone(), id, peer.ip(), Role::Client)
    }

    fn await_resolution(&self, id: &CmId) -> Result<(), Fault> {
        match await_reply(id, self.patience())? {
            Reply::Failed(errno) => Err(Fault::Call("resolving the route", errno)),
            _ => Ok(()),
        }
    }
}

/// Waits for the outcome of `id`'s last step, for as long as `may_go_on` agrees.
pub(crate) fn await_reply(
    id: &CmId,
    may_go_on: impl Fn() -> Result<(), Fault>,
) -> Result<Reply, Fault> {
    loop {
        if let Some(reply) = id.await_reply(RECHECK) {
            return Ok(reply);
        }
        id.hangup().map_or_else(&may_go_on, Err)?;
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

impl Clock for End {
    fn now(&self) -> u64 {
        now()
    }

    fn sleep(&self, nanoseconds: u64) {
        thread::sleep(Duration::from_nanos(nanoseconds));
    }

    fn check(&self) -> Result<(), Fault> {
        let goes_on = !self.job.is_stopped() && !self.dismissed.load(Ordering::Acquire);
        goes_on.then_some(()).ok_or(Fault::Stopped)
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
