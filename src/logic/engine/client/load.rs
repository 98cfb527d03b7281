// SPDX-License-Identifier: GPL-2.0

//! The native client's side of a load: sets up its team, and starts the threads.

use core::{net::SocketAddr, sync::atomic::Ordering};

use super::{member, secretary::Secretary, team::Team, tray::Tray};
use crate::logic::{
    budget::cost,
    engine::{cpus::spread, Platform, Worker},
    errno::Errno,
    fault::{During, Failure, Fault, Stage},
    link::{Clock, PortFacts},
    measure::Samples,
    plan::{Plan, Side},
    stats::{Histogram, BUCKETS},
};

/// Runs a load against `server`, and reports each size. Its threads go to `cpus`, if there are any.
#[inline(never)]
pub(in crate::logic::engine) fn apply_load<P: Platform>(
    worker: Worker<'_, P>,
    server: SocketAddr,
    cpus: &[u32],
) -> Result<(), Failure> {
    let (platform, options) = (worker.platform(), worker.options());
    let mut chosen = platform
        .array(options.threads.into())
        .during(Stage::Setup)?;
    let port = port_towards(worker, server)?;
    let plan = plan_for(worker, &port)?;
    let threads = chosen.len();
    let cpus = if cpus.is_empty() && threads > 1 {
        let first = options.cpu.map(|cpu| cpu.own);
        spread(platform, &port, first, &mut chosen, 0..threads);
        &chosen
    } else {
        cpus
    };
    let mut counts = worker.allocate_counts()?;
    let mut tallies = platform.array(options.qps().into()).during(Stage::Setup)?;
    let mut threads_counts = platform
        .array(counts.len().saturating_mul(threads))
        .during(Stage::Setup)?;
    let mut trays = platform.array(threads).during(Stage::Setup)?;
    for (tray, counts) in trays
        .iter_mut()
        .zip(threads_counts.chunks_mut(counts.len().max(1)))
    {
        *tray = Some(empty_tray(counts).and_then(P::lock).during(Stage::Setup)?);
    }
    let team = Team::new(worker, server, plan, cpus, &trays, &mut tallies).during(Stage::Setup)?;
    run(&team, worker, &port, &mut counts)
}

#[inline(never)]
fn port_towards<P: Platform>(
    worker: Worker<'_, P>,
    server: SocketAddr,
) -> Result<PortFacts, Failure> {
    Ok(*worker.resolve(server).during(Stage::Resolve)?.port())
}

/// Refuses what this end cannot do, before anything is sent.
fn plan_for<P: Platform>(worker: Worker<'_, P>, port: &PortFacts) -> Result<Plan, Failure> {
    let options = worker.options();
    let mut plan = Plan::new(options, Side::Client, port).during(Stage::Device)?;
    let now = worker.now();
    plan.share.token = (now ^ (now >> 32)) as u32;
    let memory = worker.platform().memory();
    let each = cost(&plan.qp_spec(Side::Client, port), options, memory);
    if each.saturating_mul(options.threads.into()) > memory.available / 2 {
        return Err(Fault::Call("allocating the queue pairs", Errno::ENOMEM).at(Stage::Setup));
    }
    Ok(plan)
}

/// `counts` is the memory of a histogram, or of two for intervals.
#[inline(never)]
fn empty_tray(counts: &mut [u64]) -> Result<Tray<'_>, Fault> {
    let (own, other) = counts.split_at_mut_checked(BUCKETS).unwrap_or_default();
    Ok(Tray {
        samples: Some(Samples::in_memory(own)?),
        report: None,
        spare: Histogram::new(other),
        full: None,
        spikes: Default::default(),
    })
}

/// This thread only reports, which would hold up any that measures.
#[inline(never)]
fn run<P: Platform>(
    team: &Team<'_, '_, P>,
    worker: Worker<'_, P>,
    port: &PortFacts,
    counts: &mut [u64],
) -> Result<(), Failure> {
    let samples = Samples::in_memory(counts).during(Stage::Setup)?;
    let platform = worker.platform();
    let mut secretary = Secretary::new(team, worker, port, samples).during(Stage::Setup)?;
    let work = || {
        work_from(team, platform, 0);
        team.is_over.store(true, Ordering::Release);
    };
    platform
        .beside(c"rdmalat-load", work, || secretary.attend())
        .during(Stage::Setup)?;
    secretary.conclude();
    team.outcome()
}

/// Each thread starts the next, so that no stack grows with their number.
fn work_from<P: Platform>(team: &Team<'_, '_, P>, platform: &P, thread: u16) {
    let work = || member::work(team, thread).unwrap_or_else(|failure| team.fail(failure));
    let next = thread.saturating_add(1);
    if next == team.plan.share.threads {
        return work();
    }
    let others = || work_from(team, platform, next);
    if let Err(fault) = platform.beside(c"rdmalat-load", others, work) {
        team.fail(fault.at(Stage::Setup));
    }
}
