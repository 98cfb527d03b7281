//! Finds libraries where the dynamic loader would.

use std::path::PathBuf;

use rdmalat_host::Root;

use super::{Object, read};

/// The library directories of one machine.
pub(super) struct Search<'a> {
    root: &'a Root,
    /// `LD_LIBRARY_PATH`, where the root is our own.
    first: Vec<PathBuf>,
    last: Vec<PathBuf>,
}

impl<'a> Search<'a> {
    pub(super) fn new(root: &'a Root) -> Self {
        let variable = std::env::var_os("LD_LIBRARY_PATH").filter(|_| root.is_system());
        let mut configs = root.children("/etc/ld.so.conf.d");
        configs.push("/etc/ld.so.conf".into());
        let mut last = Vec::new();
        for text in configs.iter().flat_map(|config| root.read_text(config)) {
            last.extend(text.lines().map(|line| PathBuf::from(line.trim())));
        }
        last.retain(|dir| dir.is_absolute());
        last.extend(["/lib64", "/usr/lib64", "/lib", "/usr/lib"].map(PathBuf::from));
        let is_multiarch = |dir: &PathBuf| dir.to_string_lossy().contains("-linux-");
        last.extend(root.children("/usr/lib").into_iter().filter(is_multiarch));
        Self {
            root,
            first: variable.iter().flat_map(std::env::split_paths).collect(),
            last,
        }
    }

    /// The library `name` that `user` would get.
    pub(super) fn find(&self, name: &str, user: &Object) -> Option<Object> {
        let origin = user.path.parent()?.to_string_lossy();
        let lists = user.linking.search_paths.iter();
        let own = lists.flat_map(|list| list.split(':')).map(|dir| {
            // A file given from outside the root has its neighbours there too.
            let is_beside = dir.contains("ORIGIN");
            let root = if is_beside { &user.root } else { self.root };
            let dir = dir.replace("${ORIGIN}", "$ORIGIN");
            (root, PathBuf::from(dir.replace("$ORIGIN", &origin)))
        });
        let in_root = |dir: &PathBuf| (self.root, dir.clone());
        (self.first.iter().map(in_root))
            .chain(own)
            .chain(self.last.iter().map(in_root))
            .filter_map(|(root, dir)| read(root, &dir.join(name)).ok())
            .find(|library| library.linking.kind == user.linking.kind)
    }
}
