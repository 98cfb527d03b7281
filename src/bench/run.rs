// SPDX-License-Identifier: GPL-2.0

//! One run: its thread, its stop flag and where its lines go.

use core::{
    fmt::Arguments,
    net::{IpAddr, SocketAddr},
    sync::atomic::{AtomicBool, AtomicI32, Ordering},
};

use super::{cpus::Placement, feed::Feed, host::Host, loopback, network::End, perftest, server};
use crate::{
    logic::{
        errno::Errno,
        fault::{Failure, Fault, Stage},
        options::{Options, Protocol, Role},
        report::{Audience, Output, Reporter},
    },
    os::{
        self, log,
        memory::{shared, Arc},
        net,
        sync::{Doorbell, Event},
        thread::Thread,
        time,
    },
};

/// What a run's threads share.
pub(super) struct Run {
    number: u64,
    role: Role,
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

/// A run on its thread. Dropping it stops the run, and waits for that.
pub(super) struct Running {
    run: Arc<Run>,
    _thread: Thread,
}

impl Running {
    /// `watcher` gets every line, and is closed at the run's end.
    pub(super) fn start(
        host: &Arc<Host>,
        options: Options,
        watcher: Option<Arc<Feed>>,
    ) -> os::Result<Self> {
        let run = shared(Run {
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
        })?;
        let own = run.clone();
        Ok(Self {
            run,
            _thread: Thread::spawn(c"rdmalat", move || execute(&own))?,
        })
    }

    pub(super) fn role(&self) -> Role {
        self.run.role
    }

    pub(super) fn options(&self) -> &Options {
        &self.run.options
    }

    /// Waits until the run listens or is over. A signal stops it.
    pub(super) fn settle(&self) -> Result<(), Errno> {
        if !self.run.settled.wait_interruptible() {
            return Err(Errno::EINTR);
        }
        match self.run.errno.load(Ordering::Acquire) {
            0 => Ok(()),
            errno => Err(Errno(errno)),
        }
    }

    pub(super) fn stop(&self) {
        self.run.stopped.store(true, Ordering::Release);
        self.run.bell.ring();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}

fn execute(run: &Arc<Run>) {
    let mut address = run.options.server_ip;
    if let Err(failure) = play(run, &mut address) {
        run.reporter().error(failure, address);
        run.errno.store(failure.fault.errno().0, Ordering::Release);
    }
    if let Some(watcher) = &run.watcher {
        watcher.close();
    }
    run.settled.announce();
}

/// Leaves in `address` the one that a failure is about.
fn play(run: &Arc<Run>, address: &mut Option<IpAddr>) -> Result<(), Failure> {
    if run.host.client.find(|_| true).is_none() {
        return Err(Fault::NoDevice.at(Stage::Device));
    }
    if run.options.protocol != Protocol::Native {
        return perftest::play(run, run.role);
    }
    match (run.role, *address) {
        (Role::Server, _) => server::serve(run),
        (Role::Client, Some(server)) => End::new(run, run.placement())
            .measure(SocketAddr::new(server, run.options.port), Role::Client),
        _ => loopback::measure(run, address),
    }
}

impl Run {
    pub(super) fn reporter(&self) -> Reporter<'_> {
        Reporter {
            run: self.number,
            options: &self.options,
            output: self,
        }
    }

    pub(super) fn placement(&self) -> Placement {
        Placement {
            cpu: self.options.cpu,
            shared: false,
        }
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Acquire)
    }

    /// Logs that the server listens, and lets its `insmod` return.
    pub(super) fn announce_listening(&self, address: SocketAddr) {
        self.reporter().listening(address);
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
