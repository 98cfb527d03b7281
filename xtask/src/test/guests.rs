//! Runs a scenario and counts its cases.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};

use super::Options;
use super::tally::Tally;
use crate::lab::{Event, Kernel, Lab, Verdict};
use crate::scenario::Scenario;
use crate::step;

/// How much of a failed case's output is shown.
const LINES_SHOWN: usize = 60;

/// What a guest has printed since its last case began.
struct Recent {
    case: Option<String>,
    since: Instant,
    lines: Vec<String>,
}

impl Recent {
    fn new(case: Option<&str>) -> Self {
        Self {
            case: case.map(str::to_owned),
            since: Instant::now(),
            lines: Vec::new(),
        }
    }

    fn tail(&self) -> String {
        step::tail(&self.lines, LINES_SHOWN)
    }
}

/// Counts each case, and the scenario itself, which fails as `lab run` would.
pub fn run(lab: &Lab, scenario: &Scenario, kernel: Kernel, options: &Options, tally: &Tally) {
    let started = Instant::now();
    let title = format!("{} [{kernel}]", scenario.name);
    let result = run_cases(lab, scenario, kernel, options, &title, tally);
    let claim = match scenario.expected_failure() {
        Some(_) => "the lab reports the failure",
        None => "scripts end and kernel logs are clean",
    };
    tally.record(&format!("{title}: {claim}"), started.elapsed(), result);
}

fn run_cases(
    lab: &Lab,
    scenario: &Scenario,
    kernel: Kernel,
    options: &Options,
    title: &str,
    tally: &Tally,
) -> Result<()> {
    let variables = [
        ("ALL".to_owned(), u8::from(options.all).to_string()),
        (
            "CASE_FILTER".to_owned(),
            options.case.clone().unwrap_or_default(),
        ),
    ];
    let plan = scenario.plan(lab, kernel, &variables)?;
    let mut guests = BTreeMap::new();
    let mut cases = 0;
    let ended = lab.run(&plan, |number, event| {
        let recent = guests.entry(number).or_insert_with(|| Recent::new(None));
        match event {
            Event::Output(line) if options.verbose => println!("[{number}] {line}"),
            Event::Output(line) => recent.lines.push(line.to_owned()),
            Event::CaseBegins(name) => *recent = Recent::new(Some(name)),
            Event::CaseEnds(verdict, name) => {
                let (name, took) = (format!("{title}: {name}"), recent.since.elapsed());
                match verdict {
                    Verdict::Passed => tally.record(&name, took, Ok(())),
                    Verdict::Failed => tally.record(&name, took, Err(anyhow!(recent.tail()))),
                    Verdict::Skipped => tally.skip(&name),
                }
                *recent = Recent::new(None);
                cases += 1;
            }
        }
    });

    if let Some(expected) = scenario.expected_failure() {
        let error = format!("{:#}", ended.err().context("the lab did not fail")?);
        ensure!(error.contains(expected), "no \"{expected}\" in: {error}");
        return Ok(());
    }

    let mut unfinished = String::new();
    for (number, recent) in guests
        .iter()
        .filter(|(_, recent)| recent.case.is_some() || !recent.lines.is_empty())
    {
        let case = recent
            .case
            .as_ref()
            .map(|case| format!(", in the case \"{case}\""))
            .unwrap_or_default();
        unfinished += &format!("guest {number}{case}:\n{}\n", recent.tail());
    }
    ended.map_err(|error| anyhow!("{unfinished}{error:#}"))?;
    ensure!(
        guests.values().all(|recent| recent.case.is_none()),
        "{unfinished}a case never ended"
    );
    ensure!(cases > 0, "{unfinished}no case ran");
    Ok(())
}
