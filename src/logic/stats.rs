// SPDX-License-Identifier: GPL-2.0

//! Statistics in constant memory: a histogram, and the slowest rounds.

mod histogram;
mod slowest;

pub use histogram::{Histogram, Summary, BUCKETS};
pub use slowest::{SlowRound, Slowest};
