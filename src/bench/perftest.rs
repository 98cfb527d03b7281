// SPDX-License-Identifier: GPL-2.0

//! Client or server to an unmodified perftest. Like perftest, a server takes one client at a time.

mod admission;
mod over_cm;
mod over_tcp;
mod port;

use super::{end::End, run::Run};
use crate::{
    logic::{
        fault::{During, Failure, Fault, Stage},
        options::{Protocol, Role},
        stats::BUCKETS,
    },
    os::memory::filled,
};

/// Plays the run's role. The four ways are never inlined, or their frames would add up on the stack.
pub(super) fn play(run: &Run, role: Role) -> Result<(), Failure> {
    let end = End::new(run, run.placement());
    let counts = &mut filled(BUCKETS, || 0)
        .map_err(Fault::from)
        .during(Stage::Setup)?;
    let server = run
        .options
        .server_ip
        .filter(|_| role == Role::Client)
        .map(|address| (address, run.options.port).into());
    match (run.options.protocol, server) {
        (Protocol::PerftestCm, Some(server)) => over_cm::measure(end, server, counts),
        (Protocol::PerftestCm, None) => over_cm::serve(end, counts),
        (_, Some(server)) => over_tcp::measure(end, server, counts),
        (_, None) => over_tcp::serve(end, counts),
    }
}
