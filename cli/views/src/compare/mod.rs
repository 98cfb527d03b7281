//! The change from one set of results to another, for each size and figure.

mod change;
mod noise;
mod notes;
mod show;

use itertools::{Itertools, iproduct};
use rdmalat_model::Metric;
use rdmalat_model::series::{Series, traits};
use rdmalat_term::units;
use serde::Serialize;

pub use change::{Change, Verdict};
use noise::MIN_RUNS;
use notes::notes;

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
    /// Why the two may not be alike: options and settings that differ, runs that were cut short.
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
                Some(in_b) => {
                    if in_a.has_whole() && !in_b.has_whole() {
                        self.only_in_a.push(format!("{}, to its end", at(a, size)));
                    }
                    let change = |&metric| Change::new(size, metric, in_a, &in_b);
                    changes.extend(metrics.iter().filter_map(change));
                }
                None => self.only_in_a.push(at(a, size)),
            }
        }
        self.only_in_b
            .extend(sizes_b.into_keys().map(|size| at(b, size)));
        if changes.is_empty() {
            return;
        }
        self.notes = self.notes.drain(..).chain(notes(a, b)).unique().collect();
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

    /// Holds the changes in `metrics` to a limit of `percent` for the worse.
    pub fn judge(&mut self, percent: f64, metrics: &[Metric]) {
        let changes = self.pairs.iter_mut().flat_map(|pair| &mut pair.changes);
        for change in changes.filter(|change| metrics.contains(&change.metric)) {
            change.judge(percent);
        }
    }
}

/// Pairs of indices, the most alike first. Different operations are paired only when each side
/// has one series of that kind, since then nothing else can be meant.
fn partners(a: &[Series], b: &[Series]) -> Vec<(usize, usize)> {
    let is_alone = |series: &Series, all: &[Series]| {
        let is_akin = |other: &&Series| other.is_latency() == series.is_latency();
        all.iter().filter(is_akin).count() == 1
    };
    let mut candidates = Vec::new();
    for ((in_a, left), (in_b, right)) in iproduct!(a.iter().enumerate(), b.iter().enumerate()) {
        let (x, y) = (left.first(), right.first());
        let same_test = left.is_latency() == right.is_latency();
        let same_op = (&x.op, &x.qp) == (&y.op, &y.qp);
        if same_test && (same_op || (is_alone(left, a) && is_alone(right, b))) {
            let pairs = traits(x).into_iter().zip(traits(y));
            candidates.push((pairs.filter(|(x, y)| x != y).count(), in_a, in_b));
        }
    }
    let mut chosen: Vec<(usize, usize)> = Vec::new();
    for (_, in_a, in_b) in candidates.into_iter().sorted() {
        if chosen.iter().all(|&(x, y)| x != in_a && y != in_b) {
            chosen.push((in_a, in_b));
        }
    }
    chosen.sort_unstable();
    chosen
}

fn unpaired(all: &[Series], paired: &[usize]) -> Vec<String> {
    let left_over = (0..all.len()).filter(|index| !paired.contains(index));
    let describe = |series: &Series| format!("{} ({})", series.title(), series.conditions());
    left_over.map(|index| describe(&all[index])).collect()
}
