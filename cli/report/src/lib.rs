//! The commands `report` and `compare`.

#![forbid(unsafe_code)]

mod compare;
mod input;
mod report;

pub use compare::CompareArgs;
pub use report::ReportArgs;
