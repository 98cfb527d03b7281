//! `cargo xtask test`: lints, host tests and guest scenarios.

mod guests;
mod host;
mod jobs;
mod lint;
mod tally;

use std::collections::BTreeSet;
use std::thread;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, value_parser};

use self::tally::Tally;
use crate::lab::{self, Kernel, Lab};
use crate::scenario::{self, Scenario};

/// The flags of `cargo xtask test`.
#[derive(Args)]
pub struct Options {
    /// Run only these guest scenarios: folders of tests/vm, or the start of their names
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<String>,
    /// Add the slow kernels and the slow scenarios
    #[arg(long)]
    all: bool,
    /// Run only these stages
    #[arg(long, value_name = "STAGE", value_delimiter = ',')]
    only: Vec<Stage>,
    /// Run the named scenarios on this kernel; without names, those that list it
    #[arg(long, value_name = "NAME")]
    kernel: Option<Kernel>,
    /// Run only the guest cases whose name contains this
    #[arg(long, value_name = "TEXT")]
    case: Option<String>,
    /// Run at most this many jobs side by side; beyond two, only while a processor is idle
    #[arg(long, short, value_name = "N", default_value_t = 3, value_parser = value_parser!(u8).range(1..))]
    jobs: u8,
    /// Print all that guests print, and run one scenario at a time
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Stage {
    Lint,
    Host,
    Guest,
}

/// What runs beside others.
enum Job<'a> {
    Lint,
    Host,
    Guests(&'a Scenario, Kernel),
}

impl Options {
    fn wants(&self, stage: Stage) -> bool {
        if !self.only.is_empty() {
            return self.only.contains(&stage);
        }
        let about_guests =
            !self.scenarios.is_empty() || self.kernel.is_some() || self.case.is_some();
        stage == Stage::Guest || !about_guests
    }

    /// A whole name selects one scenario, even if it starts others' names.
    fn select<'a>(&self, known: &'a [Scenario]) -> Result<Vec<&'a Scenario>> {
        if self.scenarios.is_empty() {
            return Ok(known.iter().collect());
        }
        let mut selected = Vec::new();
        for name in &self.scenarios {
            let before = selected.len();
            match known.iter().find(|scenario| scenario.name == *name) {
                Some(scenario) => selected.push(scenario),
                None => selected.extend(
                    known
                        .iter()
                        .filter(|scenario| scenario.name.starts_with(name)),
                ),
            }
            let names = || {
                known
                    .iter()
                    .map(|scenario| scenario.name.as_str())
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            ensure!(
                selected.len() > before,
                "there is no scenario {name}; there are: {}",
                names()
            );
        }
        Ok(selected)
    }

    /// Each scenario on each of its kernels; the short ones first.
    fn runs_of<'a>(&self, scenarios: &[&'a Scenario]) -> Vec<(&'a Scenario, Kernel)> {
        if !self.wants(Stage::Guest) {
            return Vec::new();
        }
        let on_each_kernel = |scenario| {
            let kernels = self.kernels_for(scenario).into_iter();
            kernels.map(move |kernel| (scenario, kernel))
        };
        let mut runs = Vec::from_iter(scenarios.iter().copied().flat_map(on_each_kernel));
        runs.sort_by_key(|(scenario, _)| (scenario.deadline(), scenario.builds()));
        runs
    }

    /// The lints and the host tests come first, and leave processors idle that guests can use.
    fn jobs_for<'a>(&self, runs: &[(&'a Scenario, Kernel)]) -> Vec<Job<'a>> {
        let lint = self.wants(Stage::Lint).then_some(Job::Lint);
        let host = self.wants(Stage::Host).then_some(Job::Host);
        let guests = runs.iter().map(|&(it, kernel)| Job::Guests(it, kernel));
        lint.into_iter().chain(host).chain(guests).collect()
    }

    fn kernels_for(&self, scenario: &Scenario) -> Vec<Kernel> {
        let named = !self.scenarios.is_empty();
        match self.kernel {
            Some(kernel) if named || scenario.kernels(true).contains(&kernel) => vec![kernel],
            Some(_) => Vec::new(),
            None => scenario.kernels(self.all || named && scenario.kernels(false).is_empty()),
        }
    }
}

/// Runs the tests, and returns whether all passed.
pub fn run(options: &Options) -> Result<bool> {
    let known = scenario::discover(&lab::repository()?)?;
    let scenarios = options.select(&known)?;
    let lab = Lab::set_up()?;
    let tally = Tally::default();
    let runs = options.runs_of(&scenarios);
    thread::scope(|scope| {
        scope.spawn(|| prepare_kernels(&lab, &runs));
        let jobs = if options.verbose { 1 } else { options.jobs };
        jobs::run(&options.jobs_for(&runs), jobs, |job| match *job {
            Job::Lint => lint::run(&lab, &tally),
            Job::Host => host::run(&lab, &tally),
            Job::Guests(scenario, kernel) => guests::run(&lab, scenario, kernel, options, &tally),
        });
    });
    Ok(tally.close())
}

/// Downloads leave the processors idle, so they go beside the lints, which build `checked`.
fn prepare_kernels(lab: &Lab, runs: &[(&Scenario, Kernel)]) {
    let kernels = BTreeSet::from_iter(runs.iter().map(|&(_, kernel)| kernel));
    let mut kernels = Vec::from_iter(kernels);
    kernels.sort_by_key(|kernel| matches!(kernel, Kernel::Checked | Kernel::Vendor));
    for kernel in kernels {
        // One that cannot be had fails its scenarios, with the reason.
        lab.kernel(kernel).ok();
    }
}
