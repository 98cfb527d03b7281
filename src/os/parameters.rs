// SPDX-License-Identifier: GPL-2.0

//! The module's parameters, which `bindings/params.c` declares.

use super::c_bytes;
use crate::sys;

/// The name and value of each parameter that was given.
pub(crate) fn given() -> impl Iterator<Item = (&'static str, &'static str)> {
    let table = (&raw const sys::shim_parameters).cast::<sys::shim_parameter>();
    // SAFETY: The table is constant, and the walk stops at its last entry, which has no name.
    let entries = (0..).map(move |index| unsafe { table.add(index).read() });
    entries
        .take_while(|entry| !entry.name.is_null())
        .filter_map(|entry| {
            // SAFETY: The values are set before `init` and are read-only in sysfs, so each is null or a
            // string that lasts as long as the module.
            let (name, value) = unsafe {
                let value = entry.value.read();
                (
                    c_bytes(entry.name),
                    (!value.is_null()).then(|| c_bytes(value))?,
                )
            };
            let text = |bytes| core::str::from_utf8(bytes).unwrap_or("?");
            Some((text(name), text(value)))
        })
}
