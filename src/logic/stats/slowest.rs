// SPDX-License-Identifier: GPL-2.0

//! The slowest rounds of a run and when they happened, to lay beside other logs.

use core::fmt;

use crate::logic::units::Thousandths;

const KEPT: usize = 5;

/// One slow round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SlowRound {
    /// Which measured round it was, from 1.
    pub round: u64,
    /// Its sample, in nanoseconds.
    pub sample: u64,
    /// When it began, in nanoseconds after the first measured round did.
    pub began: u64,
}

impl fmt::Display for SlowRound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{}@{}",
            self.round,
            Thousandths(self.sample),
            Thousandths(self.began)
        )
    }
}

/// The five slowest rounds; of equal ones, the earliest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slowest([SlowRound; KEPT]);

impl Slowest {
    /// Keeps `round` if it is among the slowest so far.
    #[inline(always)]
    pub fn offer(&mut self, round: SlowRound) {
        let [.., fastest] = &self.0;
        if round.sample > fastest.sample {
            self.insert(round);
        }
    }

    #[cold]
    fn insert(&mut self, mut round: SlowRound) {
        let sample = round.sample;
        for kept in self.0.iter_mut().skip_while(|kept| kept.sample >= sample) {
            core::mem::swap(kept, &mut round);
        }
    }

    /// The rounds, slowest first.
    pub fn iter(&self) -> impl Iterator<Item = &SlowRound> + Clone {
        self.0.iter().filter(|kept| kept.round != 0)
    }
}
