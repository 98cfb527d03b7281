//! `cargo xtask test`: lints, host tests and guest scenarios.

mod guests;
mod host;
mod lint;
mod tally;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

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
    /// Print all that guests print
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Stage {
    Lint,
    Host,
    Guest,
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
    let mut tally = Tally::default();
    if options.wants(Stage::Lint) {
        lint::run(&lab, &mut tally);
    }
    if options.wants(Stage::Host) {
        host::run(&lab, &mut tally);
    }
    if options.wants(Stage::Guest) {
        for scenario in scenarios {
            for kernel in options.kernels_for(scenario) {
                guests::run(&lab, scenario, kernel, options, &mut tally);
            }
        }
    }
    Ok(tally.close())
}
