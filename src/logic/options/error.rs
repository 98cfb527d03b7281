// SPDX-License-Identifier: GPL-2.0

//! What is wrong with an option, and what would be right.

use core::fmt;

/// Keeps a message with a user's text in it within one log line.
const SHOWN_CHARACTERS: usize = 80;

/// Why options were refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionError<'a> {
    /// There is no such option.
    Unknown(&'a str),
    /// The value does not fit its key.
    Invalid {
        /// The option.
        key: &'a str,
        /// What was given.
        value: &'a str,
        /// What it takes.
        expected: Expected,
    },
    /// Options that are each valid do not go together.
    Conflict(&'static str),
}

/// What an option takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    /// A whole number in this range, both ends included.
    Range(u64, u64),
    /// 0 or 1.
    Flag,
    /// One of these words.
    Words(&'static [&'static str]),
    /// What this text describes.
    Text(&'static str),
}

impl fmt::Display for OptionError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(key) => {
                write!(f, "there is no option '{key:.SHOWN_CHARACTERS$}'; `modinfo -p ib_rdma_lat` lists them")
            }
            Self::Invalid {
                key,
                value,
                expected,
            } => {
                write!(
                    f,
                    "{key}={value:.SHOWN_CHARACTERS$} is not valid; give {expected}"
                )
            }
            Self::Conflict(reason) => f.write_str(reason),
        }
    }
}

impl core::error::Error for OptionError<'_> {}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(lowest, highest) => write!(f, "a whole number from {lowest} to {highest}"),
            Self::Flag => f.write_str("0 or 1"),
            Self::Words(words) => {
                f.write_str("one of")?;
                words.iter().try_for_each(|word| write!(f, " {word}"))
            }
            Self::Text(text) => f.write_str(text),
        }
    }
}
