//! Structure layouts from BTF, the compact type information in the kernel and its modules.

use std::collections::BTreeMap;

use itertools::Itertools;

const MAGIC: u16 = 0xeb9f;
const STRUCT: u32 = 4;
/// Longer names are of no interest, and looking further would let a crafted file waste time.
const NAME_LIMIT: usize = 64;

/// A structure as the compiler laid it out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// In bytes.
    pub size: u32,
    /// Each member's offset in bits. Empty where only the size is recorded.
    pub offsets: Vec<u32>,
}

impl Layout {
    /// Whether the two cannot be the same structure.
    pub fn contradicts(&self, other: &Self) -> bool {
        let has_members = !self.offsets.is_empty() && !other.offsets.is_empty();
        self.size != other.size || has_members && self.offsets != other.offsets
    }
}

/// What doctor needs of one BTF section.
#[derive(Debug, Default)]
pub struct Btf {
    /// The structures whose names begin with `ib_`.
    pub layouts: BTreeMap<String, Layout>,
    /// The size of the string table that this section continues; 0 if it stands alone.
    pub base_strings: u32,
}

/// The size of the string table of the section that begins with the 24 bytes `header`.
pub fn strings_size(header: &[u8]) -> Option<u32> {
    words(header, header)?.get(5).copied()
}

impl Btf {
    /// Parses a section; `None` if it is malformed or has kinds of type that are not known here.
    pub fn parse(data: &[u8]) -> Option<Self> {
        let header = words(data, data.get(4..24)?)?.into_iter();
        let [length, types_at, types_size, strings_at, strings_size] =
            header.map(|word| word as usize).collect_array()?;
        let body = data.get(length..)?;
        let types = words(data, body.get(types_at..)?.get(..types_size)?)?;
        let strings = body.get(strings_at..)?.get(..strings_size)?;

        let (mut structs, mut last_name) = (Vec::new(), 0);
        let mut rest = types.as_slice();
        while let Some((&[name, info, size], after)) = rest.split_first_chunk() {
            let (kind, count) = ((info >> 24) & 0x7f, (info & 0xff_ffff) as usize);
            let (stride, items, are_named) = trailer(kind, count)?;
            let (trailer, after) = after.split_at_checked(stride * items)?;
            let member_names = trailer.iter().step_by(stride).filter(|_| are_named);
            last_name = member_names.fold(last_name.max(name), |last, &name| last.max(name));
            if kind == STRUCT {
                // With the flag set, the top byte of an offset is a bit field's width.
                let mask = if info >> 31 == 1 { 0xff_ffff } else { u32::MAX };
                let members = trailer.chunks_exact(3);
                let offsets = members.map(|member| member[2] & mask).collect();
                structs.push((name, Layout { size, offsets }));
            }
            rest = after;
        }

        // A module's string offsets go on from the kernel's. Every string is used, so the highest
        // offset is that of the last one, which tells where they start without the kernel's BTF.
        let base_strings = match strings.split_last()? {
            _ if strings.starts_with(&[0]) => 0,
            (_, text) => {
                last_name.checked_sub(memchr::memrchr(0, text).map_or(0, |nul| nul + 1) as u32)?
            }
        };
        let named = |(name, layout): (u32, Layout)| {
            let text = strings.get(name.checked_sub(base_strings)? as usize..)?;
            let length = text.iter().take(NAME_LIMIT).position(|&byte| byte == 0)?;
            let name = std::str::from_utf8(&text[..length]).ok()?;
            name.starts_with("ib_").then(|| (name.to_owned(), layout))
        };
        let layouts = structs.into_iter().filter_map(named).collect();
        Some(Self {
            layouts,
            base_strings,
        })
    }
}

/// What follows a type of this kind: words an item, items, and whether each begins with a name.
fn trailer(kind: u32, count: usize) -> Option<(usize, usize, bool)> {
    Some(match kind {
        // Pointers, forward declarations, typedefs, qualifiers, functions, floats and type tags.
        2 | 7..=12 | 16 | 18 => (1, 0, false),
        // Integers, variables and declaration tags.
        1 | 14 | 17 => (1, 1, false),
        // Arrays.
        3 => (3, 1, false),
        // Structures, unions and 64-bit enumerations.
        4 | 5 | 19 => (3, count, true),
        // Enumerations and prototypes.
        6 | 13 => (2, count, true),
        // Data sections.
        15 => (3, count, false),
        _ => return None,
    })
}

/// The words of `part`, in the byte order of the `section` that it is from.
fn words(section: &[u8], part: &[u8]) -> Option<Vec<u32>> {
    let read = match *section.first_chunk()? {
        magic if u16::from_le_bytes(magic) == MAGIC => u32::from_le_bytes,
        magic if u16::from_be_bytes(magic) == MAGIC => u32::from_be_bytes,
        _ => return None,
    };
    let chunks = part.chunks_exact(4);
    Some(chunks.map(|w| read([w[0], w[1], w[2], w[3]])).collect())
}
