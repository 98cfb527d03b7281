// SPDX-License-Identifier: GPL-2.0

//! The native client: connects, greets, and measures size after size.

mod size;

use core::net::SocketAddr;

use crate::logic::{
    channel::{Channel, OUT_OF_TURN},
    fault::{During, Failure, Fault, Refusal, Stage},
    link::{Answer, Clock, Connection, Endpoint, Network, Remote, Shape},
    measure::Samples,
    meter::Meter,
    options::Role,
    plan::{Plan, Side},
    report::{Conditions, Reporter},
    units::{seconds, MILLISECOND, SECOND},
    wire::{is_acceptance, Message},
};

const RETRY_PAUSE: u64 = 20 * MILLISECOND;
/// Enough for a host on which TCP holds half of all ports.
const SOURCE_PORT_DRAWS: u32 = 32;

/// Runs the test of `reporter`'s options against `peer`, and reports each size.
///
/// `counts` is the histogram's memory, of [`BUCKETS`](crate::logic::stats::BUCKETS) elements.
pub fn run(
    network: &impl Network,
    peer: SocketAddr,
    role: Role,
    reporter: Reporter<'_>,
    counts: &mut [u64],
) -> Result<(), Failure> {
    let mut samples = Samples::in_memory(counts).during(Stage::Setup)?;
    retrying(network, || {
        attempt(network, peer, role, reporter, &mut samples)
    })
}

/// Repeats `attempt` for a short while if the server is not ready for it, or it drew a port in use.
pub fn retrying<T>(
    clock: &impl Clock,
    mut attempt: impl FnMut() -> Result<T, Failure>,
) -> Result<T, Failure> {
    let began = clock.now();
    let mut draws: u32 = 1;
    loop {
        match attempt() {
            Err(failure)
                if failure.fault == Fault::SOURCE_PORT_TAKEN && draws < SOURCE_PORT_DRAWS =>
            {
                draws = draws.saturating_add(1);
                clock.check().during(Stage::Connect)?;
            }
            Err(failure) if clock.now().saturating_sub(began) < retry_window(failure) => {
                clock.sleep(RETRY_PAUSE);
                clock.check().during(Stage::Connect)?;
            }
            outcome => return outcome,
        }
    }
}

/// Both ends may be started together, and a server may still be freeing its last client's share.
fn retry_window(failure: Failure) -> u64 {
    match failure.fault {
        Fault::NotListening => 2 * SECOND,
        Fault::Refused(Refusal::Clients(_) | Refusal::Memory(_))
            if failure.stage == Stage::Connect =>
        {
            SECOND / 2
        }
        _ => 0,
    }
}

fn attempt(
    network: &impl Network,
    peer: SocketAddr,
    role: Role,
    reporter: Reporter<'_>,
    samples: &mut Samples<'_>,
) -> Result<(), Failure> {
    let options = reporter.options;
    let mut endpoint = network.resolve(peer).during(Stage::Resolve)?;
    if !endpoint.port().matches(options) {
        return Err(Fault::OtherDevice.at(Stage::Resolve));
    }
    let mut plan = Plan::new(options, endpoint.port()).during(Stage::Device)?;
    let shape = plan.shape(Side::Client, endpoint.port());
    let connection = endpoint.open(&shape).during(Stage::Setup)?;
    let setting = *connection.setting();
    let mut channel = Channel::new(connection, &shape, setting.poll, seconds(options.timeout));

    connect(&mut channel, &plan).during(Stage::Connect)?;
    reporter.note_inline(&setting);
    let remote = greet(&mut channel, &mut plan, &shape)
        .map_err(|fault| channel.with_peers_reason(fault).at(Stage::Handshake))?;

    let conditions = Conditions {
        role,
        plan,
        setting,
    };
    let mut atomics = 0;
    let mut sizes = options.sizes().iter().filter(|&size| size <= plan.largest);
    sizes
        .try_for_each(|size| {
            size::measure(
                &mut Meter::new(&mut channel, &conditions, reporter, size),
                remote,
                &mut atomics,
                samples,
            )
        })
        .map_err(|fault| channel.with_peers_reason(fault).at(Stage::Measure))?;

    // Every result is out. The server may hang up before this completes.
    let _results_stand = channel.send(Message::Close);
    Ok(())
}

fn connect<C: Connection>(channel: &mut Channel<C>, plan: &Plan) -> Result<(), Fault> {
    channel.expect_greeting(plan)?;
    match channel.link.connect(&plan.encode())? {
        Answer::Accepted(data) if is_acceptance(&data) => Ok(()),
        Answer::Accepted(_) => Err(Fault::Protocol(
            "answered, but not as a server of this protocol",
        )),
        Answer::Rejected(data) => {
            Err(Refusal::decode(&data).map_or(Fault::NotListening, Fault::Refused))
        }
    }
}

/// The client speaks first, as iWARP requires.
fn greet<C: Connection>(
    channel: &mut Channel<C>,
    plan: &mut Plan,
    shape: &Shape,
) -> Result<Remote, Fault> {
    channel.register_buffers(shape)?;
    channel.send(Message::Hello(channel.link.exposed()))?;
    channel.nudge_until_answered();
    let Message::Welcome(remote, notify) = channel.receive_greeting()? else {
        return Err(OUT_OF_TURN);
    };
    *plan = plan.notifying_if(notify);
    channel.keep_receiving(plan.receive_area())?;
    Ok(remote)
}
