//! A stand-in fabric in memory, between two threads. It is as strict as the strictest real one: it
//! fails a send without a posted receive, a full queue, and any access beyond the rights given.

use std::{
    collections::VecDeque,
    net::SocketAddr,
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use ib_rdma_lat::logic::{
    errno::Errno,
    fault::Fault,
    link::*,
    name::Name,
    options::{CqMode, Poll},
};

use crate::roce_port;

pub const CLIENT: usize = 0;
pub const SERVER: usize = 1;
pub const INJECTED: Fault = Fault::Call("the injected call", Errno::EIO);

#[derive(Default)]
pub struct Side {
    shape: Option<Shape>,
    /// By `Area`.
    outbound: [Vec<u8>; 2],
    inbound: [Vec<u8>; 2],
    marker: usize,
    registered: bool,
    posted: VecDeque<Area>,
    received: VecDeque<u32>,
    /// How many requests each completion that is not yet taken stands for.
    completed: Vec<u32>,
    unsignalled: u32,
    gone: bool,
    pub calls: u32,
    /// This post, counted from 1, fails.
    pub fail_call: u32,
    /// From this post on, the run is stopped.
    pub stop_at_call: u32,
    /// In the test's payload of this number, from 1, the byte at this offset is flipped.
    pub corrupt: (u32, usize),
    payloads: u32,
    /// Like siw after a race, it sees no message until an empty write comes.
    pub overlooks: bool,
}

#[derive(Default)]
pub struct State {
    pub sides: [Side; 2],
    pub request: Option<PrivateData>,
    answer: Option<Answer>,
    pub client_is_done: bool,
}

pub struct Fabric {
    state: Mutex<State>,
    began: Instant,
    port: PortFacts,
}

#[derive(Clone, Copy)]
pub struct End<'a>(pub &'a Fabric, pub usize);

pub struct Wire<'a>(End<'a>, Setting);

impl Fabric {
    pub fn new(iwarp: bool) -> Self {
        Self {
            state: Mutex::default(),
            began: Instant::now(),
            port: PortFacts {
                iwarp,
                ..roce_port()
            },
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Clock for End<'_> {
    fn now(&self) -> u64 {
        self.0.began.elapsed().as_nanos() as u64
    }

    fn sleep(&self, nanoseconds: u64) {
        std::thread::sleep(Duration::from_nanos(nanoseconds.min(100_000)));
    }

    fn check(&self) -> Result<(), Fault> {
        let state = self.0.state();
        let own = &state.sides[self.1];
        if own.stop_at_call != 0 && own.calls >= own.stop_at_call {
            return Err(Fault::Stopped);
        }
        if state.sides[1 - self.1].gone {
            Err(Fault::Disconnected)
        } else {
            Ok(())
        }
    }
}

impl<'f> Network for End<'f> {
    type Endpoint<'a>
        = End<'f>
    where
        Self: 'a;

    fn resolve(&self, _: SocketAddr) -> Result<Self, Fault> {
        Ok(*self)
    }
}

impl<'f> Endpoint for End<'f> {
    type Connection<'a>
        = Wire<'f>
    where
        Self: 'a;

    fn port(&self) -> &PortFacts {
        &self.0.port
    }

    fn open(&mut self, shape: &Shape) -> Result<Wire<'f>, Fault> {
        let own = &mut self.0.state().sides[self.1];
        let buffers = |len| [CONTROL_CAPACITY, len].map(|len| vec![0; len as usize]);
        (own.shape, own.outbound, own.inbound) = (
            Some(*shape),
            buffers(shape.outbound),
            buffers(shape.inbound),
        );
        own.registered = shape.datagram;
        let peer = [192, 0, 2, 1].into();
        Ok(Wire(
            *self,
            Setting {
                port: self.0.port,
                peer,
                poll: Poll::Yield,
                cq: CqMode::Direct,
                cpu: 0,
                cpus: 2,
                inline: 0,
            },
        ))
    }

    fn reject(&mut self, data: &[u8]) {
        self.0.state().answer = Some(Answer::Rejected(private_data(data)));
    }
}

impl Side {
    fn count_call(&mut self) -> Result<(), Fault> {
        self.calls += 1;
        if self.calls == self.fail_call {
            Err(INJECTED)
        } else {
            Ok(())
        }
    }

    fn land(&mut self, area: Area, bytes: &[u8], is_payload: bool) {
        self.inbound[area as usize][..bytes.len()].copy_from_slice(bytes);
        self.payloads += u32::from(is_payload);
        if is_payload && self.payloads == self.corrupt.0 {
            self.inbound[area as usize][self.corrupt.1] ^= 0x10;
        }
    }

    fn take_receive(&mut self, len: u32) -> Area {
        self.received.push_back(len);
        self.posted.pop_front().expect("no receive is posted")
    }

    fn grants(&self, grant: Grant) -> bool {
        self.registered && self.shape.unwrap().grant == grant
    }
}

fn execute(request: Request, own: &mut Side, peer: &mut Side, iwarp: bool) {
    match request {
        Request::Send(area, len) => {
            let sink = peer.take_receive(len);
            peer.land(
                sink,
                &own.outbound[area as usize][..len as usize],
                area == Area::Data,
            );
        }
        Request::Write(0, _) if iwarp => peer.overlooks = false,
        Request::Write(len, _) | Request::WriteImm(len, _) => {
            assert!(peer.grants(Grant::Write));
            peer.land(Area::Data, &own.outbound[1][..len as usize], true);
            if matches!(request, Request::WriteImm(..)) {
                peer.take_receive(len);
            }
        }
        Request::Read(len, from) => {
            assert!(
                peer.shape.unwrap().readable
                    && own.registered
                    && (!iwarp || own.grants(Grant::Write))
            );
            own.land(
                Area::Data,
                &peer.outbound[1][from.address as usize..][..len as usize],
                true,
            );
        }
        Request::FetchAdd(_) | Request::CmpSwap(..) => {
            assert!(peer.grants(Grant::Atomic));
            let old = u64::from_ne_bytes(peer.inbound[1][..].try_into().unwrap());
            if !matches!(request, Request::CmpSwap(expected, _) if expected != old) {
                peer.inbound[1] = (old + 1).to_ne_bytes().into();
            }
            own.land(Area::Data, &old.to_ne_bytes(), true);
        }
        Request::RegisterOutbound => {}
        Request::RegisterInbound(_) => assert!(!std::mem::replace(&mut own.registered, true)),
        Request::InvalidateInbound => assert!(std::mem::replace(&mut own.registered, false)),
    }
}

impl Wire<'_> {
    fn own<R>(&self, action: impl FnOnce(&mut Side) -> R) -> R {
        action(&mut self.0 .0.state().sides[self.0 .1])
    }
}

impl Drop for Wire<'_> {
    fn drop(&mut self) {
        if let Ok(mut state) = self.0 .0.state.lock() {
            state.sides[self.0 .1].gone = true;
        }
    }
}

impl Clock for Wire<'_> {
    fn now(&self) -> u64 {
        self.0.now()
    }

    fn sleep(&self, nanoseconds: u64) {
        self.0.sleep(nanoseconds);
    }

    fn check(&self) -> Result<(), Fault> {
        self.0.check()
    }
}

impl Link for Wire<'_> {
    fn post(&mut self, request: Request, signalled: bool) -> Result<(), Fault> {
        let mut state = self.0 .0.state();
        let [client, server] = &mut state.sides;
        let (own, peer) = if self.0 .1 == CLIENT {
            (client, server)
        } else {
            (server, client)
        };
        own.count_call()?;
        own.unsignalled += 1;
        assert!(
            own.completed.iter().sum::<u32>() + own.unsignalled <= own.shape.unwrap().sends,
            "the send queue is full"
        );
        if !peer.gone {
            execute(request, own, peer, self.1.port.iwarp);
            if signalled {
                own.completed.push(std::mem::take(&mut own.unsignalled));
            }
        }
        Ok(())
    }

    fn post_receive(&mut self, area: Area) -> Result<(), Fault> {
        self.own(|own| {
            own.posted.push_back(area);
            assert!(
                own.posted.len() + own.received.len() <= own.shape.unwrap().receives as usize,
                "the receive queue is full"
            );
        });
        Ok(())
    }

    fn poll(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    fn take_completed(&mut self) -> u32 {
        self.own(|own| own.completed.drain(..).len() as u32)
    }

    fn take_received(&mut self) -> Option<u32> {
        self.own(|own| (!own.overlooks).then(|| own.received.pop_front())?)
    }

    fn store(&mut self, area: Area, offset: u32, bytes: &[u8]) -> Result<(), Fault> {
        self.own(|own| {
            own.outbound[area as usize][offset as usize..][..bytes.len()].copy_from_slice(bytes)
        });
        Ok(())
    }

    fn load(&self, area: Area, offset: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        self.own(|own| {
            bytes.copy_from_slice(&own.inbound[area as usize][offset as usize..][..bytes.len()])
        });
        Ok(())
    }

    fn place_marker(&mut self, offset: u32) -> Result<(), Fault> {
        self.own(|own| own.marker = offset as usize);
        Ok(())
    }

    fn set_marker(&mut self, value: u8) {
        self.own(|own| own.outbound[1][own.marker] = value);
    }

    fn marker(&self) -> u8 {
        self.own(|own| own.inbound[1][own.marker])
    }

    fn relax(&self) {}

    /// Sleeps: on a busy host a real yield gives away a whole time slice.
    fn yield_cpu(&self) {
        self.sleep(1000);
    }
}

impl Connection for Wire<'_> {
    fn setting(&self) -> &Setting {
        &self.1
    }

    fn connect(&mut self, data: &[u8]) -> Result<Answer, Fault> {
        self.0 .0.state().request = Some(private_data(data));
        loop {
            if let Some(answer) = self.0 .0.state().answer {
                return Ok(answer);
            }
            self.yield_cpu();
        }
    }

    fn accept(&mut self, data: &[u8]) -> Result<(), Fault> {
        self.0 .0.state().answer = Some(Answer::Accepted(private_data(data)));
        Ok(())
    }

    fn exposed(&self) -> Remote {
        Remote::default()
    }

    fn mark_counters(&mut self) {}

    fn counter_rises(&mut self, each: &mut dyn FnMut(Name, u64)) -> bool {
        for (name, rise) in [
            ("sent_pkts", 9),
            ("send_err", 0),
            ("completer_retry_err", 2),
        ] {
            each(Name::new(name.as_bytes()), rise);
        }
        true
    }
}
