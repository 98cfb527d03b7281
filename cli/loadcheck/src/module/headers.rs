//! Finds modules that load cleanly and then crash: compiled with one stack's headers, run on another.
//!
//! modpost copies CRCs from whatever `Module.symvers` it is given, without looking at the types
//! that the module was compiled with. So matching CRCs prove nothing about the headers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rdmalat_host::loaded::Identity;
use rdmalat_host::{Module, Root};
use rdmalat_stack_survey::build_records::compiled_verbs_headers;
use rdmalat_stack_survey::{Stack, Survey};

use super::Case;
use super::imports::{Imports, rdma_link};
use crate::btf::{Btf, Layout};
use crate::finding::{Finding, Id};

/// Structures that every client shares with the core, often through inline functions.
const SHARED_STRUCTS: &str = "ib_device ib_device_ops ib_device_attr ib_port_attr ib_client ib_pd \
    ib_cq ib_qp ib_qp_attr ib_mr ib_wc ib_send_wr";

/// Where distributions install a kernel's own headers.
const KERNEL_HEADERS: [&str; 3] = ["/usr/src/linux", "/usr/src/kernels/", "/lib/modules/"];

impl Case<'_> {
    pub(super) fn mixed_headers(&self, imports: &Imports) -> Option<Finding> {
        let machine = self.machine;
        let (_, supply) = rdma_link(&imports.supplied)?;
        let has_crcs = supply.crc().is_some() || machine.layout_crc().is_some();
        if machine.ships_with_kernel(self.module) && (has_crcs || !machine.is_vendor_live()) {
            return None;
        }
        let (name, live) = (self.name, machine.live_stack());
        if let Some(evidence) = self.other_core().filter(|_| !has_crcs) {
            let cause = format!(
                "{name} was built for another ib_core than that of {live}, and will refuse it."
            );
            let fix = self.rebuild_for_stack();
            return Some(self.fault(Id::MixedHeaders, None, cause, [evidence], fix));
        }
        let survey = machine.survey()?;
        let mut evidence = [self.foreign_headers(survey), self.foreign_layouts(survey)].concat();
        if self.is_displaced() {
            evidence.push("it ships with the kernel, so it has the kernel's headers".into());
        }
        if evidence.is_empty() {
            return None;
        }
        let fault = if has_crcs {
            format!("has the CRCs of {live} but was compiled with another stack's headers")
        } else {
            format!("was not compiled with the headers of {live}, and has no CRCs to show that")
        };
        let cause = format!("{name} {fault}: it will load and then crash, so do not load it.");
        let fix = if self.is_displaced() {
            self.rebuild_for_stack()
        } else {
            self.rebuild(
                "Rebuild it with the live stack's headers first; a plain -I comes too late.",
            )
        };
        Some(self.fault(Id::MixedHeaders, None, cause, evidence, fix))
    }

    /// `ib_rdma_lat` records which `ib_core` it was built for, and checks that itself.
    fn other_core(&self) -> Option<String> {
        let expected = self.module.info("ib_core_build_id")?;
        let machine = self.machine;
        let loaded = Identity::read(machine.root(), "ib_core").build_id;
        let installed = || machine.installed("ib_core")?.build_id.clone();
        let found = loaded.filter(|_| machine.is_live).or_else(installed)?;
        (found != expected)
            .then(|| format!("it expects an ib_core with build id {expected}, not {found}"))
    }

    /// What the compiler's records beside the module say.
    fn foreign_headers(&self, survey: &Survey) -> Vec<String> {
        let mut headers = compiled_verbs_headers(self.home, &self.module.path);
        headers.retain(|header| self.is_foreign(header, survey));
        let right = survey.live().map(|live| &*live.verbs_header);
        let right = right.map_or("the live stack's".into(), Path::to_string_lossy);
        let evidence =
            |header: &PathBuf| format!("its build read {}, not {right}", header.display());
        headers.iter().map(evidence).collect()
    }

    /// The build may have run elsewhere, so a path counts only if it is known to be another stack's.
    fn is_foreign(&self, header: &Path, survey: &Survey) -> bool {
        let contents = |stack: &Stack| self.machine.root().read(&stack.verbs_header).ok();
        let has_it = |stack: &&Stack| stack.has_verbs_header(header);
        let owner = survey.stacks.iter().find(has_it);
        match (owner, survey.live()) {
            (Some(owner), _) if owner.is_inbox() == survey.core.is_vendor => true,
            (Some(owner), Some(live)) => contents(owner) != contents(live),
            (Some(_), None) => false,
            (None, _) => {
                let is_kernels = |place: &&str| header.to_string_lossy().starts_with(place);
                survey.core.is_vendor
                    && (header.starts_with("include")
                        || header.starts_with("./include")
                        || KERNEL_HEADERS.iter().any(is_kernels))
            }
        }
    }

    /// Where its BTF and that of `ib_core` disagree.
    fn foreign_layouts(&self, survey: &Survey) -> Vec<String> {
        let core = survey.core.ib_core.as_ref();
        let Some(core) = core.filter(|core| core.has_btf && self.module.has_btf) else {
            return Vec::new();
        };
        let ours = layouts(self.home, self.module);
        let theirs = layouts(self.machine.root(), core);
        let difference = |name: &str| {
            let (ours, theirs) = (ours.get(name)?, theirs.get(name)?);
            let (size, expected) = (ours.size, theirs.size);
            let evidence = if size == expected {
                format!("by BTF, the members of its struct {name} lie elsewhere than ib_core's")
            } else {
                format!("by BTF, its struct {name} has {size} bytes and ib_core's {expected}")
            };
            ours.contradicts(theirs).then_some(evidence)
        };
        SHARED_STRUCTS.split(' ').filter_map(difference).collect()
    }
}

fn layouts(root: &Root, module: &Module) -> BTreeMap<String, Layout> {
    let sections = module.btf_sections(root).unwrap_or_default();
    let parsed = sections.iter().flatten().flat_map(|data| Btf::parse(data));
    parsed.flat_map(|btf| btf.layouts).collect()
}
