//! Lays out a machine's files in a temporary directory.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use super::{FakeModule, compress_for};
use crate::{Kernel, Module, Root, module_name};

/// A machine with one kernel. Paths are as the machine sees them; every method panics on failure.
pub struct FakeMachine {
    dir: tempfile::TempDir,
    release: String,
}

impl FakeMachine {
    /// A machine that is switched off and has an empty `/lib/modules/RELEASE`.
    pub fn new(release: &str) -> Self {
        let machine = Self {
            dir: tempfile::tempdir().unwrap(),
            release: release.to_owned(),
        };
        machine.mkdir(machine.modules_dir());
        machine
    }

    /// What to give `--root`.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// The machine as a root.
    pub fn root(&self) -> Root {
        Root::new(self.dir()).unwrap()
    }

    /// The machine's kernel.
    pub fn kernel(&self) -> Kernel {
        Kernel::select(&self.root(), Some(&self.release)).unwrap()
    }

    /// `/lib/modules/RELEASE`.
    pub fn modules_dir(&self) -> PathBuf {
        Path::new("/lib/modules").join(&self.release)
    }

    /// Where `path` is from outside; its directory is created.
    pub fn outside(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let outside = self.dir().join(path.strip_prefix("/").unwrap_or(path));
        fs::create_dir_all(outside.parent().unwrap()).unwrap();
        outside
    }

    /// Makes a directory.
    pub fn mkdir(&self, path: impl AsRef<Path>) -> &Self {
        fs::create_dir_all(self.outside(path)).unwrap();
        self
    }

    /// Writes a file, compressed if its name ends in `.gz`, `.xz` or `.zst`.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> &Self {
        let bytes = compress_for(&path.as_ref().to_string_lossy(), contents.as_ref());
        fs::write(self.outside(path), bytes).unwrap();
        self
    }

    /// Adds to the end of a plain file.
    pub fn append(&self, path: impl AsRef<Path>, text: &str) -> &Self {
        let mut options = fs::File::options();
        let file = options.append(true).create(true).open(self.outside(path));
        file.unwrap().write_all(text.as_bytes()).unwrap();
        self
    }

    /// Makes `path` a symbolic link to `target`.
    pub fn link(&self, path: impl AsRef<Path>, target: impl AsRef<Path>) -> &Self {
        std::os::unix::fs::symlink(target, self.outside(path)).unwrap();
        self
    }

    /// Writes a module at `path`, which if relative starts at the kernel's module directory.
    /// One without `vermagic` gets this kernel's, and one under `kernel/` is marked in-tree.
    pub fn install(&self, path: &str, module: &FakeModule) -> &Self {
        let mut installed = module.clone();
        if !module.modinfo.iter().any(|(key, _)| key == "vermagic") {
            installed = installed.built_for(&self.release);
        }
        if path.starts_with("kernel/") {
            installed = installed.info("intree", "Y");
        }
        // Keep the build id, so that `load(module)` matches this file.
        let mut bytes = installed.bytes();
        let note = installed.build_id_note();
        let at = bytes.windows(note.len()).position(|window| window == note);
        bytes[at.unwrap()..][..note.len()].copy_from_slice(&module.build_id_note());
        self.write(self.modules_dir().join(path), bytes)
    }

    /// Writes `modules.dep`, `modules.alias` and `modules.symbols`. Of two copies, the one in
    /// `updates` wins, then `extra`, then `weak-updates`.
    pub fn depmod(&self) -> &Self {
        let (root, dir) = (self.root(), self.modules_dir());
        let mut files = self.kernel().index().unwrap().files().to_vec();
        let ranks = ["weak-updates", "extra", "updates"].map(|name| dir.join(name));
        files.sort_by_key(|file| ranks.iter().position(|rank| file.starts_with(rank)));
        let modules: BTreeMap<_, _> = files
            .iter()
            .filter_map(|file| Some((module_name(file), Module::read(&root, file).ok()?)))
            .collect();
        let relative = |name: &str| modules[name].path.strip_prefix(&dir).unwrap().display();
        let (mut dep, mut aliases, mut symbols) = (String::new(), String::new(), String::new());
        for (name, module) in &modules {
            write!(dep, "{}:", relative(name)).unwrap();
            for needed in dependencies(module, &modules) {
                write!(dep, " {}", relative(needed)).unwrap();
            }
            dep.push('\n');
            for alias in module.info_all("alias") {
                writeln!(aliases, "alias {alias} {name}").unwrap();
            }
            for export in &module.exports {
                writeln!(symbols, "alias symbol:{} {name}", export.name).unwrap();
            }
        }
        self.write(dir.join("modules.dep"), dep)
            .write(dir.join("modules.alias"), aliases)
            .write(dir.join("modules.symbols"), symbols)
    }

    /// Makes the kernel the running one, with no module loaded.
    pub fn boot(&self) -> &Self {
        self.write("/proc/sys/kernel/osrelease", format!("{}\n", self.release))
            .write("/proc/modules", "")
            .write("/proc/kallsyms", "")
    }

    /// Shows `module` as loaded in `/proc/modules`, `/proc/kallsyms` and `/sys/module`.
    pub fn load(&self, module: &FakeModule) -> &Self {
        let name = &module.name;
        let dir = Path::new("/sys/module").join(name);
        for export in &module.exports {
            let line = format!("0000000000000000 r __ksymtab_{}\t[{name}]\n", export.name);
            self.append("/proc/kallsyms", &line);
        }
        for (key, value) in &module.modinfo {
            if key == "srcversion" || key == "version" {
                self.write(dir.join(key), format!("{value}\n"));
            }
        }
        self.write(dir.join("notes/.note.gnu.build-id"), module.build_id_note())
            .append("/proc/modules", &format!("{name} 4096 0 - Live 0x0\n"))
    }

    /// Writes sysfs attributes: each pair is a path below `dir` and its value.
    pub fn attributes(&self, dir: &str, values: &[(&str, &str)]) -> &Self {
        for (file, value) in values {
            self.write(Path::new(dir).join(file), format!("{value}\n"));
        }
        self
    }
}

/// The names of all that `module` needs, directly or not.
fn dependencies<'a>(module: &'a Module, all: &'a BTreeMap<String, Module>) -> BTreeSet<&'a str> {
    let mut found = BTreeSet::new();
    let mut pending = vec![module];
    while let Some(user) = pending.pop() {
        for (name, other) in all {
            let is_used = user.imports.iter().any(|i| other.export(&i.name).is_some());
            if is_used && found.insert(name.as_str()) {
                pending.push(other);
            }
        }
    }
    found
}
