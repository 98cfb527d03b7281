// SPDX-License-Identifier: GPL-2.0

//! GNU build ids, which tell one build of a module from another.

use core::{ffi::CStr, fmt};

use super::{c_bytes, check_pointer, memory::filled};
use crate::sys;

/// The kernel's `BUILD_ID_SIZE_MAX`. It pads shorter ids with zeros, and so does this.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct BuildId([u8; 20]);

impl BuildId {
    fn from_bytes(bytes: impl IntoIterator<Item = u8>) -> Option<Self> {
        let mut bytes = bytes.into_iter();
        let id = core::array::from_fn(|_| bytes.next().unwrap_or(0));
        (id != [0; 20]).then_some(Self(id))
    }

    fn from_hex(digits: &[u8]) -> Option<Self> {
        let byte = |pair| u8::from_str_radix(core::str::from_utf8(pair).ok()?, 16).ok();
        digits
            .iter()
            .all(u8::is_ascii_hexdigit)
            .then(|| Self::from_bytes(digits.chunks(2).map_while(byte)))?
    }

    /// That of the `ib_core` that this module was built for, if the build knew it.
    pub(crate) fn expected() -> Option<Self> {
        // SAFETY: The shim returns a string literal.
        Self::from_hex(unsafe { c_bytes(sys::shim_expected_build_id()) })
    }

    /// That of the loaded `ib_core`, if the kernel tells. This calls nothing in that module.
    pub(crate) fn running() -> Option<Self> {
        Self::of_code(sys::ib_register_client as *const () as usize)
            .or_else(|| Self::from_note(c"/sys/module/ib_core/notes/.note.gnu.build-id"))
    }

    /// With `CONFIG_STACKTRACE_BUILD_ID`, a symbol prints as `name+0x0/0x90 [module id]`.
    fn of_code(address: usize) -> Option<Self> {
        // SAFETY: This returns a constant.
        let mut text = filled(unsafe { sys::shim_ksym_symbol_len() }, || 0u8).ok()?;
        // SAFETY: The buffer has the length that the function asks for.
        let len = unsafe { sys::shim_sprint_symbol_build_id(text.as_mut_ptr().cast(), address) };
        let text = text.get(..usize::try_from(len).ok()?)?;
        Self::from_hex(
            text.strip_suffix(b"]")?
                .split(|&byte| byte == b' ')
                .nth(2)?,
        )
    }

    /// An ELF note: three 32-bit words, the name `GNU`, then the id.
    fn from_note(path: &CStr) -> Option<Self> {
        let mut note = [0u8; 36];
        // SAFETY: The path is a C string.
        let file = unsafe {
            sys::filp_open(
                path.to_bytes_with_nul().as_ptr().cast(),
                sys::O_RDONLY as i32,
                0,
            )
        };
        let file = check_pointer("filp_open", file).ok()?.as_ptr();
        // SAFETY: The file is open until this closes it, and the buffer has the length given.
        let len = unsafe {
            let len = sys::kernel_read(file, note.as_mut_ptr().cast(), note.len(), &mut 0);
            sys::filp_close(file, core::ptr::null_mut());
            len
        };
        let id = note
            .get(12..usize::try_from(len).ok()?)?
            .strip_prefix(b"GNU\0")?;
        Self::from_bytes(id.iter().copied())
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
