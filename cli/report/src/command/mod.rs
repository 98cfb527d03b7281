//! The commands `report` and `compare`, and the output flags that `run` shares with `report`.

mod compare;
mod output;
mod report;

pub use compare::CompareArgs;
pub use output::{Format, OutputArgs};
pub use report::ReportArgs;
