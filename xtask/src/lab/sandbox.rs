//! Runs programs of the Debian root under bubblewrap, without a network unless asked.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::host;
use crate::files;

/// Top-level folders that a sandbox or a guest mounts for itself.
const PRIVATE: [&str; 6] = ["dev", "proc", "root", "run", "sys", "tmp"];

/// A file system and an environment to run commands in.
#[derive(Clone)]
pub struct Sandbox {
    arguments: Vec<OsString>,
    online: bool,
}

impl Sandbox {
    /// Shows `layers` as one read-only tree, where later layers win.
    pub fn layered(layers: &[PathBuf]) -> Result<Self> {
        Ok(Self::empty().tree(layers, "/")?.with_private_folders())
    }

    /// Shows `root` as it is, for changing it.
    pub fn writable(root: &Path) -> Self {
        Self::empty().write(root, "/").with_private_folders()
    }

    fn empty() -> Self {
        Self {
            arguments: Vec::new(),
            online: false,
        }
        .env("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin")
        .env("HOME", "/root")
        .env("LANG", "C.UTF-8")
    }

    fn with_private_folders(self) -> Self {
        let sandbox = self.option("--dev", ["/dev"]).option("--proc", ["/proc"]);
        ["/tmp", "/var/tmp", "/run", "/root"]
            .iter()
            .fold(sandbox, |sandbox, dir| sandbox.option("--tmpfs", [dir]))
    }

    fn option<const N: usize>(mut self, name: &str, values: [impl AsRef<OsStr>; N]) -> Self {
        self.arguments.push(name.into());
        self.arguments
            .extend(values.iter().map(|value| value.as_ref().to_owned()));
        self
    }

    /// Shows the union of `layers` at `inside`.
    pub fn tree(self, layers: &[PathBuf], inside: &str) -> Result<Self> {
        self.merge(layers, Path::new(inside), &PRIVATE)
    }

    /// Overlay mounts need a recent bubblewrap, so this binds entry by entry, and descends only
    /// into folders that several layers have.
    fn merge(mut self, dirs: &[PathBuf], inside: &Path, left_out: &[&str]) -> Result<Self> {
        let mut entries: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
        for dir in dirs {
            for entry in files::list(dir)? {
                entries.entry(files::name(&entry)).or_default().push(entry);
            }
        }
        entries.retain(|name, _| !left_out.contains(&name.as_str()));

        self = self.option("--perms", ["0755"]).option("--dir", [inside]);
        for (name, sources) in entries {
            let inside = inside.join(name);
            self = match sources.as_slice() {
                [.., top] if top.is_symlink() => {
                    self.option("--symlink", [fs::read_link(top)?, inside])
                }
                [_, _, ..] if sources.iter().all(|source| source.is_dir()) => {
                    self.merge(&sources, &inside, &[])?
                }
                [.., top] => self.read(top, inside),
                [] => self,
            };
        }
        Ok(self)
    }

    /// Shows a file or folder of the host, read-only.
    pub fn read(self, host: &Path, inside: impl AsRef<Path>) -> Self {
        self.option("--ro-bind", [host, inside.as_ref()])
    }

    /// Shows a folder of the host, writable.
    pub fn write(self, host: &Path, inside: impl AsRef<Path>) -> Self {
        self.option("--bind", [host, inside.as_ref()])
    }

    /// Shows a device of the host.
    pub fn device(self, path: &str) -> Self {
        self.option("--dev-bind", [path, path])
    }

    /// Sets a variable. None comes from the host.
    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.option("--setenv", [OsStr::new(name), value.as_ref()])
    }

    /// Sets several variables.
    pub fn envs(
        self,
        variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<OsStr>)>,
    ) -> Self {
        variables.into_iter().fold(self, |sandbox, (name, value)| {
            sandbox.env(name.as_ref(), value)
        })
    }

    /// Sets the working directory.
    pub fn chdir(self, inside: impl AsRef<OsStr>) -> Self {
        self.option("--chdir", [inside])
    }

    /// Shares the host's network, for downloads.
    pub fn online(mut self) -> Self {
        self.online = true;
        for file in ["/etc/resolv.conf", "/etc/hosts"] {
            self = self.option("--ro-bind-try", [file, file]);
        }
        self.envs(host::proxies())
    }

    /// A command that runs `program` as the sandbox's root. All that it starts ends with xtask.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("bwrap");
        command.args([
            "--die-with-parent",
            "--unshare-pid",
            "--unshare-ipc",
            "--clearenv",
        ]);
        command.args(["--unshare-uts", "--hostname", "lab"]);
        if !self.online {
            command.arg("--unshare-net");
        }
        if !host::is_root() {
            command.args(["--unshare-user", "--uid", "0", "--gid", "0"]);
        }
        command
            .args(&self.arguments)
            .arg("--")
            .arg(program)
            .current_dir("/");
        command
    }
}
