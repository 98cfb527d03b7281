//! The compressed forms that modules, logs and symbol lists come in.

use std::io::{self, Read};

use liblzma::stream::{CONCATENATED, Stream};

use crate::Malformed;

/// The most that a file may hold or decompress to: 1 GiB. The largest modules, with all their
/// debug data, reach about half of that.
pub const SIZE_LIMIT: u64 = 1 << 30;

/// The largest xz dictionary or zstd window accepted; `xz -9` and `zstd -22` stay within it.
const WINDOW_LIMIT: u64 = 128 << 20;

/// A compression format, told by the first bytes and never by the file's name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    /// Not compressed.
    #[default]
    None,
    /// gzip.
    Gzip,
    /// xz. The kernel's decoder takes only streams checked by CRC32 or not at all.
    Xz {
        /// Whether the integrity check is one that the kernel knows.
        kernel_check: bool,
    },
    /// Zstandard.
    Zstd,
}

impl Compression {
    /// The format of a file that begins with `start` (eight bytes are enough).
    pub fn detect(start: &[u8]) -> Self {
        match start {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [0xfd, b'7', b'z', b'X', b'Z', 0, _, check, ..] => Self::Xz {
                kernel_check: *check <= 1,
            },
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Zstd,
            _ => Self::None,
        }
    }

    /// The format's usual name.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "plain",
            Self::Gzip => "gzip",
            Self::Xz { .. } => "xz",
            Self::Zstd => "zstd",
        }
    }
}

/// Decompresses `source` as it is read, in bounded memory. Plain data passes through.
pub fn reader<'a>(mut source: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    source.by_ref().take(16).read_to_end(&mut start)?;
    let format = Compression::detect(&start);
    if format == Compression::Zstd && zstd_window(&start) > WINDOW_LIMIT {
        let limit = WINDOW_LIMIT >> 20;
        return Err(io::Error::other(format!("its window is over {limit} MiB")));
    }
    let whole = io::BufReader::new(io::Cursor::new(start).chain(source));
    Ok(match format {
        Compression::None => Box::new(whole),
        Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(whole)),
        Compression::Xz { .. } => {
            let stream = Stream::new_stream_decoder(WINDOW_LIMIT, CONCATENATED)?;
            Box::new(liblzma::bufread::XzDecoder::new_stream(whole, stream))
        }
        Compression::Zstd => {
            Box::new(ruzstd::decoding::StreamingDecoder::new(whole).map_err(io::Error::other)?)
        }
    })
}

/// The window that a zstd frame's header asks for (RFC 8878, 3.1.1.1), which the decoder would
/// hold in memory unasked.
fn zstd_window(start: &[u8]) -> u64 {
    let [_, _, _, _, descriptor, window, ..] = *start else {
        return 0;
    };
    let is_single_segment = descriptor & 0x20 != 0;
    if !is_single_segment {
        return 1 << (10 + (window >> 3));
    }
    let offset = 5 + [0, 1, 2, 4][usize::from(descriptor & 3)];
    let content_size = start.iter().skip(offset).take(1 << (descriptor >> 6));
    content_size
        .rev()
        .fold(0, |size, &byte| (size << 8) | u64::from(byte))
}

/// Decompresses `bytes` if they are compressed, to at most `limit` bytes.
pub fn decompress(bytes: Vec<u8>, limit: u64) -> Result<Vec<u8>, Malformed> {
    let format = Compression::detect(&bytes);
    if format == Compression::None {
        return Ok(bytes);
    }
    let (name, mut plain) = (format.name(), Vec::new());
    reader(bytes.as_slice())
        .and_then(|decoder| decoder.take(limit + 1).read_to_end(&mut plain))
        .map_err(|cause| Malformed(format!("truncated or corrupt {name} data ({cause})")))?;
    if plain.len() as u64 > limit {
        let reason = format!("decompresses past the limit of {} MiB", limit >> 20);
        return Err(Malformed(reason));
    }
    Ok(plain)
}
