//! Tests all pairs of a cluster and names the bad nodes and links.
//!
//! [`survey`] decides what to test and [`analysis`] what it means; neither does I/O, so both also
//! run on a simulated cluster. `remote` starts one `agent` on each real node and talks to it in
//! `protocol`. `report` is the answer as data, and `output` shows it.

#![forbid(unsafe_code)]

mod address;
mod agent;
pub mod analysis;
mod args;
mod command;
pub mod counters;
pub mod hostlist;
mod output;
pub mod plan;
mod protocol;
mod remote;
mod report;
pub mod results;
pub mod survey;

pub use args::FabricArgs;
