// SPDX-License-Identifier: GPL-2.0

//! Each fault's errno, and its cause and fix in words.

use core::{fmt, net::IpAddr};

use crate::logic::{
    engine::perftest::wire::Version,
    errno::Errno,
    fault::{Corruption, Failure, Fault, Refusal, Stage},
    measure::Goal,
    options::Options,
};

impl Fault {
    /// The errno that fits.
    pub fn errno(self) -> Errno {
        match self {
            Self::Stopped => Errno::EINTR,
            Self::NothingToRun => Errno::EINVAL,
            Self::NoDevice | Self::NotCarried | Self::OtherDevice | Self::DeviceRemoved => {
                Errno::ENODEV
            }
            Self::UnnamedSiw => Errno::EPERM,
            Self::CpuOffline(_) => Errno::ENXIO,
            Self::Bind(errno) | Self::Unreachable(errno) | Self::Call(_, errno) => errno,
            Self::NotListening => Errno::ECONNREFUSED,
            Self::Refused(refusal) | Self::Declined(refusal) => refusal.errno(),
            Self::Silent | Self::Lost | Self::AllLost | Self::PerftestMismatch => Errno::ETIMEDOUT,
            Self::PerftestVersion(_) => Errno::EPROTONOSUPPORT,
            Self::Disconnected => Errno::ECONNRESET,
            Self::Interrupted | Self::Protocol(_) => Errno::EPROTO,
            Self::Completion(status) => completion(status).0,
            Self::Corrupt(_) => Errno::EBADMSG,
            Self::OverMtu(_) => Errno::EMSGSIZE,
            Self::Unsupported(_) => Errno::EOPNOTSUPP,
        }
    }
}

impl Refusal {
    fn errno(self) -> Errno {
        match self {
            Self::Version(_) => Errno::EPROTONOSUPPORT,
            Self::Malformed => Errno::EPROTO,
            Self::NotAllowed => Errno::EACCES,
            Self::Clients(_) => Errno::EBUSY,
            Self::Memory(_) => Errno::ENOBUFS,
            Self::Duration(_) => Errno::ETIME,
            Self::Unsupported => Errno::EOPNOTSUPP,
            Self::OtherDevice => Errno::ENODEV,
            Self::Failed(_) => Errno::ECONNABORTED,
            Self::Corrupt(_) => Errno::EBADMSG,
        }
    }
}

/// The InfiniBand specification fixes these status numbers for every stack.
fn completion(status: u32) -> (Errno, &'static str) {
    match status {
        1 => (Errno::EMSGSIZE, "a message was longer than its buffer; check that both ends use one size"),
        5 => (Errno::ECONNRESET, "the connection ended; see the peer's log"),
        9 => (Errno::EPROTO, "the peer's device called the request invalid; check that both ends run one test"),
        10 => (Errno::EACCES, "the peer's device refused access to its memory; check that both ends run one test"),
        12 => (Errno::ETIMEDOUT, "the peer acknowledged nothing, even after retries; check that it is up, and the link and its MTU"),
        13 => (Errno::ETIMEDOUT, "the peer had no receive posted, even after retries; see the peer's log"),
        _ => (Errno::EIO, "a work request failed; see what the device's driver logged"),
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(version) => {
                write!(f, "the server speaks protocol version {version} and the client another; run one release on both")
            }
            Self::Malformed => f.write_str("the request is not a valid one; check protocol= at both ends"),
            Self::NotAllowed => f.write_str("the client's address is not allowed; add it to the server's allow"),
            Self::Clients(limit) => write!(f, "the server is at its limit of {limit} clients; try later or raise its max_clients"),
            Self::Memory(limit) => write!(f, "the buffers would pass the server's limit of {limit} bytes; give a smaller size or raise its max_memory"),
            Self::Duration(limit) => write!(f, "the run is longer than the server's limit of {limit} s; shorten it or raise its max_duration"),
            Self::Unsupported => f.write_str("the server's device cannot do this test; choose another op, qp or size"),
            Self::OtherDevice => f.write_str("the server is confined to another device; connect to that one's address or change its dev and ib_port"),
            Self::Failed(errno) => write!(f, "the server failed with {errno}; see its log"),
            Self::Corrupt(corruption) => write!(f, "at the server, {corruption}"),
        }
    }
}

impl fmt::Display for Corruption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { round, offset } = self;
        write!(f, "the payload of round {round} is wrong at offset {offset}; suspect the adapters, the link or the memory")
    }
}

/// Shows why a run could not even start, which only a lack of memory or a signal can cause.
pub struct NotStarted(pub Fault);

impl fmt::Display for NotStarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = match self.0 {
            Fault::Call(call, _) => call,
            _ => "starting the run",
        };
        let errno = self.0.errno();
        write!(
            f,
            "{call} failed with {errno}; check that memory is free, and try again"
        )
    }
}

/// Shows a failure as the `msg` of an error line.
pub struct Explanation<'a> {
    /// What went wrong.
    pub failure: Failure,
    /// The options of the run.
    pub options: &'a Options,
    /// The other end, or the address that a server wanted.
    pub address: Option<IpAddr>,
}

struct Or<T>(Option<T>, &'static str);

impl<T: fmt::Display> fmt::Display for Or<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.write_str(self.1),
        }
    }
}

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { port, timeout, .. } = *self.options;
        let host = Or(self.address, "this host");
        let stage = self.failure.stage;
        match self.failure.fault {
            Fault::Stopped => f.write_str("the run was stopped before its end"),
            Fault::NothingToRun => f.write_str("nothing to run; give server_ip or role"),
            Fault::NoDevice => f.write_str(
                "no RDMA device is usable here; load the adapter's driver, or try soft-RoCE with `rdma link add rxe0 type rxe netdev eth0`",
            ),
            Fault::NotCarried if stage == Stage::Resolve => {
                write!(f, "no RDMA device carries the route to {host}; use an address on an interface that `rdma link` lists")
            }
            Fault::NotCarried => {
                write!(f, "no RDMA device carries an address of {host}; give server_ip, on an interface that `rdma link` lists")
            }
            Fault::OtherDevice => write!(
                f,
                "{host} is not reached through device {} port {}; check dev and ib_port against `rdma link`, or give an address of that port as src_ip",
                Or(self.options.dev, "any"),
                Or(self.options.ib_port, "any"),
            ),
            Fault::UnnamedSiw => f.write_str(
                "a server listens on a siw device only if dev names it, because a port scan can crash a host that listens on siw; on a network that you trust, give dev=NAME from `rdma link`",
            ),
            Fault::DeviceRemoved => f.write_str("the RDMA device was removed; run again when it is back"),
            Fault::CpuOffline(cpu) => {
                write!(f, "CPU {cpu} is not online; give a cpu from /sys/devices/system/cpu/online")
            }
            Fault::Bind(Errno::EADDRINUSE) => {
                write!(f, "port {port} is in use; stop what listens there or give another port")
            }
            Fault::Bind(errno) => write!(
                f,
                "{} cannot be bound ({errno}); give an address of this host that `ip address` shows as up",
                Or(self.options.src_ip.or(self.address), "the address"),
            ),
            Fault::Unreachable(errno) => {
                write!(f, "{host} cannot be reached ({errno}); check the address, the route and the link with ping")
            }
            Fault::NotListening => write!(f, "nothing listens on {host} port {port}; load the server first"),
            Fault::Refused(refusal) => write!(f, "{host} refused: {refusal}"),
            Fault::Declined(refusal) => write!(f, "refused {host}: {refusal}"),
            Fault::Silent if stage == Stage::Connect => {
                // The driver or the connection manager may have given up before `timeout`.
                write!(f, "{host} did not answer the connection request in time; check that it has an RDMA device of this kind and that no firewall is between")
            }
            Fault::Silent => {
                write!(f, "{host} was silent for {timeout} s; check that it is up and the link passes this size, or raise timeout")
            }
            Fault::Disconnected => write!(f, "the connection to {host} ended early; see that host's log"),
            Fault::Lost | Fault::AllLost => {
                write!(f, "{host} answers, but every datagram of this size was lost; check the MTU along the path, or give a smaller size")
            }
            Fault::Interrupted => write!(f, "{host} sent a message out of turn; run one release on both ends"),
            Fault::Protocol(what) => write!(f, "{host} {what}; check protocol= and the port at both ends"),
            Fault::Completion(status) => {
                write!(f, "completion status {status} with {host}: {}", completion(status).1)
            }
            Fault::Call(call, Errno::ENOMEM) => {
                write!(f, "{call} ran out of memory; free some, or give a smaller size or depth")
            }
            Fault::Call(call, errno) if errno.is_shortage() => {
                write!(f, "{call} failed with {errno}: this host is short of memory, sockets or open files; free some")
            }
            Fault::Call(call, Errno::E2BIG) => {
                write!(f, "{call} cannot make one region of a buffer this large on this device; give a smaller size")
            }
            Fault::SOURCE_PORT_TAKEN => {
                f.write_str("TCP holds every source port that was tried; close some connections, or widen net.ipv4.ip_local_port_range")
            }
            Fault::Call("rdma_accept", Errno::EINVAL) => {
                write!(f, "the connection from {host} could not be accepted; check that this host's link and address are still up")
            }
            // mlx5 offers atomics, and refuses them when the kernel posts one.
            Fault::Call("ib_post_send", Errno::EOPNOTSUPP) => {
                f.write_str("this driver does not let the kernel post this operation; choose another op, or measure with `rdmalat run --user`")
            }
            Fault::Call(call, errno) => write!(f, "{call} failed with {errno}; see what the device's driver logged"),
            Fault::Corrupt(corruption) => corruption.fmt(f),
            Fault::OverMtu(mtu) => write!(f, "a datagram holds at most {mtu} bytes here; give a smaller size or qp=rc"),
            Fault::PerftestVersion(theirs) => write!(
                f,
                "perftest on {host} speaks version {} and this end {}; use a perftest from 4.5 to 25.10, or from 26.04 on without -R",
                Version(theirs),
                Version::OURS,
            ),
            Fault::PerftestMismatch => {
                let (Options { op, test, .. }, sizes) = (self.options, self.options.sizes());
                let iters = Goal::from(self.options.length()).rounds;
                write!(f, "perftest on {host} stalled or left; it never says what it runs, so check that its tool, -s and -n match op={op} test={test} ")?;
                if sizes.is_all() { write!(f, "size=all iters={iters}") } else { write!(f, "size={} iters={iters}", sizes.largest()) }
            }
            Fault::Unsupported(reason) => f.write_str(reason),
        }
    }
}
