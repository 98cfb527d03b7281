// SPDX-License-Identifier: GPL-2.0

//! The grammar of a line in the kernel log or from the control device: `KIND key=value ...`.

use core::fmt::{self, Write};

use crate::logic::units::{parse_digits, Thousandths};

/// What the kernel log puts before each line.
pub const LOG_PREFIX: &str = "ib_rdma_lat: ";

/// One line, split when asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// The first word: `result`, `error`, `progress` and so on.
    pub kind: &'a str,
    fields: &'a str,
}

impl<'a> Record<'a> {
    /// Reads a line from the control device. Anything but a word and its fields gives `None`.
    pub fn parse(line: &'a str) -> Option<Self> {
        let (kind, fields) = line.trim().split_once(' ')?;
        let mut rest = fields;
        while !rest.is_empty() {
            (_, _, rest) = split_field(rest)?;
        }
        is_word(kind).then_some(Self { kind, fields })
    }

    /// Reads a line from a kernel log, whatever time stamp or host name stands before it.
    ///
    /// Inlined, it stays out of the module, where Linux 6.12's objtool would warn of its search.
    #[inline]
    pub fn parse_log(line: &'a str) -> Option<Self> {
        Self::parse(line.split_once(LOG_PREFIX)?.1)
    }

    /// The keys and values in order, without quotes.
    pub fn fields(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let mut rest = self.fields;
        core::iter::from_fn(move || {
            let (key, value, after) = split_field(rest)?;
            rest = after;
            Some((key, value))
        })
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.fields()
            .find(|field| field.0 == key)
            .map(|field| field.1)
    }

    /// The value of `key` as a whole number.
    pub fn number(&self, key: &str) -> Option<u64> {
        parse_digits(self.get(key)?)
    }

    /// The value of `key` in thousandths: nanoseconds for a `_us` key.
    pub fn thousandths(&self, key: &str) -> Option<u64> {
        Thousandths::parse(self.get(key)?).map(|value| value.0)
    }
}

fn is_word(text: &str) -> bool {
    let is_letter = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
    !text.is_empty() && text.bytes().all(is_letter)
}

/// Splits off the first field: its key, its value and the rest.
fn split_field(text: &str) -> Option<(&str, &str, &str)> {
    let (key, after) = text.trim_start().split_once('=')?;
    let (value, rest) = match after.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => after.split_once(' ').unwrap_or((after, "")),
    };
    is_word(key).then_some((key, value, rest))
}

/// Shows a value in double quotes, with nothing inside that could end it or the line.
pub struct Quoted<T>(pub T);

impl<T: fmt::Display> fmt::Display for Quoted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        write!(Harmless(f), "{}", self.0)?;
        f.write_char('"')
    }
}

struct Harmless<'a>(&'a mut dyn Write);

impl Write for Harmless<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|character| {
            self.0.write_char(match character {
                '"' => '\'',
                '\\' => '/',
                ' '..='~' => character,
                _ => '?',
            })
        })
    }
}

/// Shows items with commas between them, or `none`.
pub struct Commas<I>(pub I);

impl<I: Iterator<Item: fmt::Display> + Clone> fmt::Display for Commas<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut items = self.0.clone();
        match items.next() {
            Some(first) => write!(f, "{first}")?,
            None => f.write_str("none")?,
        }
        items.try_for_each(|item| write!(f, ",{item}"))
    }
}
