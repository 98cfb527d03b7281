//! Requests on their way, and what they do on arrival. That is as strict as the strictest real device:
//! a send without a posted receive, a full queue, or any access beyond the rights given fails the test.

use ib_rdma_lat::logic::link::{BufferKind, Received, RemoteAccess, WorkRequest};

use super::{qp::QpState, State};

pub(super) struct Request {
    due: u64,
    from: usize,
    work: WorkRequest,
    /// How many requests its completion stands for, if it has one yet to give.
    completes: Option<u32>,
    /// A send's bytes, as they were when it was posted.
    payload: Vec<u8>,
}

impl QpState {
    fn land(&mut self, kind: BufferKind, bytes: &[u8], is_payload: bool) {
        self.inbound[kind as usize][..bytes.len()].copy_from_slice(bytes);
        self.payloads += u32::from(is_payload);
        if is_payload && self.payloads == self.corrupt.0 {
            self.inbound[kind as usize][self.corrupt.1] ^= 0x10;
        }
    }

    fn take_receive(&mut self, len: u32, stamp: u32) -> BufferKind {
        self.received.push_back(Received { len, stamp });
        self.posted.pop_front().expect("no receive is posted")
    }

    fn grants(&self, access: RemoteAccess) -> bool {
        self.registered && self.spec.inbound_access == access
    }
}

fn execute(request: &Request, own: &mut QpState, peer: &mut QpState) {
    match request.work {
        _ if peer.spec.datagram && peer.posted.is_empty() => {}
        WorkRequest::Send(kind, len) => {
            let sink = peer.take_receive(len, 0);
            peer.land(sink, &request.payload, kind == BufferKind::Data);
        }
        WorkRequest::SendStamped(len, stamp) => {
            assert!(own.spec.datagram);
            let sink = peer.take_receive(len, stamp);
            peer.land(sink, &request.payload, len != 0);
        }
        WorkRequest::Write(0, _) if own.iwarp => peer.overlooks = false,
        WorkRequest::Write(len, _) | WorkRequest::WriteImm(len, _) => {
            assert!(peer.grants(RemoteAccess::Write));
            peer.land(BufferKind::Data, &own.outbound[1][..len as usize], true);
            if matches!(request.work, WorkRequest::WriteImm(..)) {
                peer.take_receive(len, 0);
            }
        }
        WorkRequest::Read(len, from) => {
            assert!(
                peer.spec.readable
                    && own.registered
                    && (!own.iwarp || own.grants(RemoteAccess::Write))
            );
            own.land(
                BufferKind::Data,
                &peer.outbound[1][from.address as usize..][..len as usize],
                true,
            );
        }
        WorkRequest::FetchAdd(_) | WorkRequest::CmpSwap(..) => {
            assert!(peer.grants(RemoteAccess::Atomic));
            let old = u64::from_ne_bytes(peer.inbound[1][..].try_into().unwrap());
            if !matches!(request.work, WorkRequest::CmpSwap(expected, _) if expected != old) {
                peer.inbound[1] = (old + 1).to_ne_bytes().into();
            }
            own.land(BufferKind::Data, &old.to_ne_bytes(), true);
        }
        WorkRequest::RegisterOutbound => {}
        WorkRequest::RegisterInbound(_) => assert!(!std::mem::replace(&mut own.registered, true)),
        WorkRequest::InvalidateInbound => assert!(std::mem::replace(&mut own.registered, false)),
    }
}

impl State {
    pub(super) fn post(&mut self, from: usize, work: WorkRequest, signalled: bool) {
        let own = &mut self.qps[from];
        let host = &mut self.hosts[own.host];
        (own.queued, own.unsignalled) = (own.queued + 1, own.unsignalled + 1);
        assert!(own.queued <= own.spec.sends, "the send queue is full");
        let mut completes = signalled.then(|| std::mem::take(&mut own.unsignalled));
        let (len, source) = match work {
            WorkRequest::Send(kind, len) => (len, Some(kind)),
            WorkRequest::SendStamped(len, _) => (len, Some(BufferKind::Data)),
            WorkRequest::Write(len, _)
            | WorkRequest::WriteImm(len, _)
            | WorkRequest::Read(len, _) => (len, None),
            _ => (0, None),
        };
        let payload = source.map_or(Vec::new(), |kind| {
            own.outbound[kind as usize][..len as usize].to_vec()
        });
        host.busy_until = host.busy_until.max(self.scheduler.now) + u64::from(len) * host.byte_time;
        let mut due = host.busy_until + host.delay;
        if own.spec.datagram {
            own.completed.extend(completes.take());
            host.datagrams += 1;
            let Some(held) = (host.fate)(host.datagrams, len) else {
                host.lost_payloads += u64::from(matches!(work, WorkRequest::SendStamped(1.., _)));
                return;
            };
            due += held;
        }
        let place = self
            .in_transit
            .partition_point(|request| request.due <= due);
        self.in_transit.insert(
            place,
            Request {
                due,
                from,
                work,
                completes,
                payload,
            },
        );
        self.deliver_what_is_due();
    }

    /// How long until a request of this queue pair arrives.
    pub(super) fn next_delivery_in(&self, qp: usize) -> u64 {
        let next = self.in_transit.iter().find(|request| request.from == qp);
        next.map_or(u64::MAX, |request| {
            request.due.saturating_sub(self.scheduler.now)
        })
    }

    pub(super) fn deliver_what_is_due(&mut self) {
        while self
            .in_transit
            .front()
            .is_some_and(|next| next.due <= self.scheduler.now)
        {
            let request = self.in_transit.pop_front().unwrap();
            let (from, to) = (
                request.from,
                self.qps[request.from].peer.expect("it is not connected"),
            );
            let is_linked = self.are_linked(self.qps[from].host, self.qps[to].host);
            let (low, high) = self.qps.split_at_mut(from.max(to));
            let (low, high) = (&mut low[from.min(to)], &mut high[0]);
            let (own, peer) = if from < to { (low, high) } else { (high, low) };
            if is_linked && !own.is_gone && !peer.is_gone {
                execute(&request, own, peer);
                if let Some(count) = request.completes {
                    own.completed.push(count);
                    self.scheduler.ring(own.bell);
                }
                self.scheduler.ring(peer.bell);
            }
        }
    }
}
