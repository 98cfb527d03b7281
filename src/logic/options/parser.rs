// SPDX-License-Identifier: GPL-2.0

//! Sets options one by one, then fills in the defaults that depend on others and checks the whole.

use super::{
    error::Expected, values, AllowList, CqMode, Length, Limits, Op, OptionError, Options, Poll,
    Protocol, QpKind, Role, Sizes, Test, ATOMIC_SIZE, MAX_DEPTH,
};

/// Every option's key.
pub const KEYS: &[&str] = &[
    "server_ip",
    "port",
    "role",
    "op",
    "test",
    "qp",
    "depth",
    "bidir",
    "size",
    "iters",
    "duration",
    "warmup",
    "timeout",
    "poll",
    "cq",
    "cpu",
    "dev",
    "ib_port",
    "src_ip",
    "tos",
    "inline",
    "gid_index",
    "mtu",
    "sl",
    "stack_check",
    "verify",
    "allow",
    "protocol",
    "background",
    "max_clients",
    "max_memory",
    "max_duration",
];

const MAX_ROUNDS: u64 = 1_000_000_000_000;
const DAY: u32 = 86_400;
const MAX_SECONDS: u64 = 30 * DAY as u64;

pub(super) struct Parser {
    options: Options,
    has_size: bool,
    iters: Option<u64>,
    duration: Option<u32>,
    depth: Option<u16>,
    cq: Option<CqMode>,
}

impl Parser {
    pub(super) fn new() -> Self {
        let options = Options {
            server_ip: None,
            port: 18515,
            role: None,
            op: Op::Write,
            test: Test::Lat,
            qp: QpKind::Rc,
            depth: 1,
            bidir: false,
            sizes: Sizes::one(2),
            length: Length::Iters(1000),
            warmup: None,
            timeout: 10,
            poll: Poll::Auto,
            cq: CqMode::Direct,
            cpu: None,
            loopback_cpu: None,
            dev: None,
            ib_port: None,
            src_ip: None,
            tos: None,
            inline: None,
            gid_index: None,
            mtu: None,
            sl: None,
            stack_check: true,
            verify: false,
            allow: AllowList::default(),
            protocol: Protocol::Native,
            background: false,
            limits: Limits {
                clients: 64,
                memory: 2 << 30,
                seconds: DAY,
            },
        };
        Self {
            options,
            has_size: false,
            iters: None,
            duration: None,
            depth: None,
            cq: None,
        }
    }

    pub(super) fn set<'a>(&mut self, key: &'a str, value: &'a str) -> Result<(), OptionError<'a>> {
        match self.store(key, value) {
            Ok(true) => Ok(()),
            Ok(false) => Err(OptionError::Unknown(key)),
            Err(expected) => Err(OptionError::Invalid {
                key,
                value,
                expected,
            }),
        }
    }

    /// Returns whether the key is known.
    fn store(&mut self, key: &str, text: &str) -> Result<bool, Expected> {
        use values::{address, choice, flag, number};
        let options = &mut self.options;
        match key {
            "server_ip" => options.server_ip = Some(address(text)?),
            "port" => options.port = number(text, 1, 65535)?,
            "role" => options.role = Some(choice(text)?),
            "op" => options.op = choice(text)?,
            "test" => options.test = choice(text)?,
            "qp" => options.qp = choice(text)?,
            "depth" => self.depth = Some(number(text, 1, MAX_DEPTH.into())?),
            "bidir" => options.bidir = flag(text)?,
            "size" => (options.sizes, self.has_size) = (Sizes::parse(text)?, true),
            "iters" => self.iters = Some(number(text, 1, MAX_ROUNDS)?),
            "duration" => self.duration = Some(number(text, 1, MAX_SECONDS)?),
            "warmup" => options.warmup = Some(number(text, 0, MAX_ROUNDS)?),
            "timeout" => options.timeout = number(text, 1, 3600)?,
            "poll" => options.poll = choice(text)?,
            "cq" => self.cq = Some(choice(text)?),
            "cpu" => {
                let (own, other) = values::cpus(text)?;
                (options.cpu, options.loopback_cpu) = (Some(own), other);
            }
            "dev" => options.dev = Some(values::device(text)?),
            "ib_port" => options.ib_port = Some(number(text, 1, 255)?),
            "src_ip" => options.src_ip = Some(address(text)?),
            "tos" => options.tos = Some(number(text, 0, 255)?),
            "inline" => options.inline = Some(number(text, 0, 1024)?),
            "gid_index" => options.gid_index = Some(number(text, 0, 255)?),
            "mtu" => options.mtu = Some(values::mtu(text)?),
            "sl" => options.sl = Some(number(text, 0, 15)?),
            "stack_check" => options.stack_check = flag(text)?,
            "verify" => options.verify = flag(text)?,
            "allow" => options.allow = AllowList::parse(text)?,
            "protocol" => options.protocol = choice(text)?,
            "background" => options.background = flag(text)?,
            "max_clients" => options.limits.clients = number(text, 1, 4096)?,
            "max_memory" => options.limits.memory = values::memory(text)?,
            "max_duration" => options.limits.seconds = number(text, 1, MAX_SECONDS)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn finish(self) -> Result<Options, &'static str> {
        let mut options = self.options;
        options.length = match (self.iters, self.duration) {
            (Some(_), Some(_)) => {
                return Err("iters and duration both say how long to measure; give one")
            }
            (Some(iters), None) => Length::Iters(iters),
            (None, Some(seconds)) => Length::Seconds(seconds),
            (None, None) => options.length,
        };
        if options.op.is_atomic() && !self.has_size {
            options.sizes = Sizes::one(ATOMIC_SIZE);
        }
        if options.test == Test::Bw {
            options.depth = self.depth.unwrap_or(if options.verify { 1 } else { 128 });
        }
        let sleeps = options.poll == Poll::Event;
        options.cq = self.cq.unwrap_or(if sleeps {
            CqMode::Softirq
        } else {
            CqMode::Direct
        });
        conflict(&options).map_or(Ok(options), Err)
    }
}

fn conflict(options: &Options) -> Option<&'static str> {
    let bandwidth = options.test == Test::Bw;
    let native = options.protocol == Protocol::Native;
    let families = options.server_ip.zip(options.src_ip);
    let by_hand = options.gid_index.is_some() || options.mtu.is_some() || options.sl.is_some();
    let is_perftest_tool = options.qp == QpKind::Rc
        && !options.bidir
        && if bandwidth {
            options.op == Op::Write
        } else {
            !matches!(options.op, Op::WriteImm | Op::Reg)
        };
    let is_perftest_size = options.sizes.is_all() || options.sizes.iter().count() == 1;
    let rules = [
        (
            options.role == Some(Role::Client) && options.server_ip.is_none(),
            "role=client needs server_ip, the address to connect to",
        ),
        (
            families.is_some_and(|(server, source)| server.is_ipv4() != source.is_ipv4()),
            "src_ip and server_ip must both be IPv4 or both IPv6",
        ),
        (
            options.op.is_atomic() && options.sizes.iter().any(|size| size != ATOMIC_SIZE),
            "atomics work on 8 bytes; leave out size",
        ),
        (options.qp == QpKind::Ud && options.op != Op::Send, "qp=ud carries only sends; add op=send"),
        (
            bandwidth && (options.op.is_atomic() || options.op == Op::Reg),
            "test=bw takes op=write, write_imm, send or read",
        ),
        (options.bidir && !bandwidth, "bidir=1 is for bandwidth; add test=bw"),
        (
            options.verify && (options.bidir || options.depth > 1),
            "verify=1 checks one message at a time; leave out depth and bidir",
        ),
        (
            options.poll == Poll::Event && options.cq == CqMode::Direct,
            "poll=event needs someone to wake it; give cq=softirq or cq=workqueue",
        ),
        (
            options.loopback_cpu.is_some() && options.role != Some(Role::Loopback),
            "cpu=A,B is for the two ends of role=loopback; give one CPU",
        ),
        (
            by_hand && options.protocol != Protocol::Perftest,
            "gid_index, mtu and sl are for protocol=perftest; otherwise rdma_cm takes them from the route",
        ),
        (
            !native && options.role == Some(Role::Loopback),
            "role=loopback has no perftest end; give role=client or role=server",
        ),
        (
            !native && !is_perftest_tool,
            "perftest's protocol covers op=write, send, read, fetch_add and cmp_swap with test=lat, and op=write with test=bw, all on qp=rc and one way",
        ),
        (
            !native && (!matches!(options.length, Length::Iters(5..)) || !is_perftest_size),
            "perftest runs one size or size=all, for iters of at least 5; give the same as its -s or -a and -n",
        ),
        (
            !native && options.op == Op::Write && !bandwidth && options.poll == Poll::Event,
            "perftest's writes bring no completion to wake on; leave out poll=event",
        ),
        (
            !native && options.verify, "perftest does not fill its payloads; verify=1 needs protocol=native"),
    ];
    rules.iter().find(|rule| rule.0).map(|rule| rule.1)
}
