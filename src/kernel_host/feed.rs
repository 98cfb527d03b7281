// SPDX-License-Identifier: GPL-2.0

//! A run's lines, waiting for the program that watches it.

use core::fmt::{self, Arguments, Write};

use crate::os::{
    self,
    memory::{append, shared, Arc, Vec},
    sync::{Mutex, Wakeup},
};

/// A reader this far behind gets no more of the lines that can go on without end.
const BACKLOG: usize = 256 << 10;

struct Pending {
    bytes: Vec<u8>,
    /// How many of them make whole lines. Half a result line could pass for other figures.
    whole: usize,
    /// How many of those have been read.
    read: usize,
    closed: bool,
    /// A line did not fit into memory. The reader gets this error in place of the rest.
    loss: Option<os::Error>,
}

pub(super) struct Feed {
    pending: Mutex<Pending>,
    pub(super) wakeup: Wakeup,
}

impl Write for Pending {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.loss = append(&mut self.bytes, text.as_bytes()).err();
        self.loss.map_or(Ok(()), |_| Err(fmt::Error))
    }
}

impl Feed {
    pub(super) fn new() -> os::Result<Arc<Self>> {
        let pending = Pending {
            bytes: Vec::new(),
            whole: 0,
            read: 0,
            closed: false,
            loss: None,
        };
        shared(Self {
            pending: Mutex::new(pending)?,
            wakeup: Wakeup::new()?,
        })
    }

    /// Adds a line. An `expendable` one is dropped if the reader lags.
    pub(super) fn push(&self, line: Arguments<'_>, expendable: bool) {
        self.pending.with(|pending| {
            let is_wanted = pending.loss.is_none() && !(expendable && pending.whole > BACKLOG);
            if is_wanted && writeln!(pending, "{line}").is_ok() {
                pending.whole = pending.bytes.len();
            }
        });
        self.wakeup.raise();
    }

    /// No more lines will come.
    pub(super) fn close(&self) {
        self.pending.with(|pending| pending.closed = true);
        self.wakeup.raise();
    }

    pub(super) fn is_readable(&self) -> bool {
        self.pending
            .with(|pending| pending.whole != 0 || pending.closed || pending.loss.is_some())
    }

    /// `Some(0)` is the end; `None` is nothing yet.
    pub(super) fn read(&self, buffer: &mut [u8]) -> os::Result<Option<usize>> {
        self.pending.with(|pending| {
            if pending.whole == 0 {
                return pending.loss.map_or(Ok(pending.closed.then_some(0)), Err);
            }
            let unread = pending
                .bytes
                .get(pending.read..pending.whole)
                .unwrap_or_default();
            let len = buffer
                .iter_mut()
                .zip(unread)
                .map(|(to, from)| *to = *from)
                .count();
            pending.read = pending.read.saturating_add(len);
            if pending.read >= pending.whole {
                (pending.bytes, pending.whole, pending.read) = (Vec::new(), 0, 0);
            }
            Ok(Some(len))
        })
    }
}
