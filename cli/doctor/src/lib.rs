//! The command `doctor`: why a module does not load or a program does not link, and the fix.
//!
//! It only reads. `target` picks the check for an argument; `log` explains a log without its
//! machine; `program` and `symvers` check other files than modules; `checkup` covers a machine.

#![forbid(unsafe_code)]

mod checkup;
mod command;
pub mod log;
mod program;
mod symvers;
mod target;

pub use command::DoctorArgs;
pub use program::Linking;
