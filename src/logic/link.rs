// SPDX-License-Identifier: GPL-2.0

//! What the measuring code needs of a platform: the module and `rdmalat` each implement it once.
//!
//! A connection goes through stages, each a trait: a [`Network`] resolves an [`Endpoint`], which
//! opens a [`Connection`], whose data path is a [`Link`].

use core::net::{IpAddr, SocketAddr};

use crate::logic::{
    errno::Errno,
    fault::Fault,
    name::Name,
    options::{CqMode, Options, Poll},
};

/// The length of each control buffer, and so of the longest control message.
pub const CONTROL_CAPACITY: u32 = 128;

/// A buffer that a peer has registered for us.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Remote {
    /// Its address, as the peer's device knows it.
    pub address: u64,
    /// Its key.
    pub key: u32,
}

/// One of the two buffers of a direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// The small buffer for control messages, which is never registered.
    Control,
    /// The test buffer.
    Data,
}

/// A request for the send queue. Payloads start at the start of their buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// Sends this many bytes of an outbound buffer; zero is allowed.
    Send(Area, u32),
    /// Writes this many bytes of the outbound test buffer.
    Write(u32, Remote),
    /// The same with immediate data.
    WriteImm(u32, Remote),
    /// Reads this many bytes into the inbound test buffer.
    Read(u32, Remote),
    /// Adds 1; the old value lands in the inbound test buffer.
    FetchAdd(Remote),
    /// Swaps this value for the next higher; the old value lands there too.
    CmpSwap(u64, Remote),
    /// Makes the outbound test buffer usable. Posted once, before any other use of it.
    RegisterOutbound,
    /// Makes this many bytes of the inbound test buffer usable, under a new key.
    RegisterInbound(u32),
    /// Undoes `RegisterInbound`.
    InvalidateInbound,
}

/// Time, and the ways to let it pass.
pub trait Clock {
    /// Nanoseconds on a monotonic clock.
    fn now(&self) -> u64;
    /// Sleeps this many nanoseconds, or less if something happens.
    fn sleep(&self, nanoseconds: u64);
    /// Fails if the run has to end. Also the place to let the scheduler in.
    fn check(&self) -> Result<(), Fault>;
}

/// The data path of one queue pair. The methods of the timed path should inline.
pub trait Link: Clock {
    /// Posts to the send queue. The caller keeps it from overflowing.
    fn post(&mut self, request: Request, signalled: bool) -> Result<(), Fault>;
    /// Posts a receive for a whole inbound buffer.
    fn post_receive(&mut self, area: Area) -> Result<(), Fault>;
    /// Handles completions, if that is this thread's job. Fails from the first failed one on.
    fn poll(&mut self) -> Result<(), Fault>;
    /// How many signalled requests have completed since the last call.
    fn take_completed(&mut self) -> u32;
    /// The payload length of the oldest completed receive not yet taken.
    fn take_received(&mut self) -> Option<u32>;

    /// Copies into an outbound buffer.
    fn store(&mut self, area: Area, offset: u32, bytes: &[u8]) -> Result<(), Fault>;
    /// Copies out of an inbound buffer. Offsets skip a datagram's routing header.
    fn load(&self, area: Area, offset: u32, bytes: &mut [u8]) -> Result<(), Fault>;
    /// Chooses the byte of both test buffers that the marker methods use; at first, byte 0.
    fn place_marker(&mut self, offset: u32) -> Result<(), Fault>;
    /// Writes the outbound marker.
    fn set_marker(&mut self, value: u8);
    /// Reads the inbound marker.
    fn marker(&self) -> u8;

    /// Pauses for a moment in a spin.
    fn relax(&self);
    /// Offers the CPU to other threads.
    fn yield_cpu(&self);
}

/// What a device's port can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortFacts {
    /// The device's name.
    pub device: Name,
    /// The port's number.
    pub port: u32,
    /// The active MTU, in bytes.
    pub mtu: u32,
    /// Whether it is iWARP.
    pub iwarp: bool,
    /// Whether its driver is siw.
    pub siw: bool,
    /// Whether it has atomic operations.
    pub atomics: bool,
    /// How many reads and atomics it can have in flight, in both directions.
    pub reads: u8,
}

impl PortFacts {
    /// Whether `dev` and `ib_port` permit this port.
    pub fn matches(&self, options: &Options) -> bool {
        options.dev.is_none_or(|name| name == self.device)
            && options
                .ib_port
                .is_none_or(|port| u32::from(port) == self.port)
    }
}

/// What was chosen for a connection, for its result lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting {
    /// The port in use.
    pub port: PortFacts,
    /// The other end.
    pub peer: IpAddr,
    /// How this end waits; never `Auto`.
    pub poll: Poll,
    /// Who handles its completions.
    pub cq: CqMode,
    /// The CPU that it is pinned to.
    pub cpu: u32,
    /// How many CPUs are online.
    pub cpus: u32,
    /// The longest payload that goes inline.
    pub inline: u32,
}

/// What a peer may do to this end's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    /// Nothing.
    Nothing,
    /// Write the inbound test buffer. An iWARP read lands by such a write too.
    Write,
    /// Work atomically on the inbound test buffer.
    Atomic,
}

/// The queues and buffers that one end of a test needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Whether the queue pair is UD. Its test buffers are never registered, and may be the control
    /// buffers themselves.
    pub datagram: bool,
    /// Entries of the send queue.
    pub sends: u32,
    /// Entries of the receive queue.
    pub receives: u32,
    /// Bytes of the outbound test buffer; at least 1.
    pub outbound: u32,
    /// Whether the peer may read the outbound test buffer.
    pub readable: bool,
    /// Bytes of the inbound test buffer; at least 1.
    pub inbound: u32,
    /// What the peer may do to the inbound test buffer.
    pub grant: Grant,
    /// Reads and atomics in flight, in each direction.
    pub reads: u8,
}

impl Shape {
    /// The reads and atomics in flight to ask of the driver: ours, and the peer's.
    ///
    /// siw frees its queue for the peer's reads twice, if it then gets no memory for that of ours.
    /// So there a direction that the buffers' rights rule out gets no queue.
    pub fn read_depths(&self, on_siw: bool) -> (u8, u8) {
        let depth = |is_possible: bool| {
            if is_possible || !on_siw {
                self.reads
            } else {
                0
            }
        };
        (depth(self.grant == Grant::Write), depth(self.readable))
    }
}

/// Where an end's thread should run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// `None` leaves the choice until the device is known.
    pub cpu: Option<u32>,
    /// Whether another of our threads is known to come there.
    pub shared: bool,
}

/// Private data from the peer, cut to the length that any of our messages needs.
pub type PrivateData = [u8; 32];

/// Copies what a connection manager delivered, padded with zeros.
pub fn private_data(bytes: &[u8]) -> PrivateData {
    core::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

/// How a peer answered a connection request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The connection is up.
    Accepted(PrivateData),
    /// It said no, or nothing listens.
    Rejected(PrivateData),
}

impl Answer {
    /// What a connection request that failed with `errno` amounts to. siw reports what its TCP
    /// connection met, where InfiniBand would send a rejection or time out.
    pub fn of_failure(errno: Errno) -> Result<Self, Fault> {
        match errno {
            Errno::ECONNREFUSED => Ok(Self::Rejected(PrivateData::default())),
            Errno::ETIMEDOUT => Err(Fault::Silent),
            Errno::ECONNRESET => Err(Fault::Disconnected),
            Errno::EHOSTUNREACH | Errno::ENETUNREACH => Err(Fault::Unreachable(errno)),
            _ => Err(Fault::Call("rdma_connect", errno)),
        }
    }
}

/// A queue pair with its buffers, zeroed and not yet registered. Dropping it disconnects.
pub trait Connection: Link {
    /// What was chosen for it.
    fn setting(&self) -> &Setting;
    /// Asks the peer to connect, and waits for the answer or the timeout.
    fn connect(&mut self, private_data: &[u8]) -> Result<Answer, Fault>;
    /// Accepts the request that its endpoint came with.
    fn accept(&mut self, private_data: &[u8]) -> Result<(), Fault>;
    /// The registered test buffer that the peer may use: outbound if readable, else inbound if
    /// granted, else none.
    fn exposed(&self) -> Remote;
    /// Notes the port's counters as they are now.
    fn mark_counters(&mut self);
    /// Gives each counter's name and rise since the mark. Returns whether the port has any.
    fn counter_rises(&mut self, each: &mut dyn FnMut(Name, u64)) -> bool;
}

/// A connection id that is bound to a port and knows its peer.
pub trait Endpoint {
    /// What [`Endpoint::open`] gives.
    type Connection<'a>: Connection
    where
        Self: 'a;

    /// The port in use.
    fn port(&self) -> &PortFacts;
    /// Pins this thread and builds the queue pair and its buffers.
    fn open(&mut self, shape: &Shape) -> Result<Self::Connection<'_>, Fault>;
    /// Turns down the request that this endpoint came with.
    fn reject(&mut self, private_data: &[u8]);
}

/// Finds the way to a peer.
pub trait Network: Clock {
    /// What [`Network::resolve`] gives.
    type Endpoint<'a>: Endpoint
    where
        Self: 'a;

    /// Resolves the address and the route, honouring `src_ip`, `tos` and, where it can, `dev`.
    fn resolve(&self, peer: SocketAddr) -> Result<Self::Endpoint<'_>, Fault>;
}

/// The inline limits to ask a device for, in turn: verbs has no way to query one.
pub fn inline_attempts(wanted: Option<u32>) -> impl Iterator<Item = u32> {
    let first = wanted.unwrap_or(220);
    core::iter::once(first).chain(
        [512, 256, 128, 96, 64, 32, 0]
            .into_iter()
            .filter(move |&next| next < first),
    )
}

impl Poll {
    /// Settles `Auto`. A spin would keep the CPU from the threads that must deliver the data.
    pub fn settled(self, software_device: bool, shared_cpu: bool) -> Self {
        match self {
            Self::Auto if software_device || shared_cpu => Self::Yield,
            Self::Auto => Self::Spin,
            chosen => chosen,
        }
    }
}
