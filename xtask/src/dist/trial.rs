//! A clean Debian root in which a scenario installs the packages, for its guests to boot.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::DIST;
use crate::lab::cache::{self, Key};
use crate::lab::{Installed, Lab, REPO, Root, Sandbox};
use crate::{files, step};

/// DKMS runs depmod at every step, which takes long over all of Debian's modules.
const ONLY_RDMA_MODULES: &str = "\
path-exclude=/usr/lib/modules/*/kernel/*.ko*
path-include=/usr/lib/modules/*/kernel/drivers/infiniband/core/*
path-include=/usr/lib/modules/*/kernel/drivers/infiniband/sw/rxe/*
path-include=/usr/lib/modules/*/kernel/crypto/crc32*
path-include=/usr/lib/modules/*/kernel/fs/configfs/*
path-include=/usr/lib/modules/*/kernel/net/*udp_tunnel*
";

/// Builds the packages, and runs `script` offline in a fresh copy of the clean root, which it returns.
pub fn install(lab: &Lab, kernel: &Installed, script: &str) -> Result<PathBuf> {
    let dist = super::build(lab)?;
    let clean = clean_root(lab, kernel, &dist)?;
    let root = lab.output.join("trial/installed");
    files::remove_dir(&root)?;
    let mut copy = Command::new("cp");
    step::run(
        "copying the clean root",
        copy.arg("-a").arg(clean).arg(&root),
    )?;

    let mut install = Sandbox::writable(&root)
        .read(&lab.repo, REPO)
        .read(&dist, DIST)
        .envs(kernel.variables())
        .command("bash");
    step::run("installing the packages", install.args(["-eu", script]))?;
    Ok(root)
}

/// A minimal Debian with the kernel's packages, what ours depend on, and iproute2 for guests.
/// The kernel's package wants a maker of initramfs files, and gets the quickest.
fn clean_root(lab: &Lab, kernel: &Installed, dist: &Path) -> Result<PathBuf> {
    let fields = step::output(lab.sandbox()?.read(dist, DIST).command("sh").args([
        "-ec",
        &format!("for deb in {DIST}/*.deb; do dpkg-deb --field $deb Depends; done"),
    ]))?;
    let kernel = ["image", "headers"].map(|part| format!("linux-{part}-{}", kernel.release));
    let mut packages = dependencies(&fields);
    packages.remove("rdmalat");
    packages.extend([&kernel[0], &kernel[1], "iproute2", "tiny-initramfs"]);
    let packages = Vec::from_iter(packages);

    // Made anew when the list changes, so that a dependency that we drop is really missing.
    let home = lab.output.join("trial/clean");
    let key = Key::of(ONLY_RDMA_MODULES).and(packages.join(" "));
    cache::once(&home.with_extension("key"), key, || {
        files::remove_dir(&home)
    })?;
    let root = Root::minimal(&home, &lab.repo)?;
    files::write(
        &root.dir.join("etc/dpkg/dpkg.cfg.d/only-rdma-modules"),
        ONLY_RDMA_MODULES,
    )?;
    root.install(&packages)?;
    Ok(root.dir)
}

/// The names in `Depends` fields, one field a line; of alternatives, the first.
fn dependencies(fields: &str) -> BTreeSet<&str> {
    let relations = fields.split([',', '\n']);
    relations
        .filter_map(|relation| relation.split_whitespace().next())
        .collect()
}
