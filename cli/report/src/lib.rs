//! Saved runs, tables, plots and comparisons.
//!
//! [`read`] turns every kind of input into a [`SavedRun`], [`series`] groups its results, and the
//! other modules each show those groups one way.

#![forbid(unsafe_code)]

pub mod colour;
mod command;
pub mod compare;
mod distribution;
mod export;
mod file;
pub mod html;
mod measurement;
mod metric;
mod page;
mod plot;
pub mod read;
mod saved;
pub mod series;
pub mod table;
mod terminal;
mod text;
pub mod units;

pub use command::{CompareArgs, Format, OutputArgs, ReportArgs};
pub use distribution::Distribution;
pub use file::{check_writable, write_atomically};
pub use measurement::{Failure, Measurement, SlowRound, Tester, plain_text, typed_fields};
pub use metric::Metric;
pub use saved::{Check, SavedRun, Setting};
pub use terminal::Terminal;
