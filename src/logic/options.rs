// SPDX-License-Identifier: GPL-2.0

//! The one option grammar, for `insmod`, the control device and `rdmalat`.

mod allow;
mod choices;
mod error;
mod parser;
mod sizes;
mod values;

use core::net::IpAddr;

pub use allow::AllowList;
pub use choices::{Choice, CqMode, Op, Poll, Protocol, QpKind, Role, Test};
pub use error::OptionError;
pub use parser::KEYS;
pub use sizes::{Sizes, MAX_SIZE};
pub use values::parse_bytes;

use crate::logic::name::Name;

/// The deepest queue of a bandwidth test.
pub const MAX_DEPTH: u16 = 4096;
/// The bytes that an atomic operation works on.
pub const ATOMIC_SIZE: u32 = 8;

/// How long each size is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// This many rounds or messages.
    Iters(u64),
    /// This many seconds.
    Seconds(u32),
}

/// What a server grants its clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Clients at once.
    pub clients: u32,
    /// Bytes of test buffers, for all clients together.
    pub memory: u64,
    /// Seconds that one client may stay.
    pub seconds: u32,
}

/// The settings of one run, checked and with defaults filled in. `None` means chosen at run time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The server's address.
    pub server_ip: Option<IpAddr>,
    /// The server's port.
    pub port: u16,
    /// `None` leaves it to who owns `server_ip`.
    pub role: Option<Role>,
    /// The operation to time.
    pub op: Op,
    /// Latency or bandwidth.
    pub test: Test,
    /// Connected or datagram.
    pub qp: QpKind,
    /// Requests in flight; 1 in a latency test.
    pub depth: u16,
    /// Whether a bandwidth test goes both ways at once.
    pub bidir: bool,
    /// The message sizes, in order.
    pub sizes: Sizes,
    /// How long each size is measured.
    pub length: Length,
    /// Rounds before measuring.
    pub warmup: Option<u64>,
    /// Seconds without progress before the run fails.
    pub timeout: u32,
    /// How to wait.
    pub poll: Poll,
    /// Who handles completions.
    pub cq: CqMode,
    /// The CPU of this end; of a loopback, its client's.
    pub cpu: Option<u32>,
    /// The CPU of a loopback's server.
    pub loopback_cpu: Option<u32>,
    /// The device to use.
    pub dev: Option<Name>,
    /// The device's port.
    pub ib_port: Option<u8>,
    /// The client's own address.
    pub src_ip: Option<IpAddr>,
    /// The traffic class.
    pub tos: Option<u8>,
    /// The largest payload to send inline.
    pub inline: Option<u32>,
    /// The source GID of a QP connected without rdma_cm.
    pub gid_index: Option<u8>,
    /// The path MTU of such a QP, in bytes.
    pub mtu: Option<u32>,
    /// The service level of such a QP.
    pub sl: Option<u8>,
    /// Whether to refuse an `ib_core` other than the one built for.
    pub stack_check: bool,
    /// Whether to check every payload.
    pub verify: bool,
    /// Who may use a server.
    pub allow: AllowList,
    /// What the other end speaks.
    pub protocol: Protocol,
    /// Whether `insmod` returns before the run is over.
    pub background: bool,
    /// What a server grants.
    pub limits: Limits,
}

impl Options {
    /// Reads `key=value` words. Of a key given twice, the last value counts.
    pub fn parse(line: &str) -> Result<Self, OptionError<'_>> {
        let words = line.split_ascii_whitespace();
        Self::from_pairs(words.map(|word| word.split_once('=').unwrap_or((word, ""))))
    }

    /// Reads keys and values that are already split, as module parameters are.
    pub fn from_pairs<'a>(
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, OptionError<'a>> {
        let mut parser = parser::Parser::new();
        for (key, value) in pairs {
            parser.set(key, value)?;
        }
        parser.finish().map_err(OptionError::Conflict)
    }

    /// Whether the options ask for no run at all.
    pub fn is_idle(&self) -> bool {
        self.role.is_none() && self.server_ip.is_none()
    }

    /// The role to play: the host that owns `server_ip` serves, unless `role` says otherwise.
    pub fn role_given(&self, is_local: impl FnOnce(IpAddr) -> bool) -> Option<Role> {
        let by_address = |address| {
            if is_local(address) {
                Role::Server
            } else {
                Role::Client
            }
        };
        self.role.or_else(|| self.server_ip.map(by_address))
    }
}
