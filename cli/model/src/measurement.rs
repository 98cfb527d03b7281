//! One `result` or `error` line as data. The JSON keys are the keys of the kernel log.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Distribution, Metric};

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

impl Tester {
    /// Its name in JSON and in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::User => "user",
            Self::Perftest => "perftest",
        }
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
    /// `lat` or `bw`.
    pub test: String,
    /// The operation; empty for a perftest table without its heading.
    #[serde(default)]
    pub op: String,
    /// `rc` or `ud`; empty if unknown.
    #[serde(default)]
    pub qp: String,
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
    /// The run was stopped before it had measured all its rounds.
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
}

impl Measurement {
    /// Builds it from the fields of a `result` line.
    pub fn from_fields<'a>(
        fields: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> anyhow::Result<Self> {
        let (mut plain, mut slowest, mut counters) = (Vec::new(), Vec::new(), None);
        let mut partial = false;
        for (key, value) in fields {
            let unreadable = || format!("{key}={value} is unreadable");
            match key {
                "partial" => partial = value != "0",
                "slowest" => slowest = list(value, slow_round).with_context(unreadable)?,
                "counters" if value == "unknown" => {}
                "counters" => counters = Some(list(value, counter).with_context(unreadable)?),
                _ => plain.push((key, value)),
            }
        }
        let plain = typed_fields(plain);
        for metric in Metric::LATENCY.into_iter().chain(Metric::BANDWIDTH) {
            if let Some(Value::String(text)) = plain.get(metric.key()) {
                bail!("{}={text} is not a number", metric.key());
            }
        }
        let result = Self {
            partial,
            slowest,
            counters,
            ..serde_json::from_value(Value::Object(plain))?
        };
        result.check()?;
        Ok(result)
    }

    /// Refuses what no tester writes, so that tables and plots need not expect it.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        /// More microseconds than 64 bits of nanoseconds hold.
        const ABSURD: f64 = 2e19;
        ensure!(self.size > 0, "a result has size 0");
        ensure!(
            matches!(self.test.as_str(), "lat" | "bw"),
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
        for metric in Metric::LATENCY.into_iter().chain(Metric::BANDWIDTH) {
            if let Some(value) = metric.of(self) {
                let key = metric.key();
                ensure!((0.0..ABSURD).contains(&value), "{key} cannot be {value}");
            }
        }
        Ok(())
    }

    /// Whether this is a latency test.
    pub fn is_latency(&self) -> bool {
        self.test == "lat"
    }

    /// The figures that this kind of test has.
    pub fn metrics(&self) -> &'static [Metric] {
        if self.is_latency() {
            &Metric::LATENCY
        } else {
            &Metric::BANDWIDTH
        }
    }

    /// One of the other keys, such as `dev` or `mtu`, as text.
    pub fn detail(&self, key: &str) -> Option<String> {
        self.details.get(key).map(plain_text)
    }

    /// The counters that moved, as `completer_retry_err +2`; empty if none is known to have.
    pub fn moved_counters(&self) -> String {
        let counters = self.counters.iter().flatten();
        let moved: Vec<_> = counters
            .map(|(name, change)| format!("{name} +{change}"))
            .collect();
        moved.join(", ")
    }

    /// Whether both ends sent at once.
    pub fn is_bidirectional(&self) -> bool {
        self.detail("bidir").is_some_and(|value| value != "0")
    }
}

/// A JSON value without the quotes of a string.
pub fn plain_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// A line's fields as a JSON object, with numbers as numbers.
pub fn typed_fields<'a>(
    fields: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Map<String, Value> {
    /// Text even when it looks like a number: a device may be called `0`.
    const NAMES: [&str; 3] = ["dev", "msg", "peer"];
    let typed = |key: &str, value: &str| match value.parse() {
        Ok(number) if !NAMES.contains(&key) => Value::Number(number),
        _ => Value::from(value),
    };
    fields
        .into_iter()
        .map(|(key, value)| (key.to_owned(), typed(key, value)))
        .collect()
}

fn list<T, All: FromIterator<T>>(text: &str, item: fn(&str) -> Option<T>) -> Option<All> {
    text.split(',')
        .filter(|part| !matches!(*part, "" | "none"))
        .map(item)
        .collect()
}

fn slow_round(text: &str) -> Option<SlowRound> {
    let (round, times) = text.split_once(':')?;
    let (latency, at) = times.split_once('@')?;
    let time = |text: &str| text.parse().ok().filter(|time: &f64| time.is_finite());
    Some(SlowRound {
        round: round.parse().ok()?,
        latency_us: time(latency)?,
        at_us: time(at)?,
    })
}

fn counter(text: &str) -> Option<(String, u64)> {
    let (name, change) = text.rsplit_once(':')?;
    Some((name.to_owned(), change.parse().ok()?))
}

/// Why a run failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    /// The module's stage, or `load` when the engine could not be started.
    pub stage: String,
    /// The errno's name, such as `ECONNREFUSED`.
    pub errno: String,
    /// The cause and, where known, the fix. It may have several lines.
    pub msg: String,
}

impl Failure {
    /// A failure that `rdmalat` itself found.
    pub fn new(stage: &str, errno: &str, msg: impl Into<String>) -> Self {
        Self {
            stage: stage.to_owned(),
            errno: errno.to_owned(),
            msg: msg.into(),
        }
    }

    /// Builds it from the fields of an `error` line.
    pub fn from_fields<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut failure = Self::default();
        for (key, value) in fields {
            match key {
                "stage" => failure.stage = value.to_owned(),
                "errno" => failure.errno = value.to_owned(),
                "msg" => failure.msg = value.to_owned(),
                _ => {}
            }
        }
        failure
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed ({}): {}", self.stage, self.errno, self.msg)
    }
}

impl std::error::Error for Failure {}
