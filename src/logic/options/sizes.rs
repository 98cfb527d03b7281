// SPDX-License-Identifier: GPL-2.0

//! The list of message sizes.

use super::{parse_bytes, values::Grammar, Expected};

/// The largest message, in bytes.
pub const MAX_SIZE: u32 = 8 << 20;

const CAPACITY: usize = 64;

/// One to 64 sizes, each from 1 to [`MAX_SIZE`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// Zero after the last.
    sizes: [u32; CAPACITY],
    all: bool,
}

impl Sizes {
    pub(super) const GRAMMAR: Grammar<Self> = Grammar {
        expected: Expected::Text("1 to 8M bytes, a list of up to 64 such as 2,64,4k, or all"),
        parse: Self::parse,
    };

    pub(super) const fn one(size: u32) -> Self {
        let mut sizes = [0; CAPACITY];
        sizes[0] = size;
        Self { sizes, all: false }
    }

    fn parse(text: &str, expected: Expected) -> Result<Self, Expected> {
        let mut sizes = [0; CAPACITY];
        let all = text == "all";
        if all {
            for (slot, power) in sizes.iter_mut().zip(1..=MAX_SIZE.ilog2()) {
                *slot = 1u32.wrapping_shl(power);
            }
        } else {
            for (index, word) in text.split(',').enumerate() {
                let size = parse_bytes(word).filter(|size| (1..=MAX_SIZE.into()).contains(size));
                *sizes.get_mut(index).ok_or(expected)? = size.ok_or(expected)? as u32;
            }
        }
        Ok(Self { sizes, all })
    }

    /// Whether they were given as `all`, which for datagrams ends at the MTU.
    pub fn is_all(&self) -> bool {
        self.all
    }

    /// The sizes in order.
    pub fn iter(&self) -> impl Iterator<Item = u32> + Clone + '_ {
        self.sizes.iter().copied().take_while(|&size| size != 0)
    }

    /// The largest size.
    pub fn largest(&self) -> u32 {
        self.iter().max().unwrap_or(0)
    }
}
