//! Both ends of a test on one host, each on a thread of its own.

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread;

use ib_rdma_lat::logic::fault::{During, Failure, Fault, Stage};
use ib_rdma_lat::logic::link::Clock;
use ib_rdma_lat::logic::options::{Options, Poll, Role};
use ib_rdma_lat::logic::server::serve;

use crate::cpus::{Placement, suggest};
use crate::end::{End, RECHECK};
use crate::ffi::{Device, Listener, fault_of};
use crate::job::Job;
use crate::server::{admit, listen};

/// Measures through `address`, and chooses one if there is none.
pub(crate) fn measure(job: &Arc<Job>, address: &mut Option<IpAddr>) -> Result<(), Failure> {
    let (options, scout) = (&job.options, End::new(job));
    let own = address
        .or(options.src_ip)
        .map_or_else(|| scout.own_address(), Ok);
    let own = *address.insert(own.during(Stage::Listen)?);
    let device = scout.device_at(own).during(Stage::Listen)?;
    let [client, server] = placements(options, &device).map(|place| End::placed(job, place));
    let listener = listen(job, Some(own)).during(Stage::Listen)?;

    let dismissed = Arc::clone(&server.dismissed);
    let source = options.src_ip.unwrap_or(own);
    let serving = thread::Builder::new()
        .name("rdmalat-serve".into())
        .spawn(move || serve_one(server, listener, source))
        .map_err(|error| fault_of("pthread_create", &error).at(Stage::Setup))?;
    let measured = client.measure(SocketAddr::new(own, options.port), Role::Loopback);
    dismissed.store(true, Ordering::Release);
    // One line for one failure: that of the end which knows the cause.
    match (measured, serving.join()) {
        (Err(ours), Ok(Err(theirs)))
            if ours.fault.is_peer_loss()
                && !theirs.fault.is_peer_loss()
                && theirs.fault != Fault::Stopped =>
        {
            Err(theirs)
        }
        _ => measured,
    }
}

/// The client's and the server's. On a software provider they take turns on one CPU, and leave the
/// others to its workers.
fn placements(options: &Options, device: &Device) -> [Placement; 2] {
    let client = options.cpu.unwrap_or_else(|| suggest(device, None));
    let server = match options.loopback_cpu {
        Some(cpu) => cpu,
        None if device.is_software() && options.poll != Poll::Spin => client,
        None => suggest(device, Some(client)),
    };
    [client, server].map(|cpu| Placement {
        cpu: Some(cpu),
        shared: client == server,
    })
}

/// Serves the first request from `client`, and listens no longer than that takes to come.
fn serve_one(end: End, mut listener: Listener, client: IpAddr) -> Result<(), Failure> {
    let request = loop {
        end.check().during(Stage::Listen)?;
        let request = listener.await_request(RECHECK).during(Stage::Listen)?;
        if let Some(request) = request.filter(|request| request.peer == client) {
            break request;
        }
    };
    drop(listener);
    let (job, gate) = (Arc::clone(&end.job), Mutex::default());
    let (mut path, pass) = admit(end, &gate, request)?;
    serve(&mut path, pass.plan, &job.options).map(drop)
}
