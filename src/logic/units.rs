// SPDX-License-Identifier: GPL-2.0

//! Integer time and rates: the kernel has neither floats nor 128-bit division.

use core::fmt;

/// Nanoseconds in a microsecond.
pub const MICROSECOND: u64 = 1_000;
/// Nanoseconds in a millisecond.
pub const MILLISECOND: u64 = 1_000_000;
/// Nanoseconds in a second.
pub const SECOND: u64 = 1_000_000_000;

/// Whole seconds as nanoseconds.
pub fn seconds(count: u32) -> u64 {
    u64::from(count).saturating_mul(SECOND)
}

/// `value * factor / divisor`, dropping low bits only where the product would overflow.
///
/// A divisor of zero gives zero.
pub fn scale(mut value: u64, factor: u64, mut divisor: u64) -> u64 {
    loop {
        if let Some(product) = value.checked_mul(factor) {
            return product.checked_div(divisor).unwrap_or(0);
        }
        value >>= 1;
        divisor = divisor.div_ceil(2);
    }
}

/// Shows thousandths with three decimals, so nanoseconds as microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thousandths(pub u64);

impl Thousandths {
    /// Reads `12`, `12.3` or `12.345`.
    pub fn parse(text: &str) -> Option<Self> {
        let (whole, decimals) = text.split_once('.').unwrap_or((text, "0"));
        let unit = match decimals.len() {
            1 => 100,
            2 => 10,
            3 => 1,
            _ => return None,
        };
        let fraction = parse_digits(decimals)?.checked_mul(unit)?;
        parse_digits(whole)?
            .checked_mul(1000)?
            .checked_add(fraction)
            .map(Self)
    }
}

impl fmt::Display for Thousandths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// Shows the first number over the second with three decimals, or with as many as give three
/// significant digits.
pub struct Ratio(pub u64, pub u64);

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scaled = |decimals| scale(self.0, 10u64.saturating_pow(decimals), self.1);
        let decimals = (3..=15)
            .find(|&decimals| scaled(decimals) >= 100)
            .unwrap_or(3);
        let (value, unit) = (scaled(decimals), 10u64.saturating_pow(decimals));
        let [whole, part] =
            [value.checked_div(unit), value.checked_rem(unit)].map(Option::unwrap_or_default);
        write!(f, "{whole}.{part:0width$}", width = decimals as usize)
    }
}

/// Reads decimal digits and nothing else: `str::parse` would take a sign too.
pub fn parse_digits(text: &str) -> Option<u64> {
    text.bytes()
        .all(|byte| byte.is_ascii_digit())
        .then(|| text.parse().ok())?
}
