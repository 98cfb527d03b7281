// SPDX-License-Identifier: GPL-2.0

//! A device's or a counter's name, stored without allocating.

use core::fmt;

/// `IB_DEVICE_NAME_MAX` less its terminator.
const CAPACITY: usize = 63;

/// A short name that cannot break a `key=value` line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name([u8; CAPACITY]);

impl Name {
    /// Copies `bytes` up to the first NUL, with `_` for whatever a line could not carry.
    pub fn new(bytes: &[u8]) -> Self {
        let mut name = [0; CAPACITY];
        for (slot, &byte) in name
            .iter_mut()
            .zip(bytes.iter().take_while(|&&byte| byte != 0))
        {
            let fits = byte.is_ascii_graphic() && !b"\"\\,=".contains(&byte);
            *slot = if fits { byte } else { b'_' };
        }
        Self(name)
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        let bytes = self.0.split(|&byte| byte == 0).next().unwrap_or_default();
        core::str::from_utf8(bytes).unwrap_or_default()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
