//! Follows one run: turns its lines into events, and passes a request to stop on to it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::options::Options;
use ib_rdma_lat::logic::record::Record;
use rdmalat_model::read::Assembler;
use rdmalat_model::{Allowance, Event, Failure, Measurement, Stage, Tester};

use crate::engine::{Engine, Next, RunHandle};

/// How often a waiting run looks whether it should stop.
const GLANCE: Duration = Duration::from_millis(100);
/// The same with probes, whose wake-ups are most of what watching many peers costs.
const SLOW_GLANCE: Duration = Duration::from_millis(1500);
/// How long a stopped run may take to give its last lines.
const GRACE: Duration = Duration::from_secs(30);

/// A run under way. Dropping it ends the run.
pub struct Session {
    /// `None` once the run is over.
    handle: Option<Box<dyn RunHandle>>,
    tester: Tester,
    assembler: Assembler,
    stopped: Option<Instant>,
    glance: Duration,
    has_had_spike: bool,
}

impl Session {
    pub(crate) fn new(handle: Box<dyn RunHandle>, tester: Tester) -> Self {
        Self {
            handle: Some(handle),
            tester,
            assembler: Assembler::default(),
            stopped: None,
            glance: GLANCE,
            has_had_spike: false,
        }
    }

    /// The same, but slower to stop if it `has_probes`.
    pub(crate) fn sparing(self, has_probes: bool) -> Self {
        let glance = if has_probes { SLOW_GLANCE } else { GLANCE };
        Self { glance, ..self }
    }

    /// The next event, or `None` at the end. Once `stop` is set the run ends early, and what it
    /// measured so far still comes as events.
    pub fn follow(&mut self, stop: &AtomicBool) -> Option<Event> {
        let handle = self.handle.as_mut()?;
        if stop.load(Ordering::Relaxed) && self.stopped.is_none() {
            self.stopped = Some(Instant::now());
            // A run that has just ended refuses this; one that ignores it is closed after GRACE.
            let _ = handle.stop();
        }
        let is_overdue = self.stopped.is_some_and(|since| since.elapsed() > GRACE);
        let wait = if self.has_had_spike {
            Duration::ZERO
        } else {
            self.glance
        };
        let failure = match handle.next_line(wait) {
            Ok(Next::Line(line)) => {
                let event = self.event(&line);
                self.has_had_spike |= matches!(event, Event::Spike(_));
                return Some(event);
            }
            // Woken by each spike's line, this thread could take a CPU that measures, and so cause the next.
            Ok(Next::Pending) if std::mem::take(&mut self.has_had_spike) => {
                std::thread::sleep(GLANCE);
                return Some(Event::Idle);
            }
            Ok(Next::Pending) if !is_overdue => return Some(Event::Idle),
            Ok(Next::Pending) => Some(Failure::new(
                Stage::Teardown,
                Errno::ETIMEDOUT,
                "the run did not stop when asked",
            )),
            Ok(Next::End) => None,
            Err(error) => Some(Failure::of_call(
                Stage::Measure,
                "cannot follow the run",
                &error,
            )),
        };
        self.handle = None;
        failure.map(Event::Error)
    }

    fn event(&mut self, line: &str) -> Event {
        let record = Record::parse(line).context("the line is garbled");
        let mut event = record
            .and_then(|record| self.assembler.take(&record))
            .unwrap_or_else(|why| {
                let why = format!(
                    "{why}: {line:.200}; are rdmalat and the module from the same release?"
                );
                Event::Error(Failure::new(Stage::Measure, Errno::EPROTO, why))
            });
        if let Event::Result(result) = &mut event {
            result.engine = self.tester;
        }
        event
    }

    fn gather(mut self, stop: &AtomicBool, watch: &mut dyn FnMut(&Event)) -> Measured {
        let mut measured = Measured::default();
        while let Some(event) = self.follow(stop) {
            watch(&event);
            match event {
                Event::Result(result) => measured.results.push(*result),
                // A stop that was asked for is no failure.
                Event::Error(failure)
                    if self.stopped.is_some() && failure.errno == Errno::EINTR => {}
                // Without their runs' numbers, repeats that fail alike are equal.
                Event::Error(failure) => measured.errors.push(Failure {
                    details: Box::default(),
                    ..failure
                }),
                _ => {}
            }
        }
        if measured.results.is_empty() && measured.errors.is_empty() {
            measured.errors.push(match self.stopped {
                Some(_) => Failure::new(
                    Stage::Measure,
                    Errno::ECANCELED,
                    "the run was stopped before it had measured anything",
                ),
                None => Failure::new(
                    Stage::Measure,
                    Errno::ENODATA,
                    "the run ended without a result",
                ),
            });
        }
        measured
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

impl Measured {
    fn failed(failure: Failure) -> Self {
        Self {
            results: Vec::new(),
            errors: vec![failure],
        }
    }

    /// Adds what a later run gave.
    pub fn extend(&mut self, later: Self) {
        self.results.extend(later.results);
        self.errors.extend(later.errors);
    }
}

/// Runs `options` to the end, or until `stop` is set, and shows `watch` each event as it comes.
/// It keeps no interval and no spike, so its memory does not grow with time.
pub fn measure(
    engine: &Engine,
    options: &Options,
    stop: &AtomicBool,
    watch: &mut dyn FnMut(&Event),
) -> Measured {
    let session = engine.start(options);
    session.map_or_else(Measured::failed, |session| session.gather(stop, watch))
}

/// As [`measure`], but each result has its intervals and spikes, within `allowance`.
pub fn record(
    engine: &Engine,
    options: &Options,
    allowance: Allowance,
    stop: &AtomicBool,
    watch: &mut dyn FnMut(&Event),
) -> Measured {
    let session = engine.start(options);
    session.map_or_else(Measured::failed, |mut session| {
        session.assembler.record(allowance);
        session.gather(stop, watch)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::io;

    use rdmalat_model::Word;

    use super::*;

    const RESULT: &str =
        "result run=2 test=lat op=write size=2 iters=4 p50_us=1.302 stdev_us=0.221";

    /// A stand-in engine that gives fixed lines, and waits for `stop` where one says so.
    struct Script(VecDeque<String>);

    impl RunHandle for Script {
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

    fn errnos(measured: &Measured) -> Vec<Word<Errno>> {
        measured
            .errors
            .iter()
            .map(|failure| failure.errno.clone())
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
        assert_eq!(measured.results.len(), 1);
        assert_eq!(errnos(&measured), [Errno::ENODEV]);
    }

    #[test]
    fn no_run_ends_in_silence() {
        assert_eq!(errnos(&gather(&[])), [Errno::ENODATA]);
        assert_eq!(
            errnos(&gather(&["progress size=2", "await stop"])),
            [Errno::ECANCELED]
        );
        assert_eq!(errnos(&gather(&["result size=two"])), [Errno::EPROTO]);
    }
}
