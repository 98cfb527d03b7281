//! The dynamic linking tables of a program or library.

use std::collections::BTreeSet;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{Dyn, FileHeader, SectionHeader, Sym};
use object::{Endianness, FileKind, ReadRef};
use rdmalat_host::Malformed;

/// The version of libibverbs' compatibility code.
pub(super) const OLD_VERSION: &str = "IBVERBS_1.0";

/// What the dynamic loader would read.
#[derive(Debug, Default)]
pub struct Linking {
    /// The ELF machine and whether it is 64-bit; the loader skips libraries of another kind.
    pub(super) kind: (u16, bool),
    /// Whether it has dynamic symbols that can be found.
    pub(super) is_dynamic: bool,
    pub(super) is_program: bool,
    pub(super) needed: Vec<String>,
    /// `DT_RUNPATH` and `DT_RPATH`: folders, with colons between them.
    pub(super) search_paths: Vec<String>,
    /// Its undefined `ibv_*` symbols, each with the version that it asks for.
    pub(super) references: Vec<(String, Option<String>)>,
    /// The functions that it defines at 1.0 beside a newer default.
    pub(super) superseded: BTreeSet<String>,
}

impl Linking {
    /// Parses an ELF file, reading only the tables that are needed.
    pub fn parse<'a>(data: impl ReadRef<'a>) -> Result<Self, Malformed> {
        match FileKind::parse(data)? {
            FileKind::Elf32 => parse::<FileHeader32<Endianness>>(data),
            _ => parse::<FileHeader64<Endianness>>(data),
        }
    }
}

fn parse<'a, Elf: FileHeader>(data: impl ReadRef<'a>) -> Result<Linking, Malformed> {
    let header = Elf::parse(data)?;
    let endian = header.endian()?;
    let sections = header.sections(endian, data)?;
    let symbols = sections.symbols(endian, data, elf::SHT_DYNSYM)?;
    let mut linking = Linking {
        kind: (header.e_machine(endian), header.is_type_64()),
        is_dynamic: !symbols.is_empty(),
        is_program: sections.section_by_name(endian, b".interp").is_some(),
        ..Linking::default()
    };
    if !linking.is_dynamic {
        return Ok(linking);
    }
    // One read for all names, not one for each.
    let names = sections.section(symbols.string_section())?;
    let names = names.data(endian, data)?;
    let names = object::StringTable::new(names, 0, names.len() as u64);
    let text = |bytes: &[u8]| String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]).into_owned();

    let (entries, _) = sections.dynamic(endian, data)?.unzip();
    for entry in entries.unwrap_or_default() {
        let value = || entry.string(endian, names).map(text);
        match entry.tag32(endian) {
            Some(elf::DT_NEEDED) => linking.needed.push(value()?),
            Some(elf::DT_RUNPATH | elf::DT_RPATH) => linking.search_paths.push(value()?),
            _ => {}
        }
    }

    let versions = sections.versions(endian, data)?.unwrap_or_default();
    for (index, symbol) in symbols.enumerate() {
        let name = symbol.name(endian, names)?;
        if !name.starts_with(b"ibv_") {
            continue;
        }
        let version_index = versions.version_index(endian, index);
        let version = versions.version(version_index)?.map(|v| text(v.name()));
        if symbol.is_undefined(endian) {
            linking.references.push((text(name), version));
        } else if version_index.is_hidden() && version.as_deref() == Some(OLD_VERSION) {
            linking.superseded.insert(text(name));
        }
    }
    Ok(linking)
}
