// SPDX-License-Identifier: GPL-2.0

//! Runs `logic`'s tests in the kernel: threads, CPUs, connections, the log and the control device.

#![forbid(unsafe_code)]
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

mod connection;
mod control;
mod cpus;
mod end;
mod endpoint;
mod feed;
mod host;
mod listening;
mod loopback;
mod network;
mod perftest;
mod run;
mod running;
mod server;
mod stack;

use core::fmt::Display;

use crate::{
    logic::{
        errno::Errno,
        fault::{Fault, Stage},
        options::{Options, Role},
        report::ErrorLine,
    },
    os::{self, log, misc::MiscDevice},
};
use control::ControlFile;
use host::Host;
use running::Running;

/// The number of the run that `insmod` asks for.
const FIRST_RUN: u64 = 1;

/// All that lives while the module is loaded. The last of the two to go takes the `Host` along.
pub(crate) struct Tester {
    _control: MiscDevice<ControlFile>,
    _run: Option<Running>,
}

impl Tester {
    /// Does what the module's parameters ask. Each failure has been logged when this returns.
    pub(crate) fn load() -> Result<Self, Errno> {
        let options = Options::from_pairs(os::parameters::given())
            .map_err(|error| refuse(Stage::Options, Errno::EINVAL, error))?;
        if options.stack_check {
            stack::check().map_err(|mismatch| refuse(Stage::Stack, Errno::ENOEXEC, mismatch))?;
        }
        let host = Host::new().map_err(setup_failed)?;
        let mut run = None;
        if !options.is_idle() {
            let running = Running::start(&host, options, None).map_err(setup_failed)?;
            // A server is waited for until it listens, any other run until it is over.
            if running.run.role == Role::Server || !running.run.options.background {
                running.run.settle()?;
            }
            run = Some(running);
        }
        let control = MiscDevice::register(c"ib_rdma_lat", host).map_err(setup_failed)?;
        Ok(Self {
            _control: control,
            _run: run,
        })
    }
}

fn refuse(stage: Stage, errno: Errno, message: impl Display) -> Errno {
    log::error(format_args!(
        "{}",
        ErrorLine {
            stage,
            errno,
            run: FIRST_RUN,
            message
        }
    ));
    errno
}

fn setup_failed(error: os::Error) -> Errno {
    refuse(Stage::Setup, Errno(error.errno), error)
}

/// For failures before a run has begun, which only a lack of memory or a signal can cause.
impl Display for os::Error {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(
            f,
            "{} failed with {}; check that memory is free, and try again",
            self.call,
            Errno(self.errno)
        )
    }
}

impl From<os::Error> for Fault {
    fn from(error: os::Error) -> Self {
        Self::Call(error.call, Errno(error.errno))
    }
}
