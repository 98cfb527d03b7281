// SPDX-License-Identifier: GPL-2.0

//! The native server: it admits clients within its limits, and gives each a thread.

mod gate;
mod session;

pub(super) use gate::Gate;
use gate::Ticket;
pub(super) use session::attend;

use super::{
    listening::Listening,
    platform::{ConnectRequest, ConnectionId, Port},
    Platform, Run, Worker,
};
use crate::logic::fault::{During, Failure, Fault, Refusal, Stage};

/// Serves client after client until the run is stopped.
#[inline(never)]
pub(super) fn serve<P: Platform>(run: &P::Shared<Run<P>>) -> Result<(), Failure> {
    let threads = run.platform.array(run.options.max_clients as usize);
    let mut clients = Clients::<P> {
        run,
        gate: Gate::default(),
        threads: threads.during(Stage::Setup)?,
    };
    let mut listening = Listening::start(Worker::new(run))?;
    while !run.is_stopped() {
        run.platform.check_namespace().during(Stage::Listen)?;
        listening.take_requests(|request| clients.take(request));
        clients.reap();
        listening.wait();
    }
    Ok(())
}

/// Puts a request before `gate`, and tells the client if it is refused.
pub(super) fn admit<P: Platform>(
    run: &Run<P>,
    gate: &mut Gate,
    request: &mut ConnectRequest<P::Id>,
) -> Result<Ticket, Failure> {
    let (refusal, fault) = match run.platform.port_of(&request.id) {
        Ok(port) => match gate.admit(
            &run.options,
            run.platform.memory(),
            request.peer,
            port.facts(),
            &request.private_data,
        ) {
            Ok(ticket) => return Ok(ticket),
            Err(refusal) => (refusal, Fault::Declined(refusal)),
        },
        Err(fault) => (Refusal::Failed(fault.errno()), fault),
    };
    request.id.reject(&refusal.encode());
    Err(fault.at(Stage::Connect))
}

struct Clients<'a, P: Platform> {
    run: &'a P::Shared<Run<P>>,
    gate: Gate,
    /// A place for each client that the gate can admit. Dropping the threads waits for them; they see
    /// the run's stop flag.
    threads: P::Array<Option<(P::Thread, Ticket)>>,
}

impl<P: Platform> Clients<'_, P> {
    fn reap(&mut self) {
        for place in self.threads.iter_mut() {
            if let Some((_thread, ticket)) = place.take_if(|(thread, _)| P::is_finished(thread)) {
                self.gate.release(ticket);
            }
        }
    }

    fn take(&mut self, request: ConnectRequest<P::Id>) {
        let peer = request.peer;
        self.reap();
        if !self.run.is_stopped() {
            if let Err(failure) = self.start(request) {
                self.run.report_client(failure, peer);
            }
        }
    }

    fn start(&mut self, mut request: ConnectRequest<P::Id>) -> Result<(), Failure> {
        let ticket = admit(self.run, &mut self.gate, &mut request)?;
        let (run, plan, peer) = (self.run.clone(), ticket.plan, request.peer);
        let body = move || match attend(Worker::new(&run), request, plan) {
            Ok(setting) => run.reporter().served(&plan, &setting),
            Err(failure) => run.report_client(failure, peer),
        };
        let full = Fault::Declined(Refusal::Clients(self.run.options.max_clients.into()));
        let place = self
            .threads
            .iter_mut()
            .find(|place| place.is_none())
            .ok_or(full);
        match place.and_then(|place| Ok((place, self.run.platform.spawn(c"rdmalat-serve", body)?)))
        {
            Ok((place, thread)) => *place = Some((thread, ticket)),
            Err(fault) => {
                self.gate.release(ticket);
                return Err(fault.at(Stage::Setup));
            }
        }
        Ok(())
    }
}
