//! The engine's TCP socket.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::Duration;

use ib_rdma_lat::logic::engine::platform::Socket;
use ib_rdma_lat::logic::fault::Fault;
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt};

use crate::ffi::fault_of;

const BACKLOG: i32 = 16;
const FLAGS: SocketFlags = SocketFlags::NONBLOCK.union(SocketFlags::CLOEXEC);

pub(crate) struct Tcp(OwnedFd);

impl Tcp {
    /// A socket of `address`'s family.
    pub(crate) fn like(address: IpAddr) -> Result<Self, Fault> {
        let family = if address.is_ipv4() {
            AddressFamily::INET
        } else {
            AddressFamily::INET6
        };
        let socket = net::socket_with(family, SocketType::STREAM, FLAGS, None);
        socket.map(Self).map_err(|errno| fault_of("socket", errno))
    }
}

fn unless_waiting<T>(call: &'static str, outcome: Result<T, Errno>) -> Result<Option<T>, Fault> {
    match outcome {
        Err(Errno::AGAIN | Errno::INTR | Errno::INPROGRESS | Errno::ALREADY) => Ok(None),
        outcome => outcome.map(Some).map_err(|errno| fault_of(call, errno)),
    }
}

impl Socket for Tcp {
    fn bind(&mut self, address: SocketAddr) -> Result<(), Fault> {
        sockopt::set_socket_reuseaddr(&self.0, true)
            .and_then(|()| net::bind(&self.0, &address))
            .map_err(|errno| fault_of("bind", errno))
    }

    fn listen(&mut self) -> Result<(), Fault> {
        net::listen(&self.0, BACKLOG).map_err(|errno| fault_of("listen", errno))
    }

    fn accept(&mut self) -> Result<Option<(Self, IpAddr)>, Fault> {
        let accepted = unless_waiting("accept", net::acceptfrom_with(&self.0, FLAGS))?;
        Ok(accepted.and_then(|(socket, peer)| {
            let peer = SocketAddr::try_from(peer?).ok()?;
            Some((Self(socket), peer.ip().to_canonical()))
        }))
    }

    fn connect(&mut self, peer: SocketAddr) -> Result<bool, Fault> {
        match net::connect(&self.0, &peer) {
            Err(Errno::ISCONN) => Ok(true),
            outcome => Ok(unless_waiting("connect", outcome)?.is_some()),
        }
    }

    fn tune(&mut self, idle_seconds: u32) -> Result<(), Fault> {
        sockopt::set_tcp_nodelay(&self.0, true)
            .and(sockopt::set_socket_keepalive(&self.0, true))
            .and(sockopt::set_tcp_keepidle(
                &self.0,
                Duration::from_secs(idle_seconds.into()),
            ))
            .and(sockopt::set_tcp_keepintvl(&self.0, Duration::from_secs(1)))
            .map_err(|errno| fault_of("setsockopt", errno))
    }

    fn send(&mut self, bytes: &[u8]) -> Result<Option<usize>, Fault> {
        unless_waiting("send", net::send(&self.0, bytes, SendFlags::NOSIGNAL))
    }

    fn receive(&mut self, bytes: &mut [u8]) -> Result<Option<usize>, Fault> {
        let received = net::recv(&self.0, bytes, RecvFlags::empty());
        unless_waiting("recv", received.map(|(count, _)| count))
    }
}
