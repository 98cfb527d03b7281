//! Reads the module's lines, from a kernel log or from its control device.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Context, ensure};
use ib_rdma_lat::logic::record::{LOG_PREFIX, Record};

use super::Reading;
use crate::{Distribution, Failure, Measurement, SavedRun};

/// What a line, with those before it, amounts to.
#[derive(Debug)]
pub enum Line {
    /// A result, with its histogram if one came before it.
    Result(Box<Measurement>),
    /// A failure.
    Error(Failure),
    /// A part of a histogram, now kept for its result.
    Kept,
    /// Any other kind.
    Other,
}

/// Joins `histogram` lines to the `result` that follows them.
#[derive(Default)]
pub struct Assembler {
    histograms: HashMap<(Option<u64>, Option<u64>), Distribution>,
}

impl Assembler {
    /// Takes the next line.
    pub fn take(&mut self, record: &Record) -> anyhow::Result<Line> {
        let key = (record.number("run"), record.number("size"));
        Ok(match record.kind {
            "histogram" => {
                let list = record.get("ns").context("the histogram has no values")?;
                self.histograms.entry(key).or_default().add_list(list)?;
                Line::Kept
            }
            "result" => {
                let histogram_ns = self.histograms.remove(&key).unwrap_or_default();
                let result = Measurement::from_fields(record.fields())?;
                ensure!(
                    result.stdev_us.is_some() || result.msg_s.is_some(),
                    "the result is cut short"
                );
                Line::Result(Box::new(Measurement {
                    histogram_ns,
                    ..result
                }))
            }
            "error" => Line::Error(Failure::from_fields(record.fields())),
            _ => Line::Other,
        })
    }
}

/// Takes the module's lines from `text` and passes over all others.
pub(super) fn parse(text: &str) -> Reading {
    let (mut run, mut warnings) = (SavedRun::default(), Vec::new());
    let mut assembler = Assembler::default();
    for (number, line) in (1u64..).zip(text.lines()) {
        let line = without_colour(line);
        let Some(message) = message(&line) else {
            continue;
        };
        let taken = match Record::parse(&message) {
            Some(record) => assembler.take(&record),
            None if message.starts_with("result ") => Err(anyhow::anyhow!("the result is garbled")),
            None => continue,
        };
        match taken {
            Ok(Line::Result(result)) => run.results.push(*result),
            Ok(Line::Error(failure)) => run.errors.push(failure),
            Ok(Line::Kept | Line::Other) => {}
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

/// `dmesg` on a terminal colours the prefix, and a capture keeps the codes.
fn without_colour(line: &str) -> Cow<'_, str> {
    let Some((plain, coloured)) = line.split_once("\x1b[") else {
        return line.into();
    };
    let after_code =
        |part| str::trim_start_matches(part, |c: char| c.is_ascii_digit() || c == ';').get(1..);
    std::iter::once(plain)
        .chain(coloured.split("\x1b[").filter_map(after_code))
        .collect()
}
