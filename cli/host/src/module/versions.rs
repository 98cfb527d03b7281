//! The three encodings of the CRCs that a module was built against.

use std::collections::BTreeMap;

use object::{Endian, Endianness};

use crate::Malformed;
use crate::text::c_string;

type Table = BTreeMap<String, u32>;

const CLASSIC_RECORD: usize = 64;

/// Fixed records: an `unsigned long` CRC, then the name padded with NULs.
pub(super) fn classic(data: &[u8], endian: Endianness, is_64: bool) -> Result<Table, Malformed> {
    if data.len() % CLASSIC_RECORD != 0 {
        return Err(Malformed::new(
            "corrupt module: its __versions section is in no known format",
        ));
    }
    let (crc_at, name_at) = match endian {
        _ if !is_64 => (0, 4),
        Endianness::Little => (0, 8),
        Endianness::Big => (4, 8),
    };
    let records = data.chunks_exact(CLASSIC_RECORD);
    Ok(records
        .filter_map(|record| Some((c_string(&record[name_at..]), word(record, crc_at, endian)?)))
        .collect())
}

/// Ubuntu's records: length, CRC, then the name padded to four bytes. `None` unless the whole
/// section has that structure: its size alone can equal a classic one's.
pub(super) fn variable(mut data: &[u8], endian: Endianness) -> Option<Table> {
    let mut table = Table::new();
    while data.iter().any(|&byte| byte != 0) {
        let length = word(data, 0, endian)? as usize;
        let (record, rest) = data.split_at_checked(length)?;
        let padded_name = record.get(8..)?;
        let name = c_string(padded_name);
        if name.is_empty() || padded_name.len() != (name.len() + 1).next_multiple_of(4) {
            return None;
        }
        table.insert(name, word(record, 4, endian)?);
        data = rest;
    }
    // A classic record has far more padding than the few NULs that may end this format.
    (!table.is_empty() && data.len() <= 12).then_some(table)
}

/// An array of CRCs beside a list of NUL-terminated names.
pub(super) fn extended(crcs: &[u8], names: &[u8], endian: Endianness) -> Result<Table, Malformed> {
    let mut names = names.split_inclusive(|&byte| byte == 0);
    crcs.chunks(4)
        .map(|crc| Some((c_string(names.next()?), word(crc, 0, endian)?)))
        .collect::<Option<_>>()
        .ok_or_else(|| Malformed::new("corrupt module: it has more symbol versions than names"))
}

pub(super) fn word(data: &[u8], offset: usize, endian: Endianness) -> Option<u32> {
    Some(endian.read_u32_bytes(*data.get(offset..)?.first_chunk()?))
}
