// SPDX-License-Identifier: GPL-2.0

//! Both ends of a test on one host, each on a thread of its own.

use core::{
    net::{IpAddr, SocketAddr},
    sync::atomic::{AtomicBool, Ordering},
};

use super::{end::End, listening::Ids, run::Run, server};
use crate::{
    logic::{
        fault::{During, Failure, Fault, Stage},
        link::Placement,
        listening::listen_on,
        loopback,
        options::Role,
        server::Gate,
    },
    os::thread,
    rdma::{Lease, Listener},
};

/// Measures through `address`, and chooses one if there is none.
pub(super) fn measure(run: &Run, address: &mut Option<IpAddr>) -> Result<(), Failure> {
    let scout = End::new(run, run.placement());
    let own = address
        .or(run.options.src_ip)
        .map_or_else(|| scout.own_address(), Ok)
        .during(Stage::Listen)?;
    *address = Some(own);
    let [for_client, for_server] = placements(run, &scout.device_at(own).during(Stage::Listen)?);
    let mut ids = Ids::new(run).during(Stage::Listen)?;
    listen_on(&mut ids, own, &run.options).during(Stage::Listen)?;
    let listener = ids.listener;

    let client_is_done = AtomicBool::new(false);
    let mut served = Ok(());
    let server_end = End {
        dismissed: Some(&client_is_done),
        ..End::new(run, for_server)
    };
    let measured = thread::beside(
        c"rdmalat-serve",
        || served = serve_one(server_end, listener, run.options.src_ip.unwrap_or(own)),
        || {
            let measured = End::new(run, for_client)
                .measure(SocketAddr::new(own, run.options.port), Role::Loopback);
            client_is_done.store(true, Ordering::Release);
            run.bell.ring();
            measured
        },
    );
    let measured = measured.map_err(Fault::from).during(Stage::Setup)?;
    loopback::outcome(measured, served)
}

fn placements(run: &Run, device: &Lease) -> [Placement; 2] {
    loopback::placements(&run.options, device.is_software(), |taken| {
        run.host.cpus.suggest(device.node(), taken)
    })
}

/// Serves the first request from `client`, and listens no longer than that takes to come.
fn serve_one(end: End<'_>, mut listener: Listener<'_>, client: IpAddr) -> Result<(), Failure> {
    let request = end.await_event(&end.run.bell, u64::MAX, || {
        if listener.close_if_lost() {
            return Err(Fault::DeviceRemoved);
        }
        Ok(listener
            .take_requests()
            .find(|request| request.id.peer() == Some(client)))
    });
    drop(listener);
    let mut request = request.during(Stage::Listen)?;
    let ticket = server::admit(end.run, &mut Gate::default(), &mut request, client)?;
    server::attend(end, request.id, client, ticket.plan).map(drop)
}
