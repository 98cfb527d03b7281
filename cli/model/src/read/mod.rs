//! Reads saved runs, kernel logs and perftest's output, telling them apart by their content.

mod kernel_log;
mod perftest;
mod record;
mod saved;

use anyhow::{bail, ensure};

use crate::SavedRun;

pub use record::Assembler;

/// What a file holds, and what the reader had to leave out.
#[derive(Debug)]
pub struct Reading {
    /// Its results and errors.
    pub run: SavedRun,
    /// One sentence for each thing left out.
    pub warnings: Vec<String>,
}

/// Reads any of the formats from its text.
pub fn parse(text: &str) -> anyhow::Result<Reading> {
    ensure!(!text.trim().is_empty(), "it is empty");
    let whole = |run| Reading {
        run,
        warnings: Vec::new(),
    };
    if saved::is_one(text) {
        return saved::parse(text).map(whole);
    }
    // One capture of a console can hold both the module's lines and perftest's.
    let mut reading = kernel_log::parse(text);
    reading
        .run
        .results
        .extend(perftest::parse(text, &mut reading.warnings)?);
    if reading.run.results.is_empty() && reading.run.errors.is_empty() {
        match reading.warnings.first() {
            Some(warning) => bail!("it holds no readable result: {warning}"),
            None => bail!(
                "it holds no result; expected a run saved with `rdmalat run --out`, a kernel log \
                 with `ib_rdma_lat: result` lines, or perftest's table or JSON"
            ),
        }
    }
    Ok(reading)
}
