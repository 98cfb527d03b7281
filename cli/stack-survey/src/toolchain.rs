//! Whether `ib_rdma_lat.ko` can be built on a machine.

use std::process::Command;

use crate::{NoFit, Survey, remedy};

/// The checks that `make` itself runs, so that the two cannot disagree.
const CHECKS: &str = concat!(
    include_str!("../../../scripts/build/kernel.sh"),
    include_str!("../../../scripts/build/toolchain.sh"),
    "open_kernel\n",
    "(require_kernel_toolchain && has_metadata) 2>/dev/null || require_own_toolchain\n",
);

impl Survey {
    /// The first thing that would stop `make` from building `ib_rdma_lat.ko`.
    ///
    /// It tries the compilers on the system's own root only; under any other it runs nothing.
    pub fn build_obstacle(&self) -> Option<NoFit> {
        let kernel = &self.kernel;
        if !kernel.root.is_dir(kernel.build_dir()) {
            return Some(remedy::kernel_headers(kernel, false));
        }
        if let Err(no_fit) = &self.verdict {
            return Some(no_fit.clone());
        }
        if !kernel.root.is_system() {
            return None;
        }
        let mut checks = Command::new("sh");
        checks.args(["-ec", CHECKS]).env("KDIR", kernel.build_dir());
        // Elsewhere a rust-toolchain file could make rustup download a compiler.
        let output = checks.current_dir("/").output().ok()?;
        let message = String::from_utf8_lossy(&output.stderr);
        let mut lines = message.split_once("error: ")?.1.lines().map(str::trim);
        let cause = lines.next()?.to_owned();
        Some(NoFit::advice(cause, &lines.collect::<Vec<_>>().join("; ")))
    }
}
