//! A clean Debian root in which a scenario installs the packages, for its guests to boot.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::DIST;
use crate::lab::cache::{self, Key};
use crate::lab::{Installed, Kernel, Lab, OUTPUT, REPO, Root, Sandbox};
use crate::{files, step};

/// The packages' folder in the lab's output.
const PACKAGES: &str = "trial/dist";

/// DKMS runs depmod at every step, which takes long over all of Debian's modules.
/// Before Debian 13 they unpack to `/lib`.
const ONLY_RDMA_MODULES: &str = "\
path-exclude=*/lib/modules/*/kernel/*.ko*
path-include=*/lib/modules/*/kernel/drivers/infiniband/core/*
path-include=*/lib/modules/*/kernel/drivers/infiniband/sw/rxe/*
path-include=*/lib/modules/*/kernel/crypto/crc32*
path-include=*/lib/modules/*/kernel/fs/configfs/*
path-include=*/lib/modules/*/kernel/net/*udp_tunnel*
";

/// A root that has the packages installed.
pub struct Trial {
    pub root: PathBuf,
    /// The packages' folder, as sandboxes and guests see it.
    pub dist: String,
}

/// Builds the packages, and runs `script` offline in a fresh copy of the clean root, which also
/// gets the packages `beside`. Each `name` has a copy of its own.
pub fn install(
    lab: &Lab,
    kernel: &Installed,
    name: &str,
    beside: &[String],
    script: &str,
) -> Result<Trial> {
    let home = lab.output.join("trial").join(name);
    files::remove_dir(&home)?;
    let dist = build_packages(lab)?;
    let root = copy_clean_root(lab, kernel, &dist, &home)?;
    root.install(beside)?;

    let mut install = Sandbox::writable(&root.dir)
        .read(&lab.repo, REPO)
        .read(&dist, DIST)
        .read(&lab.root.dir, "/tmp/lab-root")
        .envs(kernel.variables())
        .command("bash");
    step::run("installing the packages", install.args(["-eu", script]))?;
    Ok(Trial {
        root: root.dir,
        dist: format!("{OUTPUT}/{PACKAGES}"),
    })
}

/// All trials share them. The source package holds every file of the repository.
fn build_packages(lab: &Lab) -> Result<PathBuf> {
    let dist = lab.output.join(PACKAGES);
    let sources = files::tracked(&lab.repo)?;
    let sources = Vec::from_iter(sources.iter().map(|path| lab.repo.join(path)));
    let key = Key::of(lab.root.version_of("rustc")?).and_files(&sources)?;
    cache::once(&dist.with_extension("made"), key, || {
        super::build(lab, &[], &dist)
    })?;
    Ok(dist)
}

/// The Debian that the kernel belongs to.
fn suite(kernel: Kernel) -> &'static str {
    match kernel {
        Kernel::Bullseye => "bullseye",
        Kernel::Bookworm => "bookworm",
        _ => "trixie",
    }
}

/// Copies into `to` a minimal Debian with the kernel's packages, what ours depend on, and iproute2
/// for guests. The kernel's package wants a maker of initramfs files, and gets the quickest.
fn copy_clean_root(lab: &Lab, kernel: &Installed, dist: &Path, to: &Path) -> Result<Root> {
    let fields = step::output(lab.sandbox()?.read(dist, DIST).command("sh").args([
        "-ec",
        &format!("for deb in {DIST}/*.deb; do dpkg-deb --field $deb Depends; done"),
    ]))?;
    let suite = suite(kernel.kernel);
    let kernel = ["image", "headers"].map(|part| format!("linux-{part}-{}", kernel.release));
    let mut relations = Vec::from_iter(fields.split([',', '\n']).map(str::trim));
    relations.retain(|relation| !relation.starts_with("rdmalat "));
    // Its Rust is too old, but for security updates that not every mirror keeps. Scripts borrow the lab's.
    relations.retain(|relation| suite != "bullseye" || !relation.starts_with("rust"));
    relations.extend([&kernel[0], &kernel[1], "iproute2", "tiny-initramfs"]);

    // Made anew when the list changes, so that a dependency that we drop is really missing.
    let home = lab.output.join("trial/clean").join(suite);
    let _lock = cache::lock(&home)?;
    let key = Key::of(ONLY_RDMA_MODULES).and(relations.join(","));
    cache::once(&home.with_extension("key"), key, || {
        files::remove_dir(&home)
    })?;
    let clean = Root::minimal(&home, &lab.repo, suite)?;
    cache::once(&home.join("filled"), key, || {
        let rules = clean.dir.join("etc/dpkg/dpkg.cfg.d/only-rdma-modules");
        files::write(&rules, ONLY_RDMA_MODULES)?;
        clean.satisfy(&relations)
    })?;

    // Package managers replace the files of /usr and never write into them, so the copy can share those.
    let copy = Root::at(to, &lab.repo);
    files::make_dir(copy.dir.clone())?;
    for entry in files::list(&clean.dir)? {
        let mut cp = Command::new("cp");
        cp.arg("-a")
            .args(entry.ends_with("usr").then_some("--link"));
        step::run("copying the clean root", cp.arg(entry).arg(&copy.dir))?;
    }
    Ok(copy)
}
