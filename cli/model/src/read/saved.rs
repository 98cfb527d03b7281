//! Reads saved runs. Several in one file, as `>>` leaves them, count as repeats.

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::SavedRun;

pub(super) fn is_one(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[']) && text.contains(&format!("\"{}\"", SavedRun::FORMAT))
}

pub(super) fn parse(text: &str) -> anyhow::Result<SavedRun> {
    let mut runs = Vec::new();
    for document in serde_json::Deserializer::from_str(text).into_iter::<Value>() {
        let document = document.context("the saved run is damaged or cut short")?;
        // `report --json` lists the runs that it read.
        let listed = document.get("runs").unwrap_or(&document).as_array();
        for run in listed.map_or(std::slice::from_ref(&document), Vec::as_slice) {
            runs.push(one(run)?);
        }
    }
    runs.into_iter().reduce(append).context("it lists no run")
}

fn one(document: &Value) -> anyhow::Result<SavedRun> {
    // The version comes first: a newer format may differ in everything else.
    let version = document["version"]
        .as_u64()
        .context("the saved run has no version number")?;
    ensure!(
        version <= SavedRun::VERSION.into(),
        "it is a version {version} saved run, and this rdmalat reads up to version {}; upgrade rdmalat",
        SavedRun::VERSION
    );
    let run = SavedRun::deserialize(document).context("the saved run is damaged")?;
    for result in &run.results {
        result.check().context("the saved run is damaged")?;
    }
    Ok(run)
}

fn append(mut all: SavedRun, next: SavedRun) -> SavedRun {
    for mut check in next.checks {
        check.result = check.result.saturating_add(all.results.len());
        all.checks.push(check);
    }
    all.results.extend(next.results);
    all.errors.extend(next.errors);
    all.interrupted |= next.interrupted;
    all
}
