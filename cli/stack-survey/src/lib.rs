//! Finds the RDMA stacks of a machine, and which one is live.
//!
//! A [`Survey`] sets the development trees on a machine ([`Stack`]) against the `ib_core` and
//! `rdma_cm` that will run ([`Core`]). Names and links only say where to look: they decide nothing.

#![forbid(unsafe_code)]

pub mod build_records;
mod choose;
mod core_modules;
mod discover;
mod fit;
pub mod remedy;
pub mod stack;
mod survey;
mod toolchain;

pub use choose::{Choice, Confidence};
pub use core_modules::{Core, CoreState};
pub use discover::Ignored;
pub use fit::Fit;
pub use remedy::NoFit;
pub use stack::{Family, Stack};
pub use survey::{Query, Survey};
