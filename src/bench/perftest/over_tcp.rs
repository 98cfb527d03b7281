// SPDX-License-Identifier: GPL-2.0

//! perftest's default: control messages over TCP, and a queue pair connected by hand.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::{admission::attend, port::LocalPort};
use crate::{
    bench::{connection::check_device, end::End, endpoint::Path},
    logic::{
        client::retrying,
        errno::Errno,
        fault::{During, Failure, Fault, Stage},
        link::{Clock, Endpoint},
        perftest::{self, wire::Key, Control, Pipe, Session},
        plan::Side,
        units::{seconds, MILLISECOND},
    },
    os::{self, tcp::Socket},
};

/// How often an idle server looks for a client.
const ACCEPT_PAUSE: u64 = 20 * MILLISECOND;

struct TcpPipe<'a> {
    socket: Socket,
    end: End<'a>,
    /// Its removal waits for us, so every wait looks at it.
    local: &'a LocalPort,
}

impl TcpPipe<'_> {
    /// Repeats `attempt`, sleeping the longer the longer it has waited.
    fn patiently<T>(
        &mut self,
        timeouts: u64,
        mut attempt: impl FnMut(&mut Socket) -> os::Result<Option<T>>,
    ) -> Result<T, Fault> {
        let limit = seconds(self.end.run.options.timeout).saturating_mul(timeouts);
        let began = self.end.now();
        loop {
            if let Some(done) = attempt(&mut self.socket).map_err(tcp_fault)? {
                return Ok(done);
            }
            self.end.check().and(check_device(&self.local.device))?;
            match self.end.now().saturating_sub(began) {
                waited if waited >= limit => return Err(Fault::Silent),
                waited => self
                    .end
                    .sleep((waited / 8).clamp(MILLISECOND / 10, ACCEPT_PAUSE)),
            }
        }
    }
}

fn tcp_fault(error: os::Error) -> Fault {
    match Errno(error.errno) {
        Errno::ECONNREFUSED => Fault::NotListening,
        Errno::ECONNRESET | Errno::EPIPE => Fault::Disconnected,
        Errno::ETIMEDOUT => Fault::Silent,
        errno @ (Errno::EHOSTUNREACH | Errno::ENETUNREACH) => Fault::Unreachable(errno),
        _ => error.into(),
    }
}

impl Pipe for TcpPipe<'_> {
    const OVER_RDMA_CM: bool = false;

    fn send(&mut self, mut message: &[u8]) -> Result<(), Fault> {
        while !message.is_empty() {
            let sent = self.patiently(1, |socket| socket.send(message))?;
            message = message.get(sent..).unwrap_or_default();
        }
        Ok(())
    }

    fn receive(&mut self, message: &mut [u8], timeouts: u64) -> Result<(), Fault> {
        let mut filled = 0;
        // One wait for the whole message, so that a trickle cannot stretch it.
        let is_whole = self.patiently(timeouts, |socket| {
            let Some(count) = socket.receive(message.get_mut(filled..).unwrap_or_default())? else {
                return Ok(None);
            };
            filled += count;
            Ok((count == 0 || filled == message.len()).then_some(count != 0))
        })?;
        if is_whole {
            Ok(())
        } else {
            Err(Fault::Disconnected)
        }
    }
}

#[inline(never)]
pub(super) fn measure(end: End<'_>, server: SocketAddr, counts: &mut [u64]) -> Result<(), Failure> {
    let local = LocalPort::toward(end, server.ip()).during(Stage::Resolve)?;
    perftest::plan(&end.run.options, &local.facts).during(Stage::Device)?;
    let pipe = retrying(&end, || connect(end, &local, server).during(Stage::Connect))?;
    converse(pipe, Side::Client, server.ip(), counts)
}

fn connect<'a>(
    end: End<'a>,
    local: &'a LocalPort,
    server: SocketAddr,
) -> Result<TcpPipe<'a>, Fault> {
    let mut pipe = TcpPipe {
        socket: Socket::like(server.ip())?,
        end,
        local,
    };
    if let Some(source) = end.run.options.src_ip {
        pipe.socket
            .bind((source, 0).into())
            .map_err(|error| Fault::from(error).of_bind())?;
    }
    pipe.patiently(1, |socket| Ok(socket.connect(server)?.then_some(())))?;
    Ok(pipe)
}

#[inline(never)]
pub(super) fn serve(end: End<'_>, counts: &mut [u64]) -> Result<(), Failure> {
    let options = &end.run.options;
    // A host without IPv6 refuses the socket that would take both families.
    let (mut listener, address) = match options.server_ip {
        Some(address) => listen(address, options.port),
        None => listen(Ipv6Addr::UNSPECIFIED.into(), options.port)
            .or_else(|_| listen(Ipv4Addr::UNSPECIFIED.into(), options.port)),
    }
    .map_err(|error| Fault::from(error).of_bind())
    .during(Stage::Listen)?;
    end.run.reporter().listening(address);
    end.run.announce_ready();
    while end.check().is_ok() {
        let Ok(Some((socket, peer))) = listener.accept() else {
            end.sleep(ACCEPT_PAUSE);
            continue;
        };
        attend(end.run, peer, || {
            let local = LocalPort::toward(end, peer).during(Stage::Resolve)?;
            converse(
                TcpPipe {
                    socket,
                    end,
                    local: &local,
                },
                Side::Server,
                peer,
                counts,
            )
        });
    }
    Ok(())
}

fn listen(address: IpAddr, port: u16) -> os::Result<(Socket, SocketAddr)> {
    let (mut socket, address) = (Socket::like(address)?, SocketAddr::new(address, port));
    socket.bind(address)?;
    socket.listen().map(|()| (socket, address))
}

fn converse(
    mut pipe: TcpPipe<'_>,
    side: Side,
    peer: IpAddr,
    counts: &mut [u64],
) -> Result<(), Failure> {
    let (end, local) = (pipe.end, pipe.local);
    pipe.socket
        .tune(end.run.options.timeout)
        .map_err(Fault::from)
        .during(Stage::Setup)?;
    let mut session = Session::open(Control { pipe, side }, &local.facts, end.run.reporter())?;
    let mut path =
        Path::by_hand(end, local.device.clone(), local.facts, peer).during(Stage::Setup)?;
    let connection = path.open(&session.shape).during(Stage::Setup)?;
    let key = Key {
        lid: local.lid,
        qpn: connection.qp_number(),
        // Any number will do that an earlier connection is unlikely to have left in the network.
        psn: end.now() as u32 & 0xff_ffff,
        gid: local.gid.map(|gid| gid.bytes),
        ..Key::default()
    };
    let mtu = session.agreement.mtu;
    session.run(
        connection,
        key,
        |connection, theirs| connection.connect_by_hand(&local.route(end, &key, theirs, mtu)?),
        counts,
    )
}
