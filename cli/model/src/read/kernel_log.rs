//! Finds the module's lines in a kernel log, or in a capture of its control device.

use std::borrow::Cow;

use ib_rdma_lat::logic::record::{LOG_PREFIX, Record};

use super::{Assembler, Reading};
use crate::{Event, SavedRun};

/// Takes the module's lines from `text` and passes over all others.
pub(super) fn parse(text: &str) -> Reading {
    let (mut run, mut warnings) = (SavedRun::default(), Vec::new());
    let mut assembler = Assembler::default();
    for (number, line) in (1u64..).zip(text.lines()) {
        // `dmesg` on a terminal colours the prefix, and a capture keeps the codes.
        let line = console::strip_ansi_codes(line);
        let Some(message) = message(&line) else {
            continue;
        };
        let taken = match Record::parse(&message) {
            Some(record) => assembler.take(&record),
            None if message.starts_with("result ") => Err(anyhow::anyhow!("the result is garbled")),
            None => continue,
        };
        match taken {
            Ok(Event::Result(result)) => run.results.push(*result),
            Ok(Event::Error(failure)) => run.errors.push(failure),
            Ok(_) => {}
            Err(cause) => warnings.push(format!("line {number} was left out: {cause:#}")),
        }
    }
    Reading { run, warnings }
}

/// What the module said on this line, if anything.
fn message(line: &str) -> Option<Cow<'_, str>> {
    let Some(start) = line.find(LOG_PREFIX) else {
        let is_from_device = ["result run=", "histogram run=", "error stage="]
            .iter()
            .any(|kind| line.starts_with(kind));
        return is_from_device.then_some(line.into());
    };
    // `dmesg --json` and `journalctl -o json` hold the line in a string.
    let in_json = line[..start].ends_with('"').then(|| {
        let string = serde_json::Deserializer::from_str(&line[start - 1..])
            .into_iter::<String>()
            .next();
        Some(string?.ok()?.strip_prefix(LOG_PREFIX)?.to_owned())
    });
    Some(
        in_json
            .flatten()
            .map_or(line[start + LOG_PREFIX.len()..].into(), Cow::Owned),
    )
}
