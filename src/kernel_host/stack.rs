// SPDX-License-Identifier: GPL-2.0

//! Refuses an `ib_core` other than the one that the module was built for.
//!
//! The inline verbs compile in offsets into `struct ib_device`. With MODVERSIONS the loader has
//! compared CRCs that cover them; without, a wrong stack would load and then corrupt memory.

use core::fmt;

use crate::os::{build_id::BuildId, log};

pub(super) struct Mismatch {
    expected: BuildId,
    running: BuildId,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { expected, running } = self;
        write!(
            f,
            "built for the ib_core with build id {expected}, but {running} is loaded; run make again, or give stack_check=0 if both have the same headers"
        )
    }
}

/// Must come before any call into the stack.
pub(super) fn check() -> Result<(), Mismatch> {
    if cfg!(CONFIG_MODVERSIONS) || !cfg!(CONFIG_INFINIBAND = "m") && BuildId::running().is_none() {
        // An ib_core that is built in cannot be replaced.
        return Ok(());
    }
    let unknown = match (BuildId::expected(), BuildId::running()) {
        (Some(expected), Some(running)) if expected == running => return Ok(()),
        (Some(expected), Some(running)) => return Err(Mismatch { expected, running }),
        (None, _) => "the build did not find ib_core's file",
        (_, None) => "the loaded ib_core shows no build id",
    };
    log::warn(format_args!("notice stack=unverified msg=\"cannot tell whether ib_core is the one built for: {unknown}\""));
    Ok(())
}
