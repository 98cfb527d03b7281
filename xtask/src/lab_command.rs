//! `cargo xtask lab`: guests and sandboxes by hand.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand, value_parser};

use crate::files;
use crate::lab::{Event, Guest, Kernel, Lab, Parts, Plan, Profile, REPO, System, Verdict};

/// The commands of `cargo xtask lab`.
#[derive(Subcommand)]
pub enum Command {
    /// Boot one guest per shell script, side by side
    ///
    /// Guest N has 192.0.2.N and 2001:db8::N on eth0, and rxe0 on it. Scripts start as root once every
    /// guest is up, with $KO naming the module.
    Run {
        #[command(flatten)]
        machine: Machine,
        /// Fail if the scripts have not ended by then
        #[arg(long, value_name = "SECONDS", default_value_t = 900)]
        deadline: u32,
        /// Copy what the guests leave in $SHARED into this folder, also after a failure
        #[arg(long, value_name = "DIR")]
        keep: Option<PathBuf>,
        #[arg(value_name = "SCRIPT", required = true)]
        scripts: Vec<PathBuf>,
    },
    /// Give a prompt in a guest
    Shell {
        #[command(flatten)]
        machine: Machine,
    },
    /// Run a command on the host, in the Debian root with a kernel installed
    ///
    /// The repository is /repo, read-only, and target/lab is /lab.
    Exec {
        #[command(flatten)]
        software: Software,
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
}

/// What is installed.
#[derive(Args)]
pub struct Software {
    /// The kernel
    #[arg(long, value_name = "NAME", default_value_t = Kernel::Checked)]
    kernel: Kernel,
    /// Do not build the module
    #[arg(long)]
    no_module: bool,
    /// Do not build rdmalat
    #[arg(long)]
    no_rdmalat: bool,
    /// Add Debian packages to the root
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    packages: Vec<String>,
}

/// What each guest is like.
#[derive(Args)]
pub struct Machine {
    #[command(flatten)]
    software: Software,
    /// Processors per guest
    #[arg(long, value_name = "N", default_value_t = Guest::CPUS, value_parser = value_parser!(u32).range(1..=8))]
    cpus: u32,
    /// Memory per guest
    #[arg(long, value_name = "MIB", default_value_t = Guest::MEMORY_MIB, value_parser = value_parser!(u32).range(256..))]
    memory: u32,
    /// Add a kernel argument
    #[arg(long, value_name = "ARGUMENT")]
    append: Vec<String>,
}

impl Software {
    fn install(&self, lab: &Lab) -> Result<System> {
        lab.root.install(&self.packages)?;
        let parts = Parts {
            module: !self.no_module,
            rdmalat: (!self.no_rdmalat).then_some(Profile::Test),
        };
        lab.system(&lab.kernel(self.kernel)?, parts)
    }
}

impl Machine {
    fn guest(&self, system: &System, script: Vec<u8>) -> Guest {
        Guest {
            cpus: self.cpus,
            memory_mib: self.memory,
            kernel_arguments: self.append.clone(),
            ..Guest::new(system, script)
        }
    }
}

/// Runs `command`, and returns whether it succeeded.
pub fn run(command: &Command) -> Result<bool> {
    match command {
        Command::Run {
            machine,
            deadline,
            keep,
            scripts,
        } => run_scripts(machine, *deadline, keep.as_deref(), scripts),
        Command::Shell { machine } => {
            let lab = Lab::set_up()?;
            let system = machine.software.install(&lab)?;
            eprintln!("booting {}; leave with `exit`", system.installed.release);
            lab.shell(machine.guest(&system, Vec::new())).map(|()| true)
        }
        Command::Exec { software, command } => {
            let lab = Lab::set_up()?;
            let system = software.install(&lab)?;
            let sandbox = lab
                .with_cargo(lab.sandbox_with(&system.installed)?)?
                .envs(system.variables());
            Ok(sandbox
                .chdir(REPO)
                .command("env")
                .args(command)
                .status()?
                .success())
        }
    }
}

fn run_scripts(
    machine: &Machine,
    deadline: u32,
    keep: Option<&Path>,
    scripts: &[PathBuf],
) -> Result<bool> {
    let scripts = scripts
        .iter()
        .map(|path| files::read_bytes(path))
        .collect::<Result<Vec<_>>>()?;
    let lab = Lab::set_up()?;
    let system = machine.software.install(&lab)?;
    let plan = Plan {
        name: format!("run-{}", std::process::id()),
        guests: scripts
            .into_iter()
            .map(|script| machine.guest(&system, script))
            .collect(),
        deadline: Duration::from_secs(deadline.into()),
    };
    let mut cases_passed = true;
    let ended = lab.run(&plan, |number, event| {
        let prefix = if plan.guests.len() > 1 {
            format!("[{number}] ")
        } else {
            String::new()
        };
        match event {
            Event::Output(line) => println!("{prefix}{line}"),
            Event::CaseBegins(_) => {}
            Event::CaseEnds(verdict, name) => {
                println!("{prefix}{verdict:?}: {name}");
                cases_passed &= verdict != Verdict::Failed;
            }
        }
    });
    let session = lab.session_dir(&plan.name);
    keep.map_or(Ok(()), |folder| {
        copy_shared(&session.join("shared"), folder)
    })?;
    ended?;
    files::remove_dir(&session)?;
    Ok(cases_passed)
}

/// All but the lab's own orders and messages.
fn copy_shared(shared: &Path, folder: &Path) -> Result<()> {
    for file in files::walk(shared)? {
        let name = file.strip_prefix(shared)?;
        if !name.starts_with(".lab") && !name.to_string_lossy().starts_with(".mail-") {
            files::update(&file, &folder.join(name))?;
        }
    }
    Ok(())
}
