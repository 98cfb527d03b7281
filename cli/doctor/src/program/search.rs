//! Finds libraries where the dynamic loader would.

use std::path::{Path, PathBuf};

use rdmalat_host::Root;

use super::{Object, read};

const CONFIG_DIR: &str = "/etc/ld.so.conf.d";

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
        let configs = root.list(CONFIG_DIR).into_iter();
        let configs = configs.map(|name| Path::new(CONFIG_DIR).join(name));
        let mut last = Vec::new();
        for config in configs.chain(["/etc/ld.so.conf".into()]) {
            let text = root.read_text(config).unwrap_or_default();
            let dirs = text
                .lines()
                .map(str::trim)
                .filter(|line| line.starts_with('/'));
            last.extend(dirs.map(PathBuf::from));
        }
        last.extend(["/lib64", "/usr/lib64", "/lib", "/usr/lib"].map(PathBuf::from));
        let multiarch = root
            .list("/usr/lib")
            .into_iter()
            .filter(|name| name.contains("-linux-"));
        last.extend(multiarch.map(|name| Path::new("/usr/lib").join(name)));
        Self {
            root,
            first: variable.iter().flat_map(std::env::split_paths).collect(),
            last,
        }
    }

    /// The library `name` that `user` would get.
    pub(super) fn find(&self, name: &str, user: &Object) -> Option<Object> {
        let origin = user.path.parent()?.to_string_lossy();
        let own = user.linking.search_path.iter().map(|dir| {
            // A file given from outside the root has its neighbours there too.
            let root = if dir.contains("ORIGIN") {
                &user.root
            } else {
                self.root
            };
            let dir = dir
                .replace("${ORIGIN}", &origin)
                .replace("$ORIGIN", &origin);
            (root, PathBuf::from(dir))
        });
        let in_root = |dir: &PathBuf| (self.root, dir.clone());
        (self.first.iter().map(in_root))
            .chain(own)
            .chain(self.last.iter().map(in_root))
            .filter_map(|(root, dir)| read(root, &dir.join(name)).ok())
            .find(|library| library.linking.kind == user.linking.kind)
    }
}
