//! A log's messages, grouped by module and kind.

use std::collections::{BTreeMap, BTreeSet};

use ib_rdma_lat::logic::errno::Errno;
use rdmalat_loadcheck::lore;

use super::messages::{Kind, Message, name_in};

/// How many groups and symbols are kept in all. A log of a whole broken stack has a few thousand.
pub(super) const ENTRY_LIMIT: usize = 50_000;
/// How many groups are kept.
pub(super) const GROUP_LIMIT: usize = 2_000;
const DETAIL_LIMIT: usize = 16;

/// What insmod and modprobe print for each error.
const TOOL_ERRORS: [(&str, Errno); 10] = [
    ("Invalid parameters", Errno::EINVAL),
    ("Invalid argument", Errno::EINVAL),
    ("Invalid module format", Errno::ENOEXEC),
    ("Exec format error", Errno::ENOEXEC),
    ("Unknown symbol in module", Errno::ENOENT),
    ("Key was rejected by service", Errno::EKEYREJECTED),
    ("Required key not available", Errno::ENOKEY),
    ("Operation not permitted", Errno::EPERM),
    ("Device or resource busy", Errno::EBUSY),
    ("File exists", Errno::EEXIST),
];

/// All messages of one kind about one module.
#[derive(Debug, Default)]
pub(super) struct Group {
    pub(super) symbols: BTreeSet<String>,
    /// The distinct details, in the order of their appearance.
    pub(super) details: Vec<String>,
    /// The first error that insmod or modprobe gave.
    pub(super) errno: Option<Errno>,
    /// The first message.
    pub(super) example: String,
}

/// One module's messages.
pub(super) type Groups = BTreeMap<Kind, Group>;

#[derive(Debug, Default)]
pub(super) struct Tally {
    /// By module; messages that name none are under the empty name.
    pub(super) modules: BTreeMap<String, Groups>,
    pub(super) is_incomplete: bool,
    groups: usize,
    entries: usize,
}

impl Tally {
    pub(super) fn add(&mut self, message: &Message) {
        let mut module = message.module.clone();
        let mut symbol = message.symbol.map(str::to_owned);
        let (mut tool_words, mut errno) = ("", None);
        match (message.kind, message.symbol.unwrap_or_default()) {
            // insmod's own "Unknown symbol in module".
            (Kind::Unknown, "in") => return,
            (Kind::WrongArguments, name) if !lore::is_rdma_symbol(name) => return,
            (Kind::OldVerbs, name) => match name.strip_suffix("_1_0") {
                Some(function) => symbol = Some(format!("ibv_{function}")),
                None => return,
            },
            (Kind::ToolFailed, _) => {
                let mut known = TOOL_ERRORS.iter();
                let found = known.find(|(words, _)| message.after.starts_with(words));
                errno = found.map(|&(_, errno)| errno);
                tool_words = found.map_or("...", |(words, _)| words);
            }
            (Kind::Stub, _) => {
                module = name_in(
                    message
                        .before
                        .trim_end()
                        .rsplit(' ')
                        .next()
                        .unwrap_or_default(),
                );
            }
            _ => {}
        }
        if !names_a_module(message.kind) {
            module.clear();
        }
        let Some(group) = self.group(&module, message.kind) else {
            self.is_incomplete = true;
            return;
        };
        if group.example.is_empty() {
            let is_named = module.is_empty() || message.text.replace('-', "_").contains(&module);
            let subject = if is_named {
                String::new()
            } else {
                format!("{module}: ")
            };
            group.example = format!("{subject}{}{tool_words}", message.text);
        }
        group.errno = group.errno.or(errno);
        for &detail in &message.details {
            if group.details.len() < DETAIL_LIMIT && !group.details.iter().any(|d| d == detail) {
                group.details.push(detail.to_owned());
            }
        }
        if symbol.is_some_and(|symbol| group.symbols.insert(symbol)) {
            self.entries += 1;
        }
    }

    fn group(&mut self, module: &str, kind: Kind) -> Option<&mut Group> {
        let is_new = !self
            .modules
            .get(module)
            .is_some_and(|m| m.contains_key(&kind));
        if self.entries >= ENTRY_LIMIT || is_new && self.groups >= GROUP_LIMIT {
            return None;
        }
        self.groups += usize::from(is_new);
        let groups = self.modules.entry(module.to_owned()).or_default();
        Some(groups.entry(kind).or_default())
    }

    /// The first message of a kind that names no module.
    pub(super) fn general(&self, kind: Kind) -> Option<&Group> {
        self.modules.get("")?.get(&kind)
    }
}

/// Whether the word before a message of this kind is a module, and not a tool or a log's prefix.
fn names_a_module(kind: Kind) -> bool {
    use Kind::*;
    !matches!(
        kind,
        Relocation
            | Architecture
            | Signature
            | Decompression
            | Corrupt
            | FabricsRefused
            | ExportedTwice
            | SymversSyntax
            | NoCompatHeader
            | NoHeader
            | WrongArguments
            | OldVerbs
            | NullPointer
            | VendorStack
            | VendorBuild
    )
}
