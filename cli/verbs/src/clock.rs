//! The clock of every run in this process.

use std::sync::LazyLock;
use std::time::Instant;

/// Nanoseconds on the monotonic clock.
#[inline(always)]
pub(crate) fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}
