// SPDX-License-Identifier: GPL-2.0

//! The native server's side of one client.

use crate::logic::{
    channel::{Channel, OUT_OF_TURN},
    engine::{
        platform::{ConnectRequest, ConnectionId},
        Connection, Endpoint, Platform, Worker,
    },
    fault::{During, Failure, Fault, Refusal, Stage},
    link::{BufferKind, Link, PortFacts, QpSpec, Remote, Setting},
    measure::{echo, fill_read_source, Announced, CheckedEcho, Goal, PolledWrite, Round, Stream},
    options::{CqMode, Length, Op, Options},
    plan::{Plan, Side},
    wire::{acceptance, Message, Tally},
};

/// Serves the client of `request`, whose `plan` has been admitted, until it closes.
pub(in crate::logic::engine) fn attend<P: Platform>(
    worker: Worker<'_, P>,
    request: ConnectRequest<P::Id>,
    plan: Plan,
) -> Result<Setting, Failure> {
    let options = worker.options();
    let mut endpoint = Endpoint::new(worker, request.id, request.peer).during(Stage::Setup)?;
    let plan = plan.notifying_if(options.cq() != CqMode::Direct);
    let spec = plan.qp_spec(Side::Server, endpoint.port());
    let fault = match endpoint
        .open(&spec)
        .and_then(|connection| vetted(connection, &plan, options))
    {
        Ok(connection) => return converse(connection.into_channel(&spec), &plan, &spec, options),
        Err(fault) => fault,
    };
    let refusal = match fault {
        Fault::OtherPath(..) => Refusal::OtherPath,
        _ => Refusal::Failed(fault.errno()),
    };
    endpoint.id.reject(&refusal.encode());
    Err(fault.at(Stage::Setup))
}

/// `connection`, if it is as this server's options ask.
fn vetted<'a, P: Platform>(
    mut connection: Connection<'a, P>,
    plan: &Plan,
    options: &Options,
) -> Result<Connection<'a, P>, Fault> {
    connection.check_path()?;
    // Of the client's sizes, only the largest is known.
    let sizes = 1..=plan.largest.min(options.inline.unwrap_or(0));
    connection.check_inline(plan, sizes).map(|()| connection)
}

fn converse<P: Platform>(
    mut channel: Channel<Connection<'_, P>>,
    plan: &Plan,
    spec: &QpSpec,
    options: &Options,
) -> Result<Setting, Failure> {
    let setting = channel.link.setting;
    channel.limit_run(options.max_duration);
    channel
        .expect_greeting(plan, Side::Server)
        .during(Stage::Setup)?;
    channel.link.accept(&acceptance()).during(Stage::Connect)?;
    let remote = greet(&mut channel, plan, spec)
        .map_err(|fault| channel.link.blame(fault.at(Stage::Handshake)))?;
    serve_sizes(&mut channel, plan, &setting.port, remote)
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
            channel.link.blame(fault.at(Stage::Measure))
        })
}

fn greet<P: Platform>(
    channel: &mut Channel<Connection<'_, P>>,
    plan: &Plan,
    spec: &QpSpec,
) -> Result<Remote, Fault> {
    let Message::Hello(remote) = channel.receive_greeting()? else {
        return Err(OUT_OF_TURN);
    };
    if spec.readable && plan.verify {
        fill_read_source(&mut channel.link, spec.outbound)?;
    }
    channel.register_buffers(spec)?;
    channel.keep_receiving(plan.receive_buffer())?;
    channel.send(Message::Welcome {
        remote: channel.link.exposed(),
        notify: plan.notify,
        unordered: plan.unordered,
    })?;
    Ok(remote)
}

fn serve_sizes<L: Link>(
    channel: &mut Channel<L>,
    plan: &Plan,
    port: &PortFacts,
    remote: Remote,
) -> Result<(), Fault> {
    let mut next = channel.receive();
    let mut has_served_largest = false;
    loop {
        let message = match next {
            // A client hangs up right after `Close`, and the news of that can overtake the message.
            Err(Fault::Disconnected | Fault::FLUSHED) if has_served_largest => Message::Close,
            next => next?,
        };
        let (size, peers_marker, messages) = match message {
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
            _ if plan.streams() => {
                tally = stream(
                    channel,
                    plan,
                    Stream::new(plan, port, size, remote),
                    messages,
                )?
            }
            Op::Read | Op::FetchAdd | Op::CmpSwap | Op::Reg => channel
                .with_slack(true, |channel| {
                    channel.await_message_with_heartbeats(1, false)
                })?,
            op if plan.verify => {
                answer::<_, dyn Round<L>>(channel, &mut CheckedEcho::new(op, size, remote))?
            }
            Op::Write if !plan.notifies(size) => answer(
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
            channel.link.load(BufferKind::Data, 0, &mut word)?;
            tally.atomic = u64::from_ne_bytes(word);
        }
        has_served_largest |= size == plan.largest;
        next = channel
            .send(Message::Ended(tally))
            .and_then(|()| channel.receive());
    }
}

/// Echoes until the client's next control message.
fn answer<L: Link, R: Round<L> + ?Sized>(
    channel: &mut Channel<L>,
    round: &mut R,
) -> Result<(), Fault> {
    match echo(channel, round) {
        Fault::Interrupted => Ok(()),
        fault => Err(fault),
    }
}

/// Takes the client's stream in, and with `bidir` sends one back, until its next control message.
fn stream<L: Link>(
    channel: &mut Channel<L>,
    plan: &Plan,
    mut stream: Stream,
    messages: u64,
) -> Result<Tally, Fault> {
    if plan.bidir {
        if plan.op == Op::Send {
            // A send would overwrite `Ready` in the client's buffer, perhaps before it was read.
            stream.absorb(channel, |channel| {
                channel.data != 0 || channel.has_message()
            })?;
        }
        let goal = match (messages, plan.seconds_each) {
            (u64::MAX, seconds @ 1..) => Length::Seconds(seconds).into(),
            _ => Goal::rounds(messages),
        };
        let began = channel.link.now();
        while !stream.stretch(channel, goal, began, messages == u64::MAX)? {
            stream.heartbeat(channel)?;
        }
        stream.drain(channel, began)?;
    }
    stream.await_message(channel)?;
    Ok(Tally {
        sent: stream.sent,
        received: channel.data,
        atomic: 0,
    })
}
