//! Carries a run's lines to whoever reads them, without ever making the run wait.

use std::fmt::Arguments;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

/// With this many lines unread, those that could come without end are dropped.
const BACKLOG: usize = 4096;

/// The run's end of the feed.
pub(crate) struct Feed {
    /// `None` follows the last line.
    lines: Sender<Option<String>>,
    unread: Arc<AtomicUsize>,
}

/// The reader's end.
pub(crate) struct Lines {
    lines: Receiver<Option<String>>,
    unread: Arc<AtomicUsize>,
}

pub(crate) fn feed() -> (Feed, Lines) {
    let ((sender, receiver), unread) = (mpsc::channel(), Arc::default());
    let feed = Feed {
        lines: sender,
        unread: Arc::clone(&unread),
    };
    (
        feed,
        Lines {
            lines: receiver,
            unread,
        },
    )
}

impl Lines {
    pub(crate) fn next(&self, wait: Duration) -> Result<String, RecvTimeoutError> {
        let line = self
            .lines
            .recv_timeout(wait)?
            .ok_or(RecvTimeoutError::Disconnected)?;
        self.unread.fetch_sub(1, Ordering::Relaxed);
        Ok(line)
    }
}

impl Feed {
    /// Adds a line. An `expendable` one is dropped if the reader lags.
    pub(crate) fn push(&self, line: Arguments<'_>, expendable: bool) {
        if !expendable || self.unread.load(Ordering::Relaxed) < BACKLOG {
            self.unread.fetch_add(1, Ordering::Relaxed);
            let _the_reader_may_have_left = self.lines.send(Some(line.to_string()));
        }
    }

    /// No more lines will come.
    pub(crate) fn close(&self) {
        let _the_reader_may_have_left = self.lines.send(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_reader_loses_progress_but_no_result() {
        let (feed, lines) = feed();
        (0..2 * BACKLOG).for_each(|_| feed.push(format_args!("progress"), true));
        feed.push(format_args!("result"), false);
        feed.close();
        let read = Vec::from_iter(std::iter::from_fn(|| lines.next(Duration::MAX).ok()));
        assert_eq!((read.len(), &*read[BACKLOG]), (BACKLOG + 1, "result"));
    }
}
