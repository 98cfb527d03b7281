//! Reads a module's sections and symbols.

use std::collections::{BTreeMap, HashMap};

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, NoteIterator, Rela, SectionHeader, SectionTable};
use object::read::elf::{Sym, SymbolTable};
use object::{Endian, Endianness, FileKind, SymbolIndex};

use super::{Export, Import, Module, VersionEncoding, versions};
use crate::Malformed;
use crate::text::{c_string, hex};

type Parsed<T> = Result<T, Malformed>;

const THIS_MODULE: &str = ".gnu.linkonce.this_module";
/// The bit of a `__kflagstab` byte that marks a GPL-only export.
const FLAG_GPL_ONLY: u8 = 1;
/// The kernel's `KSYM_NAME_LEN`.
const MAX_NAME: usize = 512;

pub(super) fn parse(bytes: &[u8]) -> Parsed<Module> {
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err(Malformed::new("not a kernel module: it is no ELF file"));
    }
    match FileKind::parse(bytes)? {
        FileKind::Elf32 => Reader::<FileHeader32<Endianness>>::new(bytes)?.module(),
        _ => Reader::<FileHeader64<Endianness>>::new(bytes)?.module(),
    }
}

pub(super) fn section<'a>(bytes: &'a [u8], name: &str) -> Option<&'a [u8]> {
    match FileKind::parse(bytes).ok()? {
        FileKind::Elf32 => {
            Reader::<FileHeader32<Endianness>>::new(bytes).and_then(|reader| reader.section(name))
        }
        _ => Reader::<FileHeader64<Endianness>>::new(bytes).and_then(|reader| reader.section(name)),
    }
    .ok()?
}

/// The build id among ELF notes, such as those in `/sys/module/*/notes`.
pub(crate) fn build_id_in_notes(notes: &[u8]) -> Option<String> {
    [Endianness::Little, Endianness::Big]
        .into_iter()
        .find_map(|endian| {
            NoteIterator::<FileHeader64<Endianness>>::new(endian, 4, notes)
                .ok()?
                .map_while(Result::ok)
                .find(|note| {
                    note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID
                })
                .map(|note| hex(note.desc()))
        })
}

struct Reader<'a, Elf: FileHeader> {
    bytes: &'a [u8],
    header: &'a Elf,
    endian: Endianness,
    sections: SectionTable<'a, Elf>,
    symbols: SymbolTable<'a, Elf>,
}

/// Symbols by name.
type Names<'a> = HashMap<&'a str, SymbolIndex>;

impl<'a, Elf: FileHeader<Endian = Endianness>> Reader<'a, Elf> {
    fn new(bytes: &'a [u8]) -> Parsed<Self> {
        let header = Elf::parse(bytes)?;
        let endian = header.endian()?;
        let sections = header.sections(endian, bytes)?;
        let symbols = sections.symbols(endian, bytes, elf::SHT_SYMTAB)?;
        Ok(Self {
            bytes,
            header,
            endian,
            sections,
            symbols,
        })
    }

    fn section(&self, name: &str) -> Parsed<Option<&'a [u8]>> {
        let found = self.sections.section_by_name(self.endian, name.as_bytes());
        Ok(found
            .map(|(_, section)| section.data(self.endian, self.bytes))
            .transpose()?)
    }

    fn module(&self) -> Parsed<Module> {
        let modinfo = self.section(".modinfo")?;
        let this_module = self.section(THIS_MODULE)?;
        if self.header.e_type(self.endian) != elf::ET_REL || this_module.is_none() {
            return Err(Malformed::new(
                "not a kernel module: it has no struct module (give the .ko, not a .o)",
            ));
        }
        let (version_encoding, versions) = self.versions()?;
        let (imports, defined) = self.sort_symbols(&versions)?;
        Ok(Module {
            modinfo: parse_modinfo(modinfo.unwrap_or_default()),
            imports,
            exports: self.exports(&defined),
            versions,
            version_encoding,
            has_versions_section: self.section("__versions")?.is_some(),
            build_id: self
                .section(".note.gnu.build-id")?
                .and_then(build_id_in_notes),
            machine: self.header.e_machine(self.endian),
            struct_module_size: this_module.map(|data| data.len() as u64),
            struct_module_hooks: self.hooks().unwrap_or_default(),
            has_symbol_table: !self.symbols.is_empty(),
            has_btf: self.section(".BTF")?.is_some(),
            ..Module::default()
        })
    }

    fn versions(&self) -> Parsed<(Option<VersionEncoding>, BTreeMap<String, u32>)> {
        let crcs = self.section("__version_ext_crcs")?;
        if let Some((crcs, names)) = crcs.zip(self.section("__version_ext_names")?) {
            let table = versions::extended(crcs, names, self.endian)?;
            return Ok((Some(VersionEncoding::Extended), table));
        }
        let Some(data) = self.section("__versions")? else {
            return Ok((None, BTreeMap::new()));
        };
        Ok(match versions::variable(data, self.endian) {
            Some(table) => (Some(VersionEncoding::Variable), table),
            None => (
                Some(VersionEncoding::Classic),
                versions::classic(data, self.endian, self.header.is_type_64())?,
            ),
        })
    }

    /// Splits the symbols into the imports and those that describe exports.
    fn sort_symbols(&self, versions: &BTreeMap<String, u32>) -> Parsed<(Vec<Import>, Names<'a>)> {
        let mut imports = BTreeMap::new();
        let mut defined = Names::new();
        for (index, symbol) in self.symbols.enumerate() {
            let name = self.symbols.symbol_name(self.endian, symbol)?;
            let name = match std::str::from_utf8(name) {
                Ok(name) if !name.is_empty() && name.len() <= 2 * MAX_NAME => name,
                _ => continue,
            };
            if !symbol.is_undefined(self.endian) {
                if name.starts_with("__") {
                    defined.insert(name, index);
                }
            } else if !is_resolved_by_loader(name) {
                // On 64-bit PowerPC a function's entry point is its name after a dot.
                imports.insert(name.trim_start_matches('.'), symbol.is_weak());
            }
        }
        let imports = imports.into_iter().map(|(name, weak)| Import {
            name: name.to_owned(),
            crc: versions.get(name).copied(),
            weak,
        });
        Ok((imports.collect(), defined))
    }

    fn exports(&self, defined: &Names<'a>) -> Vec<Export> {
        let mut exports: Vec<_> = defined
            .iter()
            .filter_map(|(label, &index)| {
                let name = label.strip_prefix("__ksymtab_")?;
                self.export(name, index, defined)
            })
            .collect();
        exports.sort_by(|a, b| a.name.cmp(&b.name));
        exports
    }

    fn export(&self, name: &str, entry: SymbolIndex, defined: &Names<'a>) -> Option<Export> {
        let label = |prefix: &str| defined.get(format!("{prefix}{name}").as_str()).copied();
        let table = self.section_of(entry)?;
        let table = self.sections.section_name(self.endian, table).ok()?;
        let flags = label("__flags_").and_then(|flags| self.data_at(flags)?.first());
        let namespace = label("__kstrtabns_")
            .or_else(|| label("__kstrtab_ns_"))
            .and_then(|text| self.data_at(text))
            .map(|text| c_string(&text[..text.len().min(MAX_NAME)]));
        // Early 5.4 labels a namespaced entry `__ksymtab_NAMESPACE.symbol` or the reverse.
        if let Some((left, right)) = name.split_once('.') {
            let is_symbol = |part| defined.contains_key(format!("__kstrtab_{part}").as_str());
            let name = if is_symbol(left) { left } else { right };
            return self
                .export(name, entry, defined)
                .filter(|_| is_symbol(name));
        }
        Some(Export {
            name: name.to_owned(),
            crc: label("__crc_").and_then(|crc| self.crc(crc)),
            gpl_only: table.ends_with(b"_gpl") || flags.is_some_and(|f| f & FLAG_GPL_ONLY != 0),
            namespace: namespace.filter(|text| !text.is_empty()),
        })
    }

    /// Before 5.19 a CRC is an absolute symbol's value; since then the symbol points at it.
    fn crc(&self, index: SymbolIndex) -> Option<u32> {
        let symbol = self.symbols.symbol(index).ok()?;
        if symbol.is_absolute(self.endian) {
            return Some(symbol.st_value(self.endian).into() as u32);
        }
        Some(
            self.endian
                .read_u32_bytes(*self.data_at(index)?.first_chunk()?),
        )
    }

    fn section_of(&self, index: SymbolIndex) -> Option<&'a Elf::SectionHeader> {
        let symbol = self.symbols.symbol(index).ok()?;
        let section = self.symbols.symbol_section(self.endian, symbol, index);
        self.sections.section(section.ok()??).ok()
    }

    /// The bytes from a symbol to the end of its section.
    fn data_at(&self, index: SymbolIndex) -> Option<&'a [u8]> {
        let offset: u64 = self
            .symbols
            .symbol(index)
            .ok()?
            .st_value(self.endian)
            .into();
        let data = self.section_of(index)?.data(self.endian, self.bytes).ok()?;
        data.get(usize::try_from(offset).ok()?..)
    }

    fn hooks(&self) -> Option<BTreeMap<String, u64>> {
        let name = format!(".rela{THIS_MODULE}");
        let (_, section) = self
            .sections
            .section_by_name(self.endian, name.as_bytes())?;
        let (relocations, _) = section.rela(self.endian, self.bytes).ok()??;
        let hook = |relocation: &Elf::Rela| {
            let symbol = self.symbols.symbol(relocation.symbol(self.endian, false)?);
            let name = self.symbols.symbol_name(self.endian, symbol.ok()?).ok()?;
            matches!(name, b"init_module" | b"cleanup_module")
                .then(|| (c_string(name), relocation.r_offset(self.endian).into()))
        };
        Some(relocations.iter().filter_map(hook).collect())
    }
}

/// Undefined symbols that no exporter supplies: the loader or the architecture does.
fn is_resolved_by_loader(name: &str) -> bool {
    matches!(name, "_GLOBAL_OFFSET_TABLE_" | ".TOC.") || name.starts_with("__crc_")
}

fn parse_modinfo(data: &[u8]) -> Vec<(String, String)> {
    data.split(|&byte| byte == 0)
        .filter_map(|entry| {
            let entry = String::from_utf8_lossy(entry);
            let (key, value) = entry.split_once('=')?;
            Some((key.to_owned(), value.to_owned()))
        })
        .collect()
}
