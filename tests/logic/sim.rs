//! A platform in memory, with a virtual clock, on which the whole engine runs.
//!
//! Only one thread runs at a time, and time passes only when it pauses. So a test goes the same way
//! on every run, however busy the machine is, and a timeout costs no waiting.

mod cm;
mod host;
mod listener;
mod platform;
mod qp;
mod scheduler;
mod started;
mod tcp;
mod transit;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

pub use host::{Host, Nic};
pub use platform::Sim;
pub use started::Started;

use scheduler::Scheduler;

/// Everything that there is. Objects name each other by their place in these lists.
#[derive(Default)]
struct State {
    scheduler: Scheduler,
    hosts: Vec<host::Machine>,
    ids: Vec<cm::IdState>,
    listeners: Vec<listener::ListenerState>,
    qps: Vec<qp::QpState>,
    sockets: Vec<tcp::SocketState>,
    /// The first to arrive comes first.
    in_transit: VecDeque<transit::Request>,
}

/// Hosts on one network. The thread that makes it is the test's, and takes turns with the engine's.
#[derive(Clone)]
pub struct World(Arc<Mutex<State>>);

impl World {
    /// A world of `N` hosts. The nth has 192.0.2.n and 2001:db8::n, on a soft-RoCE device.
    pub fn of<const N: usize>() -> (Self, [Host; N]) {
        let world = Self(Arc::default());
        let hosts = std::array::from_fn(|index| Host::new(&world, index));
        (world, hosts)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        // A failed test still has to stop its runs.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Adds `item`, and gives its place.
fn add<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}
