//! The messages of the module loader and its tools, from Linux 2.6 on.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use itertools::Itertools;
use rdmalat_host::module::is_module_file;
use rdmalat_host::module_name;

/// The longest text that a hole takes.
const HOLE_LIMIT: usize = 200;

/// Whom a message is about.
#[derive(Clone, Copy, PartialEq)]
enum About {
    /// The module that it names, or else the one named before it.
    Module,
    /// None: the word before it is a tool or a log's prefix.
    Nobody,
}

/// Declares [`Kind`] and [`TEMPLATES`] from rows of `Kind(About): "template" | "template",`.
macro_rules! messages {
    ($($(#[$doc:meta])* $kind:ident($about:ident): $($template:literal)|+,)*) => {
        /// What a message says.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Kind {
            $($(#[$doc])* $kind,)*
        }

        const TEMPLATES: &[Template] = &[$($(($template, Kind::$kind, About::$about),)+)*];
    };
}

/// Each template begins with fixed text. Its holes are `{s}` a symbol, `{m}` the module that the
/// message is about, `{w}` any other word and `{t}` any text. Without `{m}` the module is the word
/// before the message, if that looks like one. Of templates that begin alike the first to fit counts.
type Template = (&'static str, Kind, About);

messages! {
    /// `Unknown symbol` with `err -22`.
    Rejected(Module): "Unknown symbol {s} (err -22)",
    /// `Unknown symbol` with `err -2` or `err 0`, or depmod's word for it.
    NotExported(Module): "Unknown symbol {s} (err -2)"
        | "Unknown symbol {s} (err 0)"
        | "needs unknown symbol {s}",
    /// `Unknown symbol` with no error number, or with one that another line explains.
    Unknown(Module): "Unknown symbol {s}",
    NoVersion(Module): "no symbol version for {s}"
        | "no extended symbol version for {s}",
    Layout(Module): "disagrees about version of symbol module_layout"
        | "disagrees about version of symbol struct_module",
    Disagrees(Module): "disagrees about version of symbol {s}",
    VersionMagic(Module): "version magic '{t}' should be '{t}'",
    StructSize(Module): ".gnu.linkonce.this_module section size must match",
    Relocation(Nobody): "relocation target, existing value is nonzero",
    Architecture(Nobody): "Invalid architecture in ELF header",
    Namespace(Module): "module uses symbol ({s}) from namespace {t}, but does not"
        | "module uses symbol '{s}' from namespace '{t}', but does not"
        | "modpost: module {m} uses symbol {s} from namespace {t}, but does not",
    Duplicate(Module): "exports duplicate symbol {s} (owned by {w})",
    Proprietary(Module): "module using GPL-only symbols uses symbols {s} from proprietary module {w}"
        | "module using GPL-only symbols uses symbols from proprietary module {w}",
    GplOnly(Module): "GPL-incompatible module uses GPL-only symbol '{s}'"
        | "GPL-incompatible module {m} uses GPL-only symbol '{s}'",
    GaveUp(Module): "gave up waiting for init of module {w}",
    Signature(Nobody): "Loading of unsigned module is rejected"
        | "Loading of module with unavailable key is rejected"
        | "Loading of module with unsupported crypto is rejected"
        | "Lockdown: {t} module loading is restricted"
        | "Lockdown: {t} unsigned modules is restricted",
    Btf(Module): "failed to validate module [{m}] BTF: -{w}",
    Stripped(Module): "module has no symbols (stripped?)",
    Decompression(Nobody): "decompression failed with status {w}",
    Corrupt(Nobody): "Invalid ELF {w} {w}",
    ToolFailed(Module): "could not insert module {m}: "
        | "could not insert '{m}': "
        | "error inserting '{m}': -1 "
        | "Error inserting {m} ({t}): ",
    OwnStackCheck(Module): "error stage=stack errno={w}",
    Stub(Module): "dummy kernel module",
    FabricsRefused(Nobody): "/dev/nvme-fabrics: Invalid argument",
    Undefined(Module): "modpost: \"{s}\" [{m}] undefined!"
        | "modpost: {m}: symbol '{s}' undefined!"
        | "WARNING: \"{s}\" [{m}] undefined!"
        | "ERROR: \"{s}\" [{m}] undefined!",
    ExportedTwice(Nobody): "exported twice",
    SymversSyntax(Nobody): "parse error in symbol dump file",
    NoCompatHeader(Nobody): "compat-2.6.h: No such file"
        | "compat-2.6.h' file not found",
    NoHeader(Nobody): "error: rdma/{t}: No such file",
    WrongArguments(Nobody): "arguments to function '{s}'"
        | "implicit declaration of function '{s}'"
        | "passing argument {w} of '{s}' from incompatible",
    OldVerbs(Nobody): "__ibv_{s}",
    NullPointer(Nobody): "kernel NULL pointer dereference",
    VendorStack(Nobody): "Compat-mlnx-ofed backport release"
        | "mlx_compat",
    VendorBuild(Nobody): "ofa_kernel"
        | "KBUILD_EXTRA_SYMBOLS",
    LicenceTaint(Module): "module license '{t}' taints kernel",
}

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
    /// What follows it.
    pub(super) after: &'a str,
}

/// One word of each template, to tell quickly that a line is of no interest.
static TELLTALES: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let longest_word = |text: &'static str| text.split(' ').max_by_key(|word| word.len());
    // A colour code can split any word.
    let words = beginnings().filter_map(longest_word).chain(["\x1b["]);
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .kind(Some(AhoCorasickKind::DFA))
        .build(words.sorted().dedup())
        .expect("the templates are few")
});

static BEGINNINGS: LazyLock<AhoCorasick> =
    LazyLock::new(|| AhoCorasick::new(beginnings()).expect("the templates are few"));

/// The fixed beginning of each template.
fn beginnings() -> impl Iterator<Item = &'static str> {
    TEMPLATES
        .iter()
        .filter_map(|(text, ..)| text.split('{').next())
}

pub(super) fn may_matter(line: &[u8]) -> bool {
    line.ends_with(b"=") || TELLTALES.is_match(line)
}

/// The messages that begin within `range` of `passage`.
pub(super) fn find(passage: &str, range: Range<usize>) -> impl Iterator<Item = Message<'_>> {
    BEGINNINGS
        .find_overlapping_iter(&passage[range.start..])
        .map(|found| (range.start + found.start(), found.pattern().as_usize()))
        .filter(|(start, _)| range.contains(start))
        .sorted_unstable()
        .filter_map(|(start, index)| Some((start, fit(passage, start, TEMPLATES[index])?)))
        // Only the first template to fit at each place.
        .dedup_by(|a, b| a.0 == b.0)
        .map(|(_, message)| message)
}

fn fit(passage: &str, start: usize, (template, kind, about): Template) -> Option<Message<'_>> {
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
    let module = match kind {
        _ if about == About::Nobody => None,
        Kind::Stub => before.trim_end().rsplit(' ').next().map(name_in),
        _ => module.or_else(|| subject(before)),
    };
    Some(Message {
        kind,
        module: module.unwrap_or_default(),
        symbol,
        details,
        text: &whole[..whole.len() - rest.len()],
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
fn name_in(word: &str) -> String {
    let name = module_name(word);
    let last = name.rsplit(|c| !is_name_part(c)).next();
    last.filter(|name| name.len() <= HOLE_LIMIT)
        .unwrap_or_default()
        .to_owned()
}

fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
