// SPDX-License-Identifier: GPL-2.0

//! A run's thread, which plays the role that its options give it.

use core::net::{IpAddr, SocketAddr};

use super::{end::End, feed::Feed, host::Host, loopback, perftest, run::Run, server};
use crate::{
    logic::{
        fault::{Failure, Fault, Stage},
        options::{Options, Protocol, Role},
    },
    os::{self, memory::Arc, thread::Thread},
};

/// Dropping it stops the run, and waits for that.
pub(super) struct Running {
    pub(super) run: Arc<Run>,
    _thread: Thread,
}

impl Running {
    pub(super) fn start(
        host: &Arc<Host>,
        options: Options,
        watcher: Option<Arc<Feed>>,
    ) -> os::Result<Self> {
        let run = Run::new(host, options, watcher)?;
        let own = run.clone();
        Ok(Self {
            run,
            _thread: Thread::spawn(c"rdmalat", move || execute(&own))?,
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.run.stop();
    }
}

fn execute(run: &Arc<Run>) {
    let mut address = run.options.server_ip;
    let failure = play(run, &mut address).err();
    if let Some(failure) = failure {
        run.reporter().error(failure, address);
    }
    run.finish(failure.map(|failure| failure.fault.errno()));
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
