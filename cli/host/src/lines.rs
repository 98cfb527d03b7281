//! Cuts a log into lines, whatever its compression, encoding and line endings.

use std::io::{self, Read};

use itertools::Itertools;

use crate::{compression, text};

const BLOCK: usize = 64 << 10;

/// Why a log cannot be read. The caller knows the fix.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    /// One of systemd's files.
    #[error("it is a binary journal")]
    Journal,
    /// Anything else that is no text.
    #[error("it is binary, not a text log")]
    Binary,
    /// Reading or decompressing failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Gives `source` as plain UTF-8 while it is read.
pub fn open<'a>(source: impl Read + 'a) -> Result<impl Read + 'a, Unreadable> {
    let mut text = text::reader(compression::reader(source)?);
    let mut start = Vec::new();
    next_block(&mut text, &mut start)?;
    refuse_binary(&start)?;
    Ok(io::Cursor::new(start).chain(text))
}

/// Calls `visit` with the number and the bytes of each line of `text` that is not empty, and
/// returns how many those are. A line longer than a block comes in pieces, cut between words.
pub fn for_each<E: From<io::Error>>(
    mut text: impl Read,
    mut visit: impl FnMut(u64, &[u8]) -> Result<(), E>,
) -> Result<usize, E> {
    let mut pending = Vec::new();
    let (mut lines, mut number, mut last_ending) = (0, 1, b'\n');
    while next_block(&mut text, &mut pending)? > 0 {
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', &pending) {
            if end > start {
                visit(number, &pending[start..end])?;
                lines += 1;
            }
            let completes_crlf = end == start && [last_ending, pending[end]] == *b"\r\n";
            number += u64::from(!completes_crlf);
            (start, last_ending) = (end + 1, pending[end]);
        }
        pending.drain(..start);
        if pending.len() >= BLOCK {
            let cut = memchr::memrchr(b' ', &pending).map_or(pending.len(), |space| space + 1);
            visit(number, &pending[..cut])?;
            pending.drain(..cut);
        }
    }
    visit(number, &pending)?;
    Ok(lines + usize::from(!pending.is_empty()))
}

fn next_block(text: &mut impl Read, pending: &mut Vec<u8>) -> io::Result<usize> {
    text.take(BLOCK as u64).read_to_end(pending)
}

/// A crash leaves a few runs of NULs in a text log, so those alone do not make it binary.
fn refuse_binary(start: &[u8]) -> Result<(), Unreadable> {
    if start.starts_with(b"LPKSHHRH") {
        return Err(Unreadable::Journal);
    }
    let is_odd = |byte: u8| matches!(byte, 0..=6 | 14..=26 | 28..=31);
    let odd = start.iter().dedup().filter(|&&byte| is_odd(byte)).count();
    let text = String::from_utf8_lossy(start)
        .chars()
        .filter(|&c| !u8::try_from(c).is_ok_and(is_odd))
        .count();
    if odd > text / 25 || start.starts_with(b"\x7fELF") {
        return Err(Unreadable::Binary);
    }
    Ok(())
}
