// SPDX-License-Identifier: GPL-2.0

//! perftest's protocol, so that an unmodified `ib_write_lat` or one of its kin can be the other end.
//!
//! The two ends swap fixed messages on a control connection, the client's first. Neither test, size
//! nor count is among them: both ends must be given the same.

mod control;
mod test;
pub mod wire;

pub use control::{Agreement, Control, Pipe, SendPipe, CONTROL_SHAPE};
pub use test::Session;

use crate::logic::{
    fault::Fault,
    link::PortFacts,
    options::{Options, Protocol},
    plan::Plan,
};

/// The plan for `options` on `port`, if that port can run it.
pub fn plan(options: &Options, port: &PortFacts) -> Result<Plan, Fault> {
    if port.iwarp && options.protocol == Protocol::Perftest {
        return Err(Fault::Unsupported(
            "iWARP connects only through rdma_cm; give protocol=perftest_cm, and -R to perftest",
        ));
    }
    Ok(Plan {
        notify: false,
        ..Plan::new(options, port)?
    })
}
