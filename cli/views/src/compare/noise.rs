//! Whether two sets of repeated runs differ by more than they scatter.
//!
//! The unit of evidence is a run, not a sample: samples within a run share its CPU placement and
//! cache state, so a test on samples finds every pair of runs different. Noise in timings grows
//! with the value, so this is Welch's t-test on logarithms.

/// Fewer runs a side say too little about their scatter.
pub const MIN_RUNS: usize = 3;

/// Stands in for a figure that was rounded to zero, which has no logarithm.
const TINY: f64 = 1e-9;

/// The mean and the variance of some values' logarithms.
#[derive(Clone, Copy, Debug)]
struct Logarithms {
    mean: f64,
    variance: f64,
    count: f64,
}

impl Logarithms {
    fn of(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let logarithms = values.iter().map(|value| value.max(TINY).ln());
        let mean = logarithms.clone().sum::<f64>() / count;
        let squares: f64 = logarithms.map(|value| (value - mean).powi(2)).sum();
        Self {
            mean,
            variance: squares / (count - 1.0),
            count,
        }
    }
}

/// The geometric mean, which is the centre that the test compares.
pub(super) fn centre(values: &[f64]) -> f64 {
    Logarithms::of(values).mean.exp()
}

/// `b` as a multiple of `a`.
pub(super) fn ratio(a: f64, b: f64) -> f64 {
    b.max(TINY) / a.max(TINY)
}

/// How the runs of the two sides scatter.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scatter {
    sides: [Logarithms; 2],
    /// An extreme comes from one run, so its noise does not average out over many.
    is_extreme: bool,
}

impl Scatter {
    /// `None` if there are too few runs to know it.
    pub(super) fn of(a: &[f64], b: &[f64], is_extreme: bool) -> Option<Self> {
        let sides = [a, b].map(Logarithms::of);
        (a.len().min(b.len()) >= MIN_RUNS).then_some(Self { sides, is_extreme })
    }

    /// The same scatter, had each side at least this many runs.
    pub(super) fn with_runs(mut self, runs: usize) -> Self {
        for side in &mut self.sides {
            side.count = side.count.max(runs as f64);
        }
        self
    }

    /// The factor, either way, that noise keeps the two figures within 95 times in 100.
    pub(super) fn factor(self) -> f64 {
        let (mut error, mut doubt) = (0.0, 0.0);
        for side in self.sides {
            let share = side.variance / if self.is_extreme { 1.0 } else { side.count };
            error += share;
            doubt += share.powi(2) / (side.count - 1.0);
        }
        (critical_t(error.powi(2) / doubt) * error.sqrt()).exp()
    }
}

/// Student's t for 95%, two-sided, by its expansion around the normal value in powers of
/// 1/`freedom`. From two degrees of freedom up it is within 1% of the exact value.
fn critical_t(freedom: f64) -> f64 {
    const TERMS: [f64; 5] = [1.959_964, 2.372_272, 2.822_499, 2.555_850, 1.589_534];
    // Runs without any scatter give 0/0, which `max` replaces too.
    let freedom = freedom.max(2.0);
    TERMS
        .iter()
        .rev()
        .fold(0.0, |sum, term| sum / freedom + term)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn factor(a: &[f64], b: &[f64]) -> Option<f64> {
        Scatter::of(a, b, false).map(Scatter::factor)
    }

    #[test]
    fn critical_values_match_the_printed_tables() {
        for (freedom, exact) in [(2.0, 4.303), (4.0, 2.776), (10.0, 2.228), (60.0, 2.000)] {
            assert!(
                (critical_t(freedom) / exact - 1.0).abs() < 0.01,
                "{freedom}"
            );
        }
    }

    /// How often two sets of five runs with 10% scatter are called different.
    fn share_called_different(true_ratio: f64) -> f64 {
        let mut random = fastrand::Rng::with_seed(7);
        let mut runs = |centre: f64| {
            let mut normal = || (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
            [(); 5].map(|()| centre * (0.1 * normal()).exp())
        };
        let differs = |_: &u32| {
            let (a, b) = (runs(10.0), runs(10.0 * true_ratio));
            (centre(&b) / centre(&a)).ln().abs() > factor(&a, &b).unwrap().ln()
        };
        (0..4000).filter(differs).count() as f64 / 4000.0
    }

    #[test]
    fn one_in_twenty_equal_pairs_is_called_different_and_a_real_change_is_found() {
        let false_alarms = share_called_different(1.0);
        assert!((0.03..0.06).contains(&false_alarms), "{false_alarms}");
        assert!(share_called_different(1.4) > 0.98);
    }

    #[test]
    fn two_runs_are_too_few_and_equal_runs_have_no_noise() {
        assert_eq!(factor(&[1.0, 2.0], &[1.0, 2.0, 3.0]), None);
        assert_eq!(factor(&[1.0; 3], &[1.0; 3]), Some(1.0));
    }
}
