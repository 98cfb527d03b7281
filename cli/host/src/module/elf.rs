//! Reads a module's sections and symbols.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use object::elf::{self, FileHeader64};
use object::read::elf::NoteIterator;
use object::{Endian, Endianness, File, ObjectKind, RelocationTarget, Symbol, SymbolSection};
use object::{Object, ObjectSection, ObjectSymbol};

use super::{Export, Import, Module, VersionEncoding, versions};
use crate::Malformed;
use crate::text::{c_string, hex};

type Parsed<T> = Result<T, Malformed>;

const THIS_MODULE: &str = ".gnu.linkonce.this_module";
/// The bit of a `__kflagstab` byte that marks a GPL-only export.
const FLAG_GPL_ONLY: u8 = 1;
/// The kernel's `KSYM_NAME_LEN`.
const MAX_NAME: usize = 512;
/// Where the header has `e_machine`, in both classes of file.
const MACHINE_AT: usize = 18;

/// Symbols by name.
type Labels<'a, 'file> = HashMap<&'a str, Symbol<'a, 'file>>;

pub(super) fn parse(bytes: &[u8]) -> Parsed<Module> {
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err(Malformed::new("not a kernel module: it is no ELF file"));
    }
    let file = &File::parse(bytes)?;
    let this_module = section(file, THIS_MODULE)?;
    if file.kind() != ObjectKind::Relocatable || this_module.is_none() {
        return Err(Malformed::new(
            "not a kernel module: it has no struct module (give the .ko, not a .o)",
        ));
    }
    let (version_encoding, versions) = versions(file)?;
    let (imports, labels) = sort_symbols(file, &versions)?;
    let machine = [bytes[MACHINE_AT], bytes[MACHINE_AT + 1]];
    Ok(Module {
        modinfo: parse_modinfo(section(file, ".modinfo")?.unwrap_or_default()),
        imports,
        exports: exports(file, &labels),
        versions,
        version_encoding,
        has_versions_section: section(file, "__versions")?.is_some(),
        build_id: section(file, ".note.gnu.build-id")?.and_then(build_id_in_notes),
        machine: file.endianness().read_u16_bytes(machine),
        struct_module_size: this_module.map(|data| data.len() as u64),
        struct_module_hooks: hooks(file).unwrap_or_default(),
        has_symbol_table: file.symbol_table().is_some(),
        has_btf: section(file, ".BTF")?.is_some(),
        ..Module::default()
    })
}

pub(super) fn section<'a>(file: &File<'a>, name: &str) -> object::Result<Option<&'a [u8]>> {
    let found = file.section_by_name(name);
    found.map(|section| section.data()).transpose()
}

/// The build id among ELF notes, such as those in `/sys/module/*/notes`.
pub(crate) fn build_id_in_notes(notes: &[u8]) -> Option<String> {
    let read_as = |endian| {
        let notes = NoteIterator::<FileHeader64<Endianness>>::new(endian, 4, notes).ok()?;
        let build_id = notes.map_while(Result::ok).find(|note| {
            note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID
        });
        Some(hex(build_id?.desc()))
    };
    read_as(Endianness::Little).or_else(|| read_as(Endianness::Big))
}

fn versions(file: &File) -> Parsed<(Option<VersionEncoding>, BTreeMap<String, u32>)> {
    let endian = file.endianness();
    let crcs = section(file, "__version_ext_crcs")?;
    if let Some((crcs, names)) = crcs.zip(section(file, "__version_ext_names")?) {
        let table = versions::extended(crcs, names, endian)?;
        return Ok((Some(VersionEncoding::Extended), table));
    }
    let Some(data) = section(file, "__versions")? else {
        return Ok((None, BTreeMap::new()));
    };
    if let Some(table) = versions::variable(data, endian) {
        return Ok((Some(VersionEncoding::Variable), table));
    }
    let table = versions::classic(data, endian, file.is_64())?;
    Ok((Some(VersionEncoding::Classic), table))
}

/// Splits the symbols into the imports and those that describe exports.
fn sort_symbols<'a, 'file>(
    file: &'file File<'a>,
    versions: &BTreeMap<String, u32>,
) -> Parsed<(Vec<Import>, Labels<'a, 'file>)> {
    let (mut imports, mut labels) = (BTreeMap::new(), Labels::new());
    for symbol in file.symbols() {
        let name = match std::str::from_utf8(symbol.name_bytes()?) {
            Ok(name) if !name.is_empty() && name.len() <= 2 * MAX_NAME => name,
            _ => continue,
        };
        if symbol.is_undefined() && !is_resolved_by_loader(name) {
            // On 64-bit PowerPC a function's entry point is its name after a dot.
            imports.insert(name.trim_start_matches('.'), symbol.is_weak());
        } else if !symbol.is_undefined() && name.starts_with("__") {
            labels.insert(name, symbol);
        }
    }
    let imports = imports.into_iter().map(|(name, weak)| Import {
        name: name.to_owned(),
        crc: versions.get(name).copied(),
        weak,
    });
    Ok((imports.collect(), labels))
}

fn exports(file: &File, labels: &Labels) -> Vec<Export> {
    let export = |(entry_label, entry): (&&str, &Symbol)| {
        let name = exported_name(entry_label.strip_prefix("__ksymtab_")?, labels)?;
        let label = |prefix: &str| labels.get(format!("{prefix}{name}").as_str());
        let data = |prefix| data_at(file, label(prefix)?);
        let table = file.section_by_index(entry.section_index()?).ok()?;
        let flags = data("__flags_").and_then(|flags| flags.first());
        let namespace = data("__kstrtabns_").or_else(|| data("__kstrtab_ns_"));
        let namespace = namespace.map(|text| c_string(&text[..text.len().min(MAX_NAME)]));
        Some(Export {
            name: name.to_owned(),
            crc: label("__crc_").and_then(|symbol| crc(file, symbol)),
            gpl_only: table.name_bytes().ok()?.ends_with(b"_gpl")
                || flags.is_some_and(|flags| flags & FLAG_GPL_ONLY != 0),
            namespace: namespace.filter(|text| !text.is_empty()),
        })
    };
    let exports = labels.iter().filter_map(export);
    exports.sorted_by(|a, b| a.name.cmp(&b.name)).collect()
}

/// Early 5.4 labels a namespaced entry `__ksymtab_NAMESPACE.symbol` or the reverse.
fn exported_name<'a>(entry: &'a str, labels: &Labels) -> Option<&'a str> {
    let is_symbol = |part: &&str| labels.contains_key(format!("__kstrtab_{part}").as_str());
    match entry.split_once('.') {
        Some((left, right)) => [left, right].into_iter().find(is_symbol),
        None => Some(entry),
    }
}

/// Before 5.19 a CRC is an absolute symbol's value; since then the symbol points at it.
fn crc(file: &File, symbol: &Symbol) -> Option<u32> {
    match symbol.section() {
        SymbolSection::Absolute => Some(symbol.address() as u32),
        _ => versions::word(data_at(file, symbol)?, 0, file.endianness()),
    }
}

/// The bytes from a symbol to the end of its section.
fn data_at<'a>(file: &File<'a>, symbol: &Symbol) -> Option<&'a [u8]> {
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let offset = usize::try_from(symbol.address()).ok()?;
    section.data().ok()?.get(offset..)
}

fn hooks(file: &File) -> Option<BTreeMap<String, u64>> {
    let section = file.section_by_name(THIS_MODULE)?;
    let hooks = section.relocations().filter_map(|(offset, relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else {
            return None;
        };
        let name = file.symbol_by_index(index).ok()?.name().ok()?;
        matches!(name, "init_module" | "cleanup_module").then(|| (name.to_owned(), offset))
    });
    Some(hooks.collect())
}

/// Undefined symbols that no exporter supplies: the loader or the architecture does.
fn is_resolved_by_loader(name: &str) -> bool {
    matches!(name, "_GLOBAL_OFFSET_TABLE_" | ".TOC.") || name.starts_with("__crc_")
}

fn parse_modinfo(data: &[u8]) -> Vec<(String, String)> {
    let text = String::from_utf8_lossy(data);
    let pair = |entry: &str| entry.splitn(2, '=').map(str::to_owned).collect_tuple();
    text.split('\0').filter_map(pair).collect()
}
