// SPDX-License-Identifier: GPL-2.0

//! What one run's threads share: its options, its stop flag and where its lines go.

use core::{
    fmt::Arguments,
    sync::atomic::{AtomicBool, AtomicI32, Ordering},
};

use super::{feed::Feed, host::Host};
use crate::{
    logic::{
        errno::Errno,
        link::Placement,
        options::{Options, Role},
        report::{Audience, Output, Reporter},
    },
    os::{
        self, log,
        memory::{shared, Arc},
        net,
        sync::{Doorbell, Event},
        time,
    },
};

pub(super) struct Run {
    number: u64,
    pub(super) role: Role,
    pub(super) options: Options,
    pub(super) host: Arc<Host>,
    /// Wakes the run's own thread, for a stop or a listener's news.
    pub(super) bell: Doorbell,
    stopped: AtomicBool,
    /// The run listens, or is over.
    settled: Event,
    /// Zero unless the run has failed.
    errno: AtomicI32,
    watcher: Option<Arc<Feed>>,
}

impl Run {
    /// `watcher` gets every line, and is closed at the run's end.
    pub(super) fn new(
        host: &Arc<Host>,
        options: Options,
        watcher: Option<Arc<Feed>>,
    ) -> os::Result<Arc<Self>> {
        shared(Self {
            number: host.next_run(),
            role: options
                .role_given(net::is_local)
                .ok_or(os::Error::invalid("choosing a role"))?,
            options,
            host: host.clone(),
            bell: Doorbell::new()?,
            stopped: AtomicBool::new(false),
            settled: Event::new()?,
            errno: AtomicI32::new(0),
            watcher,
        })
    }

    /// Waits until the run listens or is over, or a signal comes.
    pub(super) fn settle(&self) -> Result<(), Errno> {
        if !self.settled.wait_interruptible() {
            return Err(Errno::EINTR);
        }
        match self.errno.load(Ordering::Acquire) {
            0 => Ok(()),
            errno => Err(Errno(errno)),
        }
    }

    pub(super) fn stop(&self) {
        self.stopped.store(true, Ordering::Release);
        self.bell.ring();
    }

    /// The run's last line is out.
    pub(super) fn finish(&self, failure: Option<Errno>) {
        self.errno
            .store(failure.map_or(0, |errno| errno.0), Ordering::Release);
        if let Some(watcher) = &self.watcher {
            watcher.close();
        }
        self.settled.announce();
    }

    pub(super) fn reporter(&self) -> Reporter<'_> {
        Reporter {
            run: self.number,
            options: &self.options,
            output: self,
        }
    }

    pub(super) fn placement(&self) -> Placement {
        Placement {
            cpu: self.options.cpu.map(|cpu| cpu.own),
            shared: false,
        }
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Acquire)
    }

    /// Lets a server's `insmod` return.
    pub(super) fn announce_ready(&self) {
        self.settled.announce();
    }
}

impl Output for Run {
    fn emit(&self, audience: Audience, line: Arguments<'_>) {
        match audience {
            Audience::Log => log::info(line),
            Audience::LogError => log::error(line),
            Audience::LogThrottled => match self
                .host
                .throttle
                .with(|throttle| throttle.admit(time::now()))
            {
                Some(0) => log::info(line),
                Some(count) => log::info(format_args!("{line} suppressed={count}")),
                None => {}
            },
            Audience::Watcher | Audience::Progress => {}
        }
        if let Some(watcher) = &self.watcher {
            watcher.push(
                line,
                matches!(audience, Audience::Progress | Audience::LogThrottled),
            );
        }
    }

    fn is_watched(&self) -> bool {
        self.watcher.is_some()
    }
}
