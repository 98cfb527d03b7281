//! Guest scenarios: the folders of `tests/vm`, each described by the `# lab:` lines of its first script.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;

use crate::dist::trial::{self, Trial};
use crate::lab::{Guest, Kernel, Lab, OUTPUT, Parts, Plan, REPO, System, cache};
use crate::{files, step};

const FOLDER: &str = "tests/vm";
/// The script of every guest that has no `N.sh`.
const COMMON_SCRIPT: &str = "guest.sh";

/// A folder of `tests/vm`.
#[derive(Debug)]
pub struct Scenario {
    pub name: String,
    dir: PathBuf,
    header: Header,
}

#[derive(Debug)]
struct Header {
    kernels: Vec<Kernel>,
    /// The kernels that `--all` adds.
    slow_kernels: Vec<Kernel>,
    deadline: Duration,
    packages: Vec<String>,
    /// Packages of other suites, as `SUITE/NAME`.
    older: Vec<String>,
    /// Packages for the root of `install.sh`.
    beside: Vec<String>,
    parts: Parts,
    expected_failure: Option<String>,
    guests: Vec<GuestSettings>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct GuestSettings {
    kernel: Option<Kernel>,
    cpus: Option<u32>,
    memory_mib: Option<u32>,
    kernel_arguments: Vec<String>,
    root: Option<String>,
}

/// All scenarios, by name.
pub fn discover(repo: &Path) -> Result<Vec<Scenario>> {
    let mut scenarios = Vec::new();
    for dir in files::list(&repo.join(FOLDER))? {
        let Some(first) = [COMMON_SCRIPT, "1.sh"]
            .iter()
            .map(|name| dir.join(name))
            .find(|path| path.exists())
        else {
            continue;
        };
        let numbered = (1..)
            .take_while(|number| dir.join(format!("{number}.sh")).exists())
            .count();
        let header = Header::parse(&files::read(&first)?, numbered.max(1))
            .with_context(|| format!("bad `# lab:` line in {}", first.display()))?;
        scenarios.push(Scenario {
            name: files::name(&dir),
            dir,
            header,
        });
    }
    Ok(scenarios)
}

impl Scenario {
    /// The kernels that it runs on, once each.
    pub fn kernels(&self, all: bool) -> Vec<Kernel> {
        let slow = if all {
            self.header.slow_kernels.as_slice()
        } else {
            &[]
        };
        [&self.header.kernels, slow].concat()
    }

    /// How long its scripts may take.
    pub fn deadline(&self) -> Duration {
        self.header.deadline
    }

    /// Whether it builds or installs something of its own first.
    pub fn builds(&self) -> bool {
        ["prepare.sh", "install.sh"]
            .iter()
            .any(|script| self.dir.join(script).exists())
    }

    /// What the lab's error must contain, for a scenario that shows that the lab can fail.
    pub fn expected_failure(&self) -> Option<&str> {
        self.header.expected_failure.as_deref()
    }

    /// Builds all that the scenario needs on `kernel`.
    pub fn plan(&self, lab: &Lab, kernel: Kernel, variables: &[(String, String)]) -> Result<Plan> {
        lab.root.install(&self.header.packages)?;
        for package in &self.header.older {
            lab.unpack_older(package)?;
        }
        let trial = self.install_packages(lab, kernel)?;
        let installed_root = trial.as_ref().map(|trial| trial.root.clone());
        let mut prepared: Vec<System> = Vec::new();
        let mut guests = Vec::new();
        for (index, settings) in self.header.guests.iter().enumerate() {
            let kernel = settings.kernel.unwrap_or(kernel);
            let folder = format!("files/{}-{kernel}", self.name);
            let mut variables = variables.to_vec();
            variables.push(("SCENARIO".into(), format!("{REPO}/{FOLDER}/{}", self.name)));
            variables.push(("FILES".into(), format!("{OUTPUT}/{folder}")));
            variables.extend(trial.iter().map(|it| ("DIST".into(), it.dist.clone())));

            let system = match prepared
                .iter()
                .find(|system| system.installed.kernel == kernel)
            {
                Some(system) => system.clone(),
                None => {
                    let system = lab.system(&lab.kernel(kernel)?, self.header.parts)?;
                    self.prepare(lab, &system, &folder, &variables)?;
                    prepared.push(system.clone());
                    system
                }
            };
            let own = self.dir.join(format!("{}.sh", index + 1));
            let script = if own.exists() {
                own
            } else {
                self.dir.join(COMMON_SCRIPT)
            };
            let named_root = settings.root.as_ref().map(|root| lab.repo.join(root));
            guests.push(Guest {
                cpus: settings.cpus.unwrap_or(Guest::CPUS),
                memory_mib: settings.memory_mib.unwrap_or(Guest::MEMORY_MIB),
                kernel_arguments: settings.kernel_arguments.clone(),
                root: named_root.or_else(|| installed_root.clone()),
                variables,
                yields: true,
                ..Guest::new(&system, files::read_bytes(&script)?)
            });
        }
        Ok(Plan {
            name: format!("{}-{kernel}", self.name),
            guests,
            deadline: self.header.deadline,
        })
    }

    /// Runs `install.sh`, if there is one, in a clean root for the guests to boot.
    fn install_packages(&self, lab: &Lab, kernel: Kernel) -> Result<Option<Trial>> {
        if !self.dir.join("install.sh").exists() {
            return Ok(None);
        }
        let script = format!("{REPO}/{FOLDER}/{}/install.sh", self.name);
        let name = format!("{}-{kernel}", self.name);
        let beside = &self.header.beside;
        trial::install(lab, &lab.kernel(kernel)?, &name, beside, &script).map(Some)
    }

    /// Runs `prepare.sh` on the host, in `$FILES`, which lasts as long as the kernel does.
    fn prepare(
        &self,
        lab: &Lab,
        system: &System,
        folder: &str,
        variables: &[(String, String)],
    ) -> Result<()> {
        if !self.dir.join("prepare.sh").exists() {
            return Ok(());
        }
        let dir = lab.output.join(folder);
        let stamp = lab.output.join(format!("{folder}.cleaned"));
        cache::once(&stamp, system.installed.key, || files::remove_dir(&dir))?;
        files::make_dir(dir)?;

        let sandbox = lab
            .with_cargo(lab.sandbox_with(&system.installed)?)?
            .chdir(format!("{OUTPUT}/{folder}"));
        let mut command = sandbox
            .envs(system.variables())
            .envs(variables.to_vec())
            .command("bash");
        command.args(["-eu", &format!("{REPO}/{FOLDER}/{}/prepare.sh", self.name)]);
        step::run(&format!("preparing {}", self.name), &mut command)
    }
}

impl Header {
    fn parse(script: &str, scripts: usize) -> Result<Self> {
        let words = script
            .lines()
            .filter_map(|line| line.strip_prefix("# lab:"))
            .flat_map(str::split_whitespace);
        let mut header = Self {
            kernels: vec![Kernel::Checked],
            slow_kernels: Vec::new(),
            deadline: Duration::from_secs(900),
            packages: Vec::new(),
            older: Vec::new(),
            beside: Vec::new(),
            parts: Parts::default(),
            expected_failure: None,
            guests: vec![GuestSettings::default(); scripts],
        };
        let mut for_guests = Vec::new();
        for word in words {
            let (key, value) = word
                .split_once('=')
                .with_context(|| format!("{word} is not KEY=VALUE"))?;
            if !header.set(key, value).with_context(|| word.to_owned())? {
                for_guests.push((key, value));
            }
        }
        for (key, value) in for_guests {
            header
                .set_for_guests(key, value)
                .with_context(|| format!("{key}={value}"))?;
        }
        ensure!(
            !header.kernels.is_empty() || !header.slow_kernels.is_empty(),
            "it runs on no kernel"
        );
        Ok(header)
    }

    /// Returns whether `key` is one of the whole scenario.
    fn set(&mut self, key: &str, value: &str) -> Result<bool> {
        let list = || value.split(',').filter(|item| !item.is_empty());
        match (key, value) {
            ("kernels", _) => self.kernels = list().map(kernel).collect::<Result<_>>()?,
            ("all", _) => self.slow_kernels = list().map(kernel).collect::<Result<_>>()?,
            ("deadline", _) => self.deadline = Duration::from_secs(value.parse()?),
            ("packages", _) => self.packages.extend(list().map(str::to_owned)),
            ("older", _) => self.older.extend(list().map(str::to_owned)),
            ("beside", _) => self.beside.extend(list().map(str::to_owned)),
            ("guests", _) => self.guests = vec![GuestSettings::default(); value.parse()?],
            ("fails", _) => self.expected_failure = Some(value.replace('_', " ")),
            ("module", "no") => self.parts.module = false,
            ("rdmalat", "no") => self.parts.rdmalat = None,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `key` is for every guest, and `key.N` for guest N.
    fn set_for_guests(&mut self, key: &str, value: &str) -> Result<()> {
        let (key, guests) = match key.split_once('.') {
            Some((key, number)) => {
                let guest = self
                    .guests
                    .get_mut(number.parse::<usize>()?.wrapping_sub(1));
                (
                    key,
                    std::slice::from_mut(guest.context("there is no such guest")?),
                )
            }
            None => (key, self.guests.as_mut_slice()),
        };
        for guest in guests {
            match key {
                "kernel" => guest.kernel = Some(kernel(value)?),
                "cpus" => guest.cpus = Some(value.parse()?),
                "memory" => guest.memory_mib = Some(value.parse()?),
                "append" => guest.kernel_arguments.push(value.to_owned()),
                "root" => guest.root = Some(value.to_owned()),
                _ => bail!("unknown setting; docs/lab.md lists them"),
            }
        }
        Ok(())
    }
}

fn kernel(name: &str) -> Result<Kernel> {
    Kernel::from_str(name, false).map_err(|_| anyhow!("there is no kernel {name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_for_all_guests_or_for_one() {
        let script = "#!/bin/bash\n# lab: cpus=1 kernel.3=stock append=a=b\n# lab: guests=3 kernels= all=lts,kasan\n";
        let header = Header::parse(script, 1).unwrap();
        assert_eq!(header.kernels, []);
        assert_eq!(header.slow_kernels, [Kernel::Lts, Kernel::Kasan]);
        let plain = GuestSettings {
            cpus: Some(1),
            kernel_arguments: vec!["a=b".into()],
            ..Default::default()
        };
        let odd = GuestSettings {
            kernel: Some(Kernel::Stock),
            ..plain.clone()
        };
        assert_eq!(header.guests, [plain.clone(), plain, odd]);
    }

    #[test]
    fn a_typing_error_cannot_drop_a_scenario_silently() {
        for line in [
            "kernal=lts",
            "kernels=lst",
            "kernels=",
            "cpus.2=1",
            "cpus.0=1",
            "module=yes",
            "slow",
        ] {
            assert!(
                Header::parse(&format!("# lab: {line}"), 1).is_err(),
                "{line}"
            );
        }
    }
}
