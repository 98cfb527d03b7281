//! What latency is normal in this cluster, and which pairs fall outside it.

use serde::Serialize;

use crate::results::{Latency, Pair, Results};

/// How far above the typical latency a pair may be. A slow pair exceeds both bounds.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// A multiple of the typical median.
    pub factor: f64,
    /// Microseconds above the typical median.
    pub margin_us: f64,
}

/// How a pair did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    /// It works, within the norm.
    Good,
    /// It works, above the norm.
    Slow,
    /// It never worked.
    Failed,
}

/// The normal latency of one kind of pair.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Norm {
    /// How many of the two ends run in user space.
    pub user_ends: usize,
    /// The median latency of a typical pair.
    pub typical_us: f64,
    /// A pair whose median is above this is slow.
    pub limit_us: f64,
}

/// A norm for each kind of pair: kernel to kernel, mixed, and user space to user space.
#[derive(Clone, Copy, Debug, Default)]
pub struct Norms([Option<Norm>; 3]);

impl Norms {
    /// Learns the norms from the results themselves.
    pub fn of(results: &Results, tolerance: Tolerance) -> Self {
        Self([0, 1, 2].map(|user_ends| {
            let typical_us = typical(results, user_ends, |latency| latency.p50_us)?;
            // A median within the jitter of a healthy pair says nothing.
            let jitter_us = typical(results, user_ends, |latency| latency.p99_us)?;
            let limit_us = (typical_us * tolerance.factor)
                .max(typical_us + tolerance.margin_us)
                .max(jitter_us);
            Some(Norm {
                user_ends,
                typical_us,
                limit_us,
            })
        }))
    }

    /// The norms that have pairs.
    pub fn all(&self) -> impl Iterator<Item = Norm> {
        self.0.into_iter().flatten()
    }

    /// The norm that `pair` is held to.
    pub fn norm(&self, results: &Results, pair: &Pair) -> Option<Norm> {
        self.0[results.user_ends(pair.ends)]
    }

    /// Holds `pair` to its norm.
    pub fn grade(&self, results: &Results, pair: &Pair) -> Grade {
        match (&pair.best, self.norm(results, pair)) {
            (Err(_), _) => Grade::Failed,
            (Ok(latency), Some(norm)) if latency.p50_us > norm.limit_us && !pair.cleared => {
                Grade::Slow
            }
            _ => Grade::Good,
        }
    }
}

/// The median over nodes of each node's median. One slow node of four is in half the pairs, and
/// would drag a plain median over pairs along.
fn typical(results: &Results, user_ends: usize, figure: fn(&Latency) -> f64) -> Option<f64> {
    let mut by_node = vec![Vec::new(); results.modes().len()];
    for pair in results.pairs() {
        match &pair.best {
            Ok(latency) if results.user_ends(pair.ends) == user_ends => {
                for node in pair.ends {
                    by_node[node].push(figure(latency));
                }
            }
            _ => {}
        }
    }
    lower_median(by_node.into_iter().filter_map(lower_median))
}

/// The middle value, or the lower of the two.
pub fn lower_median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
