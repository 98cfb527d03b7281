//! Opens the files that a command is given, and names each for tables and legends.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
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
    let names: Vec<_> = sources.iter().map(|source| source.name.clone()).collect();
    for (source, path) in sources.iter_mut().zip(paths) {
        if names.iter().filter(|name| **name == source.name).count() > 1 {
            source.name = path.display().to_string();
        }
    }
    Ok(sources)
}

fn short_name(path: &Path) -> String {
    if is_stdin(path) {
        return "stdin".to_owned();
    }
    let has_suffix = path
        .extension()
        .is_some_and(|end| ["json", "log", "txt"].iter().any(|known| end == *known));
    let name = if has_suffix {
        path.file_stem()
    } else {
        path.file_name()
    };
    name.unwrap_or(path.as_os_str())
        .to_string_lossy()
        .into_owned()
}

fn read_one(path: &Path) -> anyhow::Result<Reading> {
    let file = open_input(path)?;
    let found = file.metadata()?;
    ensure!(!found.is_dir(), "it is a folder; name the files in it");
    check_size(found.len())?;
    parse(file)
}
