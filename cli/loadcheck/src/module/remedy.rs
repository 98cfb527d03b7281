//! The commands that rebuild, reinstall or change a module.

use std::path::{Path, PathBuf};

use rdmalat_host::compression::Compression;
use rdmalat_host::module_name;
use rdmalat_stack_survey::NoFit;
use rdmalat_term::printable;

use super::Case;
use crate::finding::{Fix, word};
use crate::lore;
use crate::machine::Machine;

/// Signs that NVIDIA's stack was installed from its packages.
const VENDOR_PACKAGES: [&str; 3] = [
    "/usr/bin/ofed_info",
    "/var/lib/dkms/mlnx-ofed-kernel",
    "/var/lib/dkms/mlnx-ofa_kernel",
];

/// `command`, with `sudo` unless we are root.
pub fn as_root(command: impl Into<String>) -> String {
    let sudo = if rustix::process::geteuid().is_root() {
        ""
    } else {
        "sudo "
    };
    format!("{sudo}{}", command.into())
}

/// Adds to `fix` what must be done before anything can be built.
pub fn with_remedy(mut fix: Fix, obstacle: &NoFit) -> Fix {
    let NoFit {
        cause, fix: remedy, ..
    } = obstacle;
    if remedy.starts_with("sudo ") && printable(remedy) == *remedy {
        fix.advice = format!("First, {cause}. {}", fix.advice);
        fix.run(remedy.replace("sudo ", &as_root("")))
    } else {
        fix.advice = format!("First, {cause}: {remedy}. {}", fix.advice);
        fix
    }
}

impl Case<'_> {
    /// The fix for a module that was built for another stack.
    pub(super) fn rebuild_for_stack(&self) -> Fix {
        if self.is_displaced() {
            return self.replace_in_tree();
        }
        let live = self.machine.live_stack();
        self.rebuild(&format!(
            "Rebuild it with the headers and the Module.symvers of {live}."
        ))
    }

    /// The fix for one of the kernel's modules, or its placeholder, under a vendor's stack. The
    /// vendor's package comes first: the kernel's source often fails to compile against its tree.
    pub(super) fn replace_in_tree(&self) -> Fix {
        let advice = lore::in_tree_remedies(self.name);
        let has = |path: &str| self.machine.root().exists(path);
        let build = lore::vendor_build(self.name).filter(|_| VENDOR_PACKAGES.into_iter().any(has));
        let Some((package, _)) = build else {
            return self.rebuild(&advice);
        };
        Fix::new(advice).run(as_root(if has("/etc/debian_version") {
            format!("apt install {package}-dkms")
        } else if has("/etc/zypp") {
            format!("zypper install {package}-kmp-default")
        } else {
            format!("dnf install kmod-{package}")
        }))
    }

    /// As [`Self::rebuild`], where `make` could take the faulty file for up to date.
    pub(super) fn relink(&self, advice: &str) -> Fix {
        let mut fix = self.rebuild(advice);
        if self.build_dir().is_some() {
            let (path, before_build) = (&self.module.path, fix.commands.len() - 1);
            let command = format!("mv {} {}", word(path), word(path.with_extension("old")));
            fix.commands.insert(before_build, command);
        }
        fix
    }

    /// `advice`, then the commands that build the module again and put it where this one is.
    pub(super) fn rebuild(&self, advice: &str) -> Fix {
        let machine = self.machine;
        let source = self.build_dir().or_else(|| self.dkms_source());
        let mut fix = Fix::new(match source {
            Some(_) => advice.to_owned(),
            None => format!("{advice} To rebuild, run this in the module's source directory:"),
        });
        if let Some(Err(obstacle)) = machine.survey().map(|survey| &survey.verdict) {
            fix = with_remedy(fix, obstacle);
        }
        let source = source.unwrap_or_else(|| ".".into());
        let mut build = format!("rdmalat build {}", word(&source));
        if !machine.kernel.is_running {
            build += &format!(" --kernel-release {}", word(&machine.kernel.release));
        }
        if !self.is_installed {
            return fix.run(build);
        }
        let build = if source.is_absolute() {
            as_root(build)
        } else {
            build
        };
        self.reinstall(fix.run(build), &source)
    }

    /// The kernel's own file is left alone, since one in `updates` outranks it.
    fn reinstall(&self, mut fix: Fix, source: &Path) -> Fix {
        let (old, plain) = (&self.module.path, self.plain_path());
        let is_kernels_own = self.machine.is_kernels_own(old);
        let file = plain.file_name().unwrap_or_default();
        let new = if is_kernels_own {
            self.machine.index.dir().join("updates").join(file)
        } else {
            plain.clone()
        };
        fix = fix.run(as_root(format!(
            "install -D -m 644 {} {}",
            word(source.join(file)),
            word(&new)
        )));
        if !is_kernels_own && new != *old {
            fix = fix.run(as_root(format!("rm {}", word(old))));
        }
        fix.run(depmod(self.machine))
    }

    /// Adds to `fix` the commands that `change` gives for the plain file, unpacking it around them.
    pub(super) fn change_file(&self, mut fix: Fix, change: impl Fn(&str) -> Vec<String>) -> Fix {
        let (packed, plain) = (word(&self.module.path), word(self.plain_path()));
        let tool = match self.module.compression {
            Compression::None => None,
            Compression::Gzip => Some("gzip"),
            Compression::Xz { .. } => Some("xz --check=crc32 --lzma2=dict=1MiB"),
            Compression::Zstd => Some("zstd -q --rm"),
        };
        let commands = match tool {
            None => change(&packed),
            Some(tool) => {
                let unpack = format!("{} -d -f {packed}", self.module.compression.name());
                [
                    vec![unpack],
                    change(&plain),
                    vec![format!("{tool} -f {plain}")],
                ]
                .concat()
            }
        };
        fix.commands.extend(commands.into_iter().map(as_root));
        fix
    }

    /// The module's path without the ending of its compression.
    fn plain_path(&self) -> PathBuf {
        match &self.module.path {
            path if path.extension().is_some_and(|ending| ending == "ko") => path.clone(),
            path => path.with_extension(""),
        }
    }

    /// The top of the build that the module's file lies in.
    fn build_dir(&self) -> Option<PathBuf> {
        let has = |dir: &Path, file| self.home.is_file(dir.join(file));
        let has_rules = |dir: &&Path| has(dir, "Makefile") || has(dir, "Kbuild");
        let mut dirs = self.module.path.ancestors().skip(1);
        let top = dirs
            .clone()
            .filter(has_rules)
            .find(|dir| has(dir, "Module.symvers"));
        let dir = top.or_else(|| dirs.next().filter(has_rules));
        dir.filter(|_| !self.is_installed).map(Path::to_owned)
    }

    /// The source of the DKMS package that built a module of this name.
    fn dkms_source(&self) -> Option<PathBuf> {
        let (root, dkms) = (self.machine.root(), Path::new("/var/lib/dkms"));
        let packages = root
            .list(dkms)
            .into_iter()
            .filter(|_| self.is_installed && !self.module.is_stub());
        let mut versions = packages.flat_map(|package| {
            let versions = root.list(dkms.join(&package)).into_iter();
            versions.map(move |version| (package.clone(), version))
        });
        versions.find_map(|(package, version)| {
            let built = root.walk(
                dkms.join(&package)
                    .join(&version)
                    .join(&self.machine.kernel.release),
            );
            let source = PathBuf::from(format!("/usr/src/{package}-{version}"));
            (built.iter().any(|file| module_name(file) == self.name) && root.is_dir(&source))
                .then_some(source)
        })
    }
}

pub(super) fn depmod(machine: &Machine) -> String {
    as_root(format!("depmod {}", word(&machine.kernel.release)))
}
