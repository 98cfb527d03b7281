//! Text as people save it: with a byte order mark, in UTF-16, with CRLF.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use itertools::Itertools;

/// Gives `source` as UTF-8 while it is read. Invalid characters become U+FFFD.
pub fn reader(source: impl Read) -> impl BufRead {
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(source);
    // Asked for under four bytes at the very end, the decoder gives only a part of a character.
    BufReader::new(decoder)
}

/// A whole text, with `\n` for every kind of line ending.
pub fn decode(bytes: &[u8]) -> String {
    let (mut source, mut text) = (reader(bytes), String::new());
    // `read_to_string` would go past the buffer. Neither memory nor the decoder gives an error.
    while matches!(source.read_line(&mut text), Ok(1..)) {}
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text
    }
}

/// Lower-case hexadecimal, two digits a byte.
pub fn hex(bytes: &[u8]) -> String {
    format!("{:02x}", bytes.iter().format(""))
}

/// The text up to the first NUL.
pub(crate) fn c_string(bytes: &[u8]) -> String {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).into_owned()
}
