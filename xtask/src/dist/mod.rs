//! `cargo xtask dist`: the Debian packages and the static `rdmalat`, built with the root's toolchain.

pub mod trial;

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use crate::lab::{Lab, OUTPUT, Profile, REPO};
use crate::{files, step};

/// Where sandboxes see `target/dist`.
const DIST: &str = "/dist";
/// Debian's customary names for the maintainer.
const MAINTAINER: [&str; 2] = ["DEBFULLNAME", "DEBEMAIL"];

/// Fills `target/dist` and prints the files' paths.
pub fn run() -> Result<bool> {
    for file in files::list(&build(&Lab::set_up()?)?)? {
        println!("{}", file.display());
    }
    Ok(true)
}

/// Fills `target/dist` anew, and returns it.
fn build(lab: &Lab) -> Result<PathBuf> {
    let dynamic = lab.rdmalat(Profile::Release)?.join("usr/local/bin/rdmalat");
    // A flag for the last step alone lets both programs share the compiled dependencies.
    step::run(
        "linking rdmalat statically",
        lab.cargo()?
            .args(["rustc", "--release", "--package", "rdmalat"])
            .args(["--bin", "rdmalat", "--", "-Ctarget-feature=+crt-static"]),
    )?;

    let dist = lab.repo.join("target/dist");
    files::remove_dir(&dist)?;
    let maintainer = MAINTAINER.map(|name| Some((name, env::var_os(name)?)));
    let mut pack = lab
        .with_cargo(lab.sandbox()?)?
        .read(&dynamic, "/rdmalat")
        .write(&files::make_dir(dist.clone())?, DIST)
        .envs(maintainer.into_iter().flatten())
        .command(format!("{REPO}/scripts/packaging/dist.sh"));
    pack.args(["/rdmalat", &format!("{OUTPUT}/cargo/release/rdmalat"), DIST]);
    step::run("making the packages", &mut pack)?;
    Ok(dist)
}
