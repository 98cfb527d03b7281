//! HdrHistogram's interval log: one interval for each result, in nanoseconds.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{anyhow, ensure};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};
use rdmalat_model::Measurement;
use rdmalat_model::series::Series;

/// No coarser than the module's own histogram.
const SIGNIFICANT_DIGITS: u8 = 3;
/// The log gives each interval's maximum in milliseconds, as HdrHistogram's tools expect.
const NS_PER_MS: f64 = 1e6;

pub(crate) fn log(all: &[Series]) -> anyhow::Result<Vec<u8>> {
    let has_samples = |result: &&Measurement| !result.histogram_ns.is_empty();
    ensure!(
        all.iter()
            .any(|series| series.results.iter().any(has_samples)),
        "there is no histogram to export: only latency runs saved by `rdmalat run` have one"
    );
    let start = all
        .iter()
        .find_map(|series| series.source.run.start_time())
        .unwrap_or(UNIX_EPOCH);
    let (mut log, mut serializer) = (Vec::new(), V2DeflateSerializer::new());
    let mut writer = IntervalLogWriterBuilder::new()
        .add_comment("[Histogram log format version 1.3]")
        .add_comment("[Values are nanoseconds]")
        .with_start_time(start)
        .with_base_time(start)
        .with_max_value_divisor(NS_PER_MS)
        .begin_log_with(&mut log, &mut serializer)?;
    let mut offset = Duration::ZERO;
    for series in all {
        for result in series.results.iter().copied().filter(has_samples) {
            let mut histogram = Histogram::<u64>::new(SIGNIFICANT_DIGITS)?;
            for (value, count) in result.histogram_ns.iter() {
                histogram.record_n(value, count)?;
            }
            let (length, tag) = (elapsed(result), tag(series, result));
            writer
                .write_histogram(&histogram, offset, length, Tag::new(&tag))
                .map_err(|error| anyhow!("cannot encode the histogram {tag}: {error}"))?;
            offset = offset.saturating_add(length);
        }
    }
    Ok(log)
}

fn elapsed(result: &Measurement) -> Duration {
    let microseconds = result
        .details
        .get("elapsed_us")
        .and_then(|value| value.as_f64());
    Duration::try_from_secs_f64(microseconds.unwrap_or(0.0) / 1e6).unwrap_or_default()
}

/// `write_64`, after the series' label if there is one. A tag holds no space or comma.
fn tag(series: &Series, result: &Measurement) -> String {
    let tag = format!("{} {} {}", series.label, result.op, result.size);
    tag.trim().replace(
        |c: char| !c.is_ascii_alphanumeric() && !".-".contains(c),
        "_",
    )
}
