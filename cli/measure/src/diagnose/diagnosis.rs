//! What a climb found, and how to say it.

use ib_rdma_lat::logic::errno::Errno;
use rdmalat_model::Failure;
use serde::{Deserialize, Serialize};

/// One thing that must work before the next can, lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rung {
    /// The peer's address leads to an RDMA device and a route.
    Resolve,
    /// Datagrams go there and back.
    Datagram,
    /// The connection managers agree on a reliable connection.
    Connect,
    /// A small write crosses that connection.
    Small,
    /// Writes just under, at and over the path MTU do.
    Mtu,
    /// Writes of up to 1 MiB do.
    Large,
}

impl Rung {
    /// Every rung, lowest first.
    pub const ALL: [Self; 6] = [
        Self::Resolve,
        Self::Datagram,
        Self::Connect,
        Self::Small,
        Self::Mtu,
        Self::Large,
    ];

    /// What the rung tests, for people.
    pub fn title(self) -> &'static str {
        match self {
            Self::Resolve => "route and address",
            Self::Datagram => "datagram",
            Self::Connect => "connecting",
            Self::Small => "small RC write",
            Self::Mtu => "sizes around the MTU",
            Self::Large => "large write",
        }
    }
}

/// How a rung that was tried ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It works.
    Passed,
    /// It does not.
    Failed,
    /// It cannot be tested here, such as datagrams on iWARP.
    Skipped,
}

/// A rung that was tried.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// Which one.
    pub rung: Rung,
    /// How it ended.
    pub status: Status,
    /// Why it failed or was skipped.
    pub error: Option<Failure>,
}

/// The outcome of a climb. This is also the JSON of `run --diagnose`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diagnosis {
    /// The lowest rung that failed.
    pub failed_rung: Option<Rung>,
    /// The answer in one sentence.
    pub summary: String,
    /// What to check, likeliest first.
    pub likely_causes: Vec<String>,
    /// The path MTU in bytes.
    pub mtu: Option<u32>,
    /// The largest write that passed, in bytes.
    pub passes_up_to: Option<u32>,
    /// The smallest write that failed where a smaller one passed, in bytes.
    pub fails_from: Option<u32>,
    /// The climb was stopped before its end.
    pub interrupted: bool,
    /// The rungs that were tried, lowest first.
    pub rungs: Vec<Step>,
}

impl Diagnosis {
    /// The diagnosis of a peer whose name gives no address.
    pub fn unresolved(failure: Failure) -> Self {
        let mut diagnosis = Self::default();
        diagnosis.judge(Rung::Resolve, Some(failure));
        diagnosis.summary = "The peer's name gives no address".into();
        diagnosis.likely_causes =
            vec!["the name is misspelt, or in neither DNS nor /etc/hosts".into()];
        diagnosis
    }

    /// The diagnosis of a host that cannot make a single run.
    pub fn not_begun() -> Self {
        Self {
            summary: "This host cannot run the test".into(),
            ..Self::default()
        }
    }

    /// What became of `rung`, if it was tried.
    pub fn step(&self, rung: Rung) -> Option<&Step> {
        self.rungs.iter().find(|step| step.rung == rung)
    }

    pub(super) fn judge(&mut self, rung: Rung, failure: Option<Failure>) {
        if failure.is_some() {
            self.failed_rung.get_or_insert(rung);
            self.note(rung, Status::Failed, failure);
        } else {
            self.note(rung, Status::Passed, None);
        }
    }

    pub(super) fn note(&mut self, rung: Rung, status: Status, error: Option<Failure>) {
        self.rungs.push(Step {
            rung,
            status,
            error,
        });
    }

    /// Fills in the summary and the likely causes.
    pub(super) fn explained(mut self) -> Self {
        let (summary, causes) = self.explain();
        self.summary = summary;
        self.likely_causes = causes.iter().map(|&cause| cause.into()).collect();
        self
    }

    fn explain(&self) -> (String, &'static [&'static str]) {
        let Some(rung) = self.failed_rung else {
            let summary = if self.interrupted {
                "Interrupted; no rung had failed"
            } else {
                "No rung fails"
            };
            return (summary.into(), &[]);
        };
        let passed = |rung| self.step(rung).is_some_and(|s| s.status == Status::Passed);
        let error = self.step(rung).and_then(|step| step.error.as_ref());
        let (summary, causes) = match rung {
            Rung::Resolve => ("No RDMA route leads to the peer", NO_ROUTE),
            Rung::Datagram if passed(Rung::Small) => {
                ("Connected traffic passes, datagrams do not", NO_DATAGRAMS)
            }
            Rung::Datagram => ("The address resolves, but no RDMA traffic passes", SILENCE),
            Rung::Connect if error.is_some_and(is_refusal) => {
                ("The peer answers, but refuses the connection", REFUSED)
            }
            Rung::Connect if passed(Rung::Datagram) => (ONLY_DATAGRAMS, NO_CONNECTION),
            Rung::Connect => ("No connection can be made", NO_CONNECTION),
            Rung::Small if passed(Rung::Datagram) => (ONLY_DATAGRAMS, NO_RC_PACKETS),
            Rung::Small => ("The connection is made, but carries nothing", NO_RC_PACKETS),
            Rung::Mtu | Rung::Large => return self.explain_size(rung),
        };
        (summary.into(), causes)
    }

    fn explain_size(&self, rung: Rung) -> (String, &'static [&'static str]) {
        let good = self.passes_up_to.unwrap_or_default();
        let bad = self.fails_from.unwrap_or_default();
        let mut summary = if bad == good + 1 {
            format!("Connected traffic fails from {} bytes", grouped(bad))
        } else {
            let (good, bad) = (grouped(good), grouped(bad));
            format!("Connected traffic passes at {good} bytes and fails at {bad}")
        };
        if let Some(mtu) = self.mtu {
            summary += &format!(" (path MTU {})", grouped(mtu));
        }
        let causes = match rung {
            Rung::Mtu if self.mtu.is_some_and(|mtu| good >= mtu) => NO_SECOND_PACKET,
            Rung::Mtu => NO_FULL_PACKETS,
            _ => NO_BURSTS,
        };
        (summary, causes)
    }
}

/// `1025` as `1,025`.
fn grouped(number: u32) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

const ONLY_DATAGRAMS: &str = "Datagrams pass, connected traffic does not";

const NO_ROUTE: &[&str] = &[
    "the address is the peer's management address, not that of its RDMA port (`ip route get`)",
    "the peer or a port is down, or does not answer ARP (`rdma link`, `ip neigh`)",
    "on InfiniBand, no subnet manager runs or the partition keys differ (`sminfo`)",
];
const SILENCE: &[&str] = &[
    "the peer has no RDMA device on that address, or its RDMA stack is not loaded (`rdma link` there)",
    "a firewall or switch drops RoCE v2, which is UDP port 4791",
    "the ends use different RoCE versions, VLANs or partition keys",
    "the peer has soft-RoCE, and its link was down (`rdma resource show qp` there has GSI in ERR)",
];
const NO_DATAGRAMS: &[&str] = &[
    "the path loses packets, which a connection resends and datagrams do not (see the port counters)",
    "a filter drops datagram packets, or a driver mishandles address handles",
];
const REFUSED: &[&str] = &[
    "no server listens on that port: start `rdmalat serve` on the peer",
    "the server's `allow` list leaves this host out, or it is full or of another version",
];
const NO_CONNECTION: &[&str] = &[
    "a firewall drops the connection set-up (on iWARP, the TCP port)",
    "an end cannot create or connect a queue pair: see both kernel logs",
    "the ends disagree on the path: compare GID type, MTU, and LID and LMC",
];
const NO_RC_PACKETS: &[&str] = &[
    "a filter or switch rule drops RC packets; connecting uses datagrams, so it still works",
    "the connection takes another path: compare traffic class, service level, GID type, and LID and LMC",
    "a driver or firmware fault on one end: compare kernel, srcversion, firmware and port rate",
];
const NO_FULL_PACKETS: &[&str] = &[
    "a switch port, VLAN or tunnel on the path has a smaller MTU than both ends (`ping -M do -s`)",
    "a bad cable or transceiver corrupts long packets (see the port counters)",
];
const NO_SECOND_PACKET: &[&str] = &[
    "one packet passes and two do not: the ends disagree on the path MTU (`ibv_devinfo` on both)",
    "the path reorders packets, or drops those that follow each other closely",
];
const NO_BURSTS: &[&str] = &[
    "the path drops bursts: check flow control (PFC, ECN), policers and the port counters",
    "an end cannot register that much memory (`ulimit -l` in user space)",
];

/// The peer answered, and its answer was no.
pub(super) fn is_refusal(failure: &Failure) -> bool {
    failure.errno.is_among(&[
        Errno::ECONNREFUSED,
        Errno::EACCES,
        Errno::EPERM,
        Errno::EBUSY,
        Errno::EPROTO,
        Errno::EPROTONOSUPPORT,
    ])
}
