// SPDX-License-Identifier: GPL-2.0

//! Who may use a perftest server.

use core::net::IpAddr;

use crate::{
    bench::run::Run,
    logic::fault::{Failure, Fault, Refusal, Stage},
};

/// Runs `session` for `peer` if `allow` admits it, and logs a failure.
pub(super) fn attend(run: &Run, peer: IpAddr, session: impl FnOnce() -> Result<(), Failure>) {
    let refusal = Fault::Declined(Refusal::NotAllowed).at(Stage::Connect);
    if let Err(failure) = if run.options.allow.admits(peer) {
        session()
    } else {
        Err(refusal)
    } {
        run.reporter().client_error(failure, peer);
    }
}
