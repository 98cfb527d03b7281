//! What measures: the module, or the same loops in user space.

mod device;
mod loader;
mod refusal;
mod user;

use std::io;
use std::time::Duration;

use ib_rdma_lat::logic::{errno::Errno, options::Options};
use rdmalat_model::{Failure, Stage, Tester};

use crate::Session;

pub use loader::{Loaded, Loader};

/// The module's name.
const MODULE: &str = "ib_rdma_lat";
/// Where its device appears.
const DEVICE: &str = "/dev/ib_rdma_lat";

/// Something that takes options and gives lines back.
#[derive(Clone, Debug)]
pub enum Engine {
    /// `ib_rdma_lat.ko`, through its control device.
    Kernel(Loader),
    /// libibverbs and librdmacm, in this process.
    User,
}

/// A run under way. Dropping it ends the run.
pub(crate) trait RunHandle: Send {
    /// Waits up to `wait` for the next line.
    fn next_line(&mut self, wait: Duration) -> io::Result<Next>;
    /// Asks the run to end early. Its last lines are still to be read.
    fn stop(&mut self) -> io::Result<()>;
}

/// What waiting for a line gave.
pub(crate) enum Next {
    /// A line, without its newline.
    Line(String),
    /// Nothing yet.
    Pending,
    /// The run is over.
    End,
}

impl Engine {
    /// Makes the engine ready, which for the kernel may load the module. It stays loaded unless
    /// [`Loaded::undo`] is called.
    pub fn prepare(&self) -> Result<Loaded, Failure> {
        match self {
            Self::Kernel(loader) => loader.load(),
            Self::User => Ok(Loaded::default()),
        }
    }

    /// Checks the options, makes the engine ready and starts the run.
    pub fn start(&self, options: &Options) -> Result<Session, Failure> {
        let checked = options.check().map_err(|why| why.to_string());
        checked.map_err(|why| Failure::new(Stage::Options, Errno::EINVAL, why))?;
        self.prepare()?;
        let handle = match self {
            Self::Kernel(_) => device::start(&options.to_string())?,
            Self::User => user::start(options.clone())?,
        };
        Ok(Session::new(handle, self.tester()).sparing(options.probes.is_some()))
    }

    /// The name that its results carry.
    pub fn tester(&self) -> Tester {
        match self {
            Self::Kernel(_) => Tester::Kernel,
            Self::User => Tester::User,
        }
    }
}
