//! Opens the files that a command is given, and names each for tables and legends.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use rdmalat_model::read::{Reading, parse};
use rdmalat_model::series::Source;
use rdmalat_term::{read_input, tell};

/// The largest input, in bytes.
const MAX_BYTES: u64 = 1 << 30;

/// Reads each file, or standard input for `-`. Warnings go to standard error.
pub(crate) fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<Source>> {
    /// Warnings shown for one file; a damaged log can have thousands.
    const SHOWN: usize = 5;
    let mut sources = Vec::new();
    for path in paths {
        let Reading { run, warnings } = bytes_of(path)
            .and_then(|bytes| parse(&rdmalat_host::text::decode(&bytes)))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let more = warnings
            .get(SHOWN)
            .map(|_| format!("and {} more", warnings.len() - SHOWN));
        for warning in warnings.iter().take(SHOWN).chain(&more) {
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

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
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

fn bytes_of(path: &Path) -> anyhow::Result<Vec<u8>> {
    ensure!(
        is_stdin(path) || !path.is_dir(),
        "it is a folder; name the files in it"
    );
    let bytes = read_input(path, MAX_BYTES)?.context(
        "it is larger than 1 GiB; for a log, pass only the lines that `grep ib_rdma_lat:` finds",
    )?;
    ensure!(
        !bytes.starts_with(&[0x1f, 0x8b]),
        "it is compressed; use `zcat FILE | rdmalat report -`"
    );
    Ok(bytes)
}
