//! Both ends of a test on one host, each on a thread of its own.

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread;

use ib_rdma_lat::logic::fault::{During, Failure, Fault, Stage};
use ib_rdma_lat::logic::link::Clock;
use ib_rdma_lat::logic::listening::{Listener as _, listen_on};
use ib_rdma_lat::logic::loopback;
use ib_rdma_lat::logic::options::Role;
use ib_rdma_lat::logic::server::serve;

use crate::cpus::suggest;
use crate::end::{End, RECHECK};
use crate::ffi::{Listener, fault_of};
use crate::job::Job;
use crate::server::admit;

/// Measures through `address`, and chooses one if there is none.
pub(crate) fn measure(job: &Arc<Job>, address: &mut Option<IpAddr>) -> Result<(), Failure> {
    let (options, scout) = (&job.options, End::new(job));
    let own = address
        .or(options.src_ip)
        .map_or_else(|| scout.own_address(), Ok);
    let own = *address.insert(own.during(Stage::Listen)?);
    let device = scout.device_at(own).during(Stage::Listen)?;
    let [client, server] = loopback::placements(options, device.is_software(), |taken| {
        suggest(&device, taken)
    })
    .map(|place| End::placed(job, place));
    let mut listener = Listener::new(job.library, options.port).during(Stage::Listen)?;
    listen_on(&mut listener, own, options).during(Stage::Listen)?;

    let dismissed = Arc::clone(&server.dismissed);
    let source = options.src_ip.unwrap_or(own);
    let serving = thread::Builder::new()
        .name("rdmalat-serve".into())
        .spawn(move || serve_one(server, listener, source))
        .map_err(|error| fault_of("pthread_create", &error).at(Stage::Setup))?;
    let measured = client.measure(SocketAddr::new(own, options.port), Role::Loopback);
    dismissed.store(true, Ordering::Release);
    loopback::outcome(measured, serving.join().unwrap_or(Ok(())))
}

/// Serves the first request from `client`, and listens no longer than that takes to come.
fn serve_one(end: End, mut listener: Listener, client: IpAddr) -> Result<(), Failure> {
    let request = loop {
        end.check().during(Stage::Listen)?;
        let request = listener.await_request(RECHECK).during(Stage::Listen)?;
        if listener.close_if_lost() {
            return Err(Fault::DeviceRemoved.at(Stage::Listen));
        }
        if let Some(request) = request.filter(|request| request.peer == client) {
            break request;
        }
    };
    drop(listener);
    let (job, gate) = (Arc::clone(&end.job), Mutex::default());
    let (mut path, pass) = admit(end, &gate, request)?;
    serve(&mut path, pass.plan, &job.options).map(drop)
}
