// SPDX-License-Identifier: GPL-2.0

//! The kernel as the engine's platform, with the module's parameters, its log and its control device.

#![forbid(unsafe_code)]
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

mod cm;
mod control;
mod feed;
mod listener;
mod module;
mod platform;
mod qp;
mod reach;
mod socket;
mod stack;

use core::fmt::Display;

use crate::{
    logic::{
        engine::RunThread,
        errno::Errno,
        explain::NotStarted,
        fault::{Fault, Stage},
        options::{Options, Role},
        report::ErrorLine,
    },
    os::{self, log, misc::MiscDevice},
};
use control::ControlFile;
use module::Module;
use platform::Kernel;

/// The number of the run that `insmod` asks for.
const FIRST_RUN: u64 = 1;

/// All that lives while the module is loaded. The last of the two to go takes the `Module` along.
pub(crate) struct Loaded {
    _control: MiscDevice<ControlFile>,
    _thread: Option<RunThread<Kernel>>,
}

impl Loaded {
    /// Does what the module's parameters ask. Each failure has been logged when this returns.
    pub(crate) fn load() -> Result<Self, Errno> {
        let options = Options::from_pairs(os::parameters::given())
            .map_err(|error| refuse(Stage::Options, Errno::EINVAL, error))?;
        if options.stack_check {
            stack::check().map_err(|mismatch| refuse(Stage::Stack, Errno::ENOEXEC, mismatch))?;
        }
        let module = Module::new().map_err(setup_failed)?;
        let thread = (!options.is_idle()).then(|| Kernel::start(&module, options, None));
        let thread = thread.transpose().map_err(setup_failed)?;
        if let Some(run) = thread.as_ref().map(RunThread::run) {
            // A server is waited for until it listens, any other run until it is over.
            if run.role == Some(Role::Server) || !run.options.background {
                run.platform.settle()?;
            }
        }
        let control = MiscDevice::register(c"ib_rdma_lat", module).map_err(setup_failed)?;
        Ok(Self {
            _control: control,
            _thread: thread,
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

fn setup_failed(error: impl Into<Fault>) -> Errno {
    let fault = error.into();
    refuse(Stage::Setup, fault.errno(), NotStarted(fault))
}

impl From<os::Error> for Fault {
    fn from(error: os::Error) -> Self {
        Self::Call(error.call, Errno(error.errno))
    }
}
