//! The change from one set of results to another, for each size and figure.

mod noise;
mod show;

use rdmalat_model::Metric;
use rdmalat_model::series::{Repeats, Series, traits};
use rdmalat_term::units;
use serde::{Serialize, Serializer};

use noise::MIN_RUNS;

/// The figures that a comparison shows unless it is told others.
pub const USUAL_METRICS: [Metric; 7] = [
    Metric::Min,
    Metric::P50,
    Metric::Mean,
    Metric::P99,
    Metric::P999,
    Metric::Max,
    Metric::Gbit,
];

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
}

/// One figure at one size, in A and in B.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// Bytes in a message.
    pub size: u64,
    /// Which figure.
    #[serde(serialize_with = "metric_key")]
    pub metric: Metric,
    /// The geometric mean over A's runs.
    pub a: f64,
    /// The geometric mean over B's runs.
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
}

fn metric_key<S: Serializer>(metric: &Metric, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(metric.key())
}

/// Two series and their changes.
#[derive(Debug, Serialize)]
pub struct Pair {
    /// What was tested.
    pub title: String,
    /// How and where A ran.
    pub conditions_a: String,
    /// How and where B ran.
    pub conditions_b: String,
    /// By size, then by figure.
    pub changes: Vec<Change>,
}

/// Everything that two sets of results can be compared in.
#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    /// A's name.
    pub a: String,
    /// B's name.
    pub b: String,
    /// The series that both have.
    pub pairs: Vec<Pair>,
    /// What A has and B lacks.
    pub only_in_a: Vec<String>,
    /// What B has and A lacks.
    pub only_in_b: Vec<String>,
    /// Why the two may not be alike: settings that differ, runs that were cut short.
    pub notes: Vec<String>,
}

impl Comparison {
    /// Compares the `metrics` of each series in `a` with the most similar one in `b`.
    pub fn new(names: [&str; 2], a: &[Series], b: &[Series], metrics: &[Metric]) -> Self {
        let mut comparison = Self {
            a: names[0].to_owned(),
            b: names[1].to_owned(),
            ..Self::default()
        };
        let partners = partners(a, b);
        for &(in_a, in_b) in &partners {
            comparison.add(&a[in_a], &b[in_b], metrics);
        }
        let (paired_a, paired_b): (Vec<_>, Vec<_>) = partners.into_iter().unzip();
        comparison.only_in_a.extend(unpaired(a, &paired_a));
        comparison.only_in_b.extend(unpaired(b, &paired_b));
        comparison
    }

    fn add(&mut self, a: &Series, b: &Series, metrics: &[Metric]) {
        let (sizes_a, mut sizes_b) = (a.by_size(), b.by_size());
        let at = |series: &Series, size| format!("{} at {}", series.title(), units::bytes(size));
        let mut changes = Vec::new();
        for (&size, in_a) in &sizes_a {
            match sizes_b.remove(&size) {
                Some(in_b) => changes.extend(
                    metrics
                        .iter()
                        .filter_map(|&m| Change::new(size, m, in_a, &in_b)),
                ),
                None => self.only_in_a.push(at(a, size)),
            }
        }
        self.only_in_b
            .extend(sizes_b.into_keys().map(|size| at(b, size)));
        if changes.is_empty() {
            return;
        }
        for note in notes(a, b) {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        let title = match (a.title(), b.title()) {
            (first, second) if first == second => first,
            (first, second) => format!("{first} against {second}"),
        };
        self.pairs.push(Pair {
            title,
            conditions_a: a.conditions(),
            conditions_b: b.conditions(),
            changes,
        });
    }

    /// Every change of every pair.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.pairs.iter().flat_map(|pair| &pair.changes)
    }

    /// Marks the changes in `metrics` that are worse by more than `percent` and not known to be noise.
    pub fn mark_regressions(&mut self, percent: f64, metrics: &[Metric]) {
        for change in self.pairs.iter_mut().flat_map(|pair| &mut pair.changes) {
            change.regression = metrics.contains(&change.metric)
                && change.verdict != Verdict::WithinNoise
                && change.loss_percent() > percent;
        }
    }
}

/// Pairs of indices, the most alike first. Different operations are paired only when each side
/// has one series of that kind, since then nothing else can be meant.
fn partners(a: &[Series], b: &[Series]) -> Vec<(usize, usize)> {
    let is_alone = |series: &Series, all: &[Series]| {
        all.iter()
            .filter(|other| other.is_latency() == series.is_latency())
            .count()
            == 1
    };
    let mut candidates = Vec::new();
    for (in_a, left) in a.iter().enumerate() {
        for (in_b, right) in b.iter().enumerate() {
            let same_test = left.is_latency() == right.is_latency();
            let same_op =
                (&left.first().op, &left.first().qp) == (&right.first().op, &right.first().qp);
            if same_test && (same_op || (is_alone(left, a) && is_alone(right, b))) {
                let pairs = traits(left.first()).into_iter().zip(traits(right.first()));
                candidates.push((pairs.filter(|(x, y)| x != y).count(), in_a, in_b));
            }
        }
    }
    candidates.sort_unstable();
    let mut chosen: Vec<(usize, usize)> = Vec::new();
    for (_, in_a, in_b) in candidates {
        if chosen.iter().all(|&(x, y)| x != in_a && y != in_b) {
            chosen.push((in_a, in_b));
        }
    }
    chosen.sort_unstable();
    chosen
}

fn unpaired(all: &[Series], paired: &[usize]) -> Vec<String> {
    let left_over = all
        .iter()
        .enumerate()
        .filter(|(index, _)| !paired.contains(index));
    left_over
        .map(|(_, series)| format!("{} ({})", series.title(), series.conditions()))
        .collect()
}

fn notes(a: &Series, b: &Series) -> Vec<String> {
    let mut notes = Vec::new();
    let settings = a
        .source
        .run
        .setting
        .items()
        .into_iter()
        .zip(b.source.run.setting.items());
    for ((name, in_a), (_, in_b)) in settings {
        if let Some((in_a, in_b)) = in_a.zip(in_b).filter(|(x, y)| x != y) {
            notes.push(format!("{name} differs: {in_a} against {in_b}"));
        }
    }
    let measures = a.first().detail("measure").zip(b.first().detail("measure"));
    if measures.is_some_and(|(x, y)| x != y) {
        notes.push("one side times half a round trip, the other a whole one".to_owned());
    }
    if a.results
        .iter()
        .chain(&b.results)
        .any(|result| result.partial)
    {
        notes.push("some results come from runs that were stopped early".to_owned());
    }
    notes
}

impl Change {
    fn new(size: u64, metric: Metric, in_a: &Repeats, in_b: &Repeats) -> Option<Self> {
        let (values_a, values_b) = (in_a.values(metric), in_b.values(metric));
        if values_a.is_empty() || values_b.is_empty() {
            return None;
        }
        let (a, b) = (noise::centre(&values_a), noise::centre(&values_b));
        let factor = noise::factor(&values_a, &values_b);
        let verdict = match factor {
            None => Verdict::Unknown,
            // The margin keeps rounding in the logarithms from counting as a change.
            Some(factor) if (b / a).max(a / b) <= factor + 1e-9 => Verdict::WithinNoise,
            Some(_) if (b > a) == metric.is_latency() => Verdict::Worse,
            Some(_) => Verdict::Better,
        };
        let round = |value: f64| (value * 1e6).round() / 1e6;
        let percent = |ratio: f64| ((ratio - 1.0) * 1e4).round() / 100.0;
        Some(Self {
            size,
            metric,
            a: round(a),
            b: round(b),
            runs_a: values_a.len(),
            runs_b: values_b.len(),
            change_percent: percent(b / a),
            noise_percent: factor
                .map(|factor| percent(if b >= a { factor } else { 1.0 / factor }).abs()),
            verdict,
            regression: false,
        })
    }

    /// By how much B is worse than A; negative if it is better.
    fn loss_percent(&self) -> f64 {
        if self.metric.is_latency() {
            self.change_percent
        } else {
            -self.change_percent
        }
    }
}
