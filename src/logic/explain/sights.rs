// SPDX-License-Identifier: GPL-2.0

//! The ports and subnets of this host that an explanation names.
//!
//! They are gathered first, since the kernel formats a line where it may not sleep.

use core::fmt;

use crate::logic::{name::Name, prefix::Prefix};

/// One of them.
#[derive(Clone, Copy)]
pub enum Sight {
    /// A device's port.
    Port(Name, u32),
    /// A subnet, and the device that it is on.
    Subnet(Name, Prefix),
}

/// As many as a line has room for.
#[derive(Default)]
pub struct Sights {
    first: [Option<Sight>; 4],
    more: usize,
}

impl Sights {
    /// Names `sight` too, or only counts it.
    pub fn add(&mut self, sight: Sight) {
        match self.first.iter_mut().find(|slot| slot.is_none()) {
            Some(slot) => *slot = Some(sight),
            None => self.more = self.more.saturating_add(1),
        }
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        matches!(self.first, [None, ..])
    }
}

impl fmt::Display for Sights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, sight) in self.first.iter().flatten().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            match sight {
                Sight::Port(device, number) => write!(f, "{device} port {number}"),
                Sight::Subnet(device, subnet) => write!(f, "{subnet} on {device}"),
            }?;
        }
        match self.more {
            _ if self.is_empty() => f.write_str("see `rdma link`"),
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
