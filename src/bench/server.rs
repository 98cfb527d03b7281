// SPDX-License-Identifier: GPL-2.0

//! The native server: a listener, and a thread for each client.

use core::net::IpAddr;

use super::{
    end::End,
    endpoint::{port_of, Path},
    listening::Listening,
    run::Run,
};
use crate::{
    logic::{
        fault::{During, Failure, Fault, Refusal, Stage},
        link::Setting,
        plan::Plan,
        server::{self, Gate, Ticket},
    },
    os::{
        memory::{Arc, Slots},
        thread::Thread,
    },
    rdma::{CmId, Request},
};

/// Serves client after client until the run is stopped.
pub(super) fn serve(run: &Arc<Run>) -> Result<(), Failure> {
    let mut clients = Clients {
        gate: Gate::default(),
        threads: Slots::new(),
    };
    let mut listening = Listening::start(run)?;
    while !run.is_stopped() {
        listening
            .take_requests()
            .for_each(|request| clients.take(run, request));
        clients.reap();
        listening.wait();
    }
    Ok(())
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
