// SPDX-License-Identifier: GPL-2.0

//! Runs the measuring loops stretch by stretch, and reports on them. Every protocol uses it.

use crate::logic::{
    channel::Channel,
    fault::Fault,
    link::Link,
    measure::{Goal, Latency, Round, Samples, Stream},
    options::{Length, Protocol, Test},
    report::{Conditions, Counters, Figures, Outcome, Reporter},
};

/// Measures one size on one connection.
pub struct Meter<'a, L> {
    /// The connection.
    pub channel: &'a mut Channel<L>,
    /// The test and its setting.
    pub conditions: &'a Conditions,
    /// Where the lines go.
    pub reporter: Reporter<'a>,
    /// The size, in bytes.
    pub size: u32,
    /// The rounds of the warm-up; `None` while that is still going on.
    pub warmup: Option<u64>,
}

impl<'a, L: Link> Meter<'a, L> {
    /// Starts on `size`. Reading the counters can take a firmware call, so it precedes the warm-up.
    pub fn new(
        channel: &'a mut Channel<L>,
        conditions: &'a Conditions,
        reporter: Reporter<'a>,
        size: u32,
    ) -> Self {
        channel.link.mark_counters();
        Self {
            channel,
            conditions,
            reporter,
            size,
            warmup: None,
        }
    }

    /// Only a native peer knows what a heartbeat is.
    fn sends_heartbeats(&self) -> bool {
        self.reporter.options.protocol == Protocol::Native
    }

    /// Runs `round` until `warmup`, then times it into `samples` until `goal`.
    pub fn time<R: Round<L> + ?Sized>(
        &mut self,
        round: &mut R,
        warmup: Goal,
        goal: Goal,
        samples: &mut Samples<'_>,
    ) -> Result<(), Fault> {
        self.time_until(warmup, round, samples)?;
        self.warmup = Some(samples.histogram.samples());
        self.time_until(goal, round, samples).inspect_err(|&fault| {
            self.report_partial(fault, samples.histogram.samples(), self.figures(samples))
        })
    }

    fn time_until<R: Round<L> + ?Sized>(
        &mut self,
        goal: Goal,
        round: &mut R,
        samples: &mut Samples<'_>,
    ) -> Result<(), Fault> {
        let plan = &self.conditions.plan;
        let mut latency = Latency::new(goal, plan.op.is_echoed());
        samples.clear();
        while !latency.is_done(samples) {
            if samples.elapsed != 0 {
                self.channel.link.check()?;
                if self.warmup.is_some() {
                    let latencies = (plan.test == Test::Lat).then_some(&samples.histogram);
                    self.reporter.progress(
                        self.size,
                        samples.histogram.samples(),
                        samples.elapsed,
                        latencies,
                    );
                }
                if self.sends_heartbeats() && !plan.op.is_echoed() {
                    self.channel.send_heartbeat()?;
                }
            }
            latency.stretch(self.channel, round, samples)?;
        }
        Ok(())
    }

    /// What timed rounds amount to. A checked bandwidth test is made of them too.
    pub fn figures<'s>(&self, samples: &'s Samples<'s>) -> Figures<'s> {
        match self.conditions.plan.test {
            Test::Lat => Figures::Latency(samples),
            Test::Bw => Figures::Bandwidth {
                messages: samples.histogram.samples(),
                elapsed: samples.elapsed,
            },
        }
    }

    /// Streams until `goal`, and waits for the last completion. Returns when it began.
    pub fn pour(&mut self, stream: &mut Stream, goal: Goal) -> Result<u64, Fault> {
        let began = self.channel.link.now();
        let poured = self
            .pour_from(began, stream, goal)
            .and_then(|()| stream.drain(self.channel));
        poured.map(|()| began).inspect_err(|&fault| {
            let messages = stream.sent.saturating_sub(self.channel.in_flight().into());
            self.report_partial(
                fault,
                messages,
                Figures::Bandwidth {
                    messages,
                    elapsed: self.since(began),
                },
            );
        })
    }

    fn pour_from(&mut self, began: u64, stream: &mut Stream, goal: Goal) -> Result<(), Fault> {
        while !stream.stretch(self.channel, goal, began, false)? {
            if self.sends_heartbeats() {
                stream.heartbeat(self.channel)?;
            }
            if self.warmup.is_some() {
                self.reporter
                    .progress(self.size, stream.sent, self.since(began), None);
            }
        }
        Ok(())
    }

    /// Nanoseconds since `began`.
    pub fn since(&self, began: u64) -> u64 {
        self.channel.link.now().saturating_sub(began)
    }

    /// Reports `done` rounds or messages, and a key that shows their effect at the peer.
    pub fn report(&mut self, done: u64, figures: Figures<'_>, effect: Option<(&'static str, u64)>) {
        self.emit(done, figures, effect, false);
    }

    /// A run that is stopped keeps what it has measured.
    fn report_partial(&mut self, fault: Fault, done: u64, figures: Figures<'_>) {
        if fault == Fault::Stopped && done != 0 && self.warmup.is_some() {
            self.emit(done, figures, None, true);
        }
    }

    #[inline(never)]
    fn emit(
        &mut self,
        done: u64,
        figures: Figures<'_>,
        effect: Option<(&'static str, u64)>,
        partial: bool,
    ) {
        self.reporter.result(&Outcome {
            conditions: self.conditions,
            size: self.size,
            iters: match self.reporter.options.length() {
                Length::Iters(iters) => iters,
                Length::Seconds(_) => done,
            },
            warmup: self.warmup.unwrap_or(0),
            figures,
            counters: Counters::since_mark(&mut self.channel.link),
            effect,
            partial,
        });
    }
}
