//! TCP, which hands a message over in small pieces.

use std::{
    collections::VecDeque,
    net::{IpAddr, SocketAddr},
};

use ib_rdma_lat::logic::{engine::platform::Socket, errno::Errno, fault::Fault};

use super::{add, Host};

/// The most bytes that one call moves.
const PIECE: usize = 50;

#[derive(Default)]
pub(super) struct SocketState {
    host: usize,
    bound: Option<SocketAddr>,
    /// The connections that wait, if it listens.
    backlog: Option<VecDeque<(usize, IpAddr)>>,
    partner: Option<usize>,
    inbound: VecDeque<u8>,
    has_ended: bool,
}

pub struct Tcp {
    host: Host,
    index: usize,
}

impl Tcp {
    pub(super) fn new(host: &Host) -> Result<Self, Fault> {
        host.call("socket")?;
        let socket = SocketState {
            host: host.index,
            ..SocketState::default()
        };
        Ok(Self {
            host: host.clone(),
            index: add(&mut host.world.state().sockets, socket),
        })
    }

    fn own<T>(&self, action: impl FnOnce(&mut SocketState) -> T) -> T {
        action(&mut self.host.world.state().sockets[self.index])
    }

    fn tell_partner(&self, news: impl FnOnce(&mut SocketState)) {
        let mut state = self.host.world.state();
        let is_linked =
            |&partner: &usize| state.are_linked(self.host.index, state.sockets[partner].host);
        if let Some(partner) = state.sockets[self.index].partner.filter(is_linked) {
            news(&mut state.sockets[partner]);
        }
    }
}

impl Socket for Tcp {
    fn bind(&mut self, address: SocketAddr) -> Result<(), Fault> {
        self.host.call("tcp_bind")?;
        self.own(|own| own.bound = Some(address));
        Ok(())
    }

    fn listen(&mut self) -> Result<(), Fault> {
        self.host.call("tcp_listen")?;
        self.own(|own| own.backlog = Some(VecDeque::new()));
        Ok(())
    }

    fn accept(&mut self) -> Result<Option<(Self, IpAddr)>, Fault> {
        if self.own(|own| own.backlog.as_ref().unwrap().is_empty()) {
            return Ok(None);
        }
        self.host.call("tcp_accept")?;
        let waiting = self.own(|own| own.backlog.as_mut()?.pop_front());
        Ok(waiting.map(|(index, peer)| {
            (
                Self {
                    host: self.host.clone(),
                    index,
                },
                peer,
            )
        }))
    }

    fn connect(&mut self, peer: SocketAddr) -> Result<bool, Fault> {
        let Some(server) = self.host.world.state().reach(self.host.index, peer.ip()) else {
            return Ok(false);
        };
        self.host.call("tcp_connect")?;
        let state = &mut *self.host.world.state();
        let listens = |socket: &SocketState| {
            socket.host == server
                && socket.backlog.is_some()
                && socket.bound.unwrap().port() == peer.port()
        };
        let listener = state
            .sockets
            .iter()
            .position(listens)
            .ok_or(Fault::Call("tcp_connect", Errno::ECONNREFUSED))?;
        let routed = state.hosts[self.host.index]
            .addresses()
            .into_iter()
            .find(|own| own.is_ipv4() == peer.is_ipv4());
        let source = state.sockets[self.index]
            .bound
            .map(|bound| bound.ip())
            .or(routed)
            .unwrap();
        let accepted = SocketState {
            host: server,
            partner: Some(self.index),
            ..SocketState::default()
        };
        let accepted = add(&mut state.sockets, accepted);
        state.sockets[self.index].partner = Some(accepted);
        state.sockets[listener]
            .backlog
            .as_mut()
            .unwrap()
            .push_back((accepted, source));
        Ok(true)
    }

    fn tune(&mut self, _: u32) -> Result<(), Fault> {
        self.host.call("tcp_tune")
    }

    fn send(&mut self, bytes: &[u8]) -> Result<Option<usize>, Fault> {
        self.host.call("tcp_send")?;
        self.tell_partner(|partner| partner.inbound.extend(bytes));
        Ok(Some(bytes.len()))
    }

    fn receive(&mut self, bytes: &mut [u8]) -> Result<Option<usize>, Fault> {
        if self.own(|own| own.inbound.is_empty() && !own.has_ended) {
            return Ok(None);
        }
        self.host.call("tcp_receive")?;
        self.own(|own| {
            let len = bytes.len().min(own.inbound.len()).min(PIECE);
            bytes[..len].fill_with(|| own.inbound.pop_front().unwrap());
            Ok(Some(len))
        })
    }
}

impl Drop for Tcp {
    fn drop(&mut self) {
        self.tell_partner(|partner| partner.has_ended = true);
        for (index, _) in self.own(|own| own.backlog.take()).into_iter().flatten() {
            drop(Self {
                host: self.host.clone(),
                index,
            });
        }
    }
}
