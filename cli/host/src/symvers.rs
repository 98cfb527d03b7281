//! `Module.symvers`: what a build exports, with the CRCs that importers must record.

use std::collections::BTreeMap;
use std::path::Path;

use crate::{Export, Malformed, Result, Root, module_name};

/// The order of a line's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// CRC, symbol, module: hand-written, or from before export types. modpost rejects it since 5.4.
    ThreeColumns,
    /// CRC, symbol, module, export type: before 5.4.
    FourColumns,
    /// CRC, symbol, namespace, module, export type: early 5.4 and 5.5.
    NamespaceThird,
    /// CRC, symbol, module, export type, namespace: since 5.6.
    NamespaceLast,
}

impl Format {
    /// How many tab-separated fields a line has.
    pub fn columns(self) -> usize {
        match self {
            Self::ThreeColumns => 3,
            Self::FourColumns => 4,
            Self::NamespaceThird | Self::NamespaceLast => 5,
        }
    }
}

/// One line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The symbol. Its CRC is `None` where the file has zero, as it does without MODVERSIONS.
    pub export: Export,
    /// The exporter's name: `vmlinux`, or a module's with `_` for `-`.
    pub module: String,
    /// The line's columns.
    pub format: Format,
}

/// A whole file, by symbol. Of two lines for one symbol the later counts, as in modpost.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symvers(BTreeMap<String, Entry>);

impl Symvers {
    /// Reads a file, which may be compressed like `/boot/symvers-*.gz`.
    pub fn read(root: &Root, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(&root.read_text(path)?).map_err(|reason| reason.at(path))
    }

    /// Parses any of the formats. Blank lines are skipped.
    pub fn parse(text: &str) -> std::result::Result<Self, Malformed> {
        let mut entries = BTreeMap::new();
        for (line, number) in text.lines().zip(1..) {
            if !line.trim().is_empty() {
                let entry = parse_line(line, number)?;
                entries.insert(entry.export.name.clone(), entry);
            }
        }
        Ok(Self(entries))
    }

    /// The line for `symbol`.
    pub fn get(&self, symbol: &str) -> Option<&Entry> {
        self.0.get(symbol)
    }

    /// The CRC of `symbol`, if it is listed with one.
    pub fn crc(&self, symbol: &str) -> Option<u32> {
        self.get(symbol)?.export.crc
    }

    /// Every line, in the order of the symbols' names.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.values()
    }
}

fn parse_line(line: &str, number: usize) -> std::result::Result<Entry, Malformed> {
    let is_type = |field: &str| field.starts_with("EXPORT_") || field == "(unknown)";
    let fields: Vec<_> = line.split('\t').map(str::trim).collect();
    let (format, path, kind, namespace) = match fields[..] {
        [_, _, path] => (Format::ThreeColumns, path, "", ""),
        [_, _, path, kind] if is_type(kind) => (Format::FourColumns, path, kind, ""),
        [_, _, path, kind, space] if is_type(kind) => (Format::NamespaceLast, path, kind, space),
        [_, _, space, path, kind] if is_type(kind) => (Format::NamespaceThird, path, kind, space),
        _ => {
            return Err(Malformed(format!(
                "line {number} has {} field(s), but a Module.symvers line is CRC, symbol, module, \
                 EXPORT_SYMBOL or EXPORT_SYMBOL_GPL, and namespace, separated by tabs",
                fields.len()
            )));
        }
    };
    let Ok(crc) = u32::from_str_radix(fields[0].trim_start_matches("0x"), 16) else {
        let reason = format!("line {number} does not begin with a CRC such as 0x1234abcd");
        return Err(Malformed(reason));
    };
    Ok(Entry {
        export: Export {
            name: fields[1].to_owned(),
            crc: Some(crc).filter(|&crc| crc != 0),
            gpl_only: kind.ends_with("_GPL"),
            namespace: Some(namespace.to_owned()).filter(|name| !name.is_empty()),
        },
        module: module_name(path),
        format,
    })
}
