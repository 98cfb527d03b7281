// SPDX-License-Identifier: GPL-2.0

//! Where a server listens.
//!
//! A port scan can crash a host that listens on siw, so a server does that only if `dev` names the
//! device. rdma_cm's wildcard takes in every device, also one that comes later. So a server on every
//! address has a listener for each, and follows the host's addresses as they change.

use core::{
    net::{IpAddr, Ipv6Addr, SocketAddr},
    ops::Deref,
};

use crate::logic::{
    errno::Errno,
    fault::{Fault, Stage},
    link::{Clock, PortFacts},
    options::Options,
    report::Reporter,
};

/// Looking for new addresses takes at most this part of the time, however many the host has.
const SCAN_SHARE: u64 = 100;

/// An address of this host, and the index of its interface.
pub type Local = (IpAddr, u32);

/// A platform's listening connection ids, all on the run's port.
pub trait Listener {
    /// A list of addresses.
    type Addresses: Deref<Target = [Local]>;

    /// Every address that this host has now.
    fn host_addresses(&self) -> Result<Self::Addresses, Fault>;
    /// Binds an id to `address`, and listens there if `vet` passes the port that the id got.
    fn listen(
        &mut self,
        address: Local,
        vet: impl Fn(&PortFacts) -> Result<(), Fault>,
    ) -> Result<(), Fault>;
    /// Whether it listens on `address`.
    fn has(&self, address: IpAddr) -> bool;
    /// Stops listening on all but the addresses to `keep`.
    fn retain(&mut self, keep: impl Fn(&Local) -> bool);
    /// Stops listening altogether if an address has lost its device, and tells whether.
    fn close_if_lost(&mut self) -> bool;
}

fn vet_driver(port: &PortFacts, options: &Options) -> Result<(), Fault> {
    if port.siw && options.dev != Some(port.device) {
        Err(Fault::UnnamedSiw)
    } else {
        Ok(())
    }
}

/// Listens on `address` alone, which must be on a port that `dev` and `ib_port` permit.
pub fn listen_on(
    listener: &mut impl Listener,
    address: IpAddr,
    options: &Options,
) -> Result<(), Fault> {
    listener.listen((address, 0), |port| {
        if port.matches(options) {
            vet_driver(port, options)
        } else {
            Err(Fault::OtherDevice)
        }
    })
}

/// A server's listener, which comes back when its device does.
pub struct Listening<'a, L> {
    /// Where requests arrive.
    pub listener: L,
    reporter: Reporter<'a>,
    next_scan: u64,
    has_noted_siw: bool,
}

/// What a pass over the host's addresses came to.
#[derive(Default)]
struct Scan {
    listens: bool,
    left_out_siw: bool,
    fault: Option<Fault>,
}

impl<'a, L: Listener> Listening<'a, L> {
    /// Listens on `server_ip`, or on every address, and logs that.
    pub fn start(listener: L, reporter: Reporter<'a>) -> Result<Self, Fault> {
        let mut listening = Self {
            listener,
            reporter,
            next_scan: 0,
            has_noted_siw: false,
        };
        if let Some(address) = reporter.options.server_ip {
            return listening.open(address).map(|()| listening);
        }
        let scan = listening.scan()?;
        scan.fault.map_or(Ok(()), Err)?;
        if scan.left_out_siw && !scan.listens {
            return Err(Fault::UnnamedSiw);
        }
        listening.note(&scan);
        listening.announce(Ipv6Addr::UNSPECIFIED.into());
        Ok(listening)
    }

    /// Follows devices and addresses as they come and go. Call it a few times a second.
    pub fn maintain(&mut self, clock: &impl Clock) {
        let was_lost = self.listener.close_if_lost();
        let began = clock.now();
        match self.reporter.options.server_ip {
            Some(address) if was_lost => self
                .reporter
                .error(Fault::DeviceRemoved.at(Stage::Listen), Some(address)),
            Some(address) if !self.listener.has(address) => {
                let _tried_again_next_time = self.open(address);
            }
            None if was_lost || began >= self.next_scan => {
                if let Ok(scan) = self.scan() {
                    self.note(&scan);
                }
                let took = clock.now().saturating_sub(began);
                self.next_scan = began.saturating_add(took.saturating_mul(SCAN_SHARE));
            }
            _ => {}
        }
    }

    fn open(&mut self, address: IpAddr) -> Result<(), Fault> {
        listen_on(&mut self.listener, address, self.reporter.options)?;
        self.announce(address);
        Ok(())
    }

    fn announce(&self, address: IpAddr) {
        self.reporter
            .listening(SocketAddr::new(address, self.reporter.options.port));
    }

    /// Ports that `dev` and `ib_port` rule out listen too, so that their clients are told why.
    fn scan(&mut self) -> Result<Scan, Fault> {
        let options = self.reporter.options;
        let addresses = self.listener.host_addresses()?;
        let mut scan = Scan::default();
        self.listener.retain(|address| addresses.contains(address));
        for &address in addresses.iter().filter(|(ip, _)| can_be_served(*ip)) {
            let outcome = if self.listener.has(address.0) {
                Ok(())
            } else {
                self.listener
                    .listen(address, |port| vet_driver(port, options))
            };
            match outcome {
                Ok(()) => scan.listens = true,
                Err(Fault::UnnamedSiw) => scan.left_out_siw = true,
                // The second is an address that has just gone, or that IPv6 still checks.
                Err(Fault::NotCarried | Fault::Bind(Errno::EADDRNOTAVAIL)) => {}
                Err(fault) => scan.fault = scan.fault.or(Some(fault)),
            }
        }
        Ok(scan)
    }

    fn note(&mut self, scan: &Scan) {
        if scan.left_out_siw && !core::mem::replace(&mut self.has_noted_siw, true) {
            self.reporter.note(Fault::UnnamedSiw);
        }
    }
}

/// rdma_cm takes a loopback address for its wildcard, and no client can name a link-local one.
fn can_be_served(address: IpAddr) -> bool {
    let is_link_local = matches!(address, IpAddr::V6(ip) if ip.segments().first() == Some(&0xfe80));
    !address.is_loopback() && !is_link_local
}
