//! Carries a run's lines to whoever reads them, without ever making the run wait.

use std::fmt::Arguments;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ib_rdma_lat::logic::report::{Audience, Output, Throttle};

use crate::clock::now;

/// With this many lines unread, those that could come without end are dropped.
const BACKLOG: usize = 4096;

/// The run's end of the feed.
pub(crate) struct Feed {
    lines: Sender<String>,
    unread: Arc<AtomicUsize>,
    /// These lines are all the log that a server in user space has.
    throttle: Mutex<Throttle>,
}

/// The reader's end.
pub(crate) struct Lines {
    lines: Receiver<String>,
    unread: Arc<AtomicUsize>,
}

pub(crate) fn feed() -> (Feed, Lines) {
    let ((sender, receiver), unread) = (mpsc::channel(), Arc::default());
    let feed = Feed {
        lines: sender,
        unread: Arc::clone(&unread),
        throttle: Mutex::default(),
    };
    let lines = Lines {
        lines: receiver,
        unread,
    };
    (feed, lines)
}

impl Lines {
    pub(crate) fn next(&self, wait: Duration) -> Result<String, RecvTimeoutError> {
        let line = self.lines.recv_timeout(wait)?;
        self.unread.fetch_sub(1, Ordering::Relaxed);
        Ok(line)
    }
}

impl Output for Feed {
    fn emit(&self, audience: Audience, line: Arguments<'_>) {
        let is_behind = self.unread.load(Ordering::Relaxed) >= BACKLOG;
        let line = match audience {
            Audience::Progress | Audience::LogThrottled if is_behind => return,
            Audience::LogThrottled => match crate::lock(&self.throttle).admit(now()) {
                None => return,
                Some(0) => line.to_string(),
                Some(count) => format!("{line} suppressed={count}"),
            },
            _ => line.to_string(),
        };
        self.unread.fetch_add(1, Ordering::Relaxed);
        let _the_reader_may_have_left = self.lines.send(line);
    }

    fn is_watched(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a reader that was away finds after `count` lines for `audience`, and then a result.
    fn after_a_flood(audience: Audience, count: usize) -> Vec<String> {
        let (feed, lines) = feed();
        (0..count).for_each(|_| feed.emit(audience, format_args!("flood")));
        feed.emit(Audience::Log, format_args!("result"));
        std::iter::from_fn(|| lines.next(Duration::ZERO).ok()).collect()
    }

    #[test]
    fn a_slow_reader_loses_progress_but_no_result() {
        let lines = after_a_flood(Audience::Progress, 2 * BACKLOG);
        assert_eq!((lines.len(), &*lines[BACKLOG]), (BACKLOG + 1, "result"));
    }

    #[test]
    fn peers_cannot_flood_the_output() {
        // One more line passes for each second that this takes.
        let lines = after_a_flood(Audience::LogThrottled, 1000);
        assert!((33..500).contains(&lines.len()), "{}", lines.len());
    }
}
