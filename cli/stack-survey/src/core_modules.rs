//! The `ib_core` and `rdma_cm` that a module will meet when it is loaded.

use std::path::{Path, PathBuf};

use rdmalat_host::loaded::{self, Identity, LoadedModule};
use rdmalat_host::module::is_module_file;
use rdmalat_host::{Kernel, Module, ModuleIndex, module_name};
use serde::Serialize;

/// The modules through which vendors backport their stacks.
const COMPAT_MODULES: [&str; 2] = ["mlx_compat", "compat"];

/// Where DKMS keeps the modules that it displaced.
const DKMS: &str = "/var/lib/dkms";

/// How the core was identified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CoreState {
    /// It is loaded, from the file that `modprobe` would load again.
    Loaded,
    /// It is not loaded; this is the file that `modprobe` would load.
    Installed,
    /// It is loaded from a file that `modprobe` would no longer choose.
    Superseded,
    /// It is loaded, and its file is gone.
    Replaced,
    /// It is part of the kernel image.
    BuiltIn,
    /// There is none.
    Missing,
}

/// The core of the live stack.
#[derive(Clone, Debug)]
pub struct Core {
    /// How it was identified.
    pub state: CoreState,
    /// Whether it comes from outside the kernel.
    pub is_vendor: bool,
    /// The file of `ib_core`. When that is [`CoreState::Replaced`], a successor of the same kind.
    pub ib_core: Option<Module>,
    /// The file of `rdma_cm` that goes with it.
    pub rdma_cm: Option<Module>,
}

impl Core {
    /// Reads the core of `kernel`. With `ignore_loaded`, the one that a restart would bring.
    pub(crate) fn find(
        kernel: &Kernel,
        index: &ModuleIndex,
        ignore_loaded: bool,
    ) -> rdmalat_host::Result<Self> {
        let read = |name| index.get(name).map(|m| Module::read(&kernel.root, &m.path));
        let ib_core = read("ib_core").transpose()?;
        let rdma_cm = read("rdma_cm").transpose()?;
        let state = match ib_core {
            _ if index.is_builtin("ib_core") => {
                return Ok(Self::of(CoreState::BuiltIn, None, None));
            }
            Some(_) => CoreState::Installed,
            None => CoreState::Missing,
        };
        let installed = Self::of(state, ib_core, rdma_cm);
        let running = loaded::modules(&kernel.root).unwrap_or_default();
        Ok(match running.get("ib_core") {
            Some(loaded) if kernel.is_running && !ignore_loaded => {
                installed.versus_loaded(kernel, index, loaded)
            }
            _ => installed,
        })
    }

    /// The files of `ib_core` and `rdma_cm`, as far as they are known.
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.ib_core.iter().chain(&self.rdma_cm)
    }

    /// Whether `ib_core` is one stack's and `rdma_cm` another's.
    pub fn is_mixed(&self) -> bool {
        self.modules().any(|m| is_from_vendor(m) != self.is_vendor)
    }

    fn of(state: CoreState, ib_core: Option<Module>, rdma_cm: Option<Module>) -> Self {
        Self {
            state,
            is_vendor: ib_core.as_ref().is_some_and(is_from_vendor),
            ib_core,
            rdma_cm,
        }
    }

    fn versus_loaded(self, kernel: &Kernel, index: &ModuleIndex, loaded: &LoadedModule) -> Self {
        let identity = Identity::read(&kernel.root, "ib_core");
        let is_vendor = loaded.taints.contains('O');
        let is_loaded = |file: &Module| match identity.compare(file) {
            Some(comparison) => comparison.is_same(),
            None => is_from_vendor(file) == is_vendor,
        };
        if self.ib_core.as_ref().is_some_and(is_loaded) {
            let state = CoreState::Loaded;
            return Self { state, ..self };
        }

        let packages = kernel.root.children(DKMS).into_iter();
        let originals = packages.map(|dir| dir.join("original_module").join(&kernel.release));
        let mut files = index.files().to_vec();
        files.extend(originals.flat_map(|dir| kernel.root.walk(dir)));
        let copies = |name: &'static str| {
            let is_copy = move |file: &&PathBuf| is_module_file(file) && module_name(file) == name;
            let named = files.iter().filter(is_copy);
            named.filter_map(|file| Module::read(&kernel.root, file).ok())
        };
        if let Some(ib_core) = copies("ib_core").find(is_loaded) {
            let rdma_cm =
                copies("rdma_cm").find(|file| file.path.parent() == ib_core.path.parent());
            return Self::of(CoreState::Superseded, Some(ib_core), rdma_cm);
        }
        let is_alike = |_: &Module| is_vendor == self.is_vendor;
        Self {
            state: CoreState::Replaced,
            is_vendor,
            ib_core: self.ib_core.filter(is_alike),
            rdma_cm: self.rdma_cm.filter(is_alike),
        }
    }
}

/// The name of the vendor's compatibility module that `module` needs, if any.
pub(crate) fn compat_dependency(module: &Module) -> Option<&'static str> {
    let needs = module.depends();
    let is_needed = |name: &&str| needs.iter().any(|needed| needed == name);
    COMPAT_MODULES.into_iter().find(is_needed)
}

/// Whether `path` is in the part of a module directory that the kernel's own package fills.
pub(crate) fn is_under_kernel(path: &Path) -> bool {
    path.components().any(|part| part.as_os_str() == "kernel")
}

/// Neither sign suffices: old kernels mark nothing as in-tree, and DKMS may install under `kernel/`.
fn is_from_vendor(module: &Module) -> bool {
    compat_dependency(module).is_some() || !(module.is_in_tree() || is_under_kernel(&module.path))
}
