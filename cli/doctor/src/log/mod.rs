//! Explains a kernel, build or debugger log, using nothing but the log.
//!
//! `lines` cuts the input into lines, `passage` undoes wrapping and quoting around those that may
//! matter, `messages` recognises what they say, `tally` groups that by module and `explain` turns
//! it into findings. Each step holds a bounded amount, so a log of any size streams.

mod explain;
mod messages;
mod passage;
mod tally;

use std::io::Read;

use rdmalat_host::lines::{self, Unreadable};
use rdmalat_loadcheck::Report;
use rdmalat_term::units::count;

/// Reads the log `source`, called `name`, and adds what it shows to `report`.
pub fn examine(name: &str, source: impl Read, report: &mut Report) -> anyhow::Result<()> {
    let mut scanner = passage::Scanner::default();
    let scan = |_, line: &[u8]| {
        scanner.push(line);
        Ok(())
    };
    let lines = lines::open(source)
        .and_then(|text| lines::for_each(text, scan))
        .map_err(|error| anyhow::anyhow!("cannot read {name}: {error}{}", fix(&error)))?;
    let before = report.findings.len();
    explain::explain(&scanner.finish(), report);
    let outcome = match report.findings.len() - before {
        0 => "no failed load or build".to_owned(),
        found => count(found, "fault"),
    };
    let summary = format!("{name} shows {outcome} in {}.", count(lines, "line"));
    report.verdict(name, None, summary);
    Ok(())
}

fn fix(error: &Unreadable) -> &'static str {
    match error {
        Unreadable::Journal => "; pipe `journalctl -k --file FILE` into `rdmalat doctor --log -`",
        Unreadable::Binary => {
            "; save one with `dmesg > FILE`, or leave out --log for a module or a program"
        }
        Unreadable::Io(_) => "",
    }
}
