// SPDX-License-Identifier: GPL-2.0

//! Lines in the kernel log.

use core::fmt::Arguments;

use kernel::{pr_err, pr_info, pr_warn};

pub(crate) fn info(line: Arguments<'_>) {
    pr_info!("{}\n", line);
}

pub(crate) fn warn(line: Arguments<'_>) {
    pr_warn!("{}\n", line);
}

pub(crate) fn error(line: Arguments<'_>) {
    pr_err!("{}\n", line);
}
