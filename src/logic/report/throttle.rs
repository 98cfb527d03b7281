// SPDX-License-Identifier: GPL-2.0

//! Keeps peers from flooding a log.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::logic::units::SECOND;

const BURST: u64 = 32;

/// Lets 32 lines through at once, and then one a second.
#[derive(Debug, Default)]
pub struct Throttle {
    /// When the lines passed so far will have been paid for.
    paid_until: AtomicU64,
    suppressed: AtomicU64,
}

impl Throttle {
    /// If a line may be logged `now`, gives how many were held back before it.
    #[allow(deprecated, reason = "Rust 1.85 lacks the new name of `fetch_update`")]
    pub fn admit(&self, now: u64) -> Option<u64> {
        let pay = |paid_until: u64| {
            Some(paid_until.max(now).saturating_add(SECOND))
                .filter(|&until| until <= now.saturating_add(BURST * SECOND))
        };
        if self.paid_until.fetch_update(Relaxed, Relaxed, pay).is_err() {
            self.suppressed.fetch_add(1, Relaxed);
            return None;
        }
        Some(self.suppressed.swap(0, Relaxed))
    }
}
