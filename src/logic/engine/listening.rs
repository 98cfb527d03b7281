// SPDX-License-Identifier: GPL-2.0

//! Where a server listens.
//!
//! A port scan can crash a host that listens on siw, so a server does that only if `dev` names the
//! device. rdma_cm's wildcard takes in every device, also one that comes later. So a server on every
//! address has a listener for each, and follows the host's addresses as they change.

use core::net::{IpAddr, Ipv6Addr, SocketAddr};

use super::{
    platform::{Carrier, ConnectRequest, ConnectionId, Listener},
    this_end::cannot_connect,
    Platform, Worker,
};
use crate::logic::{
    errno::Errno,
    fault::{During, Failure, Fault, Stage},
    link::Clock,
    prefix::can_be_served,
    units::{MILLISECOND, SECOND},
};

/// How often an idle server looks for finished clients, and for new devices and addresses.
const HOUSEKEEPING: u64 = 250 * MILLISECOND;
/// Looking for new addresses takes at most this part of the time, however many the host has.
const SCAN_SHARE: u64 = 100;
/// How often it looks whether its ports can still make connections.
const CHECKUP: u64 = 5 * SECOND;
/// What the log calls every address.
const EVERY_ADDRESS: IpAddr = IpAddr::V6(Ipv6Addr::UNSPECIFIED);

/// A server's listener, which comes back when its device does.
pub(super) struct Listening<'a, P: Platform> {
    worker: Worker<'a, P>,
    pub(super) listener: P::Listener<'a>,
    next_scan: u64,
    next_checkup: u64,
    was_deaf: bool,
    /// What the last pass over the addresses left out, which the log has been told.
    lack: Option<Fault>,
}

/// What a pass over the host's addresses came to.
#[derive(Default)]
struct Scan {
    left_out_siw: bool,
    fault: Option<Fault>,
}

impl<'a, P: Platform> Listening<'a, P> {
    /// Listens nowhere yet.
    pub(super) fn new(worker: Worker<'a, P>) -> Result<Self, Fault> {
        Ok(Self {
            worker,
            listener: worker.platform().new_listener()?,
            next_scan: 0,
            next_checkup: worker.now().saturating_add(HOUSEKEEPING),
            was_deaf: false,
            lack: None,
        })
    }

    /// Listens on `server_ip`, or on every address, and logs that.
    pub(super) fn start(worker: Worker<'a, P>) -> Result<Self, Failure> {
        let mut listening = Self::new(worker).during(Stage::Listen)?;
        listening.open().during(Stage::Listen).map(|()| listening)
    }

    fn open(&mut self) -> Result<(), Fault> {
        let options = self.worker.options();
        if let Some(address) = options.server_ip {
            self.listen_on(address)?;
        } else {
            let scan = self.scan()?;
            scan.fault.map_or(Ok(()), Err)?;
            if scan.left_out_siw && self.listener.addresses().next().is_none() {
                return Err(Fault::UnnamedSiw);
            }
            self.note(&scan);
        }
        let address = options.server_ip.unwrap_or(EVERY_ADDRESS);
        self.worker
            .run
            .announce_listening(SocketAddr::new(address, options.port));
        Ok(())
    }

    /// Listens on `address`, which must be on a port that `dev` and `ib_port` permit.
    pub(super) fn listen_on(&mut self, address: IpAddr) -> Result<(), Fault> {
        let options = self.worker.options();
        self.listen(address, |it| options.permit_port(it.device, it.port))
    }

    fn listen(
        &mut self,
        address: IpAddr,
        is_permitted: impl Fn(Carrier) -> bool,
    ) -> Result<(), Fault> {
        let (worker, options) = (self.worker, self.worker.options());
        let vet = |carrier: Carrier| match carrier {
            _ if !is_permitted(carrier) => Err(Fault::OtherDevice),
            _ if carrier.driver.is_siw() && options.dev != Some(carrier.device) => {
                Err(Fault::UnnamedSiw)
            }
            _ => Ok(()),
        };
        let mut listen_like = |device| match self
            .listener
            .listen(SocketAddr::new(address, options.port), device, vet)
            .map_err(Fault::of_bind)
        {
            // rdma_cm blames even a good address if another listener has the port on every address.
            Err(Fault::Bind(Errno::EADDRNOTAVAIL)) => worker
                .new_id(Some(address))
                .and(Err(Fault::Bind(Errno::EADDRINUSE))),
            outcome => outcome,
        };
        match listen_like(options.dev) {
            // siw may only have come first on an interface that has another device too.
            Err(Fault::UnnamedSiw) => match worker
                .platform()
                .device_other_than_siw()
                .map(|other| listen_like(Some(other)))
            {
                None | Some(Err(Fault::NotCarried)) => Err(Fault::UnnamedSiw),
                Some(outcome) => outcome,
            },
            outcome => outcome,
        }
    }

    /// Hands `each` the requests so far, oldest first.
    pub(super) fn take_requests(&mut self, each: impl FnMut(ConnectRequest<P::Id>)) {
        if let Err(fault) = self.listener.take_requests(each) {
            let own = self.worker.options().server_ip.unwrap_or(EVERY_ADDRESS);
            self.worker.run.report_client(fault.at(Stage::Connect), own);
        }
    }

    /// The first request so far from a peer that is `wanted`. All others are turned down.
    pub(super) fn take_first(
        &mut self,
        wanted: impl Fn(IpAddr) -> bool,
    ) -> Option<ConnectRequest<P::Id>> {
        let mut first = None;
        self.take_requests(|request| {
            if first.is_none() && wanted(request.peer) {
                first = Some(request);
            }
        });
        first
    }

    /// Sleeps until there is news, and follows devices and addresses as they come and go.
    pub(super) fn wait(&mut self) {
        self.listener.await_news(HOUSEKEEPING);
        let (was_lost, began) = (self.listener.close_if_lost(), self.worker.now());
        match self.worker.options().server_ip {
            Some(address) if was_lost => {
                let failure = Fault::DeviceRemoved.at(Stage::Listen);
                self.worker.run.report(failure, Some(address));
            }
            Some(address) if !self.has(address) => {
                let _tried_again_next_time = self.open();
            }
            None if was_lost || began >= self.next_scan => {
                if let Ok(scan) = self.scan() {
                    self.note(&scan);
                }
                let took = self.worker.now().saturating_sub(began);
                self.next_scan = began.saturating_add(took.saturating_mul(SCAN_SHARE));
            }
            _ => {}
        }
        if began >= self.next_checkup {
            self.next_checkup = began.saturating_add(CHECKUP);
            self.check_up();
        }
    }

    /// A port that can make no connection tells nobody, and its clients can only blame the path.
    #[inline(never)]
    fn check_up(&mut self) {
        let is_deaf = |it: Carrier| {
            let port = self
                .worker
                .platform()
                .find_port(Some(it.device), Some(it.port));
            port.is_ok_and(|port| cannot_connect(&port))
        };
        let mut checked = None;
        let carriers = self.listener.addresses().map(|(_, carrier)| carrier);
        let is_deaf = carriers
            .filter(|&it| it.driver.is_rxe() && checked.replace(it) != Some(it))
            .any(is_deaf);
        if is_deaf && !self.was_deaf {
            self.worker.run.note(Fault::ManagementQpFailed);
        }
        self.was_deaf = is_deaf;
    }

    fn has(&self, address: IpAddr) -> bool {
        self.listener.addresses().any(|(own, _)| own == address)
    }

    /// Ports that `dev` and `ib_port` rule out listen too, so that their clients are told why.
    fn scan(&mut self) -> Result<Scan, Fault> {
        let platform = self.worker.platform();
        let addresses = platform.addresses()?;
        let mut scan = Scan::default();
        self.listener
            .retain(|address, carrier| !has_moved(platform, address, carrier));
        for address in addresses
            .map(|prefix| prefix.address)
            .filter(|&ip| can_be_served(ip))
        {
            if self.has(address) {
                continue;
            }
            match self.listen(address, |_| true) {
                Err(Fault::UnnamedSiw) => scan.left_out_siw = true,
                // The last is an address that has just gone, or that IPv6 still checks.
                Ok(()) | Err(Fault::NotCarried | Fault::Bind(Errno::EADDRNOTAVAIL)) => {}
                Err(fault) => scan.fault = scan.fault.or(Some(fault)),
            }
        }
        Ok(scan)
    }

    /// Logs what keeps clients out, when that changes.
    fn note(&mut self, scan: &Scan) {
        let options = self.worker.options();
        let is_ruled_out = |(_, it): (IpAddr, Carrier)| !options.permit_port(it.device, it.port);
        let has_only_others = self.listener.addresses().next().is_some()
            && self.listener.addresses().all(is_ruled_out);
        let lack = scan
            .fault
            .or(has_only_others.then_some(Fault::OtherDevice))
            .or(scan.left_out_siw.then_some(Fault::UnnamedSiw));
        if let Some(fault) = lack.filter(|_| lack != self.lack) {
            self.worker.run.note(fault);
        }
        self.lack = lack;
    }
}

/// Whether `address` is gone or on another port. No event tells of that after a bond's failover.
fn has_moved<P: Platform>(platform: &P, address: IpAddr, from: Carrier) -> bool {
    let carrier = platform.new_id(Some(from.device)).and_then(|mut id| {
        id.bind(SocketAddr::new(address, 0))?;
        platform.carrier_of(&id)
    });
    match carrier.map_err(Fault::of_bind) {
        Ok(carrier) => carrier != from,
        Err(fault) => matches!(
            fault,
            Fault::NotCarried | Fault::OtherDevice | Fault::Bind(Errno::EADDRNOTAVAIL)
        ),
    }
}
