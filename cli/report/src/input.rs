//! Opens the files that a command is given, and names each for tables and legends.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use itertools::Itertools;
use rdmalat_model::read::{Reading, check_size, parse};
use rdmalat_model::series::Source;
use rdmalat_term::{is_stdin, open_input, tell};

/// Reads each file, or standard input for `-`. Warnings go to standard error.
pub(crate) fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<Source>> {
    let mut sources = Vec::new();
    for path in paths {
        let Reading { run, warnings } =
            read_one(path).with_context(|| format!("cannot read {}", path.display()))?;
        for warning in warnings {
            tell(&format!("warning: {}: {warning}", path.display()));
        }
        let name = run.label.clone().unwrap_or_else(|| short_name(path));
        sources.push(Source { name, run });
    }
    let uses = sources.iter().counts_by(|source| source.name.clone());
    for (source, path) in sources.iter_mut().zip(paths) {
        if uses[&source.name] > 1 {
            source.name = path.display().to_string();
        }
    }
    Ok(sources)
}

fn short_name(path: &Path) -> String {
    let name = match path.extension().and_then(|ending| ending.to_str()) {
        _ if is_stdin(path) => return "stdin".to_owned(),
        Some("json" | "log" | "txt") => path.file_stem(),
        _ => path.file_name(),
    };
    name.unwrap_or(path.as_os_str()).to_string_lossy().into()
}

fn read_one(path: &Path) -> anyhow::Result<Reading> {
    let file = open_input(path)?;
    let found = file.metadata()?;
    ensure!(!found.is_dir(), "it is a folder; name the files in it");
    check_size(found.len())?;
    parse(file)
}
