//! What `depmod` recorded about a kernel's modules: which file wins, and what it needs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use itertools::Itertools;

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

impl Installed {
    /// `needs` is a list of files, as in `modules.dep`.
    fn at(path: PathBuf, needs: &str) -> Self {
        Self {
            name: module_name(&path),
            path,
            dependencies: needs.split_whitespace().map(module_name).collect(),
        }
    }
}

/// The `modules.*` files of one kernel.
#[derive(Debug)]
pub struct ModuleIndex {
    root: Root,
    /// The kernel's module directory.
    pub dir: PathBuf,
    /// Whether `depmod` has run.
    pub has_dep_file: bool,
    files: OnceLock<Vec<PathBuf>>,
    modules: BTreeMap<String, Installed>,
    builtin: BTreeSet<String>,
    exporters: OnceLock<HashMap<String, String>>,
}

impl ModuleIndex {
    /// Reads the index in `dir`, such as `/lib/modules/6.12.0`. Where `depmod` has not run, the
    /// directory is searched in its default order and no dependencies are known.
    pub fn read(root: &Root, dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        let builtin = root.read_text(dir.join("modules.builtin"));
        let mut index = Self {
            root: root.clone(),
            dir: dir.to_owned(),
            has_dep_file: true,
            files: OnceLock::new(),
            modules: BTreeMap::new(),
            builtin: (builtin.unwrap_or_default().lines().map(module_name)).collect(),
            exporters: OnceLock::new(),
        };
        let modules = match root.read_text(dir.join("modules.dep")) {
            Err(error) if error.is_not_found() => {
                index.has_dep_file = false;
                index.search()
            }
            text => parse_dep(&text?, dir),
        };
        index.modules = modules.into_iter().map(|m| (m.name.clone(), m)).collect();
        Ok(index)
    }

    /// Lists the files so that of two with one name the winner comes last.
    fn search(&self) -> Vec<Installed> {
        let is_update = |path: &&PathBuf| path.starts_with(self.dir.join("updates"));
        let files = self.files().iter().sorted_by_key(is_update);
        files.map(|path| Installed::at(path.clone(), "")).collect()
    }

    /// Every module, by name.
    pub fn modules(&self) -> impl Iterator<Item = &Installed> {
        self.modules.values()
    }

    /// The module called `name`, with `-` or `_`.
    pub fn get(&self, name: &str) -> Option<&Installed> {
        self.modules.get(&name.replace('-', "_"))
    }

    /// The names of all that the module `name` needs; none if it is not listed.
    pub fn dependencies(&self, name: &str) -> &[String] {
        self.get(name).map_or(&[], |listed| &listed.dependencies)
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
    pub fn files(&self) -> &[PathBuf] {
        self.files.get_or_init(|| {
            let headers = ["build", "source"].map(|name| self.dir.join(name));
            let mut files = self.root.walk(&self.dir);
            let is_headers = |file: &Path| headers.iter().any(|dir| file.starts_with(dir));
            files.retain(|file| is_module_file(file) && !is_headers(file));
            files
        })
    }

    /// Those of [`Self::files`] that are named for the module `name`.
    pub fn copies(&self, name: &str) -> impl Iterator<Item = &PathBuf> {
        self.files()
            .iter()
            .filter(move |file| module_name(file) == name)
    }
}

/// Parses `modules.dep`, whose relative paths start at `dir`.
pub fn parse_dep(text: &str, dir: &Path) -> Vec<Installed> {
    let entries = text.lines().filter_map(|line| line.split_once(':'));
    entries
        .map(|(file, needs)| Installed::at(dir.join(file), needs))
        .collect()
}

/// Parses `modules.alias` or `modules.symbols` into pairs of alias and module.
pub fn parse_aliases(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines()
        .filter_map(|line| line.strip_prefix("alias ")?.rsplit_once(' '))
}
