//! A run, as a test follows it.

use std::sync::{Arc, Mutex};

use ib_rdma_lat::logic::{
    engine::{Run, RunThread},
    errno::Errno,
    record::Record,
    report::Audience,
};

use super::{Host, Sim, World};
use crate::parse;

/// What a run has told its watcher.
#[derive(Default)]
pub struct Transcript {
    pub lines: Vec<(Audience, String)>,
    pub outcome: Option<Result<(), Errno>>,
}

/// Dropping it stops the run, and waits for that.
pub struct Started {
    world: World,
    transcript: Arc<Mutex<Transcript>>,
    thread: RunThread<Sim>,
}

impl Host {
    pub fn start(&self, options: &str) -> Started {
        let transcript = Arc::default();
        let thread = RunThread::start(Sim::new(self, &transcript), 1, parse(options)).unwrap();
        Started {
            world: self.world.clone(),
            transcript,
            thread,
        }
    }

    /// A run that has come to its end.
    #[track_caller]
    pub fn run(&self, options: &str) -> Started {
        let run = self.start(options);
        self.world.await_state(|| run.outcome().is_some());
        run
    }

    /// A server that listens.
    #[track_caller]
    pub fn serve(&self, options: &str) -> Started {
        let server = self.start(&format!("role=server {options}"));
        server.await_lines("listening", 1);
        server
    }

    /// A run without a thread, for a test that plays the client itself.
    pub fn by_hand(&self) -> Run<Sim> {
        Run::new(Sim::new(self, &Arc::default()), 1, parse("role=loopback"))
    }
}

impl Started {
    pub fn stop(&self) {
        self.thread.run().stop();
    }

    /// `None` until the run is over.
    pub fn outcome(&self) -> Option<Result<(), Errno>> {
        self.transcript.lock().unwrap().outcome
    }

    #[track_caller]
    pub fn finish(&self) -> &Self {
        self.world.await_state(|| self.outcome().is_some());
        self
    }

    pub fn transcript(&self) -> Vec<(Audience, String)> {
        self.transcript.lock().unwrap().lines.clone()
    }

    pub fn lines(&self, kind: &str) -> Vec<String> {
        let lines = self.transcript().into_iter().map(|line| line.1);
        lines
            .filter(|line| Record::parse(line).unwrap().kind == kind)
            .collect()
    }

    /// Waits until there are `count` lines of this kind, and gives the last of those.
    #[track_caller]
    pub fn await_lines(&self, kind: &str, count: usize) -> String {
        self.world
            .await_state(|| self.lines(kind).len() >= count || self.outcome().is_some());
        let line = self.lines(kind).into_iter().nth(count - 1);
        line.unwrap_or_else(|| panic!("no {kind} line in {:?}", self.transcript()))
    }

    /// The value of `key` in each line of this kind.
    pub fn values(&self, kind: &str, key: &str) -> Vec<String> {
        let value = |line: &String| Some(Record::parse(line)?.get(key)?.to_owned());
        self.lines(kind).iter().filter_map(value).collect()
    }

    /// The number under `key` in its only result.
    #[track_caller]
    pub fn figure(&self, key: &str) -> f64 {
        let [value] = &self.values("result", key)[..] else {
            panic!("{key}: {:?}", self.transcript())
        };
        value.parse().unwrap()
    }

    /// The run ends well.
    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        assert_eq!(
            (self.finish().lines("error"), self.outcome()),
            (vec![], Some(Ok(())))
        );
        self
    }

    /// The run ends with one error line, whose stage and errno are these and whose message has `part`.
    #[track_caller]
    pub fn fails(&self, stage: &str, errno: Errno, part: &str) -> &Self {
        assert_eq!(
            self.finish().lines("error").len(),
            1,
            "{:?}",
            self.transcript()
        );
        self.logs_error(1, stage, errno, part);
        assert_eq!(self.outcome(), Some(Err(errno)));
        self
    }

    /// Its error line of this number comes, and is such a one.
    #[track_caller]
    pub fn logs_error(&self, number: usize, stage: &str, errno: Errno, part: &str) {
        let line = self.await_lines("error", number);
        let is_as_expected =
            line.starts_with(&format!("error stage={stage} errno={errno} ")) && line.contains(part);
        assert!(is_as_expected, "not {stage}, {errno} and '{part}': {line}");
    }
}
