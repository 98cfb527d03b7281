// SPDX-License-Identifier: GPL-2.0

//! `logic`'s listener, over the kernel's connection ids.

use core::net::{IpAddr, SocketAddr};

use super::{end::End, endpoint::facts_of, run::Run};
use crate::{
    logic::{
        errno::Errno,
        fault::{During, Failure, Fault, Stage},
        link::PortFacts,
        listening::{self, Local},
        units::MILLISECOND,
    },
    os::{memory::LargeVec, net},
    rdma::{Lease, Listener, Request},
};

/// How often an idle server looks for finished clients, and for new devices and addresses.
const HOUSEKEEPING: u64 = 250 * MILLISECOND;

/// Its news rings the run's bell.
pub(super) struct Ids<'a> {
    end: End<'a>,
    pub(super) listener: Listener<'a>,
}

impl<'a> Ids<'a> {
    pub(super) fn new(run: &'a Run) -> Result<Self, Fault> {
        Ok(Self {
            end: End::new(run, run.placement()),
            listener: Listener::new(&run.host.client, &run.bell)?,
        })
    }

    fn listen_like(
        &mut self,
        like: Option<&Lease>,
        (ip, interface): Local,
        vet: impl Fn(&PortFacts) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let address = SocketAddr::new(ip, self.end.run.options.port);
        let outcome = self.listener.listen(address, interface, like, |bound| {
            let (device, number) = bound.ok_or(Fault::NotCarried)?;
            vet(&facts_of(&device, &device.port(number)?))
        });
        match outcome.map_err(Fault::of_bind) {
            Err(fault @ Fault::Bind(Errno::EADDRNOTAVAIL)) => {
                self.end.new_id(Some(ip)).and(Err(fault.of_listener()))
            }
            outcome => outcome,
        }
    }
}

impl listening::Listener for Ids<'_> {
    type Addresses = LargeVec<Local>;

    fn host_addresses(&self) -> Result<Self::Addresses, Fault> {
        Ok(net::addresses()?)
    }

    fn listen(
        &mut self,
        address: Local,
        vet: impl Fn(&PortFacts) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let named = self.end.named_device()?;
        match self.listen_like(named.as_ref(), address, &vet) {
            // siw may only have come first on an interface that has another device too.
            Err(Fault::UnnamedSiw) => {
                let other = self.end.run.host.client.find(|device| !device.is_siw());
                match other.map(|other| self.listen_like(Some(&other), address, &vet)) {
                    None | Some(Err(Fault::NotCarried)) => Err(Fault::UnnamedSiw),
                    Some(outcome) => outcome,
                }
            }
            outcome => outcome,
        }
    }

    fn has(&self, address: IpAddr) -> bool {
        self.listener.has(address)
    }

    fn retain(&mut self, keep: impl Fn(&Local) -> bool) {
        self.listener.retain(keep);
    }

    fn close_if_lost(&mut self) -> bool {
        self.listener.close_if_lost()
    }
}

pub(super) struct Listening<'a>(listening::Listening<'a, Ids<'a>>);

impl<'a> Listening<'a> {
    pub(super) fn start(run: &'a Run) -> Result<Self, Failure> {
        let listening = Ids::new(run)
            .and_then(|ids| listening::Listening::start(ids, run.reporter()))
            .during(Stage::Listen)?;
        run.announce_ready();
        Ok(Self(listening))
    }

    /// The requests so far, oldest first.
    pub(super) fn take_requests(&mut self) -> impl Iterator<Item = Request> {
        self.0.listener.listener.take_requests()
    }

    /// Turns down every request that comes during `work` on `device`.
    pub(super) fn while_busy<T>(&mut self, device: &Lease, work: impl FnOnce() -> T) -> T {
        self.0.listener.listener.while_busy(device, work)
    }

    /// Sleeps until there is news, and looks after the listener.
    pub(super) fn wait(&mut self) {
        let end = self.0.listener.end;
        end.run.bell.wait(HOUSEKEEPING);
        self.0.maintain(&end);
    }
}
