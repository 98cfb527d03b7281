//! Starts and follows a measurement or a server.
//!
//! An [`Engine`] takes an [`OptionLine`] and gives lines back; whether the kernel or user space
//! measures makes no difference above it. [`measure`] is the short way to use one.

#![forbid(unsafe_code)]

pub mod diagnose;
mod engine;
mod flags;
mod interrupt;
mod limits;
mod option_line;
mod path_flags;
mod progress;
mod resolve;
mod run;
mod serve;
mod session;
mod setting;
mod stderr;

pub use engine::{Engine, Loaded, Loader};
pub use interrupt::interrupt_flag;
pub use limits::microseconds;
pub use option_line::OptionLine;
pub use resolve::resolve_host;
pub use run::RunArgs;
pub use serve::ServeArgs;
pub use session::{Event, Measured, Progress, Session, measure, measure_watching};
pub use setting::current_setting;
