//! The checks that the loader makes on the file as a whole.

use std::io::Read;

use ib_rdma_lat::logic::errno::Errno;
use rdmalat_host::Module;
use rdmalat_host::compression::Compression;

use super::Case;
use crate::btf::{self, Btf};
use crate::finding::{Finding, Fix, Id};

const KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";

impl Case<'_> {
    pub(super) fn compression(&self) -> Option<Finding> {
        let config = &self.machine.config;
        let is_kernels_job =
            config.is_set("MODULE_DECOMPRESS") && config.is_set("MODULE_COMPRESS_XZ");
        let Compression::Xz { kernel_check } = self.module.compression else {
            return None;
        };
        (is_kernels_job && !kernel_check).then(|| {
            let cause =
                format!("{self} is compressed with an xz check that the kernel cannot decode.");
            let fix = self.change_file(Fix::new("Compress it again with CRC32:"), &[]);
            let evidence = "the kernel decompresses modules itself, and knows only CRC32";
            self.fault(Id::Compression, Errno::EINVAL, cause, [evidence], fix)
        })
    }

    pub(super) fn stripped(&self) -> Option<Finding> {
        (!self.module.has_symbol_table).then(|| {
            let cause = format!("{self} was stripped of its symbol table, which the kernel needs.");
            let fix = self.relink("Link it again, and strip with --strip-debug only.");
            let evidence = format!("{} has no .symtab section", self.module.path.display());
            self.fault(Id::Stripped, Errno::ENOEXEC, cause, [evidence], fix)
        })
    }

    pub(super) fn wrong_kernel(&self) -> Option<Finding> {
        let release = &self.machine.kernel.release;
        let reference = self.machine.reference();
        let mut evidence = reference.map_or_else(Vec::new, |own| self.differences_from(own));
        evidence.extend(self.version_differences(reference));
        if evidence.is_empty() {
            return self.without_versions();
        }
        let built_for = match self.module.release() {
            _ if reference.is_some_and(|own| own.machine != self.module.machine) => {
                format!("another processor than kernel {release}")
            }
            Some(built) if built != release => format!("kernel {built}, not for {release}"),
            _ => format!("another configuration of kernel {release}"),
        };
        let fix = self.relink(if self.machine.headers_fit() {
            "Rebuild it with this kernel's headers."
        } else {
            "The installed headers are from another build of this kernel: reinstall both, \
             reboot, and rebuild it."
        });
        let cause = format!("{self} was built for {built_for}.");
        Some(self.fault(Id::WrongKernel, Errno::ENOEXEC, cause, evidence, fix))
    }

    fn differences_from(&self, own: &Module) -> Vec<String> {
        let module = self.module;
        let (found, expected) = (module.machine, own.machine);
        if found != expected {
            return vec![format!(
                "its ELF machine is {found}; the kernel's is {expected}"
            )];
        }
        let mut evidence = Vec::new();
        let sizes = module.struct_module_size.zip(own.struct_module_size);
        if let Some((size, expected)) = sizes.filter(|(size, expected)| size != expected) {
            evidence.push(format!(
                "its struct module has {size} bytes; the kernel's has {expected}"
            ));
        }
        for (hook, offset) in &module.struct_module_hooks {
            if let Some(expected) = own.struct_module_hooks.get(hook).filter(|&at| at != offset) {
                evidence.push(format!(
                    "it puts {hook} at offset {offset} of struct module, not at {expected}"
                ));
            }
        }
        evidence
    }

    /// With CRCs the loader ignores the release in `vermagic`, and goes by `module_layout`.
    fn version_differences(&self, reference: Option<&Module>) -> Vec<String> {
        let module = self.module;
        let mut evidence = Vec::new();
        let layouts = module.layout_crc().zip(self.machine.layout_crc());
        if let Some((own, expected)) = layouts.filter(|(own, expected)| own != expected) {
            evidence.push(format!(
                "it has CRC {own:#010x} for module_layout; the kernel has {expected:#010x}"
            ));
        }
        let Some(magic) = module.info("vermagic") else {
            return evidence;
        };
        let expected = reference.and_then(|own| own.info("vermagic"));
        let flags = |magic: &str| magic.split_once(' ').map(|(_, flags)| flags.to_owned());
        let weak_updates = self.machine.index.dir.join("weak-updates");
        let is_release_ignored = module.has_versions_section
            && (layouts.is_some() || module.path.starts_with(weak_updates));
        let release = &self.machine.kernel.release;
        if expected.is_some_and(|expected| flags(expected) != flags(magic))
            || !is_release_ignored && module.release() != Some(release)
        {
            evidence.push(format!(
                "its version magic is '{magic}'; the kernel's is '{}'",
                expected.unwrap_or(release)
            ));
        }
        evidence
    }

    /// The one refusal for which the kernel logs nothing.
    fn without_versions(&self) -> Option<Finding> {
        let config = &self.machine.config;
        let is_checked = self.machine.layout_crc().is_some() && config.is_set("MODVERSIONS");
        (is_checked && self.module.version_encoding.is_none()).then(|| {
            let cause = format!("{self} records no symbol versions, and this kernel checks them.");
            let fix = self
                .relink("Rebuild it with the kernel's Module.symvers; forcing the load is no fix.");
            let errno = (!config.is_set("MODULE_FORCE_LOAD")).then_some(Errno::ENOEXEC);
            let evidence = "it has no __versions section, and the kernel has CONFIG_MODVERSIONS";
            self.fault(Id::NoSymbolVersion, errno, cause, [evidence], fix)
        })
    }

    /// A module's BTF continues the kernel's, so it fits only the build that it was made for.
    pub(super) fn foreign_btf(&self) -> Option<Finding> {
        let machine = self.machine;
        let is_checked = machine.is_live
            && machine.config.is_set("DEBUG_INFO_BTF_MODULES")
            && !machine.config.is_set("MODULE_ALLOW_BTF_MISMATCH");
        let is_kernels_own = || self.is_installed && machine.ships_with_kernel(self.module);
        if !is_checked || !self.module.has_btf || is_kernels_own() {
            return None;
        }
        let (mut kernels, mut header) = (machine.root().open(KERNEL_BTF).ok()?, [0; 24]);
        kernels.read_exact(&mut header).ok()?;
        let expected = btf::strings_size(&header)?;
        let [base, own] = self.module.btf_sections(self.home)?;
        let found = Btf::parse(&own?)?.base_strings;
        // With .BTF.base the kernel fits the module's types to its own.
        if found == expected || base.is_some() {
            return None;
        }
        let cause = format!("{self} carries BTF that was made for another build of the kernel.");
        let fix = Fix::new(
            "Rebuild it, or remove the BTF, which only tracing needs (then sign it again if it \
             was signed):",
        );
        let fix = self.change_file(fix, &["objcopy --remove-section=.BTF"]);
        let evidence =
            format!("its BTF continues {found} bytes of strings; {KERNEL_BTF} has {expected}");
        Some(self.fault(Id::Btf, Errno::EINVAL, cause, [evidence], fix))
    }
}
