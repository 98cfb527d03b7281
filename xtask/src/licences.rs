//! Checks that everything linked into `rdmalat` may be part of a GPL-2.0-only program.

use anyhow::{Result, ensure};
use spdx::{Expression, LicenseReq, ParseMode};

use crate::lab::Lab;
use crate::step;

/// Apache-2.0 is not among them: its patent terms are a restriction that version 2 forbids.
const COMPATIBLE: [&str; 11] = [
    "0BSD",
    "Apache-2.0 WITH LLVM-exception",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "GPL-2.0-only",
    "GPL-2.0-or-later",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
];

/// Macros and build scripts only run in the compiler, so their licences do not matter.
pub fn check(lab: &Lab) -> Result<()> {
    let linked = step::output(
        lab.cargo()?
            .args(["tree", "--package=rdmalat", "--edges=normal,no-proc-macro"])
            .args(["--prefix=none", "--format={l}|{p}"]),
    )?;
    let mut misfits: Vec<_> = linked.lines().filter_map(complaint).collect();
    misfits.sort();
    misfits.dedup();
    ensure!(misfits.is_empty(), "{}", misfits.join("\n"));
    Ok(())
}

fn complaint(line: &str) -> Option<String> {
    let (licence, package) = line.split_once('|').unwrap_or(("", line));
    let package = package.trim_end_matches(" (*)");
    let is_compatible = |term: &LicenseReq| COMPATIBLE.contains(&term.to_string().as_str());
    // Older crates write `MIT/Apache-2.0`.
    let fits = Expression::parse_mode(licence, ParseMode::LAX)
        .is_ok_and(|expression| expression.evaluate(is_compatible));
    (!fits).then(|| format!("{package} is under \"{licence}\", not known to fit GPL-2.0-only"))
}

#[cfg(test)]
mod tests {
    use super::complaint;

    #[test]
    fn a_crate_needs_one_choice_that_fits_in_all_its_parts() {
        for (licence, fits) in [
            ("GPL-2.0-only", true),
            ("Apache-2.0/MIT", true),
            ("Apache-2.0 WITH LLVM-exception", true),
            ("(Apache-2.0 OR MIT) AND BSD-3-Clause", true),
            ("Apache-2.0", false),
            ("MIT AND Apache-2.0", false),
            ("GPL-3.0-or-later", false),
            ("", false),
        ] {
            let found = complaint(&format!("{licence}|demo v1.0.0"));
            assert_eq!(found.is_none(), fits, "{licence}");
        }
    }
}
