// SPDX-License-Identifier: GPL-2.0

//! An IP address with the length of its subnet's prefix.

use core::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

/// An address, and how many of its bits name its subnet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix {
    /// The address.
    pub address: IpAddr,
    /// The bits.
    pub bits: u8,
}

impl Prefix {
    /// The same subnet, with zeros for the host's part.
    pub fn subnet(self) -> Self {
        let address = match self.address {
            IpAddr::V4(ip) => {
                let host = u32::MAX.checked_shr(self.bits.into()).unwrap_or(0);
                (ip & Ipv4Addr::from_bits(!host)).into()
            }
            IpAddr::V6(ip) => {
                let mut left = u32::from(self.bits);
                let mask = [(); 8].map(|()| {
                    let host = u16::MAX.checked_shr(left).unwrap_or(0);
                    left = left.saturating_sub(16);
                    !host
                });
                (ip & Ipv6Addr::from(mask)).into()
            }
        };
        Self { address, ..self }
    }

    /// Whether `address` is in the subnet.
    pub fn contains(self, address: IpAddr) -> bool {
        Self { address, ..self }.subnet() == self.subnet()
    }
}

/// rdma_cm takes a loopback address for its wildcard, and no client can name a link-local one.
pub fn can_be_served(address: IpAddr) -> bool {
    let is_link_local =
        matches!(address, IpAddr::V6(ip) if matches!(ip.segments(), [0xfe80..=0xfebf, ..]));
    !address.is_loopback() && !is_link_local
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.bits)
    }
}
