//! `rdmalat compare`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::ensure;
use rdmalat_model::Metric;
use rdmalat_model::series::{self, Source};
use rdmalat_term::units::{self, count};
use rdmalat_term::{Outcome, Terminal, Tone, print_json, printable, tell};
use rdmalat_views::compare::{Change, Comparison, USUAL_METRICS, Verdict};
use serde::Serialize;

use crate::input;

const EXAMPLES: &str = "\
Examples:
  rdmalat run node2 --repeat 5 --out before.json
  rdmalat run node2 --repeat 5 --out after.json
  rdmalat compare before.json after.json
  rdmalat compare before.json after.json --max-regression 10% --metric p50
  rdmalat compare ib_write_lat.txt after.json

Exit status: 0 fine, 1 a regression or inconclusive, 2 wrong usage or nothing to compare.";

/// The figures that can fail a comparison, unless `--metric` names others. The far tail rests on
/// a few samples and would fail at random.
const JUDGED: [Metric; 3] = [Metric::P50, Metric::P99, Metric::Gbit];

/// Show the change between two runs, and whether it is beyond their noise
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CompareArgs {
    /// The baseline: a saved run, a kernel log or perftest's output
    a: PathBuf,
    /// What to hold against it
    b: PathBuf,
    /// Fail unless B has every result of A and, noise included, is worse by no more than this
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    max_regression: Option<f64>,
    /// Short for --max-regression 5%
    #[arg(long, conflicts_with = "max_regression")]
    fail_on_regression: bool,
    /// Figures to show and judge, of min, p50, mean, p99, p999, max, stdev, gbit, rate [default: judge p50,p99,gbit]
    #[arg(
        long,
        value_name = "LIST",
        value_enum,
        value_delimiter = ',',
        hide_possible_values = true
    )]
    metric: Vec<Metric>,
    /// Print one JSON document
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print one row for each change
    #[arg(long)]
    csv: bool,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').trim().parse().ok();
    number
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("expected a percentage such as 10%")
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    comparison: &'a Comparison,
    max_regression_percent: Option<f64>,
    passed: bool,
}

impl CompareArgs {
    /// Reads both files, prints the changes and judges them.
    pub fn execute(self) -> anyhow::Result<Outcome> {
        let sources = input::read(&[self.a.clone(), self.b.clone()])?;
        let (shown, judged) = match self.metric.as_slice() {
            [] => (&USUAL_METRICS[..], &JUDGED[..]),
            chosen => (chosen, chosen),
        };
        let mut comparison = compare(&sources, shown)?;
        let limit = self
            .max_regression
            .or(self.fail_on_regression.then_some(5.0));
        let mut faults = Vec::new();
        if let Some(limit) = limit {
            ensure!(
                comparison
                    .changes()
                    .any(|change| judged.contains(&change.metric)),
                "the two share no p50, p99 or bandwidth to judge; choose a figure with --metric"
            );
            comparison.judge(limit, judged);
            faults = self::faults(&comparison, limit);
        }
        let printed = self.print(&comparison, limit, &faults);
        // A reader that closed the pipe must not turn a regression into a pass.
        if faults.is_empty() {
            printed.map(|()| Outcome::Fine)
        } else {
            Ok(Outcome::Fault)
        }
    }

    fn print(
        &self,
        comparison: &Comparison,
        limit: Option<f64>,
        faults: &[String],
    ) -> anyhow::Result<()> {
        let passed = faults.is_empty();
        if self.json {
            return print_json(&Document {
                comparison,
                max_regression_percent: limit,
                passed,
            });
        }
        let terminal = Terminal::stdout();
        let verdict = match limit {
            None => String::new(),
            Some(limit) if passed => {
                format!(
                    "\n{}: no regression over {limit}%\n",
                    terminal.paint(Tone::Good, "PASS")
                )
            }
            Some(_) => format!(
                "\n{}: {}\n",
                terminal.paint(Tone::Bad, "FAIL"),
                printable(&faults.join("; "))
            ),
        };
        let text = if self.csv {
            faults.iter().for_each(|fault| tell(fault));
            comparison.csv()
        } else {
            comparison.text(&terminal) + &verdict
        };
        Ok(std::io::stdout().write_all(text.as_bytes())?)
    }
}

fn compare(sources: &[Source], metrics: &[Metric]) -> anyhow::Result<Comparison> {
    let (a, b) = (series::group(&sources[..1]), series::group(&sources[1..]));
    let names = [&sources[0], &sources[1]].map(|source| source.name.as_str());
    let mut comparison = Comparison::new(names, &a, &b, metrics);
    ensure!(
        !comparison.pairs.is_empty(),
        "the two have no test, size and figure in common\n  {} has {}\n  {} has {}",
        names[0],
        contents(&a),
        names[1],
        contents(&b)
    );
    for Source { name, run } in sources {
        comparison
            .notes
            .extend(run.errors.iter().map(|error| format!("{name}: {error}")));
    }
    Ok(comparison)
}

fn contents(all: &[series::Series]) -> String {
    let describe = |series: &series::Series| {
        let sizes: Vec<_> = series.by_size().into_keys().map(units::size).collect();
        format!("{} at size {}", series.title(), sizes.join(","))
    };
    let all: Vec<_> = all.iter().map(describe).collect();
    if all.is_empty() {
        "no result".to_owned()
    } else {
        all.join("; ")
    }
}

/// A result that B lacks fails too: a run that broke at the largest size must not pass for it.
fn faults(comparison: &Comparison, limit: f64) -> Vec<String> {
    let regressions = comparison.changes().filter(|change| change.regression);
    let (regressions, missing) = (regressions.count(), comparison.only_in_a.len());
    let mut faults = Vec::new();
    if regressions > 0 {
        faults.push(format!(
            "{} over {limit}%",
            count(regressions, "regression")
        ));
    }
    faults.extend(doubts(comparison));
    if missing > 0 {
        faults.push(format!(
            "{} lacks {}",
            comparison.b,
            count(missing, "result")
        ));
    }
    faults
}

/// How many figures are inconclusive, and what would settle them.
fn doubts(comparison: &Comparison) -> Vec<String> {
    let (short, noisy): (Vec<&Change>, Vec<_>) = comparison
        .changes()
        .filter(|change| change.verdict == Verdict::Inconclusive)
        .partition(|change| change.samples_needed.is_some());
    let (open, hopeless): (Vec<&Change>, Vec<_>) = noisy
        .into_iter()
        .partition(|change| change.repeats_needed.is_some());
    let samples = short
        .iter()
        .filter_map(|change| change.samples_needed)
        .max();
    let repeats = open.iter().filter_map(|change| change.repeats_needed).max();
    let remedies = [
        (
            short.len(),
            samples.map(|samples| {
                format!("too few samples, so measure with --iters {samples} or more")
            }),
        ),
        (
            open.len(),
            repeats.map(|repeats| {
                format!("about {repeats} runs a side would settle it (--repeat {repeats})")
            }),
        ),
        (
            hopeless.len(),
            hopeless.first().map(|_| {
                "more runs would not settle it, so choose another limit or --metric".to_owned()
            }),
        ),
    ];
    let doubt = |(figures, remedy): (usize, Option<String>)| {
        Some(format!(
            "{} inconclusive: {}",
            count(figures, "figure"),
            remedy?
        ))
    };
    remedies.into_iter().filter_map(doubt).collect()
}
