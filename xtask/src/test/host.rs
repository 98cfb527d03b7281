//! Runs the workspace's tests with the root's Rust, and counts them.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use super::tally::Tally;
use crate::lab::Lab;
use crate::step;

/// What `cargo test` reported.
#[derive(Debug, Default, PartialEq)]
struct Report {
    passed: usize,
    ignored: usize,
    failed: Vec<String>,
}

/// Counts each test, and cargo's own verdict, which also covers a test program that crashed.
pub fn run(lab: &Lab, tally: &Tally) {
    let started = Instant::now();
    let result = run_cargo(lab, tally);
    tally.record("host: cargo test", started.elapsed(), result);
}

fn run_cargo(lab: &Lab, tally: &Tally) -> Result<()> {
    step::run(
        "building the host tests",
        lab.cargo()?.args(["test", "--workspace", "--no-run"]),
    )?;
    let finished = step::attempt(
        "running the host tests",
        lab.cargo()?.args(["test", "--workspace", "--no-fail-fast"]),
    )?;
    let report = Report::parse(&finished.lines);
    println!(
        "        host: {} passed, {} ignored",
        report.passed, report.ignored
    );
    tally.add(report.passed, report.ignored);
    for name in &report.failed {
        let output = anyhow!(output_of(name, &finished.lines));
        tally.record(&format!("host: {name}"), Duration::ZERO, Err(output));
    }
    ensure!(
        finished.success,
        "{}",
        step::tail(
            &finished.lines,
            if report.failed.is_empty() { 100 } else { 5 }
        )
    );
    Ok(())
}

impl Report {
    fn parse(lines: &[String]) -> Self {
        let mut report = Self::default();
        for line in lines {
            if let Some(name) = line
                .strip_prefix("test ")
                .and_then(|rest| rest.strip_suffix(" ... FAILED"))
            {
                report.failed.push(name.to_owned());
            } else if line.starts_with("test result: ") {
                let count = |what| line.split_once(what)?.0.rsplit(' ').next()?.parse().ok();
                report.passed += count(" passed;").unwrap_or(0);
                report.ignored += count(" ignored;").unwrap_or(0);
            }
        }
        report
    }
}

/// What a failed test printed.
fn output_of(name: &str, lines: &[String]) -> String {
    let heading = format!("---- {name} stdout ----");
    let section = lines.iter().skip_while(|line| **line != heading).skip(1);
    let section = section.take_while(|line| !line.starts_with("---- ") && *line != "failures:");
    section.map(String::as_str).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_test_programs_are_counted() {
        let lines = [
            "test result: ok. 12 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out",
            "test stats::mean ... FAILED",
            "---- stats::mean stdout ----",
            "left: 1",
            "failures:",
            "test result: FAILED. 3 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out",
        ]
        .map(String::from);
        assert_eq!(
            Report::parse(&lines),
            Report {
                passed: 15,
                ignored: 1,
                failed: vec!["stats::mean".into()]
            }
        );
        assert_eq!(output_of("stats::mean", &lines), "left: 1");
    }
}
