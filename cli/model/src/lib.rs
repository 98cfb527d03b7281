//! Saved runs and results as types.
//!
//! [`read`] turns every kind of text into them, and [`series`] groups their results.

#![forbid(unsafe_code)]

mod distribution;
mod measurement;
mod metric;
pub mod read;
mod saved;
pub mod series;

pub use distribution::Distribution;
pub use measurement::{Failure, Measurement, SlowRound, Tester, plain_text, typed_fields};
pub use metric::Metric;
pub use saved::{Check, SavedRun, Setting};
