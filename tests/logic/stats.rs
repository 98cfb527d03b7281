use ib_rdma_lat::logic::{
    stats::{Histogram, SlowRound, Slowest, Summary, BUCKETS},
    units::scale,
};
use proptest::prelude::*;

use crate::seeded;

fn summarise(samples: &[u64]) -> Summary {
    let mut counts = vec![0; BUCKETS];
    let mut histogram = Histogram::new(&mut counts).unwrap();
    samples.iter().for_each(|&sample| histogram.record(sample));
    histogram.summary()
}

/// Spread over every order of magnitude up to an hour.
fn nanoseconds() -> impl Strategy<Value = u64> {
    (1u32..42).prop_flat_map(|bits| 0..1u64 << bits)
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn figures_agree_with_a_sorted_array(mut samples in prop::collection::vec(nanoseconds(), 1..1500)) {
        let summary = summarise(&samples);
        samples.sort_unstable();
        let count = samples.len();
        for (ours, per_mille) in [(summary.p50, 500), (summary.p99, 990), (summary.p999, 999)] {
            let exact = samples[(count * per_mille).div_ceil(1000) - 1];
            let allowed = if exact < 2000 { 0 } else { exact / 1000 };
            prop_assert!(ours.abs_diff(exact) <= allowed, "{ours} for {exact}");
        }
        prop_assert_eq!((summary.min, summary.max), (samples[0], samples[count - 1]));
        let mean = samples.iter().sum::<u64>() as f64 / count as f64;
        prop_assert!((summary.mean as f64 - mean).abs() <= 0.51);
        let stdev = (samples.iter().map(|&x| (x as f64 - mean).powi(2)).sum::<f64>() / count as f64).sqrt();
        prop_assert!((summary.stdev as f64 - stdev).abs() <= 1.5 + (mean + stdev) / 1000.0, "{} for {stdev}", summary.stdev);
    }

    #[test]
    fn every_short_value_is_exact(samples in prop::collection::vec(0u64..2048, 1..200)) {
        let mut counts = vec![0; BUCKETS];
        let mut histogram = Histogram::new(&mut counts).unwrap();
        samples.iter().for_each(|&sample| histogram.record(sample));
        let back: Vec<u64> = histogram.buckets().flat_map(|(value, count)| vec![value; count as usize]).collect();
        let mut sorted = samples;
        sorted.sort_unstable();
        prop_assert_eq!(back, sorted);
    }

    #[test]
    fn the_slowest_are_the_top_five_earliest_first(samples in prop::collection::vec(1u64..20, 0..60)) {
        let rounds: Vec<_> = samples.iter().zip(1..).map(|(&sample, round)| SlowRound { round, sample, began: round }).collect();
        let mut slowest = Slowest::default();
        rounds.iter().for_each(|&round| slowest.offer(round));
        let mut expected = rounds;
        expected.sort_by_key(|round| std::cmp::Reverse(round.sample));
        expected.truncate(5);
        prop_assert_eq!(slowest.iter().copied().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn scaling_survives_overflow(value: u64, factor in 1u64..1_000_000_000, divisor in 1u64 << 50..u64::MAX) {
        let exact = (u128::from(value) * u128::from(factor) / u128::from(divisor)) as u64;
        prop_assert!(scale(value, factor, divisor).abs_diff(exact) <= 1 + exact / 10_000);
    }
}

#[test]
fn the_histogram_takes_at_most_512_kib() {
    assert!(Histogram::new(&mut vec![0; BUCKETS - 1]).is_none());
    assert!(size_of_val(&*vec![0u64; BUCKETS]) <= 512 << 10);
}

#[test]
fn a_sample_beyond_the_range_keeps_its_true_value_as_max() {
    assert_eq!(summarise(&[5, 1 << 50]).max, 1 << 50);
}

#[test]
fn clearing_forgets_everything() {
    let mut counts = vec![0; BUCKETS];
    let mut histogram = Histogram::new(&mut counts).unwrap();
    [10, 5000, 90_000]
        .into_iter()
        .for_each(|sample| histogram.record(sample));
    histogram.clear();
    assert_eq!(histogram.summary(), Summary::default());
    [1, 100_000]
        .into_iter()
        .for_each(|sample| histogram.record(sample));
    assert_eq!(histogram.buckets().count(), 2);
}
