// SPDX-License-Identifier: GPL-2.0

//! The address prefixes that a server accepts.

use core::{fmt, net::IpAddr};

use super::{values::Grammar, Expected};
use crate::logic::units::parse_digits;

const CAPACITY: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Prefix {
    network: IpAddr,
    bits: u8,
}

impl Prefix {
    fn parse(text: &str) -> Option<Self> {
        let (network, bits) = text
            .split_once('/')
            .map_or((text, None), |(a, b)| (a, Some(b)));
        let network: IpAddr = network.parse().ok()?;
        let widest = if network.is_ipv4() { 32 } else { 128 };
        let bits = bits
            .map_or(Some(widest), parse_digits)
            .filter(|&bits| bits <= widest)?;
        // Peers are compared in canonical form, so an IPv4-mapped prefix would match nobody.
        (network == network.to_canonical()).then_some(Self {
            network,
            bits: bits as u8,
        })
    }

    fn contains(&self, address: IpAddr) -> bool {
        match (self.network, address) {
            (IpAddr::V4(ours), IpAddr::V4(theirs)) => self.leads(&ours.octets(), &theirs.octets()),
            (IpAddr::V6(ours), IpAddr::V6(theirs)) => self.leads(&ours.octets(), &theirs.octets()),
            _ => false,
        }
    }

    fn leads(&self, ours: &[u8], theirs: &[u8]) -> bool {
        let mut left = u32::from(self.bits);
        ours.iter().zip(theirs).all(|(ours, theirs)| {
            let needed = left.min(8);
            left = left.saturating_sub(8);
            (ours ^ theirs).leading_zeros() >= needed
        })
    }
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
                *list.0.get_mut(index).ok_or(expected)? =
                    Some(Prefix::parse(word).ok_or(expected)?);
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
        let mut prefixes = self.0.iter().flatten();
        match prefixes.next() {
            Some(first) => write!(f, "{}/{}", first.network, first.bits)?,
            None => f.write_str("any")?,
        }
        prefixes.try_for_each(|next| write!(f, ",{}/{}", next.network, next.bits))
    }
}
