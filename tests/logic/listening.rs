use std::cell::RefCell;
use std::fmt::Arguments;
use std::net::IpAddr;

use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::fault::Fault;
use ib_rdma_lat::logic::link::{Clock, PortFacts};
use ib_rdma_lat::logic::listening::{Listener, Listening, Local};
use ib_rdma_lat::logic::name::Name;
use ib_rdma_lat::logic::options::Options;
use ib_rdma_lat::logic::report::{Audience, Output, Reporter};

use crate::{parse, roce_port};

/// A stand-in for a host: each address with its interface and the name of its device, if it has one.
#[derive(Default)]
struct Host {
    addresses: RefCell<Vec<(Local, &'static str)>>,
    listening: RefCell<Vec<Local>>,
    lines: RefCell<Vec<String>>,
}

impl Host {
    fn with(addresses: &[(&str, &'static str)]) -> Self {
        let host = Self::default();
        for (address, device) in addresses {
            host.add(address, 1, device);
        }
        host
    }

    fn add(&self, address: &str, interface: u32, device: &'static str) {
        let local = (address.parse().unwrap(), interface);
        self.addresses.borrow_mut().push((local, device));
    }

    fn serve<'a>(&'a self, options: &'a Options) -> Result<Listening<'a, &'a Self>, Fault> {
        let reporter = Reporter {
            run: 1,
            options,
            output: self,
        };
        Listening::start(self, reporter)
    }

    fn listens_on(&self) -> Vec<String> {
        let listening = self.listening.borrow();
        listening
            .iter()
            .map(|(ip, at)| format!("{ip}%{at}"))
            .collect()
    }
}

impl Listener for &Host {
    type Addresses = Vec<Local>;

    fn host_addresses(&self) -> Result<Vec<Local>, Fault> {
        Ok(self.addresses.borrow().iter().map(|it| it.0).collect())
    }

    fn listen(
        &mut self,
        address: Local,
        vet: impl Fn(&PortFacts) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let addresses = self.addresses.borrow();
        let (_, device) = addresses.iter().find(|it| it.0 .0 == address.0).unwrap();
        match *device {
            "" => return Err(Fault::NotCarried),
            "taken0" => return Err(Fault::Bind(Errno::EADDRINUSE)),
            _ => vet(&PortFacts {
                device: Name::new(device.as_bytes()),
                siw: device.starts_with("siw"),
                ..roce_port()
            })?,
        }
        self.listening.borrow_mut().push(address);
        Ok(())
    }

    fn has(&self, address: IpAddr) -> bool {
        self.listening.borrow().iter().any(|it| it.0 == address)
    }

    fn retain(&mut self, keep: impl Fn(&Local) -> bool) {
        self.listening.borrow_mut().retain(keep);
    }

    fn close_if_lost(&mut self) -> bool {
        false
    }
}

impl Clock for Host {
    fn now(&self) -> u64 {
        0
    }

    fn sleep(&self, _: u64) {}

    fn check(&self) -> Result<(), Fault> {
        Ok(())
    }
}

impl Output for Host {
    fn emit(&self, _: Audience, line: Arguments<'_>) {
        self.lines.borrow_mut().push(line.to_string());
    }

    fn is_watched(&self) -> bool {
        false
    }
}

#[test]
fn siw_listens_only_if_dev_names_that_very_device() {
    let addresses = [("192.0.2.1", "siw0"), ("192.0.2.2", "siw1")];
    for (line, expected) in [
        ("role=server", Err(Fault::UnnamedSiw)),
        ("role=server server_ip=192.0.2.1", Err(Fault::UnnamedSiw)),
        ("role=server dev=siw1", Ok(vec!["192.0.2.2%1".to_owned()])),
        (
            "role=server server_ip=192.0.2.1 dev=siw1",
            Err(Fault::OtherDevice),
        ),
        (
            "role=server server_ip=192.0.2.1 dev=siw0",
            Ok(vec!["192.0.2.1%0".to_owned()]),
        ),
    ] {
        let (host, options) = (Host::with(&addresses), parse(line));
        let outcome = host.serve(&options).map(|_| host.listens_on());
        assert_eq!(outcome, expected, "{line}");
    }
}

#[test]
fn a_server_on_every_address_follows_the_host_and_says_once_that_it_leaves_siw_out() {
    let host = Host::with(&[
        ("127.0.0.1", "mlx5_0"),
        ("fe80::1", "mlx5_0"),
        ("10.0.0.1", ""),
    ]);
    let options = parse("role=server");
    let mut server = host.serve(&options).unwrap();
    assert_eq!(host.listens_on(), [""; 0]);

    host.add("192.0.2.1", 2, "mlx5_0");
    host.add("192.0.2.2", 3, "siw0");
    server.maintain(&host);
    assert_eq!(host.listens_on(), ["192.0.2.1%2"]);

    host.addresses.borrow_mut().retain(|it| it.0 .1 != 2);
    host.add("192.0.2.1", 4, "mlx5_1");
    server.maintain(&host);
    assert_eq!(host.listens_on(), ["192.0.2.1%4"]);

    let lines = host.lines.borrow();
    assert_eq!(lines.len(), 2, "{lines:?}");
    assert_eq!(lines[0], "listening run=1 addr=:: port=18515");
    assert!(lines[1].starts_with("notice") && lines[1].contains("port scan"));
}

#[test]
fn a_port_that_is_in_use_on_one_address_fails_the_start() {
    let host = Host::with(&[("192.0.2.1", "mlx5_0"), ("192.0.2.2", "taken0")]);
    let options = parse("role=server");
    assert_eq!(
        host.serve(&options).err(),
        Some(Fault::Bind(Errno::EADDRINUSE))
    );
}
