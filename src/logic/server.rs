// SPDX-License-Identifier: GPL-2.0

//! The native server's side of one client. Listening and threads belong to the platform.

mod gate;

pub use gate::{Gate, Ticket};

use crate::logic::{
    channel::{Channel, OUT_OF_TURN},
    fault::{During, Failure, Fault, Refusal, Stage},
    link::{Area, Connection, Endpoint, Remote, Setting, Shape},
    measure::{echo, fill_read_source, Announced, CheckedEcho, Goal, PolledWrite, Round, Stream},
    options::{CqMode, Op, Options},
    plan::{Plan, Side},
    units::seconds,
    wire::{acceptance, Message, Tally},
};

/// Serves the client of `endpoint`, whose `plan` a [`Gate`] has admitted, until it closes.
pub fn serve(
    endpoint: &mut impl Endpoint,
    plan: Plan,
    options: &Options,
) -> Result<Setting, Failure> {
    let plan = plan.notifying_if(options.cq() != CqMode::Direct);
    let shape = plan.shape(Side::Server, endpoint.port());
    let fault = match endpoint.open(&shape) {
        Ok(connection) => return converse(connection, &plan, &shape, options),
        Err(fault) => fault,
    };
    endpoint.reject(&Refusal::Failed(fault.errno()).encode());
    Err(fault.at(Stage::Setup))
}

fn converse<C: Connection>(
    connection: C,
    plan: &Plan,
    shape: &Shape,
    options: &Options,
) -> Result<Setting, Failure> {
    let setting = *connection.setting();
    let mut channel = Channel::new(connection, shape, setting.poll, seconds(options.timeout));
    channel.limit_run(options.max_duration);
    channel.expect_greeting(plan).during(Stage::Setup)?;
    channel.link.accept(&acceptance()).during(Stage::Connect)?;
    let remote = greet(&mut channel, plan, shape).during(Stage::Handshake)?;
    serve_sizes(&mut channel, plan, remote)
        .map(|()| setting)
        .map_err(|fault| {
            let reason = match fault {
                Fault::Corrupt(corruption) => Some(Refusal::Corrupt(corruption)),
                Fault::Declined(refusal) => Some(refusal),
                _ => None,
            };
            if let Some(reason) = reason {
                channel.abort(reason);
            }
            fault.at(Stage::Measure)
        })
}

fn greet<C: Connection>(
    channel: &mut Channel<C>,
    plan: &Plan,
    shape: &Shape,
) -> Result<Remote, Fault> {
    let Message::Hello(remote) = channel.receive_greeting()? else {
        return Err(OUT_OF_TURN);
    };
    if shape.readable && plan.verify {
        fill_read_source(&mut channel.link, shape.outbound)?;
    }
    channel.register_buffers(shape)?;
    channel.keep_receiving(plan.receive_area())?;
    channel.send(Message::Welcome(channel.link.exposed(), plan.notify))?;
    Ok(remote)
}

fn serve_sizes<C: Connection>(
    channel: &mut Channel<C>,
    plan: &Plan,
    remote: Remote,
) -> Result<(), Fault> {
    loop {
        let (size, peers_marker, messages) = match channel.receive()? {
            Message::Begin {
                size,
                marker,
                messages,
            } if (1..=plan.largest).contains(&size) => (size, marker, messages),
            Message::Begin { .. } => {
                return Err(Fault::Protocol(
                    "asked for a size beyond the one it announced",
                ))
            }
            Message::Close => return Ok(()),
            _ => return Err(OUT_OF_TURN),
        };
        let own_marker = channel.begin_size(plan, size)?;
        channel.send(Message::Ready(own_marker))?;

        let mut tally = Tally::default();
        match plan.op {
            _ if plan.streams() => tally = stream(channel, plan, size, remote, messages)?,
            Op::Read | Op::FetchAdd | Op::CmpSwap | Op::Reg => {
                channel.with_slack(true, |channel| channel.await_message_with_heartbeats(1))?
            }
            op if plan.verify => {
                answer::<_, dyn Round<C>>(channel, &mut CheckedEcho::new(op, size, remote))?
            }
            Op::Write if !plan.notify => answer(
                channel,
                &mut PolledWrite::new(size, remote, peers_marker, own_marker),
            )?,
            op => answer(channel, &mut Announced::new(op, size, remote))?,
        }
        if channel.receive()? != Message::End {
            return Err(OUT_OF_TURN);
        }
        if plan.op.is_atomic() {
            let mut word = [0; 8];
            channel.link.load(Area::Data, 0, &mut word)?;
            tally.atomic = u64::from_ne_bytes(word);
        }
        channel.send(Message::Ended(tally))?;
    }
}

/// Echoes until the client's next control message.
fn answer<C: Connection, R: Round<C> + ?Sized>(
    channel: &mut Channel<C>,
    round: &mut R,
) -> Result<(), Fault> {
    match echo(channel, round) {
        Fault::Interrupted => Ok(()),
        fault => Err(fault),
    }
}

/// Takes the client's stream in, and with `bidir` sends one back, until its next control message.
fn stream<C: Connection>(
    channel: &mut Channel<C>,
    plan: &Plan,
    size: u32,
    remote: Remote,
    messages: u64,
) -> Result<Tally, Fault> {
    let mut stream = Stream::new(plan, size, remote);
    if plan.bidir {
        if plan.op == Op::Send {
            // A send would overwrite `Ready` in the client's buffer, perhaps before it was read.
            stream.absorb(channel, |channel| {
                channel.data != 0 || channel.has_message()
            })?;
        }
        while !stream.stretch(channel, Goal::rounds(messages), 0, messages == u64::MAX)? {
            stream.heartbeat(channel)?;
        }
        stream.drain(channel)?;
    }
    stream.await_message(channel)?;
    Ok(Tally {
        sent: stream.sent,
        received: channel.data,
        atomic: 0,
    })
}
