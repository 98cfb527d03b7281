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
    spikes::{Sight, Witness},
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
    converse(&mut endpoint, &plan, options).inspect_err(|&failure| refuse(&mut endpoint, failure))
}

/// Tells the client of `failure`, if that came before its request was accepted.
pub(super) fn refuse<P: Platform>(endpoint: &mut Endpoint<'_, P>, failure: Failure) {
    let refusal = match failure.fault {
        _ if !matches!(failure.stage, Stage::Setup | Stage::Options) => return,
        Fault::OtherPath(..) => Refusal::OtherPath,
        fault => Refusal::Failed(fault.errno()),
    };
    endpoint.id.reject(&refusal.encode());
}

/// Fails unless `connection` is as this server's options ask.
fn vet<P: Platform>(
    connection: &mut Connection<'_, P>,
    plan: &Plan,
    options: &Options,
) -> Result<(), Fault> {
    connection.check_path()?;
    // Of the client's sizes, only the largest is known.
    let sizes = 1..=plan.largest.min(options.inline.unwrap_or(0));
    connection.check_inline(plan, sizes)
}

fn converse<P: Platform>(
    endpoint: &mut Endpoint<'_, P>,
    plan: &Plan,
    options: &Options,
) -> Result<Setting, Failure> {
    let spec = plan.qp_spec(Side::Server, endpoint.port());
    let mut channel = endpoint.open(&spec).during(Stage::Setup)?;
    let remote = welcome(&mut channel, plan, &spec, options)?;
    let setting = channel.link.setting;
    serve_sizes(&mut channel, plan, &setting.port, remote)
        .map(|()| setting)
        .map_err(|fault| give_up(&mut channel, fault))
}

/// Accepts and greets. Returns the client's buffer.
pub(super) fn welcome<P: Platform>(
    channel: &mut Channel<Connection<'_, P>>,
    plan: &Plan,
    spec: &QpSpec,
    options: &Options,
) -> Result<Remote, Failure> {
    vet(&mut channel.link, plan, options).during(Stage::Setup)?;
    channel.limit_run(options.max_duration);
    channel
        .expect_greeting(plan, Side::Server)
        .during(Stage::Setup)?;
    channel.link.accept(&acceptance()).during(Stage::Connect)?;
    greet(channel, plan, spec).map_err(|fault| channel.link.blame(fault.at(Stage::Handshake)))
}

/// Ends a test with `fault`, which the client is told if it cannot know it.
pub(super) fn give_up<P: Platform>(
    channel: &mut Channel<Connection<'_, P>>,
    fault: Fault,
) -> Failure {
    match fault {
        Fault::Corrupt(corruption) => channel.abort(Refusal::Corrupt(corruption)),
        Fault::Declined(refusal) => channel.abort(refusal),
        _ => {}
    }
    channel.link.blame(fault.at(Stage::Measure))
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
    channel.keep_receiving(plan.receive_buffer(Side::Server))?;
    channel.send(Message::Welcome {
        remote: Some(channel.link.exposed())
            .filter(|_| !plan.op.is_io())
            .unwrap_or_default(),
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
            Message::Close => return Ok(()),
            message => beginning(message, plan)?,
        };
        let own_marker = channel.begin_size(plan, size)?;
        channel.send(Message::Ready(own_marker))?;

        let mut tally = Tally::default();
        match plan.op {
            _ if plan.streams() => {
                let own = Stream::new(plan, port, size, remote);
                tally = stream(channel, plan, port, own, messages)?;
                (channel.receive()? == Message::End)
                    .then_some(())
                    .ok_or(OUT_OF_TURN)
            }
            Op::Read | Op::FetchAdd | Op::CmpSwap | Op::Reg => stand_by(channel, plan, port),
            op if plan.verify => answer::<_, dyn Round<L>>(
                channel,
                plan,
                port,
                &mut CheckedEcho::new(op, size, remote),
            ),
            Op::Write if !plan.notifies(size) => answer(
                channel,
                plan,
                port,
                &mut PolledWrite::new(size, remote, peers_marker, own_marker),
            ),
            op => answer(channel, plan, port, &mut Announced::new(op, size, remote)),
        }?;
        if plan.op.is_atomic() {
            tally.effect = atomics_word(&channel.link)?;
        }
        has_served_largest |= size == plan.largest;
        next = channel
            .send(Message::Ended(tally))
            .and_then(|()| channel.receive());
    }
}

/// The size, the marker and the count of a `Begin` that fits `plan`.
pub(super) fn beginning(message: Message, plan: &Plan) -> Result<(u32, u8, u64), Fault> {
    match message {
        Message::Begin {
            size,
            marker,
            messages,
        } if (1..=plan.largest).contains(&size) => Ok((size, marker, messages)),
        Message::Begin { .. } => Err(Fault::Protocol(
            "asked for a size beyond the one it announced",
        )),
        _ => Err(OUT_OF_TURN),
    }
}

pub(super) fn atomics_word(link: &impl Link) -> Result<u64, Fault> {
    let mut word = [0; 8];
    link.load(BufferKind::Data, 0, &mut word)?;
    Ok(u64::from_ne_bytes(word))
}

/// How long to stream back, if `Begin` asks for so many `messages`.
pub(super) fn goal_of_return(plan: &Plan, messages: u64) -> Goal {
    match (messages, plan.seconds_each) {
        (u64::MAX, seconds @ 1..) => Length::Seconds(seconds).into(),
        _ => Goal::rounds(messages),
    }
}

/// Echoes until the size's end.
fn answer<L: Link, R: Round<L> + ?Sized>(
    channel: &mut Channel<L>,
    plan: &Plan,
    port: &PortFacts,
    round: &mut R,
) -> Result<(), Fault> {
    let sight = if channel.attention.sleeps() {
        Sight::Blind
    } else {
        Sight::Watching
    };
    testify_until_end(channel, plan, port, sight, |channel, witness| {
        match echo(channel, round, witness) {
            Fault::Interrupted => Ok(()),
            fault => Err(fault),
        }
    })
}

/// Waits for the end of a size whose rounds the device answers.
fn stand_by<L: Link>(channel: &mut Channel<L>, plan: &Plan, port: &PortFacts) -> Result<(), Fault> {
    let sight = if port.driver.is_software {
        Sight::Blind
    } else {
        Sight::Uninvolved
    };
    testify_until_end(channel, plan, port, sight, |channel, _| {
        channel.with_slack(true, |channel| {
            channel.await_message_with_heartbeats(timeouts_of(plan), false)
        })
    })
}

/// Runs `work`, which lasts until a control message comes, for as long as those ask about a spike.
fn testify_until_end<L: Link>(
    channel: &mut Channel<L>,
    plan: &Plan,
    port: &PortFacts,
    sight: Sight,
    mut work: impl FnMut(&mut Channel<L>, &mut Witness) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut witness = Witness::new(sight, port.driver.is_software);
    channel.attention.keep(u64::MAX);
    loop {
        channel.with_timeouts(timeouts_of(plan), |channel| work(channel, &mut witness))?;
        match channel.receive()? {
            Message::End => return Ok(()),
            Message::Ask(threshold) if !plan.verify => witness.testify(channel, threshold)?,
            _ => return Err(OUT_OF_TURN),
        }
    }
}

/// Probes can be a second apart, which is the shortest timeout.
fn timeouts_of(plan: &Plan) -> u64 {
    if plan.probes == 1 {
        2
    } else {
        1
    }
}

/// Takes the client's stream in, and with `bidir` sends one back, until its next control message.
fn stream<L: Link>(
    channel: &mut Channel<L>,
    plan: &Plan,
    port: &PortFacts,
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
        let goal = goal_of_return(plan, messages);
        let began = channel.link.now();
        while !stream.stretch(channel, goal, began, u64::MAX, messages == u64::MAX)? {
            if plan.server_drains_for_heartbeats(port) {
                stream.drain(channel, began)?;
            }
            stream.heartbeat(channel)?;
        }
        stream.drain(channel, began)?;
    }
    stream.await_message(channel)?;
    Ok(Tally {
        sent: stream.sent,
        received: channel.data,
        effect: 0,
    })
}
