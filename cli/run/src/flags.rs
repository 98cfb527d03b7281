//! The flags that mirror the module's parameters, under its names and under perftest's.
//!
//! Their values stay text here: the library's parser judges them, as it does in the module.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::builder::{BoolishValueParser, PossibleValuesParser};
use ib_rdma_lat::logic::options::{Choice, CqMode, Op, Poll, Protocol, QpKind, Test};
use rdmalat_measure::{Engine, Loaded, Loader, OptionLine};

use crate::stderr::{complain, say};

fn words<C: Choice>() -> PossibleValuesParser {
    PossibleValuesParser::new(C::WORDS)
}

/// Adds each field that was given to an option line, under the field's name.
macro_rules! with_fields {
    ($line:expr, $flags:expr, $($field:ident),*) => {{
        let mut line = $line;
        $(if let Some(value) = &$flags.$field {
            line = line.with(stringify!($field), value);
        })*
        line
    }};
}
pub(crate) use with_fields;

/// What to measure. A native server learns this from each client.
#[derive(clap::Args)]
#[command(next_help_heading = "What to measure")]
pub(crate) struct TestFlags {
    /// The operation [default: write]
    #[arg(long, value_parser = words::<Op>())]
    op: Option<String>,
    /// Latency or bandwidth [default: lat]
    #[arg(long, value_parser = words::<Test>())]
    test: Option<String>,
    /// Connected, or datagrams with --op send [default: rc]
    #[arg(short = 'c', long, alias = "connection", ignore_case = true, value_parser = words::<QpKind>())]
    qp: Option<String>,
    /// Bytes in a message, up to 8M; a list such as 2,64,4k; or all [default: 2]
    #[arg(short, long, value_name = "BYTES")]
    size: Option<String>,
    /// Short for --size all: 2 to 8M, doubling
    #[arg(short, long)]
    all: bool,
    /// Rounds to measure at each size [default: 1000]
    #[arg(short = 'n', long, value_name = "COUNT")]
    iters: Option<String>,
    /// Seconds to measure at each size, in place of --iters
    #[arg(short = 'D', long, value_name = "SECONDS")]
    duration: Option<String>,
    /// Rounds before measuring
    #[arg(long, value_name = "COUNT")]
    warmup: Option<String>,
    /// Requests in flight with --test bw [default: 128]
    #[arg(short = 't', long, alias = "tx-depth", value_name = "COUNT")]
    depth: Option<String>,
    /// Send both ways at once with --test bw
    #[arg(short, long, alias = "bidirectional", value_name = "0|1", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    bidir: Option<String>,
    /// Check every payload
    #[arg(long, value_name = "0|1", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    verify: Option<String>,
}

impl TestFlags {
    pub(crate) fn add_to(&self, line: OptionLine) -> OptionLine {
        let mut line = with_fields!(
            line, self, op, test, size, iters, duration, warmup, depth, bidir, verify
        );
        if let Some(qp) = &self.qp {
            line = line.with("qp", qp.to_lowercase());
        }
        // As in perftest, -a outranks -s.
        if self.all {
            line.with("size", "all")
        } else {
            line
        }
    }
}

/// The settings of this end of a connection.
#[derive(clap::Args)]
#[command(next_help_heading = "This end")]
pub(crate) struct EndFlags {
    /// The server's port [default: 18515]
    #[arg(short, long)]
    port: Option<String>,
    /// The RDMA device [default: by the route]
    #[arg(short, long, alias = "ib-dev", value_name = "NAME")]
    dev: Option<String>,
    /// The device's port
    #[arg(short, long, alias = "ib_port", value_name = "NUMBER")]
    ib_port: Option<String>,
    /// The address to send from
    #[arg(long, aliases = ["src_ip", "bind_source_ip"], value_name = "ADDRESS")]
    src_ip: Option<String>,
    /// The traffic class, 0 to 255
    #[arg(short = 'T', long, visible_alias = "tclass", value_name = "NUMBER")]
    tos: Option<String>,
    /// The largest payload to send inline
    #[arg(short = 'I', long, alias = "inline_size", value_name = "BYTES")]
    inline: Option<String>,
    /// The GID to send from
    #[arg(short = 'x', long, alias = "gid_index", value_name = "INDEX")]
    gid_index: Option<String>,
    /// The path MTU with --protocol perftest; otherwise the route sets it
    #[arg(short, long, value_name = "BYTES")]
    mtu: Option<String>,
    /// The service level with --protocol perftest; otherwise the route sets it
    #[arg(short = 'S', long, value_name = "LEVEL")]
    sl: Option<String>,
    /// How to wait [default: auto]
    #[arg(long, value_parser = words::<Poll>())]
    poll: Option<String>,
    /// Who handles completions in the kernel [default: direct]
    #[arg(long, value_parser = words::<CqMode>())]
    cq: Option<String>,
    /// The CPU to pin to; A,B for the two ends of a loopback
    #[arg(long)]
    cpu: Option<String>,
    /// Seconds without progress before a run fails [default: 10]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<String>,
    /// What the other end speaks [default: native]
    #[arg(long, value_parser = words::<Protocol>())]
    protocol: Option<String>,
    /// Connect through rdma_cm: the native protocol always does, and perftest becomes perftest_cm
    #[arg(short = 'R', long, alias = "rdma_cm")]
    rdma_cm: bool,
    /// Taken for perftest's sake; timing here does not rest on the CPU's frequency
    #[arg(short = 'F', long = "CPU-freq")]
    cpu_freq: bool,
}

impl EndFlags {
    pub(crate) fn add_to(&self, line: OptionLine) -> OptionLine {
        let line = with_fields!(
            line, self, port, dev, ib_port, src_ip, tos, inline, gid_index, mtu, sl, poll, cq, cpu,
            timeout, protocol
        );
        if self.rdma_cm && line.get("protocol") == Some("perftest") {
            line.with("protocol", Protocol::PerftestCm)
        } else {
            line
        }
    }
}

/// Which engine runs, and how the module gets loaded.
#[derive(clap::Args)]
#[command(next_help_heading = "Kernel or user space")]
pub(crate) struct EngineFlags {
    /// Run in user space over libibverbs: needs neither the module nor root
    #[arg(long)]
    user: bool,
    /// Load this file if the module is not loaded [default: modprobe finds it]
    #[arg(long, value_name = "FILE")]
    module: Option<PathBuf>,
    /// 0 loads the module even if ib_core is not the one it was built for
    #[arg(long, alias = "stack_check", value_name = "0|1", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    stack_check: Option<bool>,
    /// Unload the module at the end, if this command loaded it
    #[arg(long)]
    unload: bool,
}

impl EngineFlags {
    pub(crate) fn engine(&self) -> anyhow::Result<Engine> {
        if self.user {
            return Ok(Engine::User);
        }
        if let Some(file) = &self.module {
            let found = file
                .metadata()
                .with_context(|| format!("cannot read --module {}", file.display()))?;
            ensure!(
                found.is_file(),
                "--module {} is not a file; name ib_rdma_lat.ko itself",
                file.display()
            );
        }
        let loader = Loader {
            file: self.module.clone(),
            stack_check: self.stack_check.unwrap_or(true),
        };
        if loader.is_outdated() {
            say(
                "using the ib_rdma_lat that is loaded, which is another build than --module; `rmmod ib_rdma_lat` changes that",
            );
        }
        Ok(Engine::Kernel(loader))
    }

    /// Leaves the machine as the flags ask.
    pub(crate) fn clean_up(&self, loaded: Loaded) {
        if let Some(Err(failure)) = self.unload.then(|| loaded.undo()) {
            complain(&failure);
        }
    }
}
