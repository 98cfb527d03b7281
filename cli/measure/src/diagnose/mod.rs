//! The ladder: ever more demanding traffic to one peer, until some kind fails.

mod diagnosis;
mod ladder;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};

use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::options::{Op, Options, QpKind, Sizes};
use rdmalat_model::{Event, Failure, Measurement, Stage};

use crate::{Engine, measure};
use ladder::{Probed, Traffic};

pub use diagnosis::{Diagnosis, Rung, Status, Step};

/// Round trips at each size: enough to show that it works more than once.
const ROUNDS: u64 = 2;

/// Climbs the ladder. `client` holds the options of a client, with the peer's address.
///
/// # Errors
///
/// A failure of this host's own, which says nothing about the path.
pub fn diagnose(
    engine: &Engine,
    client: &Options,
    stop: &AtomicBool,
    watch: &mut dyn FnMut(&Event),
) -> Result<Diagnosis, Failure> {
    ladder::climb(|traffic, sizes| {
        let mut options = client.clone();
        options.size = Sizes::of(sizes.iter().copied());
        (options.iters, options.warmup) = (Some(ROUNDS), Some(0));
        (options.qp, options.op) = match traffic {
            Traffic::Datagram => (QpKind::Ud, Op::Send),
            Traffic::Connected => (QpKind::Rc, Op::Write),
        };
        let measured = measure(engine, &options, stop, watch);
        let first = measured.results.first();
        (!stop.load(Ordering::Relaxed)).then(|| Probed {
            passed: measured
                .results
                .iter()
                .filter(|result| !result.partial)
                .count(),
            mtu: first.and_then(|result| result.number("mtu")),
            failure: measured.errors.first().cloned().or(first.and_then(loss)),
        })
    })
}

/// A test goes on after a lost datagram, but a rung does not pass with one.
fn loss(result: &Measurement) -> Option<Failure> {
    let lost = result.number("lost").filter(|&lost| lost != 0)?;
    let why = format!("{lost} of {ROUNDS} round trips were lost");
    Some(Failure::new(Stage::Measure, Errno::ETIMEDOUT, why))
}
