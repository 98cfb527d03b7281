// SPDX-License-Identifier: GPL-2.0

//! Compiles only if the kernel's crate and its rustc have the newest things that the module uses.

use kernel::alloc::{KBox, KVVec};

/// Is never run.
pub fn probe(vector: Option<&KVVec<KBox<u8>>>) -> bool {
    vector.is_none_or(|vector| (&raw const *vector).is_aligned())
}
