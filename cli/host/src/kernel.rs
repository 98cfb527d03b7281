//! One kernel of a machine: its release, directories and configuration.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::{Error, ModuleIndex, Result, Root, Symvers};

const MODULE_DIRS: [&str; 2] = ["/lib/modules", "/usr/lib/modules"];

/// A kernel that is running or installed under a root.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The machine.
    pub root: Root,
    /// What `uname -r` prints under this kernel.
    pub release: String,
    /// Whether the root's `/proc` and `/sys` describe this very kernel.
    pub is_running: bool,
}

impl Kernel {
    /// The kernel `release`; by default the running one. An image has none running: there it is
    /// the only one installed, or the one that runs outside (a container's view of its host).
    pub fn select(root: &Root, release: Option<&str>) -> Result<Self> {
        let running = running_release(root);
        let release = match release.map(str::to_owned).or_else(|| running.clone()) {
            Some(release) => release,
            None => only_release(root)?,
        };
        if release.is_empty() || release.contains('/') || release.starts_with('.') {
            return Err(Error::NoKernel(format!(
                "{release:?} is no kernel release; give one as `uname -r` prints it"
            )));
        }
        Ok(Self {
            root: root.clone(),
            is_running: running.as_ref() == Some(&release),
            release,
        })
    }

    /// The release, and whether it runs: `6.12.0 (running)`.
    pub fn describe(&self) -> String {
        let not = if self.is_running { "" } else { "not " };
        format!("{} ({not}running)", self.release)
    }

    /// The release's first two numbers; 0 for any that it lacks.
    pub fn version(&self) -> (u32, u32) {
        let parts = self.release.split(|c: char| !c.is_ascii_digit());
        let mut numbers = parts.map(|digits| digits.parse().unwrap_or(0));
        (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
    }

    /// `/lib/modules/RELEASE`, or its place under `/usr`. It need not exist.
    pub fn modules_dir(&self) -> PathBuf {
        let [usual, merged] = MODULE_DIRS.map(|dir| Path::new(dir).join(&self.release));
        if !self.root.is_dir(&usual) && self.root.is_dir(&merged) {
            merged
        } else {
            usual
        }
    }

    /// Where modules for this kernel are built. It need not exist.
    pub fn build_dir(&self) -> PathBuf {
        self.modules_dir().join("build")
    }

    /// The installed modules.
    pub fn index(&self) -> Result<ModuleIndex> {
        ModuleIndex::read(&self.root, self.modules_dir())
    }

    /// The kernel's configuration, from the most trustworthy copy there is.
    pub fn config(&self) -> Option<KernelConfig> {
        let live = self.is_running.then(|| PathBuf::from("/proc/config.gz"));
        let installed = [
            format!("/boot/config-{}", self.release).into(),
            self.modules_dir().join("config"),
            self.build_dir().join(".config"),
            self.build_dir().join("include/config/auto.conf"),
        ];
        let mut places = live.into_iter().chain(installed);
        let text = places.find_map(|path| self.root.read_text(path).ok())?;
        Some(KernelConfig::parse(&text))
    }

    /// The kernel's own `Module.symvers`, from its headers or a distribution's copy.
    pub fn symvers(&self) -> Option<Symvers> {
        [
            self.build_dir().join("Module.symvers"),
            self.modules_dir().join("symvers.xz"),
            self.modules_dir().join("symvers.gz"),
            format!("/boot/symvers-{}.gz", self.release).into(),
        ]
        .into_iter()
        .find_map(|path| Symvers::read(&self.root, path).ok())
    }
}

/// The release of the kernel that runs the root, if one does.
fn running_release(root: &Root) -> Option<String> {
    let in_banner = |banner: String| banner.split(' ').nth(2).map(str::to_owned);
    // Only a part of /proc or /sys may have been mounted or copied.
    let shows_modules = || root.exists("/proc/modules") || root.is_dir("/sys/module");
    root.attribute("/proc/sys/kernel/osrelease")
        .or_else(|| root.is_system().then(own_release))
        .or_else(|| root.attribute("/proc/version").and_then(in_banner))
        .or_else(|| only_release(root).ok().filter(|_| shows_modules()))
}

/// The releases that have a module directory, sorted as text.
pub fn installed_releases(root: &Root) -> Vec<String> {
    let releases = MODULE_DIRS.into_iter().flat_map(|dir| {
        let is_dir = move |name: &String| root.is_dir(Path::new(dir).join(name));
        root.list(dir).into_iter().filter(is_dir)
    });
    releases.sorted().dedup().collect()
}

fn own_release() -> String {
    let names = rustix::system::uname();
    names.release().to_string_lossy().into_owned()
}

fn only_release(root: &Root) -> Result<String> {
    let dir = root.dir().display();
    match &installed_releases(root)[..] {
        [only] => Ok(only.clone()),
        several if several.contains(&own_release()) => Ok(own_release()),
        [] => Err(Error::NoKernel(format!(
            "{dir} has no kernel under lib/modules; --root takes the top of a system's files"
        ))),
        several => Err(Error::NoKernel(format!(
            "{dir} has several kernels ({}); choose one with --kernel-release",
            several.join(", ")
        ))),
    }
}

/// A `.config` file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelConfig(HashMap<String, String>);

impl KernelConfig {
    /// Parses `CONFIG_NAME=value` lines and skips all others.
    pub fn parse(text: &str) -> Self {
        let settings = text.lines().filter_map(|line| {
            let (name, value) = line.trim().strip_prefix("CONFIG_")?.split_once('=')?;
            Some((name.to_owned(), value.trim_matches('"').to_owned()))
        });
        Self(settings.collect())
    }

    /// The value of an option, named without `CONFIG_`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Whether an option, named without `CONFIG_`, is `y` or `m`.
    pub fn is_set(&self, name: &str) -> bool {
        matches!(self.get(name), Some("y" | "m"))
    }
}
