// SPDX-License-Identifier: GPL-2.0

//! Both ends of a test on one host, each on a thread of its own.

use core::{
    net::{IpAddr, SocketAddr},
    sync::atomic::{AtomicBool, Ordering},
};

use super::{
    client,
    cpus::{suggest, Placement},
    listening::Listening,
    platform::Listener,
    server::{self, Gate},
    Platform, Worker,
};
use crate::logic::{
    fault::{During, Failure, Fault, Stage},
    link::PortFacts,
    options::Poll,
};

/// Measures through `address`, and chooses one if there is none.
#[inline(never)]
pub(super) fn measure<P: Platform>(
    worker: Worker<'_, P>,
    address: &mut Option<IpAddr>,
) -> Result<(), Failure> {
    let (platform, options) = (worker.platform(), worker.options());
    let source = worker.source().during(Stage::Listen)?;
    let own = address.or(source).map_or_else(|| worker.own_address(), Ok);
    let own = *address.insert(own.during(Stage::Listen)?);
    let [client, server] = place(worker, &worker.port_at(own).during(Stage::Listen)?);
    let client_is_done = AtomicBool::new(false);
    let server = Worker {
        dismissed: Some(&client_is_done),
        ..server
    };
    let mut listening = Listening::new(server).during(Stage::Listen)?;
    listening.listen_on(own).during(Stage::Listen)?;

    let mut served = Ok(());
    let measured = platform.beside(
        c"rdmalat-serve",
        || served = serve_one(server, listening, source.unwrap_or(own)),
        || {
            let measured = client::measure(client, SocketAddr::new(own, options.port));
            client_is_done.store(true, Ordering::Release);
            platform.wake();
            measured
        },
    );
    // One line for one failure: that of the end which knows the cause.
    let knows_cause = |fault: Fault| !fault.is_peer_loss() && fault != Fault::Stopped;
    match (measured.during(Stage::Setup)?, served) {
        (Err(ours), Err(theirs)) if ours.fault.is_peer_loss() && knows_cause(theirs.fault) => {
            served
        }
        (measured, _) => measured,
    }
}

/// The client and the server, each with its CPU.
///
/// A software provider needs a CPU for its own workers more than the two ends need one each: they
/// take turns anyway.
fn place<'a, P: Platform>(worker: Worker<'a, P>, port: &PortFacts) -> [Worker<'a, P>; 2] {
    let (platform, options) = (worker.platform(), worker.options());
    let client = options
        .cpu
        .map_or_else(|| suggest(platform, port, None), |cpu| cpu.own);
    let server = match options.cpu.and_then(|cpu| cpu.loopback_server) {
        Some(cpu) => cpu,
        None if port.driver.is_software && options.poll != Poll::Spin => client,
        None => suggest(platform, port, Some(client)),
    };
    let shared = client == server;
    [client, server].map(|cpu| {
        worker.placed(Some(Placement {
            cpu: Some(cpu),
            shared,
        }))
    })
}

/// Serves the first request from `client`, and listens no longer than that takes to come.
fn serve_one<'a, P: Platform>(
    worker: Worker<'a, P>,
    mut listening: Listening<'a, P>,
    client: IpAddr,
) -> Result<(), Failure> {
    let request = worker.await_event(u64::MAX, |wait| {
        listening.listener.await_news(wait);
        if listening.listener.close_if_lost() {
            return Err(Fault::DeviceRemoved);
        }
        Ok(listening.take_first(|peer| peer == client))
    });
    drop(listening);
    let mut request = request.during(Stage::Listen)?;
    let ticket = server::admit(worker.run, &mut Gate::default(), &mut request)?;
    server::attend(worker, request, ticket.plan).map(drop)
}
