//! Lets threads take turns: the one that is due first runs, and the clock jumps to that moment.

use std::{
    panic::{catch_unwind, AssertUnwindSafe},
    sync::MutexGuard,
    thread,
};

use ib_rdma_lat::logic::units::SECOND;

use super::{add, State, World};

/// No test takes this long on the virtual clock, unless something hangs.
const END_OF_TIME: u64 = 1000 * SECOND;

/// Wakes whoever sleeps on it. A ring while nobody does ends the next sleep.
#[derive(Clone, Copy, PartialEq)]
pub struct Bell(usize);

impl Bell {
    /// The test's own, rung for whatever it may be waiting for.
    pub const TEST: Self = Self(0);
    /// Rung when a thread ends.
    const EXIT: Self = Self(1);
}

struct Task {
    /// `None` once it has ended.
    due: Option<u64>,
    sleeps_on: Option<Bell>,
    /// Known once it has started.
    thread: Option<thread::Thread>,
}

pub struct Scheduler {
    pub now: u64,
    pub running: usize,
    tasks: Vec<Task>,
    rung: Vec<bool>,
    has_panicked: bool,
}

impl Default for Scheduler {
    fn default() -> Self {
        let test = Task {
            due: Some(0),
            sleeps_on: None,
            thread: None,
        };
        Self {
            now: 0,
            running: 0,
            tasks: vec![test],
            rung: vec![false; 2],
            has_panicked: false,
        }
    }
}

impl Scheduler {
    pub fn new_bell(&mut self) -> Bell {
        Bell(add(&mut self.rung, false))
    }

    pub fn ring(&mut self, bell: Bell) {
        self.rung[bell.0] = true;
        for task in self
            .tasks
            .iter_mut()
            .filter(|task| task.sleeps_on == Some(bell))
        {
            task.due = Some(self.now);
        }
    }

    fn pass_turn(&mut self) {
        let waiting = self
            .tasks
            .iter()
            .enumerate()
            .filter_map(|(index, task)| Some((task.due?, index)));
        (self.now, self.running) = waiting.min().unwrap();
        if self.now > END_OF_TIME {
            // Unwinding would only wait for the thread that hangs.
            eprintln!(
                "{:?} hangs",
                self.tasks[0].thread.as_ref().map(thread::Thread::name)
            );
            std::process::abort();
        }
        self.tasks[self.running]
            .thread
            .iter()
            .for_each(thread::Thread::unpark);
    }
}

impl World {
    pub fn now(&self) -> u64 {
        self.state().scheduler.now
    }

    /// Lets exactly this much time pass.
    pub fn pass(&self, nanoseconds: u64) {
        self.pause(None, nanoseconds);
    }

    /// Lets this much time pass, or less if `bell` rings.
    pub(super) fn pause(&self, bell: Option<Bell>, nanoseconds: u64) {
        let mut state = self.state();
        let scheduler = &mut state.scheduler;
        let is_rung = bell.is_some_and(|bell| scheduler.rung[bell.0]);
        let own = scheduler.running;
        scheduler.tasks[own].due =
            Some(scheduler.now + if is_rung { 1 } else { nanoseconds.max(1) });
        scheduler.tasks[own].sleeps_on = bell;
        scheduler.tasks[own]
            .thread
            .get_or_insert_with(thread::current);
        scheduler.pass_turn();
        let scheduler = &mut self.await_turn(state, own).scheduler;
        scheduler.tasks[own].sleeps_on = None;
        bell.inspect(|bell| scheduler.rung[bell.0] = false);
        assert!(
            own != 0 || !scheduler.has_panicked || thread::panicking(),
            "a thread has panicked"
        );
    }

    fn await_turn<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        task: usize,
    ) -> MutexGuard<'a, State> {
        while state.scheduler.running != task {
            drop(state);
            thread::park();
            state = self.state();
        }
        state
    }

    /// Lets time pass until `is_reached`, which must come within a minute.
    #[track_caller]
    pub fn await_state(&self, mut is_reached: impl FnMut() -> bool) {
        let deadline = self.now() + 60 * SECOND;
        while !is_reached() {
            assert!(self.now() < deadline, "it never came to that");
            self.pause(Some(Bell::TEST), SECOND / 10);
        }
    }

    /// A task that is due at once, and what its thread has to run.
    pub(super) fn new_task(&self, body: impl FnOnce() + Send) -> (usize, impl FnOnce() + Send) {
        let scheduler = &mut self.state().scheduler;
        let task = Task {
            due: Some(scheduler.now),
            sleeps_on: None,
            thread: None,
        };
        let (task, world) = (add(&mut scheduler.tasks, task), self.clone());
        (task, move || {
            let mut state = world.state();
            state.scheduler.tasks[task].thread = Some(thread::current());
            drop(world.await_turn(state, task));
            let has_panicked = catch_unwind(AssertUnwindSafe(body)).is_err();
            let scheduler = &mut world.state().scheduler;
            scheduler.has_panicked |= has_panicked;
            scheduler.tasks[task].due = None;
            scheduler.ring(Bell::EXIT);
            scheduler.pass_turn();
        })
    }

    pub(super) fn has_ended(&self, task: usize) -> bool {
        self.state().scheduler.tasks[task].due.is_none()
    }

    pub(super) fn join(&self, task: usize) {
        while !self.has_ended(task) {
            self.pause(Some(Bell::EXIT), SECOND);
        }
    }
}
