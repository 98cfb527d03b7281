// SPDX-License-Identifier: GPL-2.0

//! The native server's side of one thread of a load.

use super::{
    mail::Mailbox,
    session::{atomics_word, beginning, give_up, goal_of_return, refuse, welcome},
};
use crate::logic::{
    channel::OUT_OF_TURN,
    engine::{
        lanes::{add_lane, Lanes, Room},
        platform::{ConnectRequest, Lock},
        Endpoint, Platform, Worker,
    },
    fault::{During, Failure, Fault, Refusal, Stage},
    link::{Clock, LoadLink, Setting},
    load::{lane_at, Answers, Bundle, Entry, Quiet, Sender, Streams, Timetable, Until},
    measure::Goal,
    plan::{Plan, Side},
    units::MICROSECOND,
    wire::{Message, Tally},
};

/// How often it looks for the next lane's request.
const MAIL_ROUND: u64 = 250 * MICROSECOND;

/// Serves the thread whose first `request` has been admitted, until it closes.
#[inline(never)]
pub(super) fn attend<P: Platform>(
    worker: Worker<'_, P>,
    request: ConnectRequest<P::Id>,
    plan: &Plan,
    mailbox: &Mailbox<P>,
) -> Result<Setting, Failure> {
    let mut first = Endpoint::new(worker, request.id, request.peer).during(Stage::Setup)?;
    let mut room =
        Room::new(worker, plan, 0).inspect_err(|&failure| refuse(&mut first, failure))?;
    if let Some(place) = room.endpoints.first_mut() {
        *place = Some(first);
    }
    converse(worker, &mut room, &plan.notifying_if(true), mailbox).inspect_err(|&failure| {
        if let Some(last) = room.endpoints.iter_mut().rev().find_map(Option::as_mut) {
            refuse(last, failure);
        }
    })
}

fn converse<'a, P: Platform>(
    worker: Worker<'a, P>,
    room: &mut Room<'a, P>,
    plan: &Plan,
    mailbox: &Mailbox<P>,
) -> Result<Setting, Failure> {
    let options = worker.options();
    let mut flights = room.flights.chunks_mut(plan.flights().max(1) as usize);
    let mut lanes = worker
        .platform()
        .array(plan.share.lanes().into())
        .during(Stage::Setup)?;
    for (seat, place) in room.endpoints.iter_mut().enumerate() {
        let endpoint = match place {
            Some(first) => first,
            None => place
                .insert(await_endpoint(worker, &mut lanes, seat, mailbox).during(Stage::Connect)?),
        };
        let spec = plan.qp_spec(Side::Server, endpoint.port());
        add_lane(&mut lanes, seat, endpoint, &spec, &mut flights, |channel| {
            welcome(channel, plan, &spec, options)
        })?;
    }
    // A request is turned down outside the lock.
    drop(mailbox.with(|mail| {
        mail.is_open = false;
        mail.request.take()
    }));
    let (mut bundle, setting) = Room::bundle(worker, &mut lanes, plan)?;
    let Err(fault) = serve_passes(&mut bundle, plan, &setting, &mut room.heap) else {
        return Ok(setting);
    };
    Err(give_up(
        &mut bundle.first().during(Stage::Measure)?.channel,
        fault,
    ))
}

/// The endpoint for `seat`, which comes after the first and must be on its port.
#[inline(never)]
fn await_endpoint<'a, P: Platform>(
    worker: Worker<'a, P>,
    lanes: &mut Lanes<'_, P>,
    seat: usize,
    mailbox: &Mailbox<P>,
) -> Result<Endpoint<'a, P>, Fault> {
    let request = worker.await_event(worker.deadline(), |_| {
        // Its client may have to ask again for the welcome.
        lane_at(lanes, seat.saturating_sub(1))?.channel.poll()?;
        let first = &mut lane_at(lanes, 0)?.channel;
        first.tend(worker.now(), true)?;
        first.link.sleep(MAIL_ROUND);
        Ok(mailbox.with(|mail| mail.request.take()))
    })?;
    let endpoint = Endpoint::new(worker, request.id, request.peer)?;
    let [ours, first] = [
        endpoint.port(),
        &lane_at(lanes, 0)?.channel.link.setting.port,
    ];
    let is_same = (ours.device, ours.port) == (first.device, first.port);
    is_same
        .then_some(endpoint)
        .ok_or(Fault::Declined(Refusal::OtherDevice))
}

#[inline(never)]
fn serve_passes<L: LoadLink>(
    bundle: &mut Bundle<'_, '_, L>,
    plan: &Plan,
    setting: &Setting,
    heap: &mut [Entry],
) -> Result<(), Fault> {
    let mut has_served_largest = false;
    loop {
        match bundle.run(&mut Quiet, Until::Messages) {
            // Hanging up is how the client of a load closes.
            Err(Fault::Disconnected | Fault::FLUSHED) if has_served_largest => return Ok(()),
            outcome => outcome?,
        }
        let (size, messages) = begin(bundle, plan, setting)?;
        serve_pass(bundle, plan, setting, heap, size, messages)?;
        has_served_largest |= size == plan.largest;
        end(bundle, plan)?;
    }
}

/// Returns the size, and how many messages to stream back.
fn begin<L: LoadLink>(
    bundle: &mut Bundle<'_, '_, L>,
    plan: &Plan,
    setting: &Setting,
) -> Result<(u32, u64), Fault> {
    let mut agreed = None;
    for lane in bundle.lanes() {
        let (size, _, messages) = beginning(lane.channel.take_message()?, plan)?;
        if *agreed.get_or_insert((size, messages)) != (size, messages) {
            return Err(OUT_OF_TURN);
        }
        lane.channel.begin_size(plan, size)?;
        lane.begin_pass(plan, &setting.port, size, false);
    }
    agreed.ok_or(OUT_OF_TURN)
}

#[inline(never)]
fn serve_pass<L: LoadLink>(
    bundle: &mut Bundle<'_, '_, L>,
    plan: &Plan,
    setting: &Setting,
    heap: &mut [Entry],
    size: u32,
    messages: u64,
) -> Result<(), Fault> {
    let now = bundle.now()?;
    bundle.tell_all(Message::Ready(0))?;
    if !plan.streams() && (plan.op.is_echoed() || plan.op.is_io()) {
        let mut answers = Answers::new(plan, setting, size, Timetable::new(plan, heap), now);
        return bundle.run(&mut answers, Until::Messages);
    }
    // A heartbeat follows a request, and may queue behind a full depth of them.
    let timeout = bundle.timeout;
    let like = bundle.first()?.stream();
    let streams = Streams::new(plan, setting, like, now, plan.bidir);
    bundle.timeout = timeout
        .saturating_mul(plan.timeouts_behind_queue(size))
        .saturating_add(Timetable::longest_gap(plan));
    let outcome = if plan.streams() {
        let goal = if plan.bidir {
            goal_of_return(plan, messages)
        } else {
            Goal::rounds(0)
        };
        let drains = plan.server_drains_for_heartbeats(&setting.port);
        let mut sender = Sender::of_server(streams, goal, now, drains);
        bundle.run(&mut sender, Until::Messages)
    } else {
        bundle.run(&mut Quiet, Until::Messages)
    };
    bundle.timeout = timeout;
    outcome
}

fn end<L: LoadLink>(bundle: &mut Bundle<'_, '_, L>, plan: &Plan) -> Result<(), Fault> {
    for lane in bundle.lanes() {
        if lane.channel.take_message()? != Message::End {
            return Err(OUT_OF_TURN);
        }
        let tally = Tally {
            sent: lane.stream().map_or(0, |stream| stream.sent),
            received: lane
                .stream()
                .map_or(lane.tally.count, |_| lane.channel.data),
            effect: match plan.op.is_atomic() {
                true => atomics_word(&lane.channel.link)?,
                false => lane.effect,
            },
        };
        lane.channel.post_message(Message::Ended(tally))?;
    }
    Ok(())
}
