//! The native server: a listener, and a thread for each client.

use std::net::Ipv6Addr;
use std::sync::{Arc, Mutex};
use std::thread::{self, Scope};
use std::time::Duration;

use ib_rdma_lat::logic::fault::{During, Failure, Fault, Stage};
use ib_rdma_lat::logic::link::Endpoint;
use ib_rdma_lat::logic::listening::Listening;
use ib_rdma_lat::logic::options::Role;
use ib_rdma_lat::logic::plan::Plan;
use ib_rdma_lat::logic::server::{self, Gate, Ticket};

use crate::end::End;
use crate::endpoint::Path;
use crate::ffi::{Listener, Request, fault_of};
use crate::job::Job;
use crate::lock;

/// How often an idle server looks for a stop, and for new devices and addresses.
const HOUSEKEEPING: Duration = Duration::from_millis(250);

/// Serves client after client until the run is stopped.
pub(crate) fn serve(job: &Arc<Job>) -> Result<(), Failure> {
    let mut listening = Listener::new(job.library, job.options.port)
        .and_then(|listener| Listening::start(listener, job.reporter()))
        .during(Stage::Listen)?;
    let (gate, clock) = (Mutex::default(), End::new(job));
    let own = job
        .options
        .server_ip
        .unwrap_or(Ipv6Addr::UNSPECIFIED.into());
    thread::scope(|scope| {
        while !job.is_stopped() {
            match listening.listener.await_request(HOUSEKEEPING) {
                Ok(None) => {}
                Ok(Some(request)) => {
                    let peer = request.peer;
                    if let Err(failure) = start_client(scope, job, &gate, request) {
                        job.client_error(failure, peer);
                    }
                }
                Err(fault) => job.client_error(fault.at(Stage::Connect), own),
            }
            listening.maintain(&clock);
        }
    });
    Ok(())
}

fn start_client<'scope>(
    scope: &'scope Scope<'scope, '_>,
    job: &'scope Arc<Job>,
    gate: &'scope Mutex<Gate>,
    request: Request,
) -> Result<(), Failure> {
    let peer = request.peer;
    let (mut path, pass) = admit(End::new(job), gate, request)?;
    let attend = move || {
        let plan = pass.plan;
        let served = server::serve(&mut path, plan, &job.options);
        // Before the line, which tells whoever waits for it that there is room again.
        drop((path, pass));
        match served {
            Ok(setting) => job.reporter().served(&plan, &setting),
            Err(failure) => job.client_error(failure, peer),
        }
    };
    let spawned = thread::Builder::new()
        .name("rdmalat-serve".into())
        .spawn_scoped(scope, attend);
    spawned
        .map(drop)
        .map_err(|error| fault_of("pthread_create", &error).at(Stage::Setup))
}

/// A ticket that goes back to its gate when dropped.
pub(crate) struct Pass<'a> {
    pub(crate) plan: Plan,
    gate: &'a Mutex<Gate>,
    ticket: Option<Ticket>,
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            lock(self.gate).release(ticket);
        }
    }
}

/// Puts a request before `gate`, and tells the client if it is refused.
pub(crate) fn admit(
    end: End,
    gate: &Mutex<Gate>,
    request: Request,
) -> Result<(Path, Pass<'_>), Failure> {
    let (job, peer) = (Arc::clone(&end.job), request.peer);
    let mut path = Path::new(end, request.id, peer, Role::Server).during(Stage::Connect)?;
    let verdict = lock(gate).admit(&job.options, peer, path.port(), &request.private_data);
    let ticket = verdict.map_err(|refusal| {
        path.reject(&refusal.encode());
        Fault::Declined(refusal).at(Stage::Connect)
    })?;
    let pass = Pass {
        plan: ticket.plan,
        gate,
        ticket: Some(ticket),
    };
    Ok((path, pass))
}
