// SPDX-License-Identifier: GPL-2.0

//! The loop of a bandwidth test.
//!
//! Messages that take a receive go by credit: iWARP ends a connection when none is posted, UD
//! drops the message, and InfiniBand backs off for milliseconds.

use super::{transfer, Goal, SIGNAL, STRETCH};
use crate::logic::{
    channel::Channel,
    fault::Fault,
    link::{Link, Remote, WorkRequest},
    plan::Plan,
};

/// One size's messages in one direction, and the credits for those coming the other way.
pub struct Stream {
    request: WorkRequest,
    depth: u32,
    batch: u64,
    /// Zero for operations that need no credit.
    window: u64,
    /// A heartbeat may queue behind a full depth of messages, so it gets this many timeouts.
    timeouts: u64,
    /// Messages posted so far.
    pub sent: u64,
    credited: u64,
}

impl Stream {
    /// A stream of `size`-byte messages. The channel's counts must start from zero.
    pub fn new(plan: &Plan, size: u32, remote: Remote) -> Self {
        Self {
            request: transfer(plan.op, size, remote),
            depth: plan.depth.into(),
            batch: plan.batch(size).into(),
            window: plan.credit_window().into(),
            timeouts: (u64::from(size).saturating_mul(plan.depth.into()) >> 25).clamp(1, 32),
            sent: 0,
            credited: 0,
        }
    }

    /// Posts for one stretch. Returns whether the last message of `goal` is posted, and signalled.
    ///
    /// The goal counts messages since `new`, and time since `began`. A control message ends the
    /// stream too, when `until_message` is set.
    #[inline(never)]
    pub fn stretch<L: Link>(
        &mut self,
        channel: &mut Channel<L>,
        goal: Goal,
        began: u64,
        until_message: bool,
    ) -> Result<bool, Fault> {
        // A wait for room lasts one batch, and at least three more are queued behind that.
        let has_slack = self.window == 0 && self.depth >= 4;
        channel.with_slack(has_slack, |channel| {
            self.post(channel, goal, began, until_message)
        })
    }

    fn post<L: Link>(
        &mut self,
        channel: &mut Channel<L>,
        goal: Goal,
        began: u64,
        until_message: bool,
    ) -> Result<bool, Fault> {
        let end = began.saturating_add(goal.time);
        let mut now = channel.link.now();
        let until = now.saturating_add(STRETCH);
        while now < until {
            channel.wait(|channel| {
                if !self.has_room(channel) {
                    self.give_credit(channel)?;
                }
                Ok(self.has_room(channel))
            })?;
            self.sent = self.sent.wrapping_add(1);
            if self.sent >= goal.rounds || now >= end || (until_message && channel.has_message()) {
                return channel.post_signalled(self.request).map(|()| true);
            }
            channel.post(self.request)?;
            if self.sent.checked_rem(self.batch) == Some(0) {
                now = channel.link.now();
            }
        }
        Ok(false)
    }

    /// Waits until every message posted has completed. The timeout starts anew with each batch.
    pub fn drain<L: Link>(&mut self, channel: &mut Channel<L>) -> Result<(), Fault> {
        self.absorb(channel, |channel| channel.pending() == 0)
    }

    /// Tells a peer that sees nothing of the stream that it goes on, without draining the queue.
    pub fn heartbeat<L: Link>(&self, channel: &mut Channel<L>) -> Result<(), Fault> {
        if self.window == 0 {
            channel.post(SIGNAL)
        } else {
            Ok(())
        }
    }

    /// Waits for the peer's next control message, while its own stream may still be running.
    pub fn await_message<L: Link>(&mut self, channel: &mut Channel<L>) -> Result<(), Fault> {
        if self.window == 0 {
            channel.await_message_with_heartbeats(self.timeouts)
        } else {
            self.absorb(channel, Channel::has_message)
        }
    }

    #[inline(always)]
    fn has_room<L: Link>(&self, channel: &Channel<L>) -> bool {
        let allowed = channel
            .signals
            .saturating_mul(self.batch)
            .saturating_add(self.window);
        channel.in_flight() < self.depth && (self.window == 0 || self.sent < allowed)
    }

    /// Takes the peer's messages in, and credits them, until `reached`.
    pub fn absorb<L: Link>(
        &mut self,
        channel: &mut Channel<L>,
        reached: impl Fn(&Channel<L>) -> bool,
    ) -> Result<(), Fault> {
        while !reached(channel) {
            let before = (channel.data, channel.pending());
            channel.wait(|channel| {
                self.give_credit(channel)?;
                Ok(reached(channel) || (channel.data, channel.pending()) != before)
            })?;
        }
        Ok(())
    }

    fn give_credit<L: Link>(&mut self, channel: &mut Channel<L>) -> Result<(), Fault> {
        channel.poll()?;
        let replenished = channel.data;
        channel.replenish()?;
        while self.window != 0 && replenished.saturating_sub(self.credited) >= self.batch {
            channel.post(SIGNAL)?;
            self.credited = self.credited.wrapping_add(self.batch);
        }
        Ok(())
    }
}
