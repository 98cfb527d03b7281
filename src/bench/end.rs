// SPDX-License-Identifier: GPL-2.0

//! One end of a run: its place, its clock and its waits.

use core::sync::atomic::{AtomicBool, Ordering};

use super::run::Run;
use crate::{
    logic::{
        fault::Fault,
        link::{Clock, Placement},
        units::{seconds, MILLISECOND},
    },
    os::{sync::Doorbell, time},
};

/// How often a wait for the connection manager looks whether it should give up.
const RECHECK: u64 = 20 * MILLISECOND;

/// What the thread at one end of a connection works with.
#[derive(Clone, Copy)]
pub(super) struct End<'a> {
    pub(super) run: &'a Run,
    pub(super) placement: Placement,
    /// False for a second connection of a thread that its first one pins.
    pub(super) pins: bool,
    /// Stops this end alone: a loopback's server, when its client is done.
    pub(super) dismissed: Option<&'a AtomicBool>,
}

impl<'a> End<'a> {
    pub(super) fn new(run: &'a Run, placement: Placement) -> Self {
        Self {
            run,
            placement,
            pins: true,
            dismissed: None,
        }
    }

    /// When a wait that starts now has lasted `timeout`.
    pub(super) fn deadline(&self) -> u64 {
        time::now().saturating_add(seconds(self.run.options.timeout))
    }

    /// Sleeps on `bell` until `look` finds something or fails, or the deadline or a stop comes.
    pub(super) fn await_event<T>(
        &self,
        bell: &Doorbell,
        deadline: u64,
        mut look: impl FnMut() -> Result<Option<T>, Fault>,
    ) -> Result<T, Fault> {
        loop {
            if let Some(found) = look()? {
                return Ok(found);
            }
            self.check()?;
            if time::now() >= deadline {
                return Err(Fault::Silent);
            }
            bell.wait(RECHECK);
        }
    }
}

impl Clock for End<'_> {
    fn now(&self) -> u64 {
        time::now()
    }

    fn sleep(&self, nanoseconds: u64) {
        self.run.bell.wait(nanoseconds);
    }

    fn check(&self) -> Result<(), Fault> {
        time::cond_resched();
        let dismissed = self
            .dismissed
            .is_some_and(|flag| flag.load(Ordering::Acquire));
        if dismissed || self.run.is_stopped() {
            Err(Fault::Stopped)
        } else {
            Ok(())
        }
    }
}
