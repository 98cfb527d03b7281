//! The messages of the module loader and its tools, from Linux 2.6 on.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use rdmalat_host::module::is_module_file;
use rdmalat_host::module_name;

/// The longest text that a hole takes.
const HOLE_LIMIT: usize = 200;

/// What a message says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Disagrees,
    /// `Unknown symbol` with `err -22`.
    Rejected,
    /// `Unknown symbol` with `err -2` or `err 0`, or depmod's word for it.
    NotExported,
    /// `Unknown symbol` with no error number, or with one that another line explains.
    Unknown,
    NoVersion,
    Layout,
    VersionMagic,
    StructSize,
    Relocation,
    Architecture,
    Namespace,
    Duplicate,
    Proprietary,
    GplOnly,
    GaveUp,
    Signature,
    Btf,
    Stripped,
    Decompression,
    Corrupt,
    ToolFailed,
    OwnStackCheck,
    Stub,
    FabricsRefused,
    Undefined,
    ExportedTwice,
    SymversSyntax,
    NoCompatHeader,
    NoHeader,
    WrongArguments,
    OldVerbs,
    NullPointer,
    VendorStack,
    VendorBuild,
    LicenceTaint,
}

/// Each template begins with fixed text. Its holes are `{s}` a symbol, `{m}` the module that the
/// message is about, `{w}` any other word and `{t}` any text. Without `{m}` the module is the word
/// before the message, if that looks like one. Of templates that begin alike the first to fit counts.
const TEMPLATES: &[(&str, Kind)] = &[
    (
        "disagrees about version of symbol module_layout",
        Kind::Layout,
    ),
    (
        "disagrees about version of symbol struct_module",
        Kind::Layout,
    ),
    ("disagrees about version of symbol {s}", Kind::Disagrees),
    ("Unknown symbol {s} (err -22)", Kind::Rejected),
    ("Unknown symbol {s} (err -2)", Kind::NotExported),
    ("Unknown symbol {s} (err 0)", Kind::NotExported),
    ("Unknown symbol {s}", Kind::Unknown),
    ("needs unknown symbol {s}", Kind::NotExported),
    ("no symbol version for {s}", Kind::NoVersion),
    ("no extended symbol version for {s}", Kind::NoVersion),
    ("version magic '{t}' should be '{t}'", Kind::VersionMagic),
    (
        ".gnu.linkonce.this_module section size must match",
        Kind::StructSize,
    ),
    (
        "relocation target, existing value is nonzero",
        Kind::Relocation,
    ),
    ("Invalid architecture in ELF header", Kind::Architecture),
    (
        "module uses symbol ({s}) from namespace {t}, but does not",
        Kind::Namespace,
    ),
    (
        "module uses symbol '{s}' from namespace '{t}', but does not",
        Kind::Namespace,
    ),
    (
        "modpost: module {m} uses symbol {s} from namespace {t}, but does not",
        Kind::Namespace,
    ),
    (
        "exports duplicate symbol {s} (owned by {w})",
        Kind::Duplicate,
    ),
    (
        "module using GPL-only symbols uses symbols {s} from proprietary module {w}",
        Kind::Proprietary,
    ),
    (
        "module using GPL-only symbols uses symbols from proprietary module {w}",
        Kind::Proprietary,
    ),
    (
        "GPL-incompatible module uses GPL-only symbol '{s}'",
        Kind::GplOnly,
    ),
    (
        "GPL-incompatible module {m} uses GPL-only symbol '{s}'",
        Kind::GplOnly,
    ),
    ("gave up waiting for init of module {w}", Kind::GaveUp),
    ("Loading of unsigned module is rejected", Kind::Signature),
    (
        "Loading of module with unavailable key is rejected",
        Kind::Signature,
    ),
    (
        "Loading of module with unsupported crypto is rejected",
        Kind::Signature,
    ),
    (
        "Lockdown: {t} module loading is restricted",
        Kind::Signature,
    ),
    (
        "Lockdown: {t} unsigned modules is restricted",
        Kind::Signature,
    ),
    ("failed to validate module [{m}] BTF: -{w}", Kind::Btf),
    ("module has no symbols (stripped?)", Kind::Stripped),
    ("decompression failed with status {w}", Kind::Decompression),
    ("Invalid ELF {w} {w}", Kind::Corrupt),
    ("could not insert module {m}: ", Kind::ToolFailed),
    ("could not insert '{m}': ", Kind::ToolFailed),
    ("error inserting '{m}': -1 ", Kind::ToolFailed),
    ("Error inserting {m} ({t}): ", Kind::ToolFailed),
    ("error stage=stack errno={w}", Kind::OwnStackCheck),
    ("dummy kernel module", Kind::Stub),
    ("/dev/nvme-fabrics: Invalid argument", Kind::FabricsRefused),
    ("modpost: \"{s}\" [{m}] undefined!", Kind::Undefined),
    ("modpost: {m}: symbol '{s}' undefined!", Kind::Undefined),
    ("WARNING: \"{s}\" [{m}] undefined!", Kind::Undefined),
    ("ERROR: \"{s}\" [{m}] undefined!", Kind::Undefined),
    ("exported twice", Kind::ExportedTwice),
    ("parse error in symbol dump file", Kind::SymversSyntax),
    ("compat-2.6.h: No such file", Kind::NoCompatHeader),
    ("compat-2.6.h' file not found", Kind::NoCompatHeader),
    ("error: rdma/{t}: No such file", Kind::NoHeader),
    ("arguments to function '{s}'", Kind::WrongArguments),
    (
        "implicit declaration of function '{s}'",
        Kind::WrongArguments,
    ),
    (
        "passing argument {w} of '{s}' from incompatible",
        Kind::WrongArguments,
    ),
    ("__ibv_{s}", Kind::OldVerbs),
    ("kernel NULL pointer dereference", Kind::NullPointer),
    ("Compat-mlnx-ofed backport release", Kind::VendorStack),
    ("mlx_compat", Kind::VendorStack),
    ("ofa_kernel", Kind::VendorBuild),
    ("KBUILD_EXTRA_SYMBOLS", Kind::VendorBuild),
    ("module license '{t}' taints kernel", Kind::LicenceTaint),
];

/// A recognised message.
#[derive(Debug)]
pub(super) struct Message<'a> {
    pub(super) kind: Kind,
    /// Letters, digits and `_` only; empty if the message names none.
    pub(super) module: String,
    pub(super) symbol: Option<&'a str>,
    /// What the `{w}` and `{t}` holes took.
    pub(super) details: Vec<&'a str>,
    /// The message itself.
    pub(super) text: &'a str,
    /// What precedes and what follows it.
    pub(super) before: &'a str,
    pub(super) after: &'a str,
}

/// Finds messages in passages.
pub(super) struct Recogniser {
    /// One word of each template, to tell quickly that a line is of no interest.
    telltales: AhoCorasick,
    /// The fixed beginning of each template.
    beginnings: AhoCorasick,
}

impl Recogniser {
    pub(super) fn new() -> anyhow::Result<Self> {
        let beginnings = TEMPLATES.iter().map(|(template, _)| beginning(template));
        let longest_word = |text: &'static str| text.split(' ').max_by_key(|word| word.len());
        let mut telltales: Vec<_> = beginnings.clone().filter_map(longest_word).collect();
        // A colour code can split any word.
        telltales.push("\x1b[");
        telltales.sort_unstable();
        telltales.dedup();
        Ok(Self {
            telltales: AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostFirst)
                .kind(Some(AhoCorasickKind::DFA))
                .build(telltales)?,
            beginnings: AhoCorasick::new(beginnings)?,
        })
    }

    pub(super) fn may_matter(&self, line: &[u8]) -> bool {
        line.ends_with(b"=") || self.telltales.is_match(line)
    }

    /// The messages that begin within `range` of `passage`.
    pub(super) fn find<'a>(&self, passage: &'a str, range: Range<usize>) -> Vec<Message<'a>> {
        let mut candidates: Vec<_> = (self.beginnings)
            .find_overlapping_iter(&passage[range.start..])
            .map(|found| (range.start + found.start(), found.pattern().as_usize()))
            .filter(|(start, _)| range.contains(start))
            .collect();
        candidates.sort_unstable();
        candidates
            .chunk_by(|a, b| a.0 == b.0)
            .filter_map(|alike| {
                let mut fitting = alike.iter();
                fitting.find_map(|&(start, index)| fit(passage, start, TEMPLATES[index]))
            })
            .collect()
    }
}

fn beginning(template: &'static str) -> &'static str {
    template.split('{').next().unwrap_or(template)
}

fn fit<'a>(passage: &'a str, start: usize, (template, kind): (&str, Kind)) -> Option<Message<'a>> {
    let (before, whole) = passage.split_at(start);
    let (mut module, mut symbol, mut details) = (None, None, Vec::new());
    let mut parts = template.split('{');
    let mut rest = whole.strip_prefix(parts.next()?)?;
    for part in parts {
        let (hole, fixed) = part.split_once('}')?;
        let reach = &rest[..rest.len().min(HOLE_LIMIT)];
        let length = match hole {
            "s" | "w" => reach.find(|c| !is_name_part(c))?,
            _ => reach.find(fixed)?,
        };
        let taken = Some(&rest[..length]).filter(|taken| !taken.is_empty())?;
        match hole {
            "s" => symbol = Some(taken),
            "m" if taken.contains(' ') && kind != Kind::ToolFailed => return None,
            "m" => module = Some(name_in(taken)),
            _ => details.push(taken.trim()),
        }
        rest = rest[length..].strip_prefix(fixed)?;
    }
    Some(Message {
        kind,
        module: module.or_else(|| subject(before)).unwrap_or_default(),
        symbol,
        details,
        text: &whole[..whole.len() - rest.len()],
        before,
        after: rest,
    })
}

/// The module named just before a message: `name:` from the kernel, a path from depmod.
fn subject(before: &str) -> Option<String> {
    let word = before.strip_suffix(' ')?.rsplit(' ').next()?;
    let name = word.strip_suffix(':');
    let name = name_in(name.or(is_module_file(word).then_some(word))?);
    let is_prefix = [
        "kernel", "module", "modpost", "error", "warning", "ERROR", "FATAL",
    ];
    (!is_prefix.contains(&name.as_str())).then_some(name)
}

/// The module's name at the end of a word, which may be a path or have a log's prefix stuck to it.
pub(super) fn name_in(word: &str) -> String {
    let name = module_name(word);
    let last = name.rsplit(|c| !is_name_part(c)).next();
    last.filter(|name| name.len() <= HOLE_LIMIT)
        .unwrap_or_default()
        .to_owned()
}

fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
