// SPDX-License-Identifier: GPL-2.0

//! The native server: a listener, and a thread for each client.

use core::net::{IpAddr, Ipv6Addr, SocketAddr};

use super::{
    endpoint::{port_of, Path},
    network::{bind_fault, End},
    run::Run,
};
use crate::{
    logic::{
        fault::{During, Failure, Fault, Refusal, Stage},
        link::Setting,
        plan::Plan,
        server::{self, Gate, Ticket},
        units::MILLISECOND,
    },
    os::{
        memory::{Arc, Slots},
        thread::Thread,
    },
    rdma::{CmId, Listener, Request},
};

/// How often an idle server looks for finished clients, or for its device to come back.
const HOUSEKEEPING: u64 = 250 * MILLISECOND;

/// Serves client after client until the run is stopped.
pub(super) fn serve(run: &Arc<Run>) -> Result<(), Failure> {
    let address = SocketAddr::new(
        run.options
            .server_ip
            .unwrap_or(Ipv6Addr::UNSPECIFIED.into()),
        run.options.port,
    );
    let mut clients = Clients {
        gate: Gate::default(),
        threads: Slots::new(),
    };
    let mut listener = Some(listen(run, run.options.server_ip).during(Stage::Listen)?);
    run.announce_listening(address);
    while !run.is_stopped() {
        match &mut listener {
            Some(lost) if lost.is_lost() => {
                listener = None;
                run.reporter().error(
                    Fault::DeviceRemoved.at(Stage::Listen),
                    run.options.server_ip,
                );
            }
            Some(listener) => listener
                .take_requests()
                .for_each(|request| clients.take(run, request)),
            None => {
                listener = listen(run, run.options.server_ip)
                    .ok()
                    .inspect(|_| run.announce_listening(address))
            }
        }
        clients.reap();
        run.bell.wait(HOUSEKEEPING);
    }
    Ok(())
}

/// Listens on `address`, or on all. Its news rings the run's bell.
pub(super) fn listen(run: &Run, address: Option<IpAddr>) -> Result<Listener, Fault> {
    let end = End::new(run, run.placement());
    if let Some(address) = address {
        end.device_at(address)?;
    }
    Listener::new(
        address,
        run.options.port,
        end.named_device()?.as_ref(),
        &run.bell,
    )
    .map_err(bind_fault)
}

/// Puts a request before `gate`, and tells the client if it is refused.
pub(super) fn admit(
    run: &Run,
    gate: &mut Gate,
    request: &mut Request,
    peer: IpAddr,
) -> Result<Ticket, Failure> {
    let (refusal, fault) = match port_of(&request.id, &run.host.client) {
        Ok((_, port)) => match gate.admit(&run.options, peer, &port, &request.private_data) {
            Ok(ticket) => return Ok(ticket),
            Err(refusal) => (refusal, Fault::Declined(refusal)),
        },
        Err(fault) => (Refusal::Failed(fault.errno()), fault),
    };
    let _dropping_the_id_rejects_too = request.id.reject(&refusal.encode());
    Err(fault.at(Stage::Connect))
}

/// Serves one admitted client on this thread.
pub(super) fn attend(end: End<'_>, id: CmId, peer: IpAddr, plan: Plan) -> Result<Setting, Failure> {
    server::serve(
        &mut Path::new(end, id, peer).during(Stage::Setup)?,
        plan,
        &end.run.options,
    )
}

struct Clients {
    gate: Gate,
    /// Dropping these waits for them. They see the run's stop flag.
    threads: Slots<(Thread, Ticket)>,
}

impl Clients {
    fn reap(&mut self) {
        while let Some((_thread, ticket)) = self.threads.take(|(thread, _)| thread.is_finished()) {
            self.gate.release(ticket);
        }
    }

    fn take(&mut self, run: &Arc<Run>, request: Request) {
        self.reap();
        if let (Some(peer), false) = (request.id.peer(), run.is_stopped()) {
            if let Err(failure) = self.start(run, request, peer) {
                run.reporter().client_error(failure, peer);
            }
        }
    }

    fn start(&mut self, run: &Arc<Run>, mut request: Request, peer: IpAddr) -> Result<(), Failure> {
        let slot = self
            .threads
            .vacancy()
            .map_err(Fault::from)
            .during(Stage::Setup)?;
        let ticket = admit(run, &mut self.gate, &mut request, peer)?;
        let (run, plan, id) = (run.clone(), ticket.plan, request.id);
        let body = move || match attend(End::new(&run, run.placement()), id, peer, plan) {
            Ok(setting) => run.reporter().served(&plan, &setting),
            Err(failure) => run.reporter().client_error(failure, peer),
        };
        match Thread::spawn(c"rdmalat-serve", body) {
            Ok(thread) => *slot = Some((thread, ticket)),
            Err(error) => {
                self.gate.release(ticket);
                return Err(Fault::from(error).at(Stage::Setup));
            }
        }
        Ok(())
    }
}
