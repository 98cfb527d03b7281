//! Says why a module does not load or a program does not link, and the fix.
//!
//! It only reads. `module` replays the kernel loader's checks against a `machine`; `log` explains
//! a log without one; `program` and `symvers` check other files; `checkup` covers a whole machine.

#![forbid(unsafe_code)]

pub mod btf;
mod checkup;
mod command;
mod finding;
pub mod log;
mod lore;
mod machine;
mod module;
mod program;
mod report;
mod symvers;
mod target;

pub use command::{DoctorArgs, examine};
pub use finding::{Finding, Fix, Id};
pub use program::Linking;
pub use report::{Fact, Report, Verdict};
