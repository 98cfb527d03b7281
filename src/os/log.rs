// SPDX-License-Identifier: GPL-2.0

//! Lines in the kernel log.

use core::fmt::Arguments;

use super::base;

#[derive(Clone, Copy)]
pub(super) enum Level {
    Error,
    Warning,
    Info,
}

pub(crate) fn info(line: Arguments<'_>) {
    base::log(Level::Info, line);
}

pub(crate) fn warn(line: Arguments<'_>) {
    base::log(Level::Warning, line);
}

pub(crate) fn error(line: Arguments<'_>) {
    base::log(Level::Error, line);
}
