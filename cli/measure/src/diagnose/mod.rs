//! `rdmalat run --diagnose`: ever more demanding traffic to one peer, until some kind fails.

mod diagnosis;
mod ladder;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::bail;
use rdmalat_report::table::{Cell, Table, Tone};
use rdmalat_report::{Failure, Terminal};
use rdmalat_term::{Outcome, print_json, printable};
use serde::Serialize;

pub use diagnosis::{Diagnosis, Rung, Status, Step};
use ladder::{Probed, Traffic};

use crate::resolve::resolve_in_family;
use crate::stderr::{complain, say};
use crate::{Engine, Event, OptionLine, measure_watching};

/// The options that say what a run measures. The ladder decides that itself.
const LADDER_OPTIONS: [&str; 9] = [
    "op", "test", "qp", "size", "iters", "duration", "warmup", "depth", "bidir",
];
/// Round trips at each size: enough to show that it works more than once.
const ROUNDS: u32 = 2;

/// Climbs the ladder. `client` holds the options of a client, with the peer's address.
///
/// # Errors
///
/// A failure of this host's own, which says nothing about the path.
pub fn diagnose(
    engine: &Engine,
    client: &OptionLine,
    stop: &AtomicBool,
    watch: &mut dyn FnMut(&Event),
) -> Result<Diagnosis, Failure> {
    ladder::climb(|traffic, sizes| {
        let sizes = Vec::from_iter(sizes.iter().map(u32::to_string)).join(",");
        let line = client
            .clone()
            .with("size", sizes)
            .with("iters", ROUNDS)
            .with("warmup", 0);
        let line = match traffic {
            Traffic::Datagram => line.with("qp", "ud").with("op", "send"),
            Traffic::Connected => line.with("op", "write"),
        };
        let measured = measure_watching(engine, &line, stop, watch);
        let first = measured.results.first();
        (!stop.load(Ordering::Relaxed)).then(|| Probed {
            passed: measured
                .results
                .iter()
                .filter(|result| !result.partial)
                .count(),
            mtu: first.and_then(|result| result.detail("mtu")?.parse().ok()),
            failure: measured.errors.first().cloned(),
        })
    })
}

/// The JSON document.
#[derive(Serialize)]
struct Answer<'a> {
    peer: &'a str,
    #[serde(flatten)]
    diagnosis: &'a Diagnosis,
    /// Why the ladder could not be climbed at all.
    error: Option<&'a Failure>,
}

/// Diagnoses the path to `peer` with the user's `options`, and prints the answer.
pub(crate) fn run(
    engine: &Engine,
    peer: &str,
    options: &OptionLine,
    json: bool,
    stop: &AtomicBool,
) -> anyhow::Result<Outcome> {
    if let Some(key) = LADDER_OPTIONS.iter().find(|key| options.get(key).is_some()) {
        bail!("--diagnose chooses its own traffic; leave out --{key}");
    }
    if options.get("protocol").is_some_and(|name| name != "native") {
        bail!("--diagnose needs `rdmalat serve` as its peer; leave out --protocol");
    }
    let from_ipv6 = options
        .get("src_ip")
        .is_some_and(|address| address.contains(':'));
    let climbed = match resolve_in_family(peer, from_ipv6) {
        Ok(address) => {
            if Terminal::stderr().interactive {
                say("trying each kind of traffic; one that fails takes --timeout seconds");
            }
            let client = options
                .clone()
                .with("role", "client")
                .with("server_ip", address);
            diagnose(engine, &client, stop, &mut |_| {})
        }
        Err(failure) if failure.stage == "resolve" => Ok(Diagnosis::unresolved(failure)),
        Err(failure) => Err(failure),
    };
    let (diagnosis, error) = match climbed {
        Ok(diagnosis) => (diagnosis, None),
        Err(failure) if failure.stage == "options" => bail!(failure.msg),
        Err(failure) => (Diagnosis::not_begun(), Some(failure)),
    };
    let answer = Answer {
        peer,
        diagnosis: &diagnosis,
        error: error.as_ref(),
    };
    match &error {
        _ if json => print_json(&answer)?,
        Some(failure) => complain(failure),
        None => std::io::stdout().write_all(text(&answer, &Terminal::stdout()).as_bytes())?,
    }
    let is_fine = diagnosis.failed_rung.is_none() && !diagnosis.interrupted && error.is_none();
    Ok(if is_fine {
        Outcome::Fine
    } else {
        Outcome::Fault
    })
}

fn text(
    Answer {
        peer, diagnosis, ..
    }: &Answer,
    terminal: &Terminal,
) -> String {
    let mut table = Table::new()
        .text_column("rung")
        .text_column("result")
        .text_column("");
    for rung in Rung::ALL {
        let step = diagnosis.step(rung);
        let (result, tone) = match step.map(|step| step.status) {
            Some(Status::Passed) => ("ok", Tone::Good),
            Some(Status::Failed) => ("FAILED", Tone::Bad),
            Some(Status::Skipped) => ("skipped", Tone::Faint),
            None => ("not tried", Tone::Faint),
        };
        let why = step
            .and_then(|step| step.error.as_ref())
            .map_or(String::new(), |error| {
                format!("{}: {}", error.errno, error.msg.replace('\n', " "))
            });
        table.row([
            Cell::from(rung.title()),
            Cell(result.into(), tone),
            Cell::from(why),
        ]);
    }
    let headline = terminal.bold(&format!("{}: {}", printable(peer), diagnosis.summary));
    let mut text = format!("{headline}\n\n{}", table.text(terminal));
    if !diagnosis.likely_causes.is_empty() {
        text += "\nLikely causes:\n";
        text.extend(
            diagnosis
                .likely_causes
                .iter()
                .flat_map(|cause| ["  - ", cause, "\n"]),
        );
    }
    text
}
