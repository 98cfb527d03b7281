//! Writes a module's ELF file.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use object::write::{Object, SectionId, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endian, Endianness};
use object::{SectionKind, SymbolFlags, SymbolKind, SymbolScope};

use crate::module::VersionEncoding;
use crate::module::signature::{COMMON_NAME, MARKER};
use crate::{Export, Import};

/// How a module stores its exports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportEncoding {
    /// Before 5.19: each CRC is an absolute symbol.
    Absolute,
    /// Before 5.19 on PowerPC: each CRC is a word in `.rodata`.
    Relative,
    /// Since 5.19: words in `__kcrctab` and `__kcrctab_gpl`.
    Table,
    /// Since 7.1: one table, and `__kflagstab` to mark GPL-only exports.
    Flags,
}

/// A module under construction. Throughout, a CRC of 0 means none, as without MODVERSIONS.
#[derive(Clone, Debug)]
pub struct FakeModule {
    /// Its name.
    pub name: String,
    /// Its modinfo entries.
    pub modinfo: Vec<(String, String)>,
    /// Its imports. `module_layout` gets a CRC but, as in a real module, no symbol.
    pub imports: Vec<Import>,
    /// Its exports.
    pub exports: Vec<Export>,
    /// How the imports' CRCs are stored.
    pub version_encoding: VersionEncoding,
    /// How the exports are stored.
    pub export_encoding: ExportEncoding,
    /// Its processor.
    pub architecture: (Architecture, Endianness),
    /// The size of its `struct module`.
    pub struct_module_size: usize,
    /// Who signed it.
    pub signer: Option<String>,
    /// Further sections, such as `.BTF`.
    pub sections: Vec<(String, Vec<u8>)>,
}

impl FakeModule {
    /// An unsigned x86-64 module under the GPL that needs and offers nothing.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            modinfo: vec![
                ("name".into(), name.into()),
                ("license".into(), "GPL".into()),
            ],
            imports: Vec::new(),
            exports: Vec::new(),
            version_encoding: VersionEncoding::Classic,
            export_encoding: ExportEncoding::Table,
            architecture: (Architecture::X86_64, Endianness::Little),
            struct_module_size: 1280,
            signer: None,
            sections: Vec::new(),
        }
    }

    /// Sets a modinfo entry, replacing any for that key.
    pub fn info(mut self, key: &str, value: &str) -> Self {
        self.modinfo.retain(|(name, _)| name != key);
        self.modinfo.push((key.into(), value.into()));
        self
    }

    /// Sets `vermagic` for a kernel with MODVERSIONS.
    pub fn built_for(self, release: &str) -> Self {
        self.info(
            "vermagic",
            &format!("{release} SMP mod_unload modversions "),
        )
    }

    /// Adds an import.
    pub fn import(mut self, name: &str, crc: u32) -> Self {
        self.imports.retain(|import| import.name != name);
        self.imports.push(Import {
            name: name.into(),
            crc: Some(crc).filter(|&crc| crc != 0),
            weak: false,
        });
        self
    }

    /// Adds an export that any module may use.
    pub fn export(self, name: &str, crc: u32) -> Self {
        self.export_as(name, crc, false, None)
    }

    /// Adds an export that may be GPL-only or in a namespace.
    pub fn export_as(mut self, name: &str, crc: u32, gpl_only: bool, space: Option<&str>) -> Self {
        self.exports.push(Export {
            name: name.into(),
            crc: Some(crc).filter(|&crc| crc != 0),
            gpl_only,
            namespace: space.map(str::to_owned),
        });
        self
    }

    /// Appends a signature that names `signer` and proves nothing.
    pub fn signed_by(mut self, signer: &str) -> Self {
        self.signer = Some(signer.into());
        self
    }

    /// Its exports as lines of a modern `Module.symvers`. Name it `vmlinux` for the kernel's own.
    pub fn symvers(&self) -> String {
        let line = |export: &Export| {
            let (crc, name, module) = (export.crc.unwrap_or(0), &export.name, &self.name);
            let licence = if export.gpl_only { "_GPL" } else { "" };
            let space = export.namespace.as_deref().unwrap_or_default();
            format!("{crc:#010x}\t{name}\t{module}\tEXPORT_SYMBOL{licence}\t{space}\n")
        };
        self.exports.iter().map(line).collect()
    }

    /// The note with its build id, which differs whenever the module does.
    pub(super) fn build_id_note(&self) -> Vec<u8> {
        let mut hasher = DefaultHasher::new();
        format!("{self:?}").hash(&mut hasher);
        let header = [4, 8, 3].map(|word| self.word(word)).concat();
        [&header[..], b"GNU\0", &hasher.finish().to_be_bytes()].concat()
    }

    /// The uncompressed file.
    pub fn bytes(&self) -> Vec<u8> {
        let (architecture, endian) = self.architecture;
        let mut elf = Writer {
            object: Object::new(BinaryFormat::Elf, architecture, endian),
            sections: HashMap::new(),
        };
        for (key, value) in &self.modinfo {
            elf.append(".modinfo", format!("{key}={value}\0").as_bytes());
        }
        elf.append(
            ".gnu.linkonce.this_module",
            &vec![0; self.struct_module_size],
        );
        elf.append(".note.gnu.build-id", &self.build_id_note());
        for (name, data) in &self.sections {
            elf.append(name, data);
        }
        self.write_imports(&mut elf);
        for export in &self.exports {
            self.write_export(&mut elf, export);
        }
        let mut bytes = elf.object.write().unwrap();
        bytes.extend(self.signer.iter().flat_map(|signer| signature(signer)));
        bytes
    }

    fn word(&self, value: u32) -> [u8; 4] {
        self.architecture.1.write_u32_bytes(value)
    }

    fn write_imports(&self, elf: &mut Writer) {
        for Import { name, crc, weak } in &self.imports {
            if name != "module_layout" {
                elf.symbol(name, SymbolSection::Undefined, 0, *weak);
            }
            if let Some(crc) = *crc {
                self.write_version(elf, name, crc);
            }
        }
        if self.version_encoding == VersionEncoding::Variable {
            elf.append("__versions", &[0]);
        }
    }

    fn write_version(&self, elf: &mut Writer, name: &str, crc: u32) {
        let (architecture, endian) = self.architecture;
        let (mut record, length) = match self.version_encoding {
            VersionEncoding::Classic if architecture.address_size().unwrap().bytes() == 8 => {
                (endian.write_u64_bytes(crc.into()).to_vec(), 64)
            }
            VersionEncoding::Classic => (self.word(crc).to_vec(), 64),
            VersionEncoding::Variable => {
                let length = 8 + (name.len() + 1).next_multiple_of(4);
                ([self.word(length as u32), self.word(crc)].concat(), length)
            }
            VersionEncoding::Extended => {
                elf.append("__version_ext_crcs", &self.word(crc));
                elf.append("__version_ext_names", format!("{name}\0").as_bytes());
                return;
            }
        };
        record.extend(name.bytes());
        record.resize(length, 0);
        elf.append("__versions", &record);
    }

    fn write_export(&self, elf: &mut Writer, export: &Export) {
        let label = |prefix: &str| format!("{prefix}{}", export.name);
        let has_flags = self.export_encoding == ExportEncoding::Flags;
        let suffix = if export.gpl_only && !has_flags {
            "_gpl"
        } else {
            ""
        };
        let namespace = format!("{}\0", export.namespace.as_deref().unwrap_or_default());
        elf.label(
            &label("__ksymtab_"),
            &format!("__ksymtab{suffix}"),
            &[0; 12],
        );
        elf.label(
            &label("__kstrtabns_"),
            "__ksymtab_strings",
            namespace.as_bytes(),
        );
        if has_flags {
            elf.label(&label("__flags_"), "__kflagstab", &[export.gpl_only.into()]);
        }
        let Some(crc) = export.crc else { return };
        let name = label("__crc_");
        match self.export_encoding {
            ExportEncoding::Absolute => {
                elf.symbol(&name, SymbolSection::Absolute, crc.into(), false);
            }
            ExportEncoding::Relative => elf.label(&name, ".rodata", &self.word(crc)),
            _ => elf.label(&name, &format!("__kcrctab{suffix}"), &self.word(crc)),
        }
    }
}

struct Writer {
    object: Object<'static>,
    sections: HashMap<String, SectionId>,
}

impl Writer {
    fn append(&mut self, section: &str, data: &[u8]) -> (SectionId, u64) {
        let id = *self.sections.entry(section.into()).or_insert_with(|| {
            self.object
                .add_section(Vec::new(), section.into(), SectionKind::ReadOnlyData)
        });
        (id, self.object.append_section_data(id, data, 1))
    }

    fn label(&mut self, name: &str, section: &str, data: &[u8]) {
        let (section, offset) = self.append(section, data);
        self.symbol(name, SymbolSection::Section(section), offset, false);
    }

    fn symbol(&mut self, name: &str, section: SymbolSection, value: u64, weak: bool) {
        self.object.add_symbol(Symbol {
            name: name.into(),
            value,
            size: 0,
            kind: SymbolKind::Data,
            scope: SymbolScope::Dynamic,
            weak,
            section,
            flags: SymbolFlags::None,
        });
    }
}

/// The outline of a PKCS#7 message from certificate number 0x2a, with `sign-file`'s trailer.
fn signature(signer: &str) -> Vec<u8> {
    fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
        let contents = parts.concat();
        let [high, low] = (contents.len() as u16).to_be_bytes();
        [vec![tag, 0x82, high, low], contents].concat()
    }
    let version = der(0x02, &[&[1]]);
    let name = [der(0x06, &[COMMON_NAME]), der(0x0c, &[signer.as_bytes()])].concat();
    let issuer = der(0x30, &[&der(0x31, &[&der(0x30, &[&name])])]);
    let identifier = der(0x30, &[&issuer, &der(0x02, &[&[0x2a]])]);
    let signers = der(0x31, &[&der(0x30, &[&version, &identifier])]);
    let signed = der(
        0x30,
        &[&version, &der(0x31, &[]), &der(0x30, &[]), &signers],
    );
    let message = der(0x30, &[&der(0x06, &[]), &der(0xa0, &[&signed])]);
    let length = (message.len() as u32).to_be_bytes();
    [&message[..], &[0, 0, 2, 0, 0, 0, 0, 0], &length, MARKER].concat()
}
