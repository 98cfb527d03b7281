//! Where vendors put their development trees.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rdmalat_host::Root;

use crate::Stack;
use crate::stack::{SYMVERS, VERBS_HEADER};

/// Folders to search, and how the vendors' entries in them begin.
const PLACES: [(&str, &[&str]); 2] = [
    ("/usr/src", &SOURCE_NAMES),
    ("/var/lib/dkms", &["mlnx-ofed-kernel", "mlnx-ofa_kernel"]),
];
const SOURCE_NAMES: [&str; 6] = [
    "ofa_kernel",
    "mlnx-ofed-kernel",
    "mlnx-ofa_kernel",
    "doca-ofed",
    "compat-rdma",
    "openib",
];
/// How far below such an entry a tree may lie.
const DEPTH: usize = 2;

/// Something that looks like a development tree and is not usable as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ignored {
    /// Where it is.
    pub path: PathBuf,
    /// What is wrong with it.
    pub reason: String,
}

/// Every vendor tree under `root`, once however many links lead to it, and the look-alikes.
pub(crate) fn vendor_stacks(root: &Root) -> (Vec<Stack>, Vec<Ignored>) {
    let mut candidates = Vec::new();
    for (place, prefixes) in PLACES {
        for name in root.list(place) {
            if prefixes.iter().any(|prefix| name.starts_with(prefix)) {
                collect(root, Path::new(place).join(name), DEPTH, &mut candidates);
            }
        }
    }

    let mut ignored = Vec::new();
    let mut names_of = BTreeMap::<PathBuf, Vec<PathBuf>>::new();
    for path in candidates {
        if let Ok(tree) = root.resolve(&path) {
            names_of.entry(tree).or_default().push(path);
        } else {
            let target = root.read_link(&path).unwrap_or_default();
            let reason = format!("a link to {}, which leads nowhere", target.display());
            ignored.push(Ignored { path, reason });
        }
    }

    let mut stacks = Vec::new();
    for (tree, mut aliases) in names_of {
        aliases.retain(|alias| *alias != tree);
        match Stack::vendor(root, &tree) {
            Ok(stack) => stacks.push(Stack { aliases, ..stack }),
            Err(why) => ignored.extend([tree].into_iter().chain(aliases).map(|path| Ignored {
                path,
                reason: why.to_string(),
            })),
        }
    }
    (stacks, ignored)
}

fn collect(root: &Root, dir: PathBuf, depth: usize, found: &mut Vec<PathBuf>) {
    let has = |file| root.exists(dir.join(file));
    let dangles = !root.exists(&dir) && root.read_link(&dir).is_some();
    if dangles || has(SYMVERS) || has(VERBS_HEADER) {
        found.push(dir);
    } else if depth > 0 {
        for child in root.children(&dir) {
            collect(root, child, depth - 1, found);
        }
    }
}
