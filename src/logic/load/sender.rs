// SPDX-License-Identifier: GPL-2.0

//! Decides when a lane posts: as soon as it has room, or by the timetable.

use core::sync::atomic::{AtomicU64, Ordering};

use super::{
    bundle::{lane_at, Awaited, Outlook},
    Entry, Lane, Sums, Timetable, Traffic,
};
use crate::logic::{
    fault::Fault,
    link::LoadLink,
    measure::{Goal, SIGNAL, STRETCH},
    plan::Plan,
    units::MILLISECOND,
};

/// After this many overdue requests, it looks for answers again.
const BURST: u32 = 16;
/// A rate counts as kept if the requests took at most this part longer than their schedule.
const GRACE_SHARE: u64 = 20;
/// How often it shows other threads how far it has come.
const PUBLISHING: u64 = MILLISECOND;

/// What a [`Sender`] sends.
pub trait Work<L: LoadLink> {
    /// Deals with what has completed on a lane. Returns when room came free, or else `now`.
    fn collect(&mut self, lane: &mut Lane<'_, L>, now: u64) -> Result<u64, Fault>;
    /// Posts requests that were `due` then, within what is `left`. Returns how many; 0 without room.
    fn post(&mut self, lane: &mut Lane<'_, L>, due: u64, left: Goal) -> Result<u64, Fault>;
    /// Whether a lane has requests under way.
    fn is_busy(&self, lane: &Lane<'_, L>) -> bool;
    /// The loop has come round `now`.
    #[inline(always)]
    fn tick(&mut self, _link: &L, _now: u64) {}
    /// The thread has slept this long by its own choice.
    fn excuse(&mut self, _nap: u64) {}
    /// Whether the peer's CPU sees nothing of them.
    fn is_unseen(&self) -> bool;
    /// What a wait is for, while it `is_sending` or afterwards.
    fn awaited(&self, is_sending: bool) -> Awaited;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Until the peer's first message.
    Held,
    Ready,
    Sending,
    Over,
}

/// One pass of a thread's requests.
pub struct Sender<'a, W> {
    /// What it sends.
    pub work: W,
    goal: Goal,
    /// Those of every thread.
    rounds_of_all: u64,
    began: u64,
    timetable: Option<Timetable<'a>>,
    phase: Phase,
    sent: u64,
    busy_lanes: u32,
    /// The end of the last sleep that went on past a request's time, and how many were that late.
    awake_since: u64,
    woke_late: u64,
    has_left_unsent: bool,
    next_heartbeat: u64,
    /// Whether a heartbeat needs a lane with nothing under way.
    drains_for_heartbeats: bool,
    /// Where other threads see `sent`, how much of it is there, and when more is due.
    shown: Option<(&'a AtomicU64, u64, u64)>,
}

impl<'a, W> Sender<'a, W> {
    /// Sends until `goal`, which counts from `began`, once the client has sent anything. That one's clock
    /// starts only when all its threads are ready, and a send could overwrite `Ready` before it is read.
    pub fn of_server(work: W, goal: Goal, began: u64, drains_for_heartbeats: bool) -> Self {
        Self {
            work,
            goal,
            rounds_of_all: u64::MAX,
            began,
            timetable: None,
            phase: if goal.rounds == 0 {
                Phase::Over
            } else {
                Phase::Held
            },
            sent: 0,
            busy_lanes: 0,
            awake_since: 0,
            woke_late: 0,
            has_left_unsent: false,
            next_heartbeat: began.saturating_add(STRETCH),
            drains_for_heartbeats,
            shown: None,
        }
    }

    /// Sends its thread's part of `goal`, and adds to `shown` as it goes. `heap` is for a timetable.
    pub fn of_client(
        work: W,
        plan: &Plan,
        goal: Goal,
        began: u64,
        heap: &'a mut [Entry],
        shown: &'a AtomicU64,
    ) -> Self {
        let rounds = plan.share.part_of(goal.rounds);
        let usual = Self::of_server(work, Goal { rounds, ..goal }, began, false);
        Self {
            rounds_of_all: goal.rounds,
            timetable: Timetable::new(plan, heap),
            phase: Phase::Ready,
            // That may be the first message that the server sees.
            next_heartbeat: if plan.bidir {
                began
            } else {
                usual.next_heartbeat
            },
            shown: Some((shown, 0, 0)),
            ..usual
        }
    }

    /// What it came to, if its last request was delivered `busy` nanoseconds after the start.
    pub fn sums(&self, busy: u64) -> Sums {
        let next = self.timetable.as_ref().and_then(Timetable::first);
        let span = next.map_or(u64::MAX, |(_, due)| due.min(self.goal.time));
        let allowed = with_grace(span).saturating_add(MILLISECOND);
        Sums {
            sent: self.sent,
            busy,
            span,
            woke_late: self.woke_late,
            fell_behind: self.has_left_unsent || busy > allowed,
            ..Sums::NONE
        }
    }

    /// Returns whether the lane had room.
    #[inline(always)]
    fn post<L: LoadLink>(
        &mut self,
        lane: &mut Lane<'_, L>,
        due: u64,
        now: u64,
    ) -> Result<bool, Fault>
    where
        W: Work<L>,
    {
        if self.drains_for_heartbeats && now >= self.next_heartbeat {
            if self.work.is_busy(lane) {
                return Ok(false);
            }
            self.beat_if_due(lane, now)?;
        }
        let left = Goal {
            rounds: match self.timetable {
                Some(_) => 1,
                None => self.goal.rounds.saturating_sub(self.sent),
            },
            time: self
                .goal
                .time
                .saturating_sub(now.saturating_sub(self.began)),
        };
        let count = self.work.post(lane, due, left)?;
        if count == 0 {
            return Ok(false);
        }
        self.sent = self.sent.wrapping_add(count);
        self.beat_if_due(lane, now)?;
        lane.note_busy(self.work.is_busy(lane), &mut self.busy_lanes);
        Ok(true)
    }

    #[inline(always)]
    fn beat_if_due<L: LoadLink>(&mut self, lane: &mut Lane<'_, L>, now: u64) -> Result<(), Fault>
    where
        W: Work<L>,
    {
        if now >= self.next_heartbeat && self.work.is_unseen() {
            self.next_heartbeat = now.saturating_add(STRETCH);
            lane.channel.post(SIGNAL)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn has_more(&self, now: u64) -> bool {
        self.sent < self.goal.rounds && now.saturating_sub(self.began) < self.goal.time
    }

    /// Fills the lanes in turn, so that a short pass uses them all.
    fn fill<L: LoadLink>(&mut self, lanes: &mut [Option<Lane<'_, L>>]) -> Result<(), Fault>
    where
        W: Work<L>,
    {
        let mut had_room = true;
        while core::mem::take(&mut had_room) {
            for lane in lanes.iter_mut().flatten() {
                let now = lane.channel.link.now();
                had_room |= self.has_more(now) && self.post(lane, now, now)?;
            }
        }
        Ok(())
    }

    /// Posts what is due. Returns when the next request is, if that is known.
    #[inline(always)]
    fn follow_timetable<L: LoadLink>(
        &mut self,
        lanes: &mut [Option<Lane<'_, L>>],
        now: u64,
    ) -> Result<Option<u64>, Fault>
    where
        W: Work<L>,
    {
        for _ in 0..BURST {
            let Some(table) = &self.timetable else {
                return Ok(None);
            };
            let next = table.first().filter(|&(_, due)| due < self.goal.time);
            let is_all_sent = self.sent >= self.goal.rounds || (next.is_none() && table.is_whole());
            if is_all_sent || now.saturating_sub(self.began) >= with_grace(self.goal.time) {
                (self.phase, self.has_left_unsent) = (Phase::Over, !is_all_sent);
                return Ok(None);
            }
            // The last requests are those of a lane that is behind, and no other takes them over.
            let is_own =
                |(entry, _): &(Entry, u64)| table.is_whole() || entry.is_among(self.rounds_of_all);
            let Some((entry, due)) = next.filter(is_own) else {
                return Ok(None);
            };
            let due = self.began.saturating_add(due);
            if due > now {
                return Ok(Some(due));
            }
            let lane = lane_at(lanes, entry.lane)?;
            let had_room = self.post(lane, due.max(self.awake_since), now)?;
            match &mut self.timetable {
                Some(table) if had_room => {
                    table.advance();
                    self.woke_late = self.woke_late.wrapping_add((due < self.awake_since).into());
                }
                Some(table) => {
                    table.remove();
                    lane.parked = Some(entry);
                }
                None => {}
            }
        }
        Ok(Some(now))
    }
}

fn with_grace(time: u64) -> u64 {
    time.saturating_add(time / GRACE_SHARE)
}

impl<L: LoadLink, W: Work<L>> Traffic<L> for Sender<'_, W> {
    #[inline(always)]
    fn collect(&mut self, lane: &mut Lane<'_, L>, now: u64) -> Result<(), Fault> {
        let now = self.work.collect(lane, now)?;
        match (self.phase, &mut self.timetable) {
            (Phase::Held, _)
                if lane.channel.data | lane.channel.signals != 0 || lane.channel.has_message() =>
            {
                self.phase = Phase::Ready;
            }
            (_, Some(table)) => lane
                .parked
                .take()
                .into_iter()
                .for_each(|it| table.insert(it)),
            (Phase::Sending, None) => while self.has_more(now) && self.post(lane, now, now)? {},
            _ => {}
        }
        lane.note_busy(self.work.is_busy(lane), &mut self.busy_lanes);
        Ok(())
    }

    #[inline(always)]
    fn advance(&mut self, lanes: &mut [Option<Lane<'_, L>>], now: u64) -> Result<Outlook, Fault> {
        let mut due = None;
        match (self.phase, self.timetable.is_some()) {
            (Phase::Ready | Phase::Sending, true) => {
                self.phase = Phase::Sending;
                due = self.follow_timetable(lanes, now)?;
            }
            (Phase::Ready, false) => {
                self.phase = Phase::Sending;
                self.fill(lanes)?;
                due = Some(now);
            }
            (Phase::Sending, false) if !self.has_more(now) => self.phase = Phase::Over,
            _ => {}
        }
        self.work.tick(&lane_at(lanes, 0)?.channel.link, now);
        if let Some((total, shown, _)) = self.shown.filter(|shown| now >= shown.2) {
            total.fetch_add(self.sent.wrapping_sub(shown), Ordering::Relaxed);
            self.shown = Some((total, self.sent, now.saturating_add(PUBLISHING)));
        }
        let is_whole = self.timetable.as_ref().is_some_and(Timetable::is_whole);
        let is_sending = self.phase == Phase::Sending;
        Ok(Outlook {
            awaited: if is_sending && is_whole && self.busy_lanes == 0 {
                Awaited::Nothing
            } else {
                self.work.awaited(is_sending)
            },
            due,
            is_done: self.phase == Phase::Over && self.busy_lanes == 0,
        })
    }

    /// A request that this thread has slept through counts from now. With a lane full, it is not the
    /// sleep that delays them.
    fn wake(&mut self, now: u64, nap: u64) {
        self.work.excuse(nap);
        let next = self.timetable.as_ref().filter(|it| it.is_whole());
        if next
            .and_then(Timetable::first)
            .is_some_and(|(_, due)| self.began.saturating_add(due) < now)
        {
            self.awake_since = now;
        }
    }
}
