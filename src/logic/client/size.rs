// SPDX-License-Identifier: GPL-2.0

//! The client's side of one size: begin, warm up, measure, end, report.

use crate::logic::{
    channel::{Channel, OUT_OF_TURN},
    fault::Fault,
    link::{Connection, Remote},
    measure::{
        Announced, CheckedEcho, CheckedFetch, Fetch, Goal, Latency, PolledWrite, Registration,
        Round, Samples, Stream,
    },
    options::{Length, Op, QpKind, Test},
    report::{Conditions, Counters, Figures, Outcome, Reporter},
    units::MILLISECOND,
    wire::{Message, Tally},
};

/// Enough to fill the caches on the path, and never long enough to be noticed.
const DEFAULT_WARMUP: Goal = Goal {
    rounds: 100,
    time: 100 * MILLISECOND,
};

pub(super) struct Session<'a, C> {
    pub(super) channel: &'a mut Channel<C>,
    pub(super) conditions: &'a Conditions,
    pub(super) reporter: Reporter<'a>,
    pub(super) remote: Remote,
    /// The value of the word that atomics work on.
    pub(super) atomics: u64,
}

/// One pass of a stream, from `Begin` to `Ended`.
struct Pass {
    sent: u64,
    elapsed: u64,
    tally: Tally,
}

impl<C: Connection> Session<'_, C> {
    pub(super) fn measure(&mut self, size: u32, samples: &mut Samples<'_>) -> Result<(), Fault> {
        let plan = self.conditions.plan;
        if plan.streams() {
            return self.stream(size);
        }
        let (op, remote, count) = (plan.op, self.remote, self.atomics);
        let (peers_marker, own_marker) = self.begin(size, 0)?;
        match op {
            _ if plan.verify && op.is_echoed() => {
                self.time::<dyn Round<C>>(size, &mut CheckedEcho::new(op, size, remote), samples)
            }
            _ if plan.verify => self.time::<dyn Round<C>>(
                size,
                &mut CheckedFetch::new(op, size, remote, count),
                samples,
            ),
            Op::Write if !plan.notify => self.time(
                size,
                &mut PolledWrite::new(size, remote, peers_marker, own_marker),
                samples,
            ),
            Op::Write | Op::WriteImm | Op::Send => {
                self.time(size, &mut Announced::new(op, size, remote), samples)
            }
            Op::Read | Op::FetchAdd | Op::CmpSwap => {
                self.time(size, &mut Fetch::new(op, size, remote, count), samples)
            }
            Op::Reg => self.time(size, &mut Registration::new(size), samples),
        }
    }

    /// Returns what the peer's marker byte and our own hold.
    fn begin(&mut self, size: u32, messages: u64) -> Result<(u8, u8), Fault> {
        let channel = &mut *self.channel;
        let marker = channel.begin_size(&self.conditions.plan, size)?;
        channel.send(Message::Begin {
            size,
            marker,
            messages,
        })?;
        match channel.receive()? {
            Message::Ready(peers_marker) => Ok((peers_marker, marker)),
            _ => Err(OUT_OF_TURN),
        }
    }

    fn ended(&mut self) -> Result<Tally, Fault> {
        match self.channel.receive()? {
            Message::Ended(tally) => Ok(tally),
            _ => Err(OUT_OF_TURN),
        }
    }

    fn warmup(&self) -> Goal {
        let options = self.reporter.options;
        options.warmup.map_or(
            if options.verify {
                Goal::rounds(0)
            } else {
                DEFAULT_WARMUP
            },
            Goal::rounds,
        )
    }

    fn time<R: Round<C> + ?Sized>(
        &mut self,
        size: u32,
        round: &mut R,
        samples: &mut Samples<'_>,
    ) -> Result<(), Fault> {
        // Reading counters can take a firmware call, which would undo the warm-up.
        self.channel.link.mark_counters();
        self.time_until(self.warmup(), None, round, samples)?;
        let warmup = samples.histogram.samples();
        let timed = self.time_until(
            self.reporter.options.length.into(),
            Some(size),
            round,
            samples,
        );
        let done = samples.histogram.samples();
        let figures = match self.conditions.plan.test {
            Test::Lat => Figures::Latency(samples),
            Test::Bw => Figures::Bandwidth {
                messages: done,
                elapsed: samples.elapsed,
            },
        };
        if let Err(fault) = timed {
            return Err(self.report_partial(fault, size, warmup, done, figures));
        }
        self.channel.send(Message::End)?;
        self.atomics = self.ended()?.atomic;
        let effect = self
            .conditions
            .plan
            .op
            .is_atomic()
            .then_some(("atomic_final", self.atomics));
        self.report(size, warmup, done, figures, effect, false);
        Ok(())
    }

    /// Gives progress for the size in `shown`.
    fn time_until<R: Round<C> + ?Sized>(
        &mut self,
        goal: Goal,
        shown: Option<u32>,
        round: &mut R,
        samples: &mut Samples<'_>,
    ) -> Result<(), Fault> {
        let plan = &self.conditions.plan;
        let mut latency = Latency::new(goal, plan.op.is_echoed());
        samples.clear();
        while !latency.is_done(samples) {
            if samples.elapsed != 0 {
                self.channel.link.check()?;
                if let Some(size) = shown {
                    let latencies = (plan.test == Test::Lat).then_some(&samples.histogram);
                    self.reporter.progress(
                        size,
                        samples.histogram.samples(),
                        samples.elapsed,
                        latencies,
                    );
                }
                if !plan.op.is_echoed() {
                    self.channel.send_heartbeat()?;
                }
            }
            latency.stretch(self.channel, round, samples)?;
        }
        Ok(())
    }

    fn stream(&mut self, size: u32) -> Result<(), Fault> {
        let plan = self.conditions.plan;
        self.channel.link.mark_counters();
        // A queue of large messages takes seconds to drain, and has no cache to warm.
        let by_size = Goal::rounds(u64::from(plan.batch(size)));
        let warmup = match self.reporter.options.warmup.map_or(by_size, Goal::rounds) {
            Goal { rounds: 0, .. } => 0,
            goal => self.pass(size, goal, None)?.sent,
        };
        let Pass {
            sent,
            elapsed,
            tally,
        } = self.pass(size, self.reporter.options.length.into(), Some(warmup))?;
        let counted = plan.op.takes_receive();
        let arrived = if counted {
            tally.received.min(sent).saturating_add(self.channel.data)
        } else {
            sent.saturating_add(tally.sent)
        };
        let effect = counted.then_some(("received", tally.received));
        self.report(
            size,
            warmup,
            sent,
            Figures::Bandwidth {
                messages: arrived,
                elapsed,
            },
            effect,
            false,
        );
        Ok(())
    }

    /// Streams until `goal`. The pass after a warm-up of `measured_after` messages is the one shown.
    fn pass(&mut self, size: u32, goal: Goal, measured_after: Option<u64>) -> Result<Pass, Fault> {
        let Conditions { plan, setting, .. } = self.conditions;
        self.begin(size, goal.rounds)?;
        let mut stream = Stream::new(plan, size, self.remote);
        let began = self.channel.link.now();
        let since = |channel: &Channel<C>| channel.link.now().saturating_sub(began);
        loop {
            match stream.stretch(self.channel, goal, began, false) {
                Ok(true) => break,
                Ok(false) => stream.heartbeat(self.channel)?,
                Err(fault) => {
                    let messages = stream.sent.saturating_sub(self.channel.in_flight().into());
                    let figures = Figures::Bandwidth {
                        messages,
                        elapsed: since(self.channel),
                    };
                    return Err(measured_after.map_or(fault, |warmup| {
                        self.report_partial(fault, size, warmup, messages, figures)
                    }));
                }
            }
            if measured_after.is_some() {
                self.reporter
                    .progress(size, stream.sent, since(self.channel), None);
            }
        }
        stream.drain(self.channel)?;
        let completed = since(self.channel);
        self.channel.send(Message::End)?;
        stream.await_message(self.channel)?;
        let tally = self.ended()?;
        // Only an RC completion on InfiniBand or RoCE, or a read's, says that the data has arrived.
        let completion_is_arrival =
            plan.op == Op::Read || (plan.qp == QpKind::Rc && !setting.port.iwarp);
        let elapsed = if completion_is_arrival && !plan.bidir {
            completed
        } else {
            since(self.channel)
        };
        Ok(Pass {
            sent: stream.sent,
            elapsed,
            tally,
        })
    }

    /// A run that is stopped keeps what it has measured. Returns `fault`.
    fn report_partial(
        &mut self,
        fault: Fault,
        size: u32,
        warmup: u64,
        done: u64,
        figures: Figures<'_>,
    ) -> Fault {
        if fault == Fault::Stopped && done != 0 {
            self.report(size, warmup, done, figures, None, true);
        }
        fault
    }

    #[inline(never)]
    fn report(
        &mut self,
        size: u32,
        warmup: u64,
        done: u64,
        figures: Figures<'_>,
        effect: Option<(&'static str, u64)>,
        partial: bool,
    ) {
        let iters = match self.reporter.options.length {
            Length::Iters(iters) => iters,
            Length::Seconds(_) => done,
        };
        let counters = Counters::since_mark(&mut self.channel.link);
        self.reporter.result(&Outcome {
            conditions: self.conditions,
            size,
            iters,
            warmup,
            figures,
            counters,
            effect,
            partial,
        });
    }
}
