//! The ladder: ever more demanding traffic to one peer, until some kind fails.

mod diagnosis;
mod ladder;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};

use ib_rdma_lat::logic::options::{Op, QpKind};
use rdmalat_model::{Event, Failure};

use crate::{Engine, OptionLine, measure};
use ladder::{Probed, Traffic};

pub use diagnosis::{Diagnosis, Rung, Status, Step};

/// Round trips at each size: enough to show that it works more than once.
const ROUNDS: u32 = 2;

/// Climbs the ladder. `client` holds the options of a client, with the peer's address.
///
/// # Errors
///
/// A failure of this host's own, which says nothing about the path.
pub fn diagnose(
    engine: &Engine,
    client: &OptionLine,
    stop: &AtomicBool,
    watch: &mut dyn FnMut(&Event),
) -> Result<Diagnosis, Failure> {
    ladder::climb(|traffic, sizes| {
        let sizes = Vec::from_iter(sizes.iter().map(u32::to_string)).join(",");
        let line = client
            .clone()
            .with("size", sizes)
            .with("iters", ROUNDS)
            .with("warmup", 0);
        let line = match traffic {
            Traffic::Datagram => line.with("qp", QpKind::Ud).with("op", Op::Send),
            Traffic::Connected => line.with("op", Op::Write),
        };
        let measured = measure(engine, &line, stop, watch);
        let first = measured.results.first();
        (!stop.load(Ordering::Relaxed)).then(|| Probed {
            passed: measured
                .results
                .iter()
                .filter(|result| !result.partial)
                .count(),
            mtu: first.and_then(|result| result.number("mtu")),
            failure: measured.errors.first().cloned(),
        })
    })
}
