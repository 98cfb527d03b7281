//! Turns a log's messages into findings.

use std::collections::BTreeSet;
use std::fmt::Display;

use ib_rdma_lat::logic::errno::Errno;
use rdmalat_loadcheck::finding::{Finding, Fix, Id, listing, word};
use rdmalat_loadcheck::{Report, lore};
use rdmalat_term::units::count;

use super::messages::Kind;
use super::tally::{ENTRY_LIMIT, GROUP_LIMIT, Group, Groups, Tally};
use crate::program;

/// Kinds whose symbols the kernel goes on to call unknown: one fault, two lines.
const EXPLAIN_UNKNOWN: [Kind; 4] = [
    Kind::Disagrees,
    Kind::NoVersion,
    Kind::Namespace,
    Kind::Proprietary,
];

/// Kinds that tell why a load failed but not which module's.
const ANONYMOUS_CAUSES: [(Kind, Errno); 7] = [
    (Kind::Signature, Errno::EKEYREJECTED),
    (Kind::Signature, Errno::ENOKEY),
    (Kind::Signature, Errno::EPERM),
    (Kind::Relocation, Errno::ENOEXEC),
    (Kind::Architecture, Errno::ENOEXEC),
    (Kind::Corrupt, Errno::ENOEXEC),
    (Kind::Decompression, Errno::EINVAL),
];

pub(super) fn explain(tally: &Tally, report: &mut Report) {
    let mut findings: Vec<Finding> = Vec::new();
    for (name, groups) in &tally.modules {
        let case = Case {
            tally,
            name,
            groups,
        };
        let found = case.findings();
        match (found.is_empty(), groups.get(&Kind::ToolFailed)) {
            (true, Some(tool)) => case.blame_or_explain_tool(tool, &mut findings),
            _ => findings.extend(found),
        }
    }
    if !findings.is_empty() {
        report.note(
            "A log alone cannot tell which RDMA stack is live or which one a module was built \
             for. On the machine that wrote it, `rdmalat doctor MODULE` names both and gives the \
             exact command.",
        );
    } else if tally.general(Kind::NullPointer).is_some() {
        report.note(
            "The kernel dereferenced a NULL pointer, and the log does not tie that to RDMA. If it \
             followed the load of an RDMA module, run `rdmalat doctor MODULE.ko` where it was \
             built: vendor CRCs over inbox headers load cleanly and then crash.",
        );
    }
    if tally.is_incomplete {
        report.note(format!(
            "The log has more than {GROUP_LIMIT} different faults or {ENTRY_LIMIT} symbols; later \
             ones are left out."
        ));
    }
    report.findings.extend(findings);
}

/// What the log says about one module, or with an empty name about none in particular.
struct Case<'a> {
    tally: &'a Tally,
    name: &'a str,
    groups: &'a Groups,
}

impl Case<'_> {
    fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::from_iter(self.mismatch());
        findings.extend(self.missing());
        for (&kind, group) in self.groups {
            if let Some((id, cause, fix)) = self.fault(kind, group) {
                let finding = Finding::new(id, self.name, cause, fix).symbols(&group.symbols);
                findings.push(finding.evidence([quote(group)]));
            }
        }
        findings
    }

    fn who(&self) -> &str {
        if self.name.is_empty() {
            "A module"
        } else {
            self.name
        }
    }

    fn symbols(&self, kinds: &[Kind]) -> BTreeSet<&str> {
        let groups = kinds.iter().filter_map(|kind| self.groups.get(kind));
        BTreeSet::from_iter(groups.flat_map(|g| &g.symbols).map(String::as_str))
    }

    fn quotes(&self, kinds: &[Kind]) -> Vec<String> {
        let vendor = self.tally.general(Kind::VendorStack);
        let groups = kinds.iter().filter_map(|kind| self.groups.get(kind));
        groups
            .map(quote)
            .chain(vendor.map(|g| format!("MLNX_OFED is loaded: the log has \"{}\"", g.example)))
            .collect()
    }

    /// Advice, and the command that looks at the machine itself.
    fn look_closer(&self, advice: impl Display) -> Fix {
        let advice = format!("{advice} On that machine, this gives the exact command:");
        Fix::new(advice).run(match self.name {
            "" => "rdmalat doctor".to_owned(),
            name => format!("rdmalat doctor {}", word(name)),
        })
    }

    fn rebuild(&self, advice: &str) -> Fix {
        if lore::ships_with_kernel(self.name) {
            return self.look_closer(lore::in_tree_remedies(self.name));
        }
        Fix::new(format!("{advice} In its source directory on that machine:"))
            .run("rdmalat stacks")
            .run("rdmalat build .")
    }

    fn mismatch(&self) -> Option<Finding> {
        let mut symbols = self.symbols(&[Kind::Disagrees]);
        symbols.extend(&self.symbols(&[Kind::Rejected]) - &self.symbols(&EXPLAIN_UNKNOWN));
        let (who, number) = (self.who(), count(symbols.len(), "symbol"));
        let cause = if symbols.is_empty() {
            return None;
        } else if !symbols.iter().any(|symbol| lore::is_rdma_symbol(symbol)) {
            let names = listing(&symbols);
            format!("{who} was built against another version of the code that exports {names}.")
        } else if lore::ships_with_kernel(self.name) {
            format!(
                "{who} was built for another RDMA stack than the live one, most likely because it ships with the kernel and a vendor's OFED has replaced ib_core beneath it."
            )
        } else {
            format!(
                "{who} was built for another RDMA stack than the live one (typically for inbox, while a vendor's OFED is loaded), so the kernel rejects {number}."
            )
        };
        let fix = self.rebuild("Rebuild it with the live stack's headers and Module.symvers together; rebooting or forcing the load does not help.");
        let lone = (!self.groups.contains_key(&Kind::Disagrees)).then_some(
            "the line before it, which is not in this log, would tell a CRC mismatch from a missing namespace import",
        );
        let finding = Finding::new(Id::CrcMismatch, self.name, cause, fix).symbols(symbols);
        let quotes = self.quotes(&[Kind::Disagrees, Kind::Rejected]);
        Some(finding.evidence(quotes).evidence(lone))
    }

    fn missing(&self) -> Option<Finding> {
        let mut symbols = &self.symbols(&[Kind::NotExported]) - &self.symbols(&[Kind::Proprietary]);
        let proprietary = self.groups.get(&Kind::Proprietary);
        // These messages name no symbol, but account for the unknown ones that follow.
        if proprietary.is_some_and(|group| group.symbols.is_empty()) {
            return None;
        }
        if !self.groups.contains_key(&Kind::GaveUp) {
            symbols.extend(&self.symbols(&[Kind::Unknown]) - &self.symbols(&EXPLAIN_UNKNOWN));
        }
        if symbols.is_empty() {
            return None;
        }
        let (who, names) = (self.who(), listing(&symbols));
        let mut evidence = self.quotes(&[Kind::NotExported, Kind::Unknown]);
        if evidence.iter().any(|line| line.contains("(err 0)")) {
            evidence.push("err 0 is how kernels before 4.19 say \"not exported\"".into());
        }
        for symbol in &symbols {
            let others = lore::other_names(symbol).join(" or ");
            if !others.is_empty() {
                evidence.push(format!("other stacks export {symbol} as {others}"));
            }
        }
        let taint = self.groups.get(&Kind::LicenceTaint).map(quote);
        evidence.extend(taint.map(|quote| quote + ", so GPL-only symbols are hidden from it"));
        let (cause, fix) = if symbols.iter().any(|symbol| lore::is_vendor_only(symbol)) {
            (
                format!("{who} was built for MLNX_OFED, but nothing loaded exports {names}."),
                self.rebuild(
                    "Load the vendor's stack for this kernel, or rebuild for the live one.",
                ),
            )
        } else if symbols.iter().any(|symbol| lore::is_rdma_symbol(symbol)) {
            (format!("Nothing loaded exports {names} to {who}: either the RDMA stack is not loaded, or the module was built for another stack than the live one."),
             self.rebuild("Run `modprobe rdma_cm` and try again, since insmod loads no dependencies. If it still fails, rebuild with the live stack's headers and Module.symvers."))
        } else {
            (format!("Nothing loaded exports {names} to {who}."),
             self.look_closer("Load it with modprobe, which loads its dependencies too, or rebuild it for this kernel."))
        };
        let finding = Finding::new(Id::MissingSymbol, self.name, cause, fix);
        Some(finding.symbols(symbols).evidence(evidence))
    }

    /// The fault that one kind of message is enough to show.
    fn fault(&self, kind: Kind, group: &Group) -> Option<(Id, String, Fix)> {
        let (who, details) = (self.who(), listing(&group.details));
        let wrong_kernel = |what: &str| {
            let cause = format!("{who} was built for {what}; this is no RDMA matter.");
            let fix = self.rebuild("Install the headers of the running kernel and rebuild it.");
            (Id::WrongKernel, cause, fix)
        };
        let has = |kind| self.tally.modules.values().any(|m| m.contains_key(&kind));
        Some(match kind {
            // These the kernel reports in one line.
            Kind::Layout => wrong_kernel("another kernel or configuration than the running one"),
            Kind::VersionMagic => match &group.details[..] {
                [built, running, ..] => wrong_kernel(&format!("'{built}', but the kernel is '{running}'")),
                _ => wrong_kernel("another kernel"),
            },
            Kind::StructSize | Kind::Relocation => wrong_kernel("another configuration than the running kernel's"),
            Kind::Architecture => wrong_kernel("another processor"),
            Kind::NoVersion => (Id::NoSymbolVersion,
                format!("{who} was built without the Module.symvers of the code that it uses, so it is refused or goes unchecked."),
                self.rebuild("Rebuild it with that Module.symvers in KBUILD_EXTRA_SYMBOLS.")),
            Kind::Namespace => (Id::Namespace,
                format!("{who} uses symbols from namespace {details} without importing it; this is no CRC fault."),
                self.look_closer(format!("Add {} to its source (without the quotes before Linux 6.13) and rebuild.",
                    listing(group.details.iter().map(|space| format!("MODULE_IMPORT_NS(\"{space}\");")))))),
            Kind::Duplicate => (Id::DuplicateExport,
                format!("{who} exports symbols that {details} exports already: two stacks or two copies of a driver are mixed."),
                self.look_closer("Keep one of the two.")),
            Kind::Proprietary => (Id::License,
                lore::licence_clash(who, &details),
                self.look_closer(format!("Use a GPL-compatible build of {details}."))),
            Kind::GplOnly => (Id::License,
                format!("{who} uses GPL-only symbols, but its licence is not GPL-compatible."),
                self.rebuild(lore::LICENCE_ADVICE)),
            Kind::GaveUp => (Id::DependencyBusy,
                format!("{who} waited 30 s for {details}, which was still in its init function."),
                lore::await_init(group.details.first()?)),
            Kind::Signature => (Id::Signature,
                "The kernel accepts only modules signed by a key that it trusts, and this one is not.".into(),
                self.look_closer("Sign the module with sign-file and enrol the key with mokutil --import.")),
            Kind::Btf => (Id::Btf,
                format!("{who} carries BTF type information that was made for another build of the kernel."),
                self.look_closer("Rebuild it, or remove its .BTF section with objcopy and sign it again.")),
            Kind::Stripped => (Id::Stripped,
                format!("{who} was stripped of its symbol table, which the kernel needs."),
                self.rebuild("Rebuild it, and strip with --strip-debug only.")),
            Kind::Decompression => (Id::Compression,
                "The kernel could not decompress a module, usually because xz used a check other than CRC32.".into(),
                self.look_closer("Compress it again with xz --check=crc32 --lzma2=dict=1MiB.")),
            Kind::Corrupt => (Id::Corrupt,
                "A module's file is truncated or damaged, or compressed and handed to a loader that cannot decompress it.".into(),
                self.look_closer("Reinstall or rebuild it.")),
            Kind::OwnStackCheck => (Id::MixedHeaders,
                format!("{who} refused to run on another ib_core than the one that it was built for."),
                self.rebuild("Rebuild it for the live stack.")),
            // These show in a build, in a tool's output or in a crash.
            Kind::Stub => (Id::Stub,
                format!("{who} is a vendor's placeholder that loads and does nothing."),
                self.look_closer(lore::in_tree_remedies(self.name))),
            Kind::FabricsRefused if !has(Kind::Stub) => (Id::LoadFailed,
                "The kernel refused an NVMe over Fabrics request; under a vendor's OFED that usually means that nvme_rdma is a placeholder or did not load.".into(),
                Fix::new(format!("{} This tells which it is:", lore::in_tree_remedies("nvme_rdma"))).run("rdmalat doctor nvme_rdma")),
            Kind::Undefined => (Id::MissingSymbol,
                format!("The build of {who} was given no Module.symvers that lists {}.", listing(&group.symbols)),
                self.rebuild("Build it with the live stack's headers and Module.symvers together.")),
            Kind::ExportedTwice => (Id::DuplicateExport,
                "The build exports a symbol that the kernel or another module exports already.".into(),
                self.look_closer("Use one stack's Module.symvers only; a stack that is built into the kernel cannot be replaced.")),
            Kind::SymversSyntax => (Id::BadSymvers,
                "A Module.symvers given to the build has a line with the wrong number of tab-separated fields.".into(),
                Fix::new("Since Linux 5.4 a line has five. Run this on each file in KBUILD_EXTRA_SYMBOLS to see the line and mend it:").run("rdmalat doctor ./Module.symvers")),
            Kind::NoCompatHeader => (Id::MissingTree,
                "The build looked for the vendor's headers where there are none, usually behind a missing or dangling `default` link.".into(),
                self.rebuild("Use the tree that matches the live stack; `rdmalat stacks` names it, or the package to install.")),
            Kind::NoHeader | Kind::WrongArguments => (Id::ApiMismatch,
                format!("The source was written for another RDMA API than the one in these headers: {} is missing or different.",
                    if kind == Kind::NoHeader { listing(&group.details) } else { listing(&group.symbols) }),
                Fix::new("A vendor's API follows its own upstream base, not the kernel's version: choose the form by a compile test, never by LINUX_VERSION_CODE, or take a release of the source that supports this stack. This names the stack:").run("rdmalat stacks")),
            Kind::OldVerbs => (Id::OldVerbsAbi,
                "A program ran libibverbs' 1.0 compatibility code, whose structures differ from the headers': one of its libraries was linked without -libverbs.".into(),
                Fix::new(format!("{} `rdmalat doctor PROGRAM` names the library.", program::LINK_ADVICE))),
            Kind::NullPointer if has(Kind::VendorStack) || has(Kind::VendorBuild) => (Id::MixedHeaders,
                "The kernel dereferenced a NULL pointer with a vendor's RDMA stack in use, which fits (but does not prove) a module built with the vendor's Module.symvers and the kernel's headers.".into(),
                Fix::new("Do not load it again. Rebuild it with the vendor's headers first; a plain -I comes too late. In its source directory:").run("rdmalat build .")),
            _ => return None,
        })
    }

    /// insmod's or modprobe's complaint, where the kernel said nothing under the module's name.
    fn blame_or_explain_tool(&self, tool: &Group, findings: &mut Vec<Finding>) {
        let quotes: Vec<_> = ANONYMOUS_CAUSES
            .iter()
            .filter(|cause| Some(cause.1) == tool.errno)
            .filter_map(|cause| self.tally.general(cause.0).map(quote))
            .collect();
        let is_cause = |f: &&mut Finding| f.evidence.iter().any(|e| quotes.contains(e));
        if let Some(finding) = findings.iter_mut().find(is_cause) {
            finding.module.get_or_insert_with(|| self.name.to_owned());
            return finding.evidence.push(quote(tool));
        }
        let reason = match tool.errno {
            // It is loaded already.
            Some(Errno::EEXIST) => return,
            Some(Errno::EINVAL) => {
                "most likely it was built for another RDMA stack, or else a parameter is wrong"
            }
            Some(Errno::ENOEXEC) => "most likely it was built for another kernel",
            Some(Errno::ENOENT) => "it needs a symbol that nothing loaded exports",
            Some(Errno::EKEYREJECTED | Errno::ENOKEY) => {
                "it is not signed by a key that the kernel trusts"
            }
            Some(Errno::EPERM) => {
                "either the caller was not root, or Secure Boot forbids unsigned modules"
            }
            _ => "its own init function failed",
        };
        let id = match tool.errno {
            Some(Errno::ENOENT) => Id::MissingSymbol,
            Some(Errno::EKEYREJECTED | Errno::ENOKEY) => Id::Signature,
            _ => Id::LoadFailed,
        };
        let cause = format!("{} did not load: {reason}.", self.who());
        let fix = self.look_closer("The kernel's own lines are not in this log; `dmesg | rdmalat doctor --log -` reads them.");
        findings.push(Finding::new(id, self.name, cause, fix).evidence([quote(tool)]));
    }
}

fn quote(group: &Group) -> String {
    format!("the log says \"{}\"", group.example)
}
