//! Follows one run: turns its lines into events, and passes a request to stop on to it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ib_rdma_lat::logic::record::Record;
use rdmalat_model::read::{Assembler, Line};
use rdmalat_model::{Failure, Measurement, Tester, typed_fields};
use serde_json::{Map, Value};

use crate::engine::{Next, Running, errno_name};
use crate::{Engine, OptionLine};

/// How often a waiting run looks whether it should stop.
const GLANCE: Duration = Duration::from_millis(100);
/// How long a stopped run may take to give its last lines.
const GRACE: Duration = Duration::from_secs(30);

/// How far one size has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// Bytes in a message.
    pub size: u64,
    /// Rounds measured so far.
    pub done: u64,
    /// Rounds to measure; 0 when the run goes by time.
    pub iters: u64,
    /// Time spent on this size.
    pub elapsed: Duration,
    /// The median, the 99th percentile and the maximum so far, in microseconds; none for bandwidth.
    pub latency_us: Option<[f64; 3]>,
}

/// What a run reports.
#[derive(Debug)]
pub enum Event {
    /// Nothing to tell within the time given.
    Idle,
    /// A measurement is under way.
    Progress(Progress),
    /// One size is measured.
    Result(Box<Measurement>),
    /// The run failed, or one of a server's clients did.
    Error(Failure),
    /// Any other line, such as `listening` or `served`.
    Other {
        /// Its first word.
        kind: String,
        /// Its keys and values.
        fields: Map<String, Value>,
    },
    /// The run is over.
    End,
}

/// A run under way. Dropping it ends the run.
pub struct Session {
    /// `None` once the run is over.
    running: Option<Box<dyn Running>>,
    tester: Tester,
    assembler: Assembler,
    stopped: Option<Instant>,
}

impl Session {
    pub(crate) fn new(running: Box<dyn Running>, tester: Tester) -> Self {
        Self {
            running: Some(running),
            tester,
            assembler: Assembler::default(),
            stopped: None,
        }
    }

    /// Asks the run to end early. What it measured so far still comes as events.
    pub fn stop(&mut self) {
        if let (Some(running), None) = (&mut self.running, self.stopped) {
            self.stopped = Some(Instant::now());
            // A run that has just ended refuses this; one that ignores it is closed after GRACE.
            let _ = running.stop();
        }
    }

    /// Waits up to `wait` for the next event.
    pub fn next_event(&mut self, wait: Duration) -> Event {
        let Some(running) = &mut self.running else {
            return Event::End;
        };
        let is_overdue = self.stopped.is_some_and(|since| since.elapsed() > GRACE);
        let last = match running.next_line(wait) {
            Ok(Next::Line(line)) => return self.event(&line),
            Ok(Next::Pending) if !is_overdue => return Event::Idle,
            Ok(Next::Pending) => Event::Error(Failure::new(
                "teardown",
                "ETIMEDOUT",
                "the run did not stop when asked",
            )),
            Ok(Next::End) => Event::End,
            Err(error) => Event::Error(Failure::new(
                "measure",
                &errno_name(&error),
                format!("cannot follow the run: {error}"),
            )),
        };
        self.running = None;
        last
    }

    /// The next event, or `None` at the end. Stops the run once `stop` is set.
    pub fn follow(&mut self, stop: &AtomicBool) -> Option<Event> {
        if stop.load(Ordering::Relaxed) {
            self.stop();
        }
        Some(self.next_event(GLANCE)).filter(|event| !matches!(event, Event::End))
    }

    fn event(&mut self, line: &str) -> Event {
        let unreadable = |why: &str| {
            let why =
                format!("{why}: {line:.200}; are rdmalat and the module from the same release?");
            Event::Error(Failure::new("measure", "EPROTO", why))
        };
        let Some(record) = Record::parse(line) else {
            return unreadable("the line is garbled");
        };
        match self.assembler.take(&record) {
            Ok(Line::Result(mut result)) => {
                result.engine = self.tester;
                Event::Result(result)
            }
            Ok(Line::Error(failure)) => Event::Error(failure),
            Ok(Line::Kept) => Event::Idle,
            Ok(Line::Other) if record.kind == "progress" => Event::Progress(progress(&record)),
            Ok(Line::Other) => Event::Other {
                kind: record.kind.to_owned(),
                fields: typed_fields(record.fields()),
            },
            Err(cause) => unreadable(&cause.to_string()),
        }
    }

    fn gather(mut self, stop: &AtomicBool, watch: &mut dyn FnMut(&Event)) -> Measured {
        let mut measured = Measured::default();
        while let Some(event) = self.follow(stop) {
            watch(&event);
            match event {
                Event::Result(result) => measured.results.push(*result),
                // A stop that was asked for is no failure.
                Event::Error(failure) if self.stopped.is_some() && failure.errno == "EINTR" => {}
                Event::Error(failure) => measured.errors.push(failure),
                _ => {}
            }
        }
        if measured.results.is_empty() && measured.errors.is_empty() {
            measured.errors.push(match self.stopped {
                Some(_) => Failure::new(
                    "measure",
                    "ECANCELED",
                    "the run was stopped before it had measured anything",
                ),
                None => Failure::new("measure", "ENODATA", "the run ended without a result"),
            });
        }
        measured
    }
}

fn progress(record: &Record) -> Progress {
    let number = |key| record.number(key).unwrap_or(0);
    let time = |key| Some(record.thousandths(key)? as f64 / 1e3);
    let latency = || Some([time("p50_us")?, time("p99_us")?, time("max_us")?]);
    Progress {
        size: number("size"),
        done: number("done"),
        iters: number("iters"),
        elapsed: Duration::from_millis(number("elapsed_ms")),
        latency_us: latency(),
    }
}

/// What a run gave. At least one of the two lists has something in it.
#[derive(Clone, Debug, Default)]
pub struct Measured {
    /// One for each size measured, also those before a failure.
    pub results: Vec<Measurement>,
    /// What failed.
    pub errors: Vec<Failure>,
}

/// Runs `options` to the end, or until `stop` is set, and shows `watch` each event as it comes.
pub fn measure(
    engine: &Engine,
    options: &OptionLine,
    stop: &AtomicBool,
    watch: &mut dyn FnMut(&Event),
) -> Measured {
    match engine.start(options) {
        Ok(session) => session.gather(stop, watch),
        Err(failure) => Measured {
            results: Vec::new(),
            errors: vec![failure],
        },
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::io;

    use super::*;

    const RESULT: &str =
        "result run=2 test=lat op=write size=2 iters=4 p50_us=1.302 stdev_us=0.221";

    /// A stand-in engine that gives fixed lines, and waits for `stop` where one says so.
    struct Script(VecDeque<String>);

    impl Running for Script {
        fn next_line(&mut self, _: Duration) -> io::Result<Next> {
            match self.0.front().map(String::as_str) {
                Some("await stop") => Ok(Next::Pending),
                Some("break") => Err(io::Error::from_raw_os_error(19)),
                _ => Ok(self.0.pop_front().map_or(Next::End, Next::Line)),
            }
        }

        fn stop(&mut self) -> io::Result<()> {
            self.0.retain(|line| line != "await stop");
            Ok(())
        }
    }

    /// Asks for a stop at the first progress line.
    fn gather(lines: &[&str]) -> Measured {
        let script = Script(lines.iter().map(|&line| line.to_owned()).collect());
        let stop = AtomicBool::new(false);
        Session::new(Box::new(script), Tester::User).gather(&stop, &mut |event| {
            stop.fetch_or(matches!(event, Event::Progress(_)), Ordering::Relaxed);
        })
    }

    fn errnos(measured: &Measured) -> Vec<&str> {
        measured
            .errors
            .iter()
            .map(|failure| failure.errno.as_str())
            .collect()
    }

    #[test]
    fn a_stopped_run_keeps_its_partial_result_and_histogram() {
        let measured = gather(&[
            "progress run=2 size=2 done=4 iters=1000 elapsed_ms=31",
            "await stop",
            "histogram run=2 size=2 ns=1210:3",
            "histogram run=2 size=2 ns=7950:1",
            &format!("{RESULT} partial=1"),
            "error stage=measure errno=EINTR run=2 msg=\"stopped\"",
        ]);
        let [result] = &measured.results[..] else {
            panic!("{measured:?}")
        };
        assert!(result.partial && measured.errors.is_empty());
        assert_eq!(result.engine, Tester::User);
        assert_eq!(
            Vec::from_iter(result.histogram_ns.iter()),
            [(1210, 3), (7950, 1)]
        );
    }

    #[test]
    fn results_before_a_failure_are_kept() {
        let measured = gather(&[RESULT, "novelty run=2 key=1", "break"]);
        assert_eq!(
            (measured.results.len(), errnos(&measured)),
            (1, vec!["ENODEV"])
        );
    }

    #[test]
    fn no_run_ends_in_silence() {
        assert_eq!(errnos(&gather(&[])), ["ENODATA"]);
        assert_eq!(
            errnos(&gather(&["progress size=2", "await stop"])),
            ["ECANCELED"]
        );
        assert_eq!(errnos(&gather(&["result size=two"])), ["EPROTO"]);
    }
}
