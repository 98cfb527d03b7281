//! Names the live stack, and the one that a module was built for.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use itertools::Itertools;
use rdmalat_host::{Import, Module};
use rdmalat_stack_survey::{CoreState, Stack, Survey};

use super::Machine;
use crate::lore;

impl Machine {
    /// The machine's stacks; `None` if its `ib_core` or `rdma_cm` cannot be read.
    pub fn survey(&self) -> Option<&Survey> {
        let survey = self.survey.get_or_init(|| Survey::of(&self.kernel).ok());
        survey.as_ref()
    }

    pub(crate) fn is_vendor_live(&self) -> bool {
        self.survey().is_some_and(|survey| survey.core.is_vendor)
    }

    pub fn lacks_stack(&self) -> bool {
        self.survey()
            .is_some_and(|survey| survey.core.state == CoreState::Missing)
    }

    /// The live stack's name in a sentence.
    pub fn live_stack(&self) -> String {
        let Some(survey) = self.survey() else {
            return "a stack whose files cannot be read".to_owned();
        };
        let has_compat =
            self.loaded.contains_key("mlx_compat") || self.index.get("mlx_compat").is_some();
        match survey.live() {
            _ if self.lacks_stack() => "no RDMA stack".to_owned(),
            Some(stack) => stack.name(),
            None if !survey.core.is_vendor => "inbox".to_owned(),
            None if has_compat => "MLNX_OFED".to_owned(),
            None => "a vendor's OFED".to_owned(),
        }
    }

    /// The name of the stack that `module` was built for, where anything shows it.
    pub(crate) fn stack_of(&self, module: &Module) -> Option<String> {
        if let Some(stack) = self.survey().and_then(|survey| survey.built_for(module)) {
            return Some(match self.other_kernel(stack) {
                Some(release) if stack.name() != self.live_stack() => {
                    format!("{}, the tree for kernel {release}", stack.name())
                }
                _ => stack.name(),
            });
        }
        let core = self
            .survey()
            .and_then(|survey| survey.core.ib_core.as_ref());
        if core.is_some_and(|core| has_crcs_of(module, core)) {
            return Some(self.live_stack());
        }
        if let Some(marker) = module.find_import(lore::is_vendor_marker) {
            let exported = self
                .supply(&marker.name, module)
                .and_then(|supply| supply.crc());
            let is_from_core = |name: &str| core.is_some_and(|core| core.export(name).is_some());
            let takes_from_core = module.find_import(is_from_core).is_some();
            return Some(match marker.crc {
                None => "a vendor's OFED".to_owned(),
                crc if crc == exported && !takes_from_core => self.live_stack(),
                _ => "a build of OFED whose tree is not on this machine".to_owned(),
            });
        }
        let fits = |core: &Rc<Module>| self.is_kernels_own(&core.path) && has_crcs_of(module, core);
        let fits_inbox = || self.copies("ib_core").iter().any(fits);
        (self.ships_with_kernel(module) || fits_inbox()).then(|| "inbox".to_owned())
    }

    /// Whether `module` was built as a part of the kernel.
    pub fn ships_with_kernel(&self, module: &Module) -> bool {
        let is_vendors = module.depends().iter().any(|name| name == "mlx_compat");
        // Kernels before 3.2 mark nothing as in-tree.
        let is_unmarked = || !self.reference().is_some_and(Module::is_in_tree);
        !is_vendors && (module.is_in_tree() || self.is_kernels_own(&module.path) && is_unmarked())
    }

    /// The kernel that a vendor's tree was made for, if that is not this one.
    pub(crate) fn other_kernel(&self, stack: &Stack) -> Option<String> {
        let folder = stack.tree.file_name()?.to_str();
        let named = folder.filter(|name| name.starts_with(|c: char| c.is_ascii_digit()));
        let release = stack.built_for.as_deref().or(named)?;
        (!stack.is_inbox() && release != self.kernel.release).then(|| release.to_owned())
    }

    /// A sentence on a link to the live tree that a build in a container could not follow.
    pub fn escaping_link(&self) -> Option<String> {
        let root = Some(self.root()).filter(|root| !root.is_system())?;
        let live = self.survey()?.live()?;
        let is_absolute = |link: &&PathBuf| root.read_link(link).is_some_and(|to| to.is_absolute());
        let link = live.aliases.iter().find(is_absolute)?;
        Some(format!(
            "{} is an absolute link, which for a build in a container leaves the mounted root; \
             there the tree is {}",
            link.display(),
            root.host_path(&live.tree).ok()?.display()
        ))
    }

    /// Each `default` link that does not lead to the live tree, and a clause on where it does lead.
    pub fn wrong_defaults(&self) -> Vec<(&Path, String)> {
        let Some(survey) = self.survey() else {
            return Vec::new();
        };
        let right = survey.live().map(|live| &live.symvers);
        let mut links = Vec::new();
        let is_wrong = |stack: &&Stack| Some(&stack.symvers) != right;
        for stack in survey.stacks.iter().filter(is_wrong) {
            let tree = stack.tree.display();
            let fault = format!("leads to {tree}, which is not the live stack's tree");
            links.extend(stack.aliases.iter().map(|link| (&**link, fault.clone())));
        }
        for ignored in &survey.ignored {
            links.push((&ignored.path, format!("is of no use: {}", ignored.reason)));
        }
        links
            .retain(|(path, _)| path.ends_with("default") && self.root().read_link(path).is_some());
        links
    }
}

/// Whether `module` takes something from `core`, and recorded `core`'s CRC for all of it.
fn has_crcs_of(module: &Module, core: &Module) -> bool {
    let agrees = |import: &Import| Some(Some(import.crc?) == core.export(&import.name)?.crc);
    module.imports.iter().filter_map(agrees).all_equal_value() == Ok(true)
}
