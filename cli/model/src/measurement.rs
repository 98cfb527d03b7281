//! One `result` line as data. The JSON keys are the keys of the kernel log.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::ensure;
use ib_rdma_lat::logic::options::{Op, QpKind, Test};
use rdmalat_term::units::BYTES_PER_GBIT;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Distribution, Interval, Metric, Spike, Word};

/// More microseconds than 64 bits of nanoseconds hold.
pub(crate) const ABSURD: f64 = 2e19;

/// Which program measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tester {
    /// `ib_rdma_lat.ko`.
    #[default]
    Kernel,
    /// `rdmalat --user`.
    User,
    /// One of perftest's tools.
    Perftest,
}

impl fmt::Display for Tester {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One of the slowest rounds of a latency test.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlowRound {
    /// Which round it was.
    pub round: u64,
    /// How long it took.
    pub latency_us: f64,
    /// When it was, from the start of the measurement.
    pub at_us: f64,
}

/// What was measured at one size. A figure that its source does not give is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// Who measured.
    #[serde(default)]
    pub engine: Tester,
    /// Latency or bandwidth.
    pub test: Word<Test>,
    /// The operation; empty for a perftest table without its heading.
    #[serde(default)]
    pub op: Word<Op>,
    /// The transport service; empty if unknown.
    #[serde(default)]
    pub qp: Word<QpKind>,
    /// Bytes in a message.
    pub size: u64,
    /// Rounds measured.
    #[serde(default)]
    pub iters: u64,
    /// The fastest round.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_us: Option<f64>,
    /// The median.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p50_us: Option<f64>,
    /// The arithmetic mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_us: Option<f64>,
    /// The 99th percentile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p99_us: Option<f64>,
    /// The 99.9th percentile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p999_us: Option<f64>,
    /// The slowest round.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_us: Option<f64>,
    /// The standard deviation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdev_us: Option<f64>,
    /// Payload bandwidth in 10^9 bits per second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gbit_s: Option<f64>,
    /// Messages per second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub msg_s: Option<u64>,
    /// The run was stopped, or failed, before it had measured all its rounds.
    #[serde(default)]
    pub partial: bool,
    /// Every other key of the line, so that a newer module's keys are kept.
    #[serde(flatten)]
    pub details: Map<String, Value>,
    /// The slowest rounds, worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slowest: Vec<SlowRound>,
    /// The port's retransmit and error counters that moved, and by how much; `None` if unknown.
    pub counters: Option<BTreeMap<String, u64>>,
    /// Every sample. Kernel logs and perftest do not give it.
    #[serde(default, skip_serializing_if = "Distribution::is_empty")]
    pub histogram_ns: Distribution,
    /// Its course, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub intervals: Vec<Interval>,
    /// The worst spikes, in order of time. [`Measurement::spike_count`] counts the others too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spikes: Vec<Spike>,
}

impl Measurement {
    /// Refuses what no tester writes, so that tables and plots need not expect it.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        ensure!(self.size > 0, "a result has size 0");
        ensure!(
            matches!(self.test, Word::Known(_)),
            "a result has test={}; expected lat or bw",
            self.test
        );
        ensure!(
            self.metrics()
                .iter()
                .any(|metric| metric.of(self).is_some()),
            "the result for size {} has no figures",
            self.size
        );
        for metric in Metric::all() {
            if let Some(value) = metric.of(self) {
                let key = metric.key();
                ensure!((0.0..ABSURD).contains(&value), "{key} cannot be {value}");
            }
        }
        self.intervals.iter().try_for_each(Interval::check)?;
        self.spikes.iter().try_for_each(Spike::check)
    }

    /// Whether this is a latency test.
    pub fn is_latency(&self) -> bool {
        self.test == Test::Lat
    }

    /// The figures that this kind of test has.
    pub fn metrics(&self) -> &'static [Metric] {
        if self.is_latency() {
            &Metric::LATENCY
        } else {
            &Metric::BANDWIDTH
        }
    }

    /// How many rounds were timed.
    pub fn samples(&self) -> u64 {
        let samples = self.details.get("samples").and_then(Value::as_u64);
        samples.unwrap_or(self.iters)
    }

    /// A stream's rate, from whichever of its figures has more significant digits. `msg_s` is
    /// a whole number; `gbit_s` has three decimals, and at least three digits.
    pub fn messages_per_second(&self) -> Option<f64> {
        let size = self.size.max(1) as f64;
        match self.msg_s {
            Some(rate @ 100..) if size < BYTES_PER_GBIT / 1000.0 => Some(rate as f64),
            rate => (self.gbit_s.map(|gbit_s| gbit_s * BYTES_PER_GBIT / size))
                .or(rate.map(|rate| rate as f64)),
        }
    }

    /// One of the other keys, such as `dev` or `mtu`, as text.
    pub fn detail(&self, key: &str) -> Option<String> {
        self.details.get(key).map(plain_text)
    }

    /// One of the other keys, if it is a small whole number.
    pub fn number(&self, key: &str) -> Option<u32> {
        self.details.get(key)?.as_u64()?.try_into().ok()
    }

    /// One of the other keys, if it is a time or a rate that a tester could have written.
    pub fn amount(&self, key: &str) -> Option<f64> {
        let value = self.details.get(key)?.as_f64();
        value.filter(|value| (0.0..ABSURD).contains(value))
    }

    /// Adds one of the other keys.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.details.insert(key.to_owned(), value.into());
    }

    /// The counters that moved, as `completer_retry_err +2`; empty if none is known to have.
    pub fn moved_counters(&self) -> String {
        in_words(self.counters.as_ref())
    }

    /// How many spikes it had, kept or not.
    pub fn spike_count(&self) -> usize {
        let counted = self.amount("spike_count").unwrap_or(0.0) as usize;
        counted.max(self.spikes.len())
    }

    /// Whether both ends sent at once.
    pub fn is_bidirectional(&self) -> bool {
        self.detail("bidir").is_some_and(|value| value != "0")
    }
}

pub(crate) fn in_words(counters: Option<&BTreeMap<String, u64>>) -> String {
    let counters = counters.into_iter().flatten();
    let moved = counters.map(|(name, change)| format!("{name} +{change}"));
    Vec::from_iter(moved).join(", ")
}

/// A JSON value without the quotes of a string.
pub fn plain_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
