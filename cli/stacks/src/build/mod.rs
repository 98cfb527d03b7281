//! `rdmalat build`.

mod make;
mod verify;

use std::path::{Path, PathBuf};

use anyhow::Context;
use itertools::Itertools;
use rdmalat_host::{Module, Root, Symvers};
use rdmalat_stack_survey::build_records::command_record;
use rdmalat_stack_survey::stack::SYMVERS;
use rdmalat_stack_survey::{Family, NoFit, Stack, Survey, remedy};
use rdmalat_term::{Outcome, print_json, tell};
use serde::Serialize;

use self::make::Make;
use crate::command::{Target, print_lines};

const EXAMPLES: &str = "\
Examples:
  rdmalat build ~/src/krping
  rdmalat build . --kernel-release 6.8.0-45-generic -- -j8 DEBUG=1

make's own output goes to standard error. A module that fails a check is renamed to NAME.ko.rejected.
Exit status: 0 built and verified, 1 no tree fits or the build or a check failed, 2 wrong usage.";

/// Build any out-of-tree module against the live RDMA stack, and verify it
///
/// The Makefile needs no change. Afterwards every import must have the stack's CRC, and the
/// ib_verbs.h that was compiled must be the stack's.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct BuildArgs {
    /// The folder with the module's Makefile or Kbuild
    dir: PathBuf,
    #[command(flatten)]
    target: Target,
    /// Build against this stack instead: `inbox`, or a vendor's development tree
    #[arg(long, value_name = "STACK")]
    stack: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Options, variables and targets for make
    #[arg(last = true, value_name = "MAKE_ARGS")]
    arguments: Vec<String>,
}

/// What became of a build; also the JSON document.
#[derive(Default, Serialize)]
struct Report {
    kernel_release: String,
    family: Option<Family>,
    tree: Option<String>,
    /// The modules that passed.
    modules: Vec<String>,
    faults: Vec<String>,
}

impl BuildArgs {
    /// Runs the command.
    pub fn execute(self) -> anyhow::Result<Outcome> {
        let dir = Root::system().resolve(&self.dir)?;
        make::has_own_rules(&dir)?;
        let survey = self.target.survey()?;
        let mut report = Report {
            kernel_release: survey.kernel.release.clone(),
            ..Report::default()
        };
        match self.prepare(&survey)? {
            Ok((stack, kdir)) => {
                let is_usual = survey.kernel.is_running
                    && survey.kernel.root.is_system()
                    && self.target.kdir.is_none();
                let make = Make {
                    other_release: (!is_usual).then_some(&survey.kernel.release),
                    stack: &stack,
                    arguments: &self.arguments,
                    dir,
                    kdir,
                };
                report.build(&make)?;
            }
            Err(no_fit) => report.faults.push(no_fit.to_string()),
        }

        if self.json {
            print_json(&report)?;
        } else {
            report.faults.iter().for_each(|fault| tell(fault));
            let modules = report.modules.iter();
            print_lines(modules.map(|file| format!("built and verified {file}")))?;
        }
        Ok(Outcome::fine_if(report.faults.is_empty()))
    }

    /// Announces and returns the stack and the kernel's build tree, unless one is missing.
    fn prepare(&self, survey: &Survey) -> anyhow::Result<Result<(Stack, PathBuf), NoFit>> {
        let kernel = &survey.kernel;
        let kdir = match &self.target.kdir {
            Some(kdir) => Root::system().host_path(kdir),
            None => kernel.root.host_path(kernel.build_dir()),
        };
        let Ok(kdir) = kdir else {
            return Ok(Err(remedy::kernel_headers(kernel, false)));
        };
        let (stack, why) = match (&self.stack, &survey.verdict) {
            (Some(named), _) => (open_stack(named, &kdir)?, "named by --stack".to_owned()),
            (None, Ok(choice)) => (survey.stacks[choice.index].clone(), choice.why()),
            (None, Err(no_fit)) => return Ok(Err(no_fit.clone())),
        };
        let (release, name) = (&kernel.release, stack.name());
        tell(&format!("building for {release} against {name}; {why}"));
        Ok(Ok((stack, kdir)))
    }
}

fn open_stack(named: &Path, kdir: &Path) -> anyhow::Result<Stack> {
    let opened = if named == Path::new("inbox") {
        Stack::inbox(&Root::system(), kdir)
    } else {
        Stack::vendor(&Root::system(), named)
    };
    opened.with_context(|| format!("cannot build against {}", named.display()))
}

impl Report {
    fn build(&mut self, make: &Make<'_>) -> anyhow::Result<()> {
        self.family = Some(make.stack.family);
        self.tree = Some(make.stack.tree.display().to_string());
        let kernel = Symvers::read(&Root::system(), make.kdir.join(SYMVERS))?;
        let faults_of = |module: &Module| verify::faults(module, make.stack, &kernel);

        let mut succeeded = make.run(None)?;
        let mut modules = self.products(&make.dir)?;
        let has_faults = modules.iter().any(|module| !faults_of(module).is_empty());
        let corrected = make.corrected_symbols()?;
        if let Some(symbols) = corrected.filter(|_| has_faults || !succeeded) {
            tell("building again, in case the Makefile overwrote KBUILD_EXTRA_SYMBOLS");
            succeeded = make.run(Some(&symbols))?;
            modules = self.products(&make.dir)?;
        }

        if !succeeded {
            self.faults.push(format!(
                "make failed. If the source compiles for another stack, it uses an API that {} \
                 lacks or declares differently: see the first error above",
                make.stack.name()
            ));
            return Ok(());
        }
        if modules.is_empty() {
            self.faults.push(format!(
                "make left no module for kernel {} under {}; give its target or its kernel variable after --",
                self.kernel_release,
                make.dir.display()
            ));
        }
        for module in &modules {
            let (file, faults) = (module.path.display(), faults_of(module));
            if faults.is_empty() {
                self.modules.push(file.to_string());
            } else {
                std::fs::rename(&module.path, module.path.with_extension("ko.rejected"))
                    .with_context(|| format!("cannot set the faulty {file} aside"))?;
                let rejection = |fault| format!("rejected {file}: {fault}");
                self.faults.extend(faults.iter().map(rejection));
            }
        }
        Ok(())
    }

    /// The modules that the kernel's build made for this kernel under `dir`.
    fn products(&self, dir: &Path) -> anyhow::Result<Vec<Module>> {
        let root = Root::system();
        let is_product = |file: &PathBuf| {
            file.extension().is_some_and(|ending| ending == "ko")
                && root.is_file(command_record(file))
        };
        let files = root.walk(dir).into_iter().filter(is_product);
        let mut modules: Vec<_> = files.map(|file| Module::read(&root, file)).try_collect()?;
        modules.retain(|module| module.release() == Some(&self.kernel_release));
        Ok(modules)
    }
}
