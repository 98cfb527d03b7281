// SPDX-License-Identifier: GPL-2.0

//! What is decided when both ends of a test run on one host.

use crate::logic::{
    fault::{Failure, Fault},
    link::Placement,
    options::{Options, Poll},
};

/// The client's place and the server's. `suggest` gives a CPU, if it can another than the one named.
///
/// A software provider needs a CPU for its own workers more than the two ends need one each: they
/// take turns anyway.
pub fn placements(
    options: &Options,
    software_device: bool,
    suggest: impl Fn(Option<u32>) -> u32,
) -> [Placement; 2] {
    let client = options.cpu.map_or_else(|| suggest(None), |cpu| cpu.own);
    let server = match options.cpu.and_then(|cpu| cpu.loopback_server) {
        Some(cpu) => cpu,
        None if software_device && options.poll != Poll::Spin => client,
        None => suggest(Some(client)),
    };
    [client, server].map(|cpu| Placement {
        cpu: Some(cpu),
        shared: client == server,
    })
}

/// One line for one failure: that of the end which knows the cause.
pub fn outcome(measured: Result<(), Failure>, served: Result<(), Failure>) -> Result<(), Failure> {
    let knows_cause = |fault: Fault| !fault.is_peer_loss() && fault != Fault::Stopped;
    match (measured, served) {
        (Err(ours), Err(theirs)) if ours.fault.is_peer_loss() && knows_cause(theirs.fault) => {
            served
        }
        _ => measured,
    }
}
