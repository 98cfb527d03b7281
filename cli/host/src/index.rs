//! What `depmod` recorded about a kernel's modules: which file wins, and what it needs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::module::is_module_file;
use crate::{Result, Root, module_name};

/// A module that `modprobe` can find.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    /// Its name, with `_` for `-`.
    pub name: String,
    /// The copy that `modprobe` loads.
    pub path: PathBuf,
    /// The names of all that it needs, directly or not.
    pub dependencies: Vec<String>,
}

/// The `modules.*` files of one kernel.
#[derive(Debug)]
pub struct ModuleIndex {
    root: Root,
    dir: PathBuf,
    has_dep_file: bool,
    modules: BTreeMap<String, Installed>,
    builtin: BTreeSet<String>,
    exporters: OnceLock<HashMap<String, String>>,
}

impl ModuleIndex {
    /// Reads the index in `dir`, such as `/lib/modules/6.12.0`. Where `depmod` has not run, the
    /// directory is searched in its default order and no dependencies are known.
    pub fn read(root: &Root, dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        let listed = match root.read_text(dir.join("modules.dep")) {
            Ok(text) => Some(parse_dep(&text, dir)),
            Err(error) if error.is_not_found() => None,
            Err(error) => return Err(error),
        };
        let has_dep_file = listed.is_some();
        let modules = listed.unwrap_or_else(|| search(root, dir));
        let builtin = root.read_text(dir.join("modules.builtin"));
        Ok(Self {
            root: root.clone(),
            dir: dir.to_owned(),
            has_dep_file,
            modules: modules.into_iter().map(|m| (m.name.clone(), m)).collect(),
            builtin: (builtin.unwrap_or_default().lines().map(module_name)).collect(),
            exporters: OnceLock::new(),
        })
    }

    /// The kernel's module directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Whether `depmod` has run.
    pub fn has_dep_file(&self) -> bool {
        self.has_dep_file
    }

    /// Every module, by name.
    pub fn modules(&self) -> impl Iterator<Item = &Installed> {
        self.modules.values()
    }

    /// The module called `name`, with `-` or `_`.
    pub fn get(&self, name: &str) -> Option<&Installed> {
        self.modules.get(&name.replace('-', "_"))
    }

    /// Whether `name` is compiled into the kernel.
    pub fn is_builtin(&self, name: &str) -> bool {
        self.builtin.contains(&name.replace('-', "_"))
    }

    /// What `modprobe name` loads: the module of that name, or else one with that literal alias.
    pub fn lookup(&self, name: &str) -> Option<&Installed> {
        self.get(name).or_else(|| {
            let wanted = name.replace('-', "_");
            let text = self.root.read_text(self.dir.join("modules.alias")).ok()?;
            let found = parse_aliases(&text).find(|(alias, _)| alias.replace('-', "_") == wanted);
            self.get(found?.1)
        })
    }

    /// The installed module that exports `symbol`, according to `modules.symbols`.
    pub fn exporter(&self, symbol: &str) -> Option<&Installed> {
        let exporters = self.exporters.get_or_init(|| {
            let text = self.root.read_text(self.dir.join("modules.symbols"));
            parse_aliases(&text.unwrap_or_default())
                .filter_map(|(alias, module)| {
                    Some((alias.strip_prefix("symbol:")?.to_owned(), module.to_owned()))
                })
                .collect()
        });
        self.get(exporters.get(symbol)?)
    }

    /// Every module file on disk, including copies that lose to another and those added since
    /// `depmod` ran.
    pub fn files(&self) -> Vec<PathBuf> {
        module_files(&self.root, &self.dir)
    }
}

/// Parses `modules.dep`, whose relative paths start at `dir`.
pub fn parse_dep(text: &str, dir: &Path) -> Vec<Installed> {
    let entries = text.lines().filter_map(|line| line.split_once(':'));
    entries
        .map(|(file, needs)| Installed {
            name: module_name(file),
            path: dir.join(file),
            dependencies: needs.split_whitespace().map(module_name).collect(),
        })
        .collect()
}

/// Parses `modules.alias` or `modules.symbols` into pairs of alias and module.
pub fn parse_aliases(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines()
        .filter_map(|line| line.strip_prefix("alias ")?.rsplit_once(' '))
}

fn module_files(root: &Root, dir: &Path) -> Vec<PathBuf> {
    let is_headers =
        |path: &Path| path.starts_with(dir.join("build")) || path.starts_with(dir.join("source"));
    let mut files = root.walk(dir);
    files.retain(|path| is_module_file(path) && !is_headers(path));
    files
}

/// Lists the files so that of two with one name the winner comes last.
fn search(root: &Root, dir: &Path) -> Vec<Installed> {
    let mut files = module_files(root, dir);
    files.sort_by_key(|path| path.starts_with(dir.join("updates")));
    let installed = files.into_iter().map(|path| Installed {
        name: module_name(&path),
        path,
        dependencies: Vec::new(),
    });
    installed.collect()
}
