// SPDX-License-Identifier: GPL-2.0

//! Keeps peers from flooding a log.

use crate::logic::units::SECOND;

const BURST: u64 = 32;

/// Lets 32 lines through at once, and then one a second.
#[derive(Clone, Copy, Debug, Default)]
pub struct Throttle {
    /// When the lines passed so far will have been paid for.
    paid_until: u64,
    suppressed: u64,
}

impl Throttle {
    /// If a line may be logged `now`, gives how many were held back before it.
    pub fn admit(&mut self, now: u64) -> Option<u64> {
        let paid_until = self.paid_until.max(now).saturating_add(SECOND);
        if paid_until > now.saturating_add(BURST * SECOND) {
            self.suppressed = self.suppressed.saturating_add(1);
            return None;
        }
        self.paid_until = paid_until;
        Some(core::mem::take(&mut self.suppressed))
    }
}
