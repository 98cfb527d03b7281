//! Counts tests for the closing line.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;

/// What has passed, failed and been skipped so far, on any thread.
#[derive(Default)]
pub struct Tally(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    passed: usize,
    skipped: usize,
    failed: Vec<String>,
}

impl Tally {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Prints and counts one test.
    pub fn record(&self, name: &str, took: Duration, result: Result<()>) {
        let (mut counts, seconds) = (self.counts(), took.as_secs_f32());
        match result {
            Ok(()) => {
                println!("ok      {name} ({seconds:.1} s)");
                counts.passed += 1;
            }
            Err(error) => {
                println!("FAILED  {name} ({seconds:.1} s)");
                format!("{error:#}")
                    .lines()
                    .for_each(|line| println!("        {line}"));
                counts.failed.push(name.to_owned());
            }
        }
    }

    /// Prints and counts a test that cannot run.
    pub fn skip(&self, name: &str) {
        println!("skipped {name}");
        self.counts().skipped += 1;
    }

    /// Counts tests that another runner has reported.
    pub fn add(&self, passed: usize, skipped: usize) {
        let mut counts = self.counts();
        counts.passed += passed;
        counts.skipped += skipped;
    }

    /// Prints the closing lines, and returns whether tests ran and none failed.
    pub fn close(self) -> bool {
        let counts = self.counts();
        println!();
        for name in &counts.failed {
            println!("FAILED  {name}");
        }
        if counts.skipped > 0 {
            println!("{} skipped", counts.skipped);
        }
        println!("{} passed, {} failed", counts.passed, counts.failed.len());
        counts.failed.is_empty() && counts.passed > 0
    }
}
