//! The files that a command writes. Each replaces only its own kind, and appears whole.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

use crate::{input, tell};

/// How much of a file is read to tell its kind.
const START_BYTES: u64 = 64 << 10;

/// A format that a command writes.
#[derive(Clone, Copy)]
pub struct FileKind {
    /// What to call such a file: `an HTML page`.
    pub name: &'static str,
    /// Whether a file that starts with this text is one.
    pub recognises: fn(&str) -> bool,
}

/// A file to be written.
#[derive(Clone, Copy)]
pub struct OutputFile<'a> {
    /// Where the user wants it.
    pub path: &'a Path,
    /// What it will hold.
    pub kind: FileKind,
}

/// How the work that a file tells of ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Its file replaces an earlier one of the same kind.
    Complete,
    /// It failed or was stopped, and its file replaces nothing.
    Failed,
}

impl Work {
    /// [`Work::Complete`] if `is_complete`, else [`Work::Failed`].
    pub fn complete_if(is_complete: bool) -> Self {
        if is_complete {
            Self::Complete
        } else {
            Self::Failed
        }
    }
}

/// What an output's path holds now.
#[derive(PartialEq, Eq)]
enum Occupant {
    Nothing,
    Stream,
    SameKind,
    OtherKind,
}

/// Fails if one of `outputs` cannot be written, or would replace an input, another output or a
/// file of another kind. Asked first, it keeps a long run from being made in vain.
pub fn check_outputs<'a>(
    outputs: impl IntoIterator<Item = OutputFile<'a>>,
    inputs: &[PathBuf],
) -> anyhow::Result<()> {
    let identity = |found: Metadata| (found.dev(), found.ino());
    let inputs = inputs.iter().flat_map(|path| input::metadata(path));
    let inputs: Vec<_> = inputs.filter(Metadata::is_file).map(identity).collect();
    let mut taken = Vec::new();
    for output in outputs {
        let (name, target) = (output.path.display(), target_of(output.path));
        ensure!(
            !fs::metadata(output.path).is_ok_and(|found| inputs.contains(&identity(found))),
            "{name} is an input and would be overwritten; name another file"
        );
        let place = std::path::absolute(&target)?;
        ensure!(
            !taken.contains(&place),
            "{name} is named twice and would be overwritten"
        );
        let occupant = output.occupant().with_context(|| output.cannot_write())?;
        ensure!(
            occupant != Occupant::OtherKind,
            "{name} is not {} and would be overwritten; name another file, or delete it first",
            output.kind.name
        );
        if occupant != Occupant::Stream {
            draft_beside(&target).with_context(|| output.cannot_write())?;
        }
        taken.push(place);
    }
    Ok(())
}

impl OutputFile<'_> {
    /// Writes `content` in one step; a pipe or a terminal is written in place. If the path holds
    /// what must not be replaced, `content` goes beside it and standard error says where.
    pub fn write(&self, content: &[u8], work: Work) -> anyhow::Result<()> {
        self.place(content, work)
            .with_context(|| self.cannot_write())
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    fn occupant(&self) -> io::Result<Occupant> {
        let found = match fs::metadata(self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Occupant::Nothing),
            found => found?,
        };
        if found.file_type().is_block_device() {
            return Ok(Occupant::OtherKind);
        }
        if is_stream(self.path, &found) {
            return Ok(Occupant::Stream);
        }
        // `draft_beside` refuses a folder.
        if found.is_dir() || found.len() == 0 {
            return Ok(Occupant::Nothing);
        }
        let mut start = Vec::new();
        File::open(self.path)?
            .take(START_BYTES)
            .read_to_end(&mut start)?;
        Ok(
            if (self.kind.recognises)(&String::from_utf8_lossy(&start)) {
                Occupant::SameKind
            } else {
                Occupant::OtherKind
            },
        )
    }

    fn place(&self, content: &[u8], work: Work) -> anyhow::Result<()> {
        let occupant = self.occupant().unwrap_or(Occupant::OtherKind);
        if occupant == Occupant::Stream {
            let mut stream = File::options().append(true).open(self.path)?;
            return Ok(stream.write_all(content)?);
        }
        let target = target_of(self.path);
        let draft = draft_beside(&target)?;
        if let Ok(old) = fs::metadata(&target) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().write_all(content)?;
        draft.as_file().sync_all()?;
        let tag = match (occupant, work) {
            (Occupant::Nothing, _) | (Occupant::SameKind, Work::Complete) => {
                draft.persist(&target).map_err(|failed| failed.error)?;
                return Ok(());
            }
            (_, Work::Failed) => "failed",
            // The other file came during the work.
            (_, Work::Complete) => "new",
        };
        let beside = persist_beside(draft, &target, tag)?;
        tell(&format!(
            "{} was left as it is; this one is saved as {}",
            self.path.display(),
            beside.display()
        ));
        Ok(())
    }
}

/// Gives `draft` the first free name of `run.TAG.json`, `run.TAG-2.json` and so on.
fn persist_beside(mut draft: NamedTempFile, target: &Path, tag: &str) -> io::Result<PathBuf> {
    let (mut ending, mut number) = (tag.to_owned(), 1);
    loop {
        let name = match target.extension() {
            Some(extension) => target.with_extension(Path::new(&ending).with_extension(extension)),
            None => target.with_extension(&ending),
        };
        match draft.persist_noclobber(&name) {
            Ok(_) => return Ok(name),
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => draft = taken.file,
            Err(failed) => return Err(failed.error),
        }
        number += 1;
        ending = format!("{tag}-{number}");
    }
}

/// `/dev/stdout` counts even when it leads to a file: renaming would cut the shell off from it.
fn is_stream(path: &Path, found: &Metadata) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd"]
        .iter()
        .any(|name| path.starts_with(name))
        || !(found.is_file() || found.is_dir())
}

/// A symbolic link stays, and what it points to is replaced.
fn target_of(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

fn draft_beside(target: &Path) -> anyhow::Result<NamedTempFile> {
    ensure!(
        !target.is_dir() && !target.as_os_str().as_encoded_bytes().ends_with(b"/"),
        "it is a folder; name a file"
    );
    let folder = target
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    tempfile::Builder::new()
        .prefix(".rdmalat-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        // The full error would name the draft, which the user never asked for.
        .map_err(|error| io::Error::from(error.kind()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_another_kind_that_came_after_the_check_stays() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("plot.svg");
        let kind = FileKind {
            name: "a plot",
            recognises: |start| start == "plot",
        };
        let output = OutputFile { path: &path, kind };
        check_outputs([output], &[]).unwrap();
        fs::write(&path, "notes").unwrap();
        output.write(b"plot", Work::Complete).unwrap();
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        assert_eq!(["plot.svg", "plot.new.svg"].map(read), ["notes", "plot"]);
    }
}
