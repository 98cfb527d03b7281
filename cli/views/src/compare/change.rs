//! One figure in A and in B: its change, its noise and what it amounts to.

use rdmalat_model::Metric;
use rdmalat_model::series::Repeats;
use serde::{Serialize, Serializer};

use super::noise::{self, Scatter};

/// The most that `--repeat` takes.
const MAX_REPEATS: usize = 10_000;

/// What a change amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Beyond the noise, and faster.
    Better,
    /// Beyond the noise, and slower.
    Worse,
    /// Repeated runs scatter by as much.
    WithinNoise,
    /// There are too few runs to know the noise.
    Unknown,
    /// Over the limit and within the noise, or from too few samples.
    Inconclusive,
}

/// One figure at one size, in A and in B.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// Bytes in a message.
    pub size: u64,
    /// Which figure.
    #[serde(serialize_with = "metric_key")]
    pub metric: Metric,
    /// The geometric mean over A's runs; for `min` and `max`, the extreme of all samples.
    pub a: f64,
    /// The same for B.
    pub b: f64,
    /// How many runs A has.
    pub runs_a: usize,
    /// How many runs B has.
    pub runs_b: usize,
    /// From A to B.
    pub change_percent: f64,
    /// The largest change in that direction that would still be noise.
    pub noise_percent: Option<f64>,
    /// What the change amounts to.
    pub verdict: Verdict,
    /// It is worse by more than the allowed regression.
    pub regression: bool,
    /// If it is inconclusive, about how many runs a side would settle it; `None` if none would.
    pub repeats_needed: Option<usize>,
    /// How many samples the figure needs, if a run has fewer.
    pub samples_needed: Option<u64>,
    #[serde(skip)]
    ratio: f64,
    #[serde(skip)]
    scatter: Option<Scatter>,
    /// Both sides hold the very same runs, so no noise lies between them.
    #[serde(skip)]
    is_against_itself: bool,
}

fn metric_key<S: Serializer>(metric: &Metric, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(metric.key())
}

impl Change {
    pub(super) fn new(size: u64, metric: Metric, in_a: &Repeats, in_b: &Repeats) -> Option<Self> {
        let (values_a, values_b) = (in_a.values(metric), in_b.values(metric));
        let is_extreme = matches!(metric, Metric::Min | Metric::Max);
        let (mut a, mut b) = (in_a.figure(metric)?, in_b.figure(metric)?);
        if !is_extreme {
            (a, b) = (noise::centre(&values_a), noise::centre(&values_b));
        }
        let ratio = noise::ratio(a, b);
        let scatter = Scatter::of(&values_a, &values_b, is_extreme);
        let factor = scatter.map(Scatter::factor);
        let verdict = match factor {
            None => Verdict::Unknown,
            Some(factor) if is_noise(ratio, factor) => Verdict::WithinNoise,
            Some(_) if (b > a) == metric.is_latency() => Verdict::Worse,
            Some(_) => Verdict::Better,
        };
        // Six decimals, or six digits of a slow stream's rate.
        let round = |value: f64| {
            let scale = 10f64.powf((5.0 - value.log10().floor()).clamp(6.0, 20.0));
            (value * scale).round() / scale
        };
        let mut results = in_a.results().iter().chain(in_b.results());
        Some(Self {
            size,
            metric,
            a: round(a),
            b: round(b),
            runs_a: values_a.len(),
            runs_b: values_b.len(),
            change_percent: percent(ratio),
            noise_percent: factor
                .map(|factor| percent(if b >= a { factor } else { 1.0 / factor }).abs()),
            verdict,
            regression: false,
            repeats_needed: None,
            samples_needed: results.find_map(|result| metric.unmet_need(result)),
            ratio,
            scatter,
            is_against_itself: in_a.results() == in_b.results(),
        })
    }

    /// Finds it within `limit` percent for the worse, a regression, or inconclusive.
    pub(super) fn judge(&mut self, limit: f64) {
        // Where the noise is unknown, the percentage alone decides.
        let factor = self.scatter.map_or(1.0, Scatter::factor);
        self.regression = self.is_regression(limit, factor);
        let is_within = self.loss_percent() <= limit && self.samples_needed.is_none();
        if self.regression || is_within || self.is_against_itself {
            return;
        }
        self.verdict = Verdict::Inconclusive;
        if let (Some(scatter), None) = (self.scatter, self.samples_needed) {
            let mut more = self.runs_a.min(self.runs_b) + 1..=MAX_REPEATS;
            self.repeats_needed = more
                .find(|&repeats| self.is_regression(limit, scatter.with_runs(repeats).factor()));
        }
    }

    fn is_regression(&self, limit: f64, noise: f64) -> bool {
        self.loss_percent() > limit && !is_noise(self.ratio, noise)
    }

    /// By how much B is worse than A.
    fn loss_percent(&self) -> f64 {
        if self.metric.is_latency() {
            self.change_percent
        } else {
            -self.change_percent
        }
    }
}

fn is_noise(ratio: f64, factor: f64) -> bool {
    // The margin keeps rounding in the logarithms from counting as a change.
    ratio.max(ratio.recip()) <= factor + 1e-9
}

fn percent(ratio: f64) -> f64 {
    ((ratio - 1.0) * 1e4).round() / 100.0
}
