//! Kernel module files: what they need, what they offer and what they were built for.

mod elf;
pub(crate) mod signature;
mod versions;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(crate) use elf::build_id_in_notes;
pub use signature::Signature;

use crate::compression::{self, Compression, SIZE_LIMIT};
use crate::{Result, Root};

/// The endings of a module's file name.
const SUFFIXES: [&str; 4] = [".ko", ".ko.xz", ".ko.zst", ".ko.gz"];

/// The licences that the kernel lets use GPL-only symbols.
const GPL_COMPATIBLE: [&str; 6] = [
    "GPL",
    "GPL v2",
    "GPL and additional rights",
    "Dual BSD/GPL",
    "Dual MIT/GPL",
    "Dual MPL/GPL",
];

/// The kernel's name for a module, from its name or its path: `a/nvme-rdma.ko.xz` is `nvme_rdma`.
pub fn module_name(path: impl AsRef<Path>) -> String {
    let file = path.as_ref().file_name().unwrap_or_default();
    let file = file.to_string_lossy();
    let stem = SUFFIXES.iter().find_map(|suffix| file.strip_suffix(suffix));
    stem.unwrap_or(&file).replace('-', "_")
}

/// Whether `path` is named like a module's file.
pub fn is_module_file(path: impl AsRef<Path>) -> bool {
    let path = path.as_ref().to_string_lossy();
    SUFFIXES.iter().any(|suffix| path.ends_with(suffix))
}

/// A symbol that a module needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// The symbol.
    pub name: String,
    /// The CRC that it was built against, if one was recorded.
    pub crc: Option<u32>,
    /// Whether the module loads without it.
    pub weak: bool,
}

/// A symbol that a module or the kernel offers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    /// The symbol.
    pub name: String,
    /// Its CRC; `None` without MODVERSIONS.
    pub crc: Option<u32>,
    /// Whether it is hidden from modules under other licences.
    pub gpl_only: bool,
    /// The namespace that importers must name.
    pub namespace: Option<String>,
}

/// How a module stores the CRCs of its imports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VersionEncoding {
    /// `__versions` with 64-byte records.
    Classic,
    /// `__versions` with records of any length, as on Ubuntu since 2023.
    Variable,
    /// `__version_ext_crcs` and `__version_ext_names`, since 6.14.
    Extended,
}

/// What a module's file says about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    /// The name that the kernel knows it by.
    pub name: String,
    /// The file, as it was asked for.
    pub path: PathBuf,
    /// The `.modinfo` section, in order; keys repeat.
    pub modinfo: Vec<(String, String)>,
    /// Its undefined symbols, by name.
    pub imports: Vec<Import>,
    /// Its exports, by name.
    pub exports: Vec<Export>,
    /// Every recorded CRC: those of the imports, and `module_layout`.
    pub versions: BTreeMap<String, u32>,
    /// Where the CRCs that the loader uses were found.
    pub version_encoding: Option<VersionEncoding>,
    /// Whether it has a `__versions` section. If so the loader ignores the release in `vermagic`.
    pub has_versions_section: bool,
    /// The GNU build id, in hexadecimal.
    pub build_id: Option<String>,
    /// The appended signature.
    pub signature: Option<Signature>,
    /// How the file is compressed.
    pub compression: Compression,
    /// The ELF `e_machine`.
    pub machine: u16,
    /// The size of `struct module` in the headers that it was built with.
    pub struct_module_size: Option<u64>,
    /// Where relocations fill in `struct module`: the offsets of `init_module` and `cleanup_module`.
    pub struct_module_hooks: BTreeMap<String, u64>,
    /// False if `strip` took the symbol table, without which no module loads.
    pub has_symbol_table: bool,
    /// Whether it carries BTF type information.
    pub has_btf: bool,
}

impl Module {
    /// Reads a module's file, compressed or not.
    pub fn read(root: &Root, path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(path.as_ref(), root.read(&path)?)
    }

    /// Parses the contents of the file `path`.
    pub fn parse(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let compression = Compression::detect(&bytes);
        let bytes = compression::decompress(bytes, SIZE_LIMIT).map_err(|why| why.at(path))?;
        let module = elf::parse(&bytes).map_err(|why| why.at(path))?;
        Ok(Self {
            name: module_name(module.info("name").map_or(path, Path::new)),
            path: path.to_owned(),
            signature: Signature::find(&bytes),
            compression,
            ..module
        })
    }

    /// Reads `.BTF.base` and `.BTF` from its file under `root`. They are too large to keep.
    pub fn btf_sections(&self, root: &Root) -> Option<[Option<Vec<u8>>; 2]> {
        let bytes = compression::decompress(root.read(&self.path).ok()?, SIZE_LIMIT).ok()?;
        let file = object::File::parse(&*bytes).ok()?;
        Some([".BTF.base", ".BTF"].map(|name| Some(elf::section(&file, name).ok()??.to_vec())))
    }

    /// The first modinfo value for `key`, unless it is empty.
    pub fn info(&self, key: &str) -> Option<&str> {
        self.info_all(key).find(|value| !value.is_empty())
    }

    /// Every modinfo value for `key`.
    pub fn info_all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> {
        let matching = self.modinfo.iter().filter(move |(name, _)| name == key);
        matching.map(|(_, value)| value.as_str())
    }

    /// The kernel release that it was built for: the first word of `vermagic`.
    pub fn release(&self) -> Option<&str> {
        self.info("vermagic")?.split(' ').next()
    }

    /// The modules that exported its imports when it was built.
    pub fn depends(&self) -> Vec<String> {
        let names = self.info("depends").unwrap_or_default().split(',');
        names.filter(|n| !n.is_empty()).map(module_name).collect()
    }

    /// The CRC of `struct module` in the headers that it was built with.
    pub fn layout_crc(&self) -> Option<u32> {
        self.versions.get("module_layout").copied()
    }

    /// Whether it was built as part of the kernel.
    pub fn is_in_tree(&self) -> bool {
        self.info("intree") == Some("Y")
    }

    /// Whether it may use GPL-only symbols.
    pub fn is_gpl_compatible(&self) -> bool {
        self.info("license")
            .is_some_and(|licence| GPL_COMPATIBLE.contains(&licence))
    }

    /// Whether it is a vendor's placeholder, which loads and does nothing.
    pub fn is_stub(&self) -> bool {
        self.info("description")
            .is_some_and(|text| text.trim_end().ends_with("dummy kernel module"))
    }

    /// The first import whose name passes `test`.
    pub fn find_import(&self, test: impl Fn(&str) -> bool) -> Option<&Import> {
        self.imports.iter().find(|import| test(&import.name))
    }

    /// The export called `name`.
    pub fn export(&self, name: &str) -> Option<&Export> {
        let found = self.exports.binary_search_by(|e| e.name.as_str().cmp(name));
        self.exports.get(found.ok()?)
    }
}
