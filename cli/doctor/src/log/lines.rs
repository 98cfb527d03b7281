//! Cuts a log into lines, whatever its compression, encoding and line endings.

use std::io::{self, Read};

use rdmalat_host::{compression, text};

const BLOCK: usize = 64 << 10;

/// Calls `visit` with each line that is not empty, and returns their number. A line longer than a
/// block comes in pieces, cut between words.
pub(super) fn for_each(source: impl Read, mut visit: impl FnMut(&[u8])) -> io::Result<usize> {
    let mut source = text::reader(compression::reader(source)?);
    let mut next_block = |text: &mut Vec<u8>| source.by_ref().take(BLOCK as u64).read_to_end(text);
    let mut pending = Vec::new();
    next_block(&mut pending)?;
    refuse_binary(&pending)?;

    let mut lines = 0;
    loop {
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', &pending) {
            if end > start {
                visit(&pending[start..end]);
                lines += 1;
            }
            start = end + 1;
        }
        pending.drain(..start);
        if pending.len() >= BLOCK {
            let cut = memchr::memrchr(b' ', &pending).map_or(pending.len(), |space| space + 1);
            visit(&pending[..cut]);
            pending.drain(..cut);
        }
        if next_block(&mut pending)? == 0 {
            visit(&pending);
            return Ok(lines + usize::from(!pending.is_empty()));
        }
    }
}

/// A crash leaves a few runs of NULs in a text log, so those alone do not make it binary.
fn refuse_binary(start: &[u8]) -> io::Result<()> {
    if start.starts_with(b"LPKSHHRH") {
        return Err(io::Error::other(
            "it is a binary journal; pipe `journalctl -k --file FILE` into `rdmalat doctor --log -`",
        ));
    }
    let is_odd = |byte: u8| matches!(byte, 0..=6 | 14..=26 | 28..=31);
    let (mut odd, mut previous) = (0, b' ');
    for &byte in start {
        odd += usize::from(is_odd(byte) && byte != previous);
        previous = byte;
    }
    let text = String::from_utf8_lossy(start)
        .chars()
        .filter(|&c| !u8::try_from(c).is_ok_and(is_odd))
        .count();
    if odd > text / 25 || start.starts_with(b"\x7fELF") {
        return Err(io::Error::other(
            "it is binary, not a text log; save one with `dmesg > FILE`, or leave out --log for a \
             module or a program",
        ));
    }
    Ok(())
}
