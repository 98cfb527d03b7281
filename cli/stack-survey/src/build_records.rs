//! Reads the notes that the kernel's build leaves beside a module.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rdmalat_host::Root;

/// Each `ib_verbs.h` that went into the module file `module`, by the records that the kernel's build
/// left beside it. Empty if there are none. Compare with [`crate::Stack::has_verbs_header`].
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
pub fn command_record(file: &Path) -> PathBuf {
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
