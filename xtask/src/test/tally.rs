//! Counts tests for the closing line.

use std::time::Duration;

use anyhow::Result;

/// What has passed, failed and been skipped so far.
#[derive(Default)]
pub struct Tally {
    passed: usize,
    skipped: usize,
    failed: Vec<String>,
}

impl Tally {
    /// Prints and counts one test.
    pub fn record(&mut self, name: &str, took: Duration, result: Result<()>) {
        let seconds = took.as_secs_f32();
        match result {
            Ok(()) => {
                println!("ok      {name} ({seconds:.1} s)");
                self.passed += 1;
            }
            Err(error) => {
                println!("FAILED  {name} ({seconds:.1} s)");
                format!("{error:#}")
                    .lines()
                    .for_each(|line| println!("        {line}"));
                self.failed.push(name.to_owned());
            }
        }
    }

    /// Prints and counts a test that cannot run.
    pub fn skip(&mut self, name: &str) {
        println!("skipped {name}");
        self.skipped += 1;
    }

    /// Counts tests that another runner has reported.
    pub fn add(&mut self, passed: usize, skipped: usize) {
        self.passed += passed;
        self.skipped += skipped;
    }

    /// Prints the closing lines, and returns whether tests ran and none failed.
    pub fn close(self) -> bool {
        println!();
        self.failed
            .iter()
            .for_each(|name| println!("FAILED  {name}"));
        if self.skipped > 0 {
            println!("{} skipped", self.skipped);
        }
        println!("{} passed, {} failed", self.passed, self.failed.len());
        self.failed.is_empty() && self.passed > 0
    }
}
