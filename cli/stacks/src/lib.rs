//! Finds the live RDMA stack and builds modules against it.
//!
//! A [`Survey`] sets the development trees on a machine ([`Stack`]) against the `ib_core` and
//! `rdma_cm` that will run ([`Core`]). Names and links only say where to look: they decide nothing.

#![forbid(unsafe_code)]

mod build;
mod choose;
mod command;
mod core_modules;
mod discover;
mod fit;
mod listing;
mod remedy;
mod stack;
mod survey;
mod toolchain;

pub use build::{BuildArgs, compiled_verbs_headers};
pub use choose::{Choice, Confidence};
pub use command::StacksArgs;
pub use core_modules::{Core, CoreState};
pub use discover::Ignored;
pub use fit::Fit;
pub use remedy::NoFit;
pub use stack::{Family, Stack};
pub use survey::{Query, Survey};
