//! Listeners of the connection manager.

use std::{
    collections::VecDeque,
    net::{IpAddr, SocketAddr},
};

use ib_rdma_lat::logic::{
    engine::platform::{self, Carrier, ConnectRequest},
    errno::Errno,
    fault::Fault,
    link::{PortFacts, PrivateData},
    name::Name,
};

use super::{
    add,
    cm::{Id, Port},
    scheduler::Bell,
    Host,
};

/// One listening id.
#[derive(Clone, Copy)]
struct Binding {
    address: SocketAddr,
    carrier: Carrier,
    nic: usize,
}

pub(super) fn carrier(facts: &PortFacts) -> Carrier {
    Carrier {
        device: facts.device,
        port: facts.port,
        driver: facts.driver,
    }
}

pub(super) struct ListenerState {
    host: usize,
    bindings: Vec<Binding>,
    is_busy: bool,
    pub(super) bell: Bell,
    pub(super) requests: VecDeque<(usize, IpAddr, PrivateData)>,
}

impl ListenerState {
    fn binding(&self, host: usize, to: SocketAddr) -> Option<&Binding> {
        let is_at = |it: &&Binding| self.host == host && it.address == to;
        self.bindings.iter().find(is_at)
    }

    pub(super) fn takes(&self, host: usize, nic: usize, to: SocketAddr) -> bool {
        !self.is_busy && self.binding(host, to).is_some_and(|it| it.nic == nic)
    }
}

impl Host {
    /// Each address that it listens on, with the name of the device there.
    pub fn listens_on(&self) -> Vec<String> {
        let state = self.world.state();
        let own = state.listeners.iter().filter(|it| it.host == self.index);
        let nics = &state.hosts[self.index].nics;
        let show = |it: &Binding| format!("{}%{}", it.address.ip(), nics[it.nic].facts.device);
        own.flat_map(|listener| &listener.bindings)
            .map(show)
            .collect()
    }
}

pub struct Listener {
    host: Host,
    index: usize,
}

impl Listener {
    pub(super) fn new(host: &Host, bell: Bell) -> Result<Self, Fault> {
        host.call("new_listener")?;
        let listener = ListenerState {
            host: host.index,
            bindings: Vec::new(),
            is_busy: false,
            bell,
            requests: VecDeque::new(),
        };
        Ok(Self {
            host: host.clone(),
            index: add(&mut host.world.state().listeners, listener),
        })
    }

    fn own<T>(&self, action: impl FnOnce(&mut ListenerState) -> T) -> T {
        action(&mut self.host.world.state().listeners[self.index])
    }
}

impl platform::Listener<Id, Port> for Listener {
    fn listen(
        &mut self,
        address: SocketAddr,
        device: Option<Name>,
        vet: impl Fn(Carrier) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.host.call("listen")?;
        let mut state = self.host.world.state();
        let machine = &state.hosts[self.host.index];
        let nic = machine.bind("listen", address.ip(), machine.kind_of(device)?)?;
        let is_taken = |other: &ListenerState| other.binding(self.host.index, address).is_some();
        if state.listeners.iter().any(is_taken) {
            // As rdma_cm answers if the other listener is on every address.
            return Err(Fault::Call("listen", Errno::EADDRNOTAVAIL));
        }
        let carrier = carrier(&machine.nics[nic].facts);
        vet(carrier)?;
        state.listeners[self.index].bindings.push(Binding {
            address,
            carrier,
            nic,
        });
        Ok(())
    }

    fn addresses(&self) -> impl Iterator<Item = (IpAddr, Carrier)> {
        let bindings = self.own(|own| own.bindings.clone());
        bindings.into_iter().map(|it| (it.address.ip(), it.carrier))
    }

    fn retain(&mut self, keep: impl Fn(IpAddr, Carrier) -> bool) {
        let mut bindings = self.own(|own| own.bindings.clone());
        bindings.retain(|it| keep(it.address.ip(), it.carrier));
        self.own(|own| own.bindings = bindings);
    }

    fn close_if_lost(&mut self) -> bool {
        let nics = self.host.with(|host| host.nics.clone());
        let is_lost = self.own(|own| own.bindings.iter().any(|it| !nics[it.nic].is_present));
        self.retain(|_, _| !is_lost);
        is_lost
    }

    fn await_news(&mut self, nanoseconds: u64) {
        self.host
            .world
            .pause(Some(self.own(|own| own.bell)), nanoseconds);
    }

    fn take_requests(&mut self, mut each: impl FnMut(ConnectRequest<Id>)) -> Result<(), Fault> {
        for (index, peer, private_data) in self.own(|own| std::mem::take(&mut own.requests)) {
            let id = Id {
                host: self.host.clone(),
                index,
            };
            each(ConnectRequest {
                id,
                peer,
                private_data,
            });
        }
        Ok(())
    }

    fn while_busy<T>(&mut self, port: &Port, work: impl FnOnce() -> T) -> T {
        self.own(|own| own.bindings.retain(|it| it.nic == port.nic));
        self.own(|own| own.is_busy = true);
        let outcome = work();
        self.own(|own| own.is_busy = false);
        outcome
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        platform::Listener::take_requests(self, drop).unwrap();
        self.own(|own| own.bindings.clear());
    }
}
