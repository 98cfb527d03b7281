//! One stack's development tree: headers and `Module.symvers` that belong together.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use rdmalat_host::{Root, Symvers};
use serde::Serialize;

pub(crate) const VERBS_HEADER: &str = "include/rdma/ib_verbs.h";
pub const SYMVERS: &str = "Module.symvers";
const COMPAT_HEADER: &str = "include/linux/compat-2.6.h";
const COMPAT_CONFIG: &str = "compat/config.h";

/// Every version of every stack exports this.
const LANDMARK: &str = "ib_register_client";

/// Who made a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// The kernel's own.
    Inbox,
    /// NVIDIA's MLNX_OFED, or DOCA.
    MlnxOfed,
    /// The OpenFabrics Alliance's OFED.
    OfaOfed,
}

impl Family {
    /// The name that people know it by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Inbox => "inbox",
            Self::MlnxOfed => "MLNX_OFED",
            Self::OfaOfed => "OFA OFED",
        }
    }
}

/// A tree that a module can be built against.
#[derive(Clone, Debug)]
pub struct Stack {
    /// Who made it.
    pub family: Family,
    /// The folder with its `Module.symvers`, free of links, as seen inside the root.
    pub tree: PathBuf,
    /// The links that lead to it, such as `default`.
    pub aliases: Vec<PathBuf>,
    /// The kernel release that the tree says it was configured for.
    pub built_for: Option<String>,
    /// What it exports. For inbox, that is all of the kernel.
    pub symvers: Symvers,
    /// Its `ib_verbs.h`, free of links.
    pub verbs_header: PathBuf,
    pub(crate) root: Root,
}

impl Stack {
    /// The kernel's own stack, in the kernel build tree `kdir`. The error says why it is unusable.
    pub fn inbox(root: &Root, kdir: &Path) -> anyhow::Result<Self> {
        let tree = root.resolve(kdir).ok();
        let tree = tree.context("the kernel's headers are not installed")?;
        let mut sources = Vec::from_iter(included_tree(root, &tree));
        sources.extend([tree.clone(), tree.join("source")]);
        sources.push(kdir.with_file_name("source"));
        Self::read(root, Family::Inbox, &tree, &sources)
    }

    /// The vendor's stack in `dir`. The error says why it is unusable.
    pub fn vendor(root: &Root, dir: &Path) -> anyhow::Result<Self> {
        let tree = root.resolve(dir)?;
        let sources = [tree.clone()];
        Self::read(root, vendor_family(&tree), &tree, &sources)
    }

    /// The headers are those of the first of `sources` that has any.
    fn read(root: &Root, family: Family, tree: &Path, sources: &[PathBuf]) -> anyhow::Result<Self> {
        let symvers = match Symvers::read(root, tree.join(SYMVERS)) {
            Err(error) if error.is_not_found() => bail!("source only, never built: no {SYMVERS}"),
            read => read?,
        };
        ensure!(has_rdma_core(&symvers), "its {SYMVERS} lists no RDMA core");
        if family != Family::Inbox {
            check_compat(root, tree)?;
        }
        let built_for = match family {
            Family::Inbox => kernel_release(root, tree),
            _ => configured_release(root, tree),
        };
        let mut headers = sources.iter().map(|dir| dir.join(VERBS_HEADER));
        let verbs_header = headers.find_map(|header| root.resolve(header).ok());
        Ok(Self {
            family,
            tree: tree.to_owned(),
            aliases: Vec::new(),
            built_for,
            symvers,
            verbs_header: verbs_header.with_context(|| format!("it has no {VERBS_HEADER}"))?,
            root: root.clone(),
        })
    }

    /// Whether this is the kernel's own stack.
    pub fn is_inbox(&self) -> bool {
        self.family == Family::Inbox
    }

    /// Its name in a sentence: `inbox`, or `MLNX_OFED (/usr/src/ofa_kernel/x86_64/6.8.0)`.
    pub fn name(&self) -> String {
        if self.is_inbox() {
            self.family.name().to_owned()
        } else {
            format!("{} ({})", self.family.name(), self.tree.display())
        }
    }

    /// Whether `header`, as a compiler listed it, is this stack's `ib_verbs.h`.
    pub fn has_verbs_header(&self, header: &Path) -> bool {
        // Before 6.13 the compiler ran in the kernel's tree, and named its headers from there.
        let header = match header.is_relative() {
            true if self.is_inbox() => self.tree.join(header),
            true => return false,
            false => header.to_owned(),
        };
        let is_inside = self.root.resolve(&header).ok().as_ref() == Some(&self.verbs_header);
        let outside = self.root.host_path(&self.verbs_header).ok();
        is_inside || outside.is_some() && header.canonicalize().ok() == outside
    }

    /// The tree as a compiler on our side of the root must name it.
    pub fn build_path(&self) -> anyhow::Result<String> {
        plain_path(&self.root.host_path(&self.tree)?)
    }

    /// The compiler flags, one word each, that must precede the kernel's own include flags.
    pub fn cflags(&self) -> anyhow::Result<Vec<String>> {
        if self.is_inbox() {
            return Ok(Vec::new());
        }
        let tree = self.build_path()?;
        let mut flags = vec![
            format!("-I{tree}/include"),
            format!("-I{tree}/include/uapi"),
        ];
        if self.root.is_file(self.tree.join(COMPAT_HEADER)) {
            flags.push("-includelinux/kconfig.h".to_owned());
            flags.push(format!("-include{tree}/{COMPAT_HEADER}"));
        }
        Ok(flags)
    }

    /// The file for `KBUILD_EXTRA_SYMBOLS`; inbox needs none.
    pub fn extra_symbols(&self) -> anyhow::Result<Option<String>> {
        if self.is_inbox() {
            return Ok(None);
        }
        Ok(Some(format!("{}/{SYMVERS}", self.build_path()?)))
    }
}

/// `path` as text that make and the shell both take as one plain word.
pub fn plain_path(path: &Path) -> anyhow::Result<String> {
    let is_plain = |c: char| c.is_alphanumeric() || "+-./@_~".contains(c);
    match path.to_str() {
        Some(text) if text.chars().all(is_plain) => Ok(text.to_owned()),
        _ => bail!(
            "the kernel's build cannot use the path {path:?}; use one of letters, digits and +-./@_~"
        ),
    }
}

/// Whether `symvers` describes an RDMA core.
pub fn has_rdma_core(symvers: &Symvers) -> bool {
    symvers.get(LANDMARK).is_some()
}

/// The release of the kernel build tree `kdir`.
pub fn kernel_release(root: &Root, kdir: &Path) -> Option<String> {
    let header = root.attribute(kdir.join("include/generated/utsrelease.h"))?;
    Some(header.split('"').nth(1)?.to_owned())
}

/// A vendor's compat header and the configuration that it reads come together.
fn check_compat(root: &Root, tree: &Path) -> anyhow::Result<()> {
    let is_configured = root.is_file(tree.join(COMPAT_CONFIG));
    let lacking = match root.read_text(tree.join(COMPAT_HEADER)) {
        Ok(text) if text.contains(COMPAT_CONFIG) && !is_configured => COMPAT_CONFIG,
        Err(_) if is_configured => COMPAT_HEADER,
        _ => return Ok(()),
    };
    bail!("it has no {lacking}")
}

/// A kernel built apart from its source has a Makefile that only includes the real one.
fn included_tree(root: &Root, kdir: &Path) -> Option<PathBuf> {
    let makefile = root.read_text(kdir.join("Makefile")).ok()?;
    let mut included = makefile
        .lines()
        .filter_map(|line| line.strip_prefix("include ")?.strip_suffix("/Makefile"));
    Some(kdir.join(included.find(|dir| !dir.contains('$'))?))
}

fn configured_release(root: &Root, tree: &Path) -> Option<String> {
    let settings = root.read_text(tree.join("configure.mk.kernel")).ok()?;
    let release = settings.lines().find_map(|l| l.strip_prefix("KVERSION="));
    Some(release?.trim().to_owned())
}

fn vendor_family(tree: &Path) -> Family {
    let folder = tree.file_name().unwrap_or_default().to_string_lossy();
    if folder.starts_with("compat-rdma") || ["openib", "ofa_kernel"].contains(&&*folder) {
        Family::OfaOfed
    } else {
        Family::MlnxOfed
    }
}
