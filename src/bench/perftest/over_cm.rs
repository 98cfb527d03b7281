// SPDX-License-Identifier: GPL-2.0

//! perftest's `-R`: two connections through rdma_cm, one for control messages and one for the test.

use core::net::{IpAddr, SocketAddr};

use super::admission::attend;
use crate::{
    bench::{connection::Verbs, end::End, endpoint::Path, listening::Listening},
    logic::{
        channel::Channel,
        client::retrying,
        fault::{During, Failure, Fault, Stage},
        link::{Answer, Area, Clock, Connection, Endpoint, Network},
        options::Poll,
        perftest::{self, wire::Key, Control, SendPipe, Session, CONTROL_SHAPE},
        plan::Side,
        units::seconds,
    },
    rdma::CmId,
};

/// The control connection shares its thread with the test's, which does the pinning.
fn for_control(end: End<'_>) -> End<'_> {
    End { pins: false, ..end }
}

fn open_pipe<'a>(end: End<'_>, path: &'a mut Path<'_>) -> Result<SendPipe<Verbs<'a>>, Fault> {
    let mut channel = Channel::new(
        path.open(&CONTROL_SHAPE)?,
        &CONTROL_SHAPE,
        Poll::Yield,
        seconds(end.run.options.timeout),
    );
    channel.keep_receiving(Area::Control)?;
    Ok(SendPipe(channel))
}

fn connect(connection: &mut Verbs<'_>) -> Result<(), Failure> {
    match connection.connect(&[]).during(Stage::Connect)? {
        Answer::Accepted(_) => Ok(()),
        Answer::Rejected(_) => Err(Fault::NotListening.at(Stage::Connect)),
    }
}

#[inline(never)]
pub(super) fn measure(end: End<'_>, server: SocketAddr, counts: &mut [u64]) -> Result<(), Failure> {
    retrying(&end, || {
        let mut path = for_control(end).resolve(server).during(Stage::Resolve)?;
        let port = *path.port();
        if !port.matches(&end.run.options) {
            return Err(Fault::OtherDevice.at(Stage::Resolve));
        }
        perftest::plan(&end.run.options, &port).during(Stage::Device)?;
        let mut pipe = open_pipe(end, &mut path).during(Stage::Setup)?;
        connect(&mut pipe.0.link)?;
        pipe.0.nudge_until_answered();
        let mut session = Session::open(
            Control {
                pipe,
                side: Side::Client,
            },
            &port,
            end.run.reporter(),
        )?;
        session.barrier().during(Stage::Handshake)?;
        // perftest listens for the second connection only after it has answered that barrier.
        retrying(&end, || {
            let mut path = end.resolve(server).during(Stage::Resolve)?;
            let mut connection = path.open(&session.shape).during(Stage::Setup)?;
            connect(&mut connection)?;
            run(&mut session, connection, counts)
        })
    })
}

fn run(
    session: &mut Session<'_, SendPipe<Verbs<'_>>>,
    connection: Verbs<'_>,
    counts: &mut [u64],
) -> Result<(), Failure> {
    session.barrier().during(Stage::Handshake)?;
    session.run(connection, Key::default(), |_, _| Ok(()), counts)
}

#[inline(never)]
pub(super) fn serve(end: End<'_>, counts: &mut [u64]) -> Result<(), Failure> {
    let mut listening = Listening::start(end.run)?;
    while !end.run.is_stopped() {
        // Any others that came at the same time are turned down, and perftest tries again.
        let first = listening
            .take_requests()
            .find_map(|request| Some((request.id.peer()?, request.id)));
        match first {
            Some((peer, id)) => attend(end.run, peer, || {
                converse(end, &mut listening, id, peer, counts)
            }),
            None => listening.wait(),
        }
    }
    Ok(())
}

fn converse(
    end: End<'_>,
    listening: &mut Listening<'_>,
    id: CmId,
    peer: IpAddr,
    counts: &mut [u64],
) -> Result<(), Failure> {
    let mut path = Path::new(for_control(end), id, peer).during(Stage::Setup)?;
    let port = *path.port();
    if !port.matches(&end.run.options) {
        return Err(Fault::OtherDevice.at(Stage::Connect));
    }
    let mut pipe = open_pipe(end, &mut path).during(Stage::Setup)?;
    pipe.0.link.accept(&[]).during(Stage::Connect)?;
    let mut session = Session::open(
        Control {
            pipe,
            side: Side::Server,
        },
        &port,
        end.run.reporter(),
    )?;
    session.barrier().during(Stage::Handshake)?;

    let second = end.await_event(&end.run.bell, end.deadline(), || {
        // Or the first request of this host's next client would be taken for the second of this one.
        session.pipe().0.link.check()?;
        Ok(listening
            .take_requests()
            .find(|request| request.id.peer() == Some(peer)))
    });
    let mut path = Path::new(end, second.during(Stage::Connect)?.id, peer).during(Stage::Setup)?;
    let device = path.device().clone();
    let mut connection = path.open(&session.shape).during(Stage::Setup)?;
    connection.accept(&[]).during(Stage::Connect)?;
    listening.while_busy(&device, || run(&mut session, connection, counts))
}
