// SPDX-License-Identifier: GPL-2.0

//! The test that both ends agree on, and what it takes of each.

mod queues;
mod share;

pub use share::Share;

use crate::logic::{
    fault::Fault,
    link::{BufferKind, PortFacts, COMMAND_LEN, CONTROL_CAPACITY},
    options::{
        Arrivals, CqMode, Op, Options, QpKind, Test, ATOMIC_SIZE, MAX_CAPSULE, MAX_DEPTH,
        MAX_PROBES, MAX_SIZE,
    },
};

/// The protocol's revision rises with each addition that a peer of the same version may lack. 1 counts
/// lost datagrams, and knows of writes that land out of order. 2 has loads, and 3 probes and
/// testimonies.
pub const REVISION: u8 = 3;
/// The shortest control message.
pub const CONTROL_MIN: u8 = 64;
/// A checked read moves its source by this much every other round, so stale data cannot pass.
pub const READ_SHIFT: u32 = 8;

/// A write of up to this many bytes, from the start of a page, lands in one piece.
const CACHE_LINE: u32 = 64;
/// What the kernel's NVMe target takes in a command by default, with 4K pages.
const USUAL_CAPSULE: u16 = 4096;
/// A latency test signals one request in this many.
const SIGNAL_INTERVAL: u32 = 32;

/// Which end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The end that connects and measures.
    Client,
    /// The end that answers.
    Server,
}

/// What a client asks of a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The operation.
    pub op: Op,
    /// Latency or bandwidth.
    pub test: Test,
    /// Connected or datagram.
    pub qp: QpKind,
    /// Whether both ends stream.
    pub bidir: bool,
    /// Whether payloads are checked.
    pub verify: bool,
    /// Whether a SEND follows each write, for an end that learns of data only by a completion.
    pub notify: bool,
    /// Whether one follows each write of more than a cache line, for an end where those may land out
    /// of order.
    pub unordered: bool,
    /// Requests in flight.
    pub depth: u16,
    /// Reads and atomics in flight.
    pub reads: u8,
    /// The length of every control message. No size equals it, which tells the two apart.
    pub control_len: u8,
    /// The largest size.
    pub largest: u32,
    /// The planned length of the run; 0 if it goes by rounds.
    pub seconds: u32,
    /// The same for one size.
    pub seconds_each: u32,
    /// The client's revision of the protocol; at the client, once it is accepted, the server's.
    pub revision: u8,
    /// Requests a second over all queue pairs; 0 is as fast as they are answered.
    pub rate: u32,
    /// How those are spaced.
    pub arrivals: Arrivals,
    /// The largest storage write that travels in its command.
    pub capsule: u16,
    /// Rounds a second, between which both ends sleep; 0 for any other test.
    pub probes: u16,
    /// This connection's place among the test's.
    pub share: Share,
}

impl Plan {
    /// The plan for `options` on `port`, if that port can run `side` of it.
    pub fn new(options: &Options, side: Side, port: &PortFacts) -> Result<Self, Fault> {
        let stops_at_mtu = options.qp == QpKind::Ud && options.sizes().is_all();
        let header = if options.op.is_io() { COMMAND_LEN } else { 0 };
        let is_free = |len: &u8| {
            let payload = u32::from(*len).saturating_sub(header);
            payload != 0 && options.sizes().iter().all(|size| size != payload)
        };
        let seconds_each = options.duration.unwrap_or(0);
        let capsule = options.capsule.unwrap_or(USUAL_CAPSULE);
        let plan = Self {
            op: options.op,
            test: options.test,
            qp: options.qp,
            bidir: options.bidir,
            verify: options.verify,
            notify: false,
            unordered: false,
            depth: options.depth(),
            reads: options
                .outs
                .unwrap_or(u8::try_from(options.depth()).unwrap_or(u8::MAX))
                .min(port.reads),
            control_len: (CONTROL_MIN..=CONTROL_CAPACITY as u8)
                .find(is_free)
                .unwrap_or(CONTROL_MIN),
            largest: if stops_at_mtu {
                port.mtu
            } else {
                options.sizes().largest()
            },
            seconds: seconds_each.saturating_mul(options.sizes().iter().count() as u32),
            seconds_each,
            revision: REVISION,
            rate: options.rate.unwrap_or(0),
            arrivals: options.arrivals.unwrap_or(Arrivals::Even),
            capsule: match options.op {
                Op::IoWrite if options.sizes().iter().any(|size| size <= capsule.into()) => capsule,
                _ => 0,
            },
            probes: options.probes.unwrap_or(0),
            share: Share::first_of(options.qps(), options.threads),
        };
        plan.check_support(side, port, options)?;
        Ok(plan
            .notifying_if(options.cq() != CqMode::Direct)
            .landing_in(port))
    }

    /// Turns `notify` on if an end wants it, payloads are checked or writes must be counted, where it
    /// has a meaning.
    pub fn notifying_if(mut self, wanted: bool) -> Self {
        let is_needed = self.notify || self.verify || self.is_load() || self.probes != 0 || wanted;
        self.notify = self.op == Op::Write && !self.streams() && is_needed;
        self
    }

    /// Whether a plan from a peer is one that valid options could have given.
    pub fn is_valid(&self) -> bool {
        let bandwidth = self.test == Test::Bw;
        (1..=MAX_SIZE).contains(&self.largest)
            && (1..=if self.verify { 1 } else { MAX_DEPTH }).contains(&self.depth)
            && (CONTROL_MIN..=CONTROL_CAPACITY as u8).contains(&self.control_len)
            && (!self.op.is_atomic() || self.largest == ATOMIC_SIZE)
            && (self.qp == QpKind::Rc || self.op == Op::Send)
            && (!bandwidth || self.op.is_echoed() || self.op == Op::Read)
            && (!self.bidir || self.streams())
            && (!self.fetches() || self.reads != 0)
            && (self.op != Op::Reg || !self.is_load())
            && (self.qp == QpKind::Rc || !self.verify || !self.is_load())
            && (self.rate == 0 || !self.bidir)
            && self.capsule <= MAX_CAPSULE
            && self.probes <= MAX_PROBES
            && (self.probes == 0 || !(self.is_load() || self.verify || bandwidth))
            && self.share.is_valid()
    }

    /// Whether the test is more than one ping-pong or one stream, and so a [load](crate::logic::load).
    pub fn is_load(&self) -> bool {
        self.load_feature().is_some()
    }

    fn load_feature(&self) -> Option<&'static str> {
        match self.op {
            Op::IoRead => Some("op=io_read"),
            Op::IoWrite => Some("op=io_write"),
            _ if self.rate != 0 => Some("rate"),
            _ if self.share.threads > 1 => Some("threads"),
            _ if self.share.qps > 1 => Some("qps"),
            _ => (self.test == Test::Lat && self.depth > 1).then_some("depth with test=lat"),
        }
    }

    /// Whether a sample is the whole time from when a request was due until its answer.
    pub fn measures_response(&self) -> bool {
        self.rate != 0 || self.depth > 1 || self.op.is_io()
    }

    fn has_capsules(&self) -> bool {
        self.is_in_capsule(1)
    }

    /// Whether a storage request of `size` has its data in its command.
    pub fn is_in_capsule(&self, size: u32) -> bool {
        self.op == Op::IoWrite && size <= self.capsule.into()
    }

    /// Turns `unordered` on if writes may land so in `port`, and that matters.
    pub fn landing_in(mut self, port: &PortFacts) -> Self {
        self.unordered |= port.relaxes_order() && self.polls_beyond_a_line(self.largest);
        self
    }

    /// Whether a write of `size` would be seen by its last byte, though that proves nothing of the
    /// others where the order is relaxed.
    pub fn polls_beyond_a_line(&self, size: u32) -> bool {
        self.op == Op::Write && !self.streams() && !self.notify && size > CACHE_LINE
    }

    /// Whether a SEND follows each write of `size`.
    pub fn notifies(&self, size: u32) -> bool {
        self.notify || (self.unordered && self.polls_beyond_a_line(size))
    }

    /// What of it the first release lacks, but for datagrams and writes that land out of order.
    pub fn new_feature(&self) -> Option<&'static str> {
        self.load_feature()
            .or((self.probes != 0).then_some("probes"))
    }

    /// Whether the server of this plan, once it has accepted, can be asked about a spike.
    pub fn has_witness(&self) -> bool {
        self.revision >= 3
    }

    /// The revision of the protocol that both ends need.
    pub fn least_revision(&self) -> u8 {
        if self.probes != 0 {
            3
        } else if self.is_load() {
            2
        } else {
            (self.qp == QpKind::Ud || self.unordered).into()
        }
    }

    /// Fails with the reason if `port` lacks something that `side` needs.
    pub fn check_support(
        &self,
        side: Side,
        port: &PortFacts,
        options: &Options,
    ) -> Result<(), Fault> {
        let (driver, spec) = (port.driver, self.qp_spec(side, port));
        let posts_atomics = self.op.is_atomic() && side == Side::Client;
        let lacks = [
            (port.in_kernel && !driver.serves_kernel, "this driver gives the kernel no connections or no fast registration; measure with `rdmalat run --user`"),
            (self.op.is_atomic() && !port.atomics, "this device has no atomic operations; choose another op"),
            (posts_atomics && port.in_kernel && !driver.posts_kernel_atomics, "this driver does not let the kernel post atomics; choose another op, or measure with `rdmalat run --user`"),
            (self.op == Op::WriteImm && port.iwarp, "iWARP has no write with immediate data; choose op=write or op=send"),
            (spec.datagram && port.iwarp, "iWARP has no datagrams; give qp=rc"),
            (spec.datagram && !driver.has_datagrams, "this driver has no datagrams; give qp=rc"),
            (self.fetches() && port.reads == 0, "this device has no RDMA read; choose another op"),
            (options.outs.is_some_and(|outs| outs > port.reads), "this device cannot have so many reads in flight; give a smaller outs, or leave it out"),
            (spec.segments > 1 && !driver.scatters_receives, "this driver cannot take data in a command; give capsule=0"),
            (options.tos.unwrap_or(0) != 0 && !driver.has_traffic_class, "this driver applies no traffic class; leave out tos"),
        ];
        match lacks.iter().find(|lack| lack.0) {
            Some(lack) => Err(Fault::Unsupported(lack.1)),
            None if spec.datagram && self.largest > port.mtu => Err(Fault::OverMtu(port.mtu)),
            None if spec.sends.max(spec.receives) > port.queue_len => {
                Err(Fault::TooDeep(port.queue_len))
            }
            None if spec.completions() > port.cq_len => Err(Fault::CqTooShort(port.cq_len)),
            None => Ok(()),
        }
    }

    /// Whether many requests are in flight. A checked bandwidth test goes round by round.
    pub fn streams(&self) -> bool {
        self.test == Test::Bw && !self.verify
    }

    /// Whether the test reads. A checked registration proves each key with a read.
    fn reads_memory(&self) -> bool {
        self.op == Op::Read || (self.op == Op::Reg && self.verify)
    }

    fn fetches(&self) -> bool {
        self.reads_memory() || self.op.is_atomic() || self.op == Op::IoWrite
    }

    /// Where the receives of `side` land once the handshake is over.
    pub fn receive_buffer(&self, side: Side) -> BufferKind {
        if self.op == Op::Send || (self.has_capsules() && side == Side::Server) {
            BufferKind::Data
        } else {
            BufferKind::Control
        }
    }

    /// How many messages of a stream may be sent and not yet credited by their receiver.
    pub fn credit_window(&self) -> u32 {
        if self.streams() && self.op.takes_receive() {
            u32::from(self.depth).saturating_mul(2)
        } else {
            0
        }
    }

    /// How many messages of a stream share one credit.
    pub fn batch(&self, size: u32) -> u32 {
        self.share_of_depth(1 << 20, size)
    }

    /// How many requests of this size share one completion.
    ///
    /// Large ones get one each, so that progress shows even on a slow link.
    pub fn stride(&self, size: u32) -> u32 {
        match self.streams() {
            true if self.rate != 0 => 1,
            true => self.share_of_depth(64 << 10, size),
            // The most work requests that one of a load's requests has at a time.
            false if self.is_load() => 2,
            false => SIGNAL_INTERVAL,
        }
    }

    fn share_of_depth(&self, bytes: u32, size: u32) -> u32 {
        u32::from(self.depth / 4)
            .min(bytes.checked_div(size).unwrap_or(1))
            .clamp(1, SIGNAL_INTERVAL)
    }

    /// How many messages a stream posts while it knows nothing of the link.
    pub fn first_flight(&self, size: u32) -> u32 {
        let by_bytes = (256u32 << 10).checked_div(size).unwrap_or(1);
        by_bytes.min(self.depth.into()).max(1)
    }

    /// How many timeouts a heartbeat gets, which may queue behind a full depth of every queue pair.
    pub fn timeouts_behind_queue(&self, size: u32) -> u64 {
        let requests = u64::from(self.depth).saturating_mul(self.share.qps.into());
        (requests.saturating_mul(size.into()) >> 25).clamp(1, 32)
    }

    /// The messages of a stream's warm-up: few enough for a slow link, and they show how fast it is.
    pub fn stream_warmup(&self, size: u32) -> u64 {
        self.batch(size).min(self.first_flight(size)).into()
    }

    /// Only a read's completion, or an RC one on InfiniBand or RoCE, says that the data has arrived.
    pub fn completion_is_arrival(&self, port: &PortFacts) -> bool {
        self.op == Op::Read || (self.qp == QpKind::Rc && !port.iwarp)
    }

    /// siw answers no read while a fenced send waits behind reads of its own. If both ends' sends did,
    /// neither would go on.
    pub fn server_drains_for_heartbeats(&self, port: &PortFacts) -> bool {
        self.op == Op::Read && port.driver.overtakes_reads
    }
}
