//! Checks that a built module has one stack's headers and the same stack's symbol versions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rdmalat_host::{Module, Root, Symvers};

use crate::Stack;

/// What is wrong with `module` as a client of `stack`, a sentence each. `kernel` has the rest.
pub(super) fn faults(module: &Module, stack: &Stack, kernel: &Symvers) -> Vec<String> {
    let mut faults = Vec::new();
    let mut report = |what: String, symbols: Vec<&str>| {
        if !symbols.is_empty() {
            faults.push(format!("{what}: {}", symbols.join(", ")));
        }
    };

    let names = || module.imports.iter().map(|import| import.name.as_str());
    let has_other_crc = |name: &&str| {
        let expected = stack.symvers.crc(name).or_else(|| kernel.crc(name));
        expected.is_some() && module.versions.get(*name).copied() != expected
    };
    report(
        format!("it was not given the CRCs of {}", stack.name()),
        names().filter(has_other_crc).collect(),
    );

    // modpost falls back on the kernel's entry, though the module that has it will not be loaded.
    let replaced: BTreeSet<_> = stack.symvers.entries().map(|e| &e.module).collect();
    let is_dropped = |name: &&str| {
        let owner = kernel.get(name).map(|entry| &entry.module);
        stack.symvers.get(name).is_none() && owner.is_some_and(|owner| replaced.contains(owner))
    };
    report(
        format!("it needs what inbox exports and {} does not", stack.name()),
        names().filter(is_dropped).collect(),
    );

    for header in compiled_verbs_headers(&Root::system(), &module.path) {
        if !stack.has_verbs_header(&header) {
            faults.push(format!(
                "it was compiled with {} instead of {}, so it would load and then crash; take \
                 that folder out of the Makefile's include flags",
                header.display(),
                stack.verbs_header.display()
            ));
        }
    }
    faults
}

/// Each `ib_verbs.h` that went into the module file `module`, by the records that the kernel's build
/// left beside it. Empty if there are none. Compare with [`Stack::has_verbs_header`].
pub fn compiled_verbs_headers(root: &Root, module: &Path) -> BTreeSet<PathBuf> {
    let mut headers = BTreeSet::new();
    for object in objects(root, module) {
        let record = root.read_text(command_record(&object)).unwrap_or_default();
        let read = record
            .split_whitespace()
            .filter(|w| w.ends_with("/rdma/ib_verbs.h"));
        headers.extend(read.map(PathBuf::from));
    }
    headers
}

/// Where the kernel's build notes how it made `file`.
pub(super) fn command_record(file: &Path) -> PathBuf {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    file.with_file_name(format!(".{name}.cmd"))
}

/// The module's objects: those that its `.mod` file lists (since 5.3), or else all beside it.
fn objects(root: &Root, module: &Path) -> Vec<PathBuf> {
    let dir = module.parent().unwrap_or(Path::new("."));
    let list = root
        .read_text(module.with_extension("mod"))
        .unwrap_or_default();
    // A relative name starts at the top of the build, which is this folder or one above it.
    let locate = |name| {
        let mut places = dir.ancestors().map(|top| top.join(name));
        places.find(|object| root.is_file(command_record(object)))
    };
    let listed: Vec<_> = list.split_whitespace().filter_map(locate).collect();
    if !listed.is_empty() {
        return listed;
    }
    let records = root.list(dir).into_iter();
    records
        .filter_map(|name| Some(dir.join(name.strip_prefix('.')?.strip_suffix(".cmd")?)))
        .collect()
}
