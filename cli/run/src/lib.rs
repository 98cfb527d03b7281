//! The commands `run` and `serve`.

#![forbid(unsafe_code)]

mod diagnose;
mod flags;
mod limits;
mod progress;
mod repeats;
mod run;
mod save;
mod serve;
mod setting;
mod stderr;

pub use run::RunArgs;
pub use serve::ServeArgs;
