//! A node's run as one client of many, and when it measured.

use std::mem::replace;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::options::Options;
use rdmalat_measure::{Engine, measure};
use rdmalat_model::{Event, Failure, Measurement, Progress, Stage};
use serde_json::Value;

use crate::load::{Ran, Run};

/// How often a client that awaits its turn looks whether it should stop.
const GLANCE: Duration = Duration::from_millis(100);

/// A client that has heard the word to start.
pub struct Client<'a> {
    /// What measures.
    pub engine: &'a Engine,
    /// When it heard the word.
    pub heard: Instant,
    /// Ends its runs early.
    pub stop: &'a AtomicBool,
}

impl Client<'_> {
    /// Waits until `delay` after the word, then runs `traffic` and `probe` side by side.
    pub fn run(
        &self,
        delay: Duration,
        traffic: &Options,
        probe: Option<&Options>,
        watch: &mut dyn FnMut(&Event),
    ) -> Ran {
        while self.heard.elapsed() < delay && !self.stop.load(Ordering::Relaxed) {
            thread::sleep(GLANCE.min(delay.saturating_sub(self.heard.elapsed())));
            watch(&Event::Progress(Progress::default()));
        }
        thread::scope(|scope| {
            let probe = probe.map(|probe| scope.spawn(|| self.time(probe, &mut |_| {})));
            let traffic = self.time(traffic, watch);
            // The probe shows no progress of its own, so one that hangs counts as silence.
            let probe = probe.map(|probe| probe.join().unwrap_or_else(|_| Err(no_figures())));
            Ran { traffic, probe }
        })
    }

    fn time(&self, options: &Options, watch: &mut dyn FnMut(&Event)) -> Result<Run, Box<Failure>> {
        // Each line says how long the run has measured, and can only be late: the earliest start holds.
        let mut began = Duration::MAX;
        let mut done = 0;
        let mut measured = measure(self.engine, options, self.stop, &mut |event| {
            let so_far = match event {
                Event::Progress(progress) => Some(progress.elapsed),
                Event::Result(result) => elapsed(result),
                _ => None,
            };
            if let Some(so_far) = so_far {
                began = began.min(self.heard.elapsed().saturating_sub(so_far));
            }
            // A load tells of its progress even while its threads hang, which is no sign of life.
            if !matches!(event, Event::Progress(now) if replace(&mut done, now.done) == now.done) {
                watch(event);
            }
        });
        if let Some(error) = measured.errors.into_iter().next() {
            return Err(error.into());
        }
        let result = measured.results.pop();
        result
            .and_then(|result| summed_up(result, began))
            .ok_or_else(no_figures)
    }
}

fn no_figures() -> Box<Failure> {
    Failure::new(Stage::Measure, Errno::ENODATA, "the run gave no figures").into()
}

fn elapsed(result: &Measurement) -> Option<Duration> {
    Duration::try_from_secs_f64(result.details.get("elapsed_us")?.as_f64()? / 1e6).ok()
}

fn summed_up(result: Measurement, began: Duration) -> Option<Run> {
    let elapsed = elapsed(&result).filter(|elapsed| !elapsed.is_zero())?;
    let achieved = result.details.get("achieved_rate").and_then(Value::as_f64);
    let per_second = match achieved {
        Some(rate) => rate,
        None if result.is_latency() => result.samples() as f64 / elapsed.as_secs_f64(),
        None => result.messages_per_second()?,
    };
    Some(Run {
        began_us: began.as_micros().try_into().ok()?,
        elapsed_us: elapsed.as_micros().try_into().ok()?,
        per_second: (per_second > 0.0).then_some(per_second)?,
        rate_kept: result.number("rate_kept").map(|kept| kept != 0),
        measure: result.detail("measure"),
        histogram_ns: result.histogram_ns,
    })
}

#[cfg(test)]
mod tests {
    use ib_rdma_lat::logic::record::Record;
    use rdmalat_model::read::Assembler;

    use super::*;

    fn run(line: &str) -> Option<Run> {
        match Assembler::default()
            .take(&Record::parse(line).unwrap())
            .unwrap()
        {
            Event::Result(result) => summed_up(*result, Duration::from_millis(30)),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_result_gives_its_rate_and_its_times() {
        let line = "result test=lat size=64 samples=500 measure=response p50_us=2.000 \
            stdev_us=0.100 elapsed_us=2000000.000 rate_kept=0";
        let timed = run(line).unwrap();
        assert_eq!((timed.began_us, timed.elapsed_us), (30_000, 2_000_000));
        assert_eq!((timed.per_second, timed.rate_kept), (250.0, Some(false)));
        let paced = run(&format!("{line} achieved_rate=249.500")).unwrap();
        assert_eq!(paced.per_second, 249.5);
        let stream = "result test=bw size=1000000 gbit_s=0.004 msg_s=0";
        assert!(run(stream).is_none());
        assert_eq!(
            run(&format!("{stream} elapsed_us=9.000"))
                .unwrap()
                .per_second,
            0.5
        );
    }
}
