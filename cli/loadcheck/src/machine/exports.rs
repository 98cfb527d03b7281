//! Who would supply a symbol: now, and after a restart.

use std::rc::Rc;

use itertools::Itertools;
use rdmalat_host::index::Installed;
use rdmalat_host::symvers::Format;
use rdmalat_host::{Export, Module};

use super::Machine;
use crate::lore;

pub(super) const VMLINUX: &str = "vmlinux";

/// The exporter of one symbol.
#[derive(Clone)]
pub(crate) struct Supply {
    /// A module, or `vmlinux`.
    pub(crate) owner: String,
    /// The owner's file, if it is a module and the file is known.
    pub(crate) file: Option<Rc<Module>>,
    /// The symbol's CRC, licence and namespace, if they are known.
    pub(crate) export: Option<Export>,
}

impl Supply {
    fn by(owner: &str, file: Option<Rc<Module>>, symbol: &str) -> Self {
        Self {
            owner: owner.to_owned(),
            export: file.as_ref().and_then(|file| file.export(symbol).cloned()),
            file,
        }
    }

    pub(crate) fn is_kernel(&self) -> bool {
        self.owner == VMLINUX
    }

    pub(crate) fn crc(&self) -> Option<u32> {
        self.export.as_ref()?.crc
    }

    /// The owner's file, or else its name.
    pub(crate) fn place(&self) -> String {
        match &self.file {
            Some(file) => file.path.display().to_string(),
            None if self.is_kernel() => "the kernel".to_owned(),
            None => self.owner.clone(),
        }
    }
}

impl Machine {
    /// Who supplies `symbol` to `user` now: a loaded module, or else what `modprobe` would bring.
    pub(crate) fn supply(&self, symbol: &str, user: &Module) -> Option<Supply> {
        if let Some(live) = self.live_supply(symbol) {
            return Some(live);
        }
        let installed = self.installed_supply(symbol, user)?;
        let Some(running) = self.running(&installed.owner) else {
            return Some(installed);
        };
        let is_exported = match &running.file {
            Some(file) => file.export(symbol).is_some(),
            None => !self.exporters.values().contains(&installed.owner),
        };
        is_exported.then(|| Supply::by(&installed.owner, running.file, symbol))
    }

    /// Who has `symbol` already: a loaded module or the kernel.
    pub(crate) fn live_supply(&self, symbol: &str) -> Option<Supply> {
        self.kernel_supply(symbol).or_else(|| {
            let owner = self.exporters.get(symbol)?;
            let file = self.running(owner).and_then(|running| running.file);
            Some(Supply::by(owner, file, symbol))
        })
    }

    /// Who supplies `symbol` to `user` after a restart.
    pub(crate) fn installed_supply(&self, symbol: &str, user: &Module) -> Option<Supply> {
        if let Some(kernel) = self.kernel_supply(symbol) {
            return Some(kernel);
        }
        let by_installed = |name: &str| Supply::by(name, self.installed(name), symbol);
        if let Some(listed) = self.index.exporter(symbol) {
            let supply = by_installed(&listed.name);
            if supply.file.is_none() || supply.export.is_some() {
                return Some(supply).filter(|supply| supply.owner != user.name);
            }
        }
        // The index is missing or behind: look where the symbol is likely to be.
        let mut names = user.depends();
        names.extend_from_slice(self.index.dependencies(&user.name));
        names.extend(self.symvers.get(symbol).map(|entry| entry.module.clone()));
        if lore::is_rdma_symbol(symbol) {
            names.extend(lore::CORE_MODULES.map(str::to_owned));
        }
        if !self.has_symbol_index {
            let is_added = |module: &&Installed| !self.is_kernels_own(&module.path);
            let added = self.index.modules().filter(is_added);
            names.extend(added.map(|module| module.name.clone()));
        }
        names.retain(|name| *name != user.name);
        let mut supplies = names.iter().map(|name| by_installed(name));
        supplies.find(|supply| supply.export.is_some())
    }

    fn kernel_supply(&self, symbol: &str) -> Option<Supply> {
        let entry = self
            .symvers
            .get(symbol)
            .filter(|entry| entry.module == VMLINUX)?;
        let mut export = entry.export.clone();
        export.crc = export.crc.filter(|_| self.headers_fit());
        Some(Supply {
            export: Some(export),
            ..Supply::by(VMLINUX, None, symbol)
        })
    }

    /// Whether the installed headers are from the same build as the kernel's modules.
    pub(crate) fn headers_fit(&self) -> bool {
        let listed = self.symvers.crc("module_layout");
        listed.is_none() || listed == self.layout_crc()
    }

    /// The CRC that guards the layout of `struct module`.
    pub(crate) fn layout_crc(&self) -> Option<u32> {
        let recorded = self.reference().and_then(Module::layout_crc);
        recorded.or_else(|| self.symvers.crc("module_layout"))
    }

    /// Whether finding no supplier for `symbol` proves that there is none.
    pub(crate) fn would_know_of(&self, symbol: &str) -> bool {
        let is_of_a_module = lore::is_rdma_symbol(symbol) && !self.index.is_builtin("ib_core");
        if !(self.knows_vmlinux || is_of_a_module) {
            self.cannot_see(
                "The kernel's own exports are not listed here (no Module.symvers from its \
                 headers, none in /proc/kallsyms), so imports from it were not checked.",
            );
        }
        self.knows_vmlinux || is_of_a_module
    }

    /// The columns that this kernel's `modpost` writes, if its headers show them.
    pub fn symvers_format(&self) -> Option<Format> {
        self.symvers.entries().next().map(|entry| entry.format)
    }
}
