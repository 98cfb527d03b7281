// SPDX-License-Identifier: GPL-2.0

//! The address prefixes that a server accepts.

use core::{fmt, net::IpAddr};

use super::{values::Grammar, Expected};
use crate::logic::{prefix::Prefix, record::Commas, units::parse_digits};

const CAPACITY: usize = 16;

fn prefix(text: &str) -> Option<Prefix> {
    let (address, bits) = text
        .split_once('/')
        .map_or((text, None), |(a, b)| (a, Some(b)));
    let address: IpAddr = address.parse().ok()?;
    let widest = if address.is_ipv4() { 32 } else { 128 };
    let bits = bits
        .map_or(Some(widest), parse_digits)
        .filter(|&bits| bits <= widest)? as u8;
    // Peers are compared in canonical form, so an IPv4-mapped prefix would match nobody.
    (address == address.to_canonical()).then_some(Prefix { address, bits })
}

/// Who may use a server. Without a prefix, anybody.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllowList([Option<Prefix>; CAPACITY]);

impl AllowList {
    pub(super) const GRAMMAR: Grammar<Self> = Grammar {
        expected: Expected::Text(
            "any, or up to 16 addresses or prefixes such as 192.0.2.0/24,2001:db8::/32",
        ),
        parse: Self::parse,
    };

    fn parse(text: &str, expected: Expected) -> Result<Self, Expected> {
        let mut list = Self::default();
        if text != "any" {
            for (index, word) in text.split(',').enumerate() {
                *list.0.get_mut(index).ok_or(expected)? = Some(prefix(word).ok_or(expected)?);
            }
        }
        Ok(list)
    }

    /// Whether `peer` may connect.
    pub fn admits(&self, peer: IpAddr) -> bool {
        let mut prefixes = self.0.iter().flatten().peekable();
        prefixes.peek().is_none() || prefixes.any(|prefix| prefix.contains(peer.to_canonical()))
    }
}

impl fmt::Display for AllowList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [None, ..] => f.write_str("any"),
            _ => Commas(self.0.iter().flatten()).fmt(f),
        }
    }
}
