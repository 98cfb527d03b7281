// SPDX-License-Identifier: GPL-2.0

//! `logic`'s link, over a kernel queue pair.

use super::{cpus::Seat, end::End};
use crate::{
    logic::{
        errno::Errno,
        fault::Fault,
        link::{Answer, Area, Clock, Connection, Link, Remote, Request, Setting, Shape},
        name::Name,
    },
    os::{self, time},
    rdma::{Hangup, Lease, PortCounters, Qp, RemoteBuffer, Reply, Route, Slot},
};

pub(super) struct Verbs<'a> {
    qp: Qp<'a>,
    /// The buffer that stands for `Area::Data`.
    data_slot: Slot,
    setting: Setting,
    marked: Option<PortCounters>,
    seat: Option<Seat<'a>>,
    device: &'a Lease,
    end: End<'a>,
}

impl<'a> Verbs<'a> {
    pub(super) fn new(
        qp: Qp<'a>,
        shape: &Shape,
        setting: Setting,
        seat: Option<Seat<'a>>,
        device: &'a Lease,
        end: End<'a>,
    ) -> Self {
        let data_slot = if shape.datagram {
            Slot::Plain
        } else {
            Slot::Registered
        };
        Self {
            qp,
            data_slot,
            setting,
            marked: None,
            seat,
            device,
            end,
        }
    }

    pub(super) fn qp_number(&self) -> u32 {
        self.qp.number()
    }

    pub(super) fn connect_by_hand(&mut self, route: &Route) -> Result<(), Fault> {
        Ok(self.qp.connect_by_hand(route)?)
    }

    #[inline(always)]
    fn slot(&self, area: Area) -> Slot {
        match area {
            Area::Control => Slot::Plain,
            Area::Data => self.data_slot,
        }
    }

    /// A post that fails because the connection has ended is reported as that.
    #[cold]
    fn post_fault(&self, error: os::Error) -> Fault {
        match (self.check(), Errno(error.errno)) {
            (Err(cause), _) => cause,
            (Ok(()), Errno::ENOTCONN) => Fault::Disconnected,
            (Ok(()), _) => error.into(),
        }
    }

    #[cold]
    fn completion_fault(&self, status: u32) -> Fault {
        let fault = Fault::Completion(status);
        if self.setting.port.siw {
            fault.of_siw()
        } else {
            fault
        }
    }

    fn counters(&self) -> Option<PortCounters> {
        PortCounters::read(self.device, self.setting.port.port)
    }
}

#[inline(always)]
fn buffer(remote: Remote) -> RemoteBuffer {
    RemoteBuffer {
        address: remote.address,
        rkey: remote.key,
    }
}

pub(super) fn check_device(device: &Lease) -> Result<(), Fault> {
    if device.is_revoked() {
        Err(Fault::DeviceRemoved)
    } else {
        Ok(())
    }
}

impl Clock for Verbs<'_> {
    #[inline(always)]
    fn now(&self) -> u64 {
        time::now()
    }

    fn sleep(&self, nanoseconds: u64) {
        self.qp.id().bell().wait(nanoseconds);
    }

    fn check(&self) -> Result<(), Fault> {
        self.end.check()?;
        check_device(self.device)?;
        self.seat.as_ref().map_or(Ok(()), Seat::check)?;
        match self.qp.id().hangup() {
            None => Ok(()),
            Some(Hangup::Disconnected) => Err(Fault::Disconnected),
            Some(Hangup::DeviceRemoved) => Err(Fault::DeviceRemoved),
        }
    }
}

impl Link for Verbs<'_> {
    #[inline(always)]
    fn post(&mut self, request: Request, signalled: bool) -> Result<(), Fault> {
        match request {
            Request::Send(area, len) => self.qp.send(self.slot(area), len, signalled),
            Request::Write(len, to) => self.qp.write(len, buffer(to), false, signalled),
            Request::WriteImm(len, to) => self.qp.write(len, buffer(to), true, signalled),
            Request::Read(len, from) => self.qp.read(len, buffer(from), signalled),
            Request::FetchAdd(word) => self.qp.atomic(buffer(word), 1, None, signalled),
            Request::CmpSwap(old, word) => {
                self.qp
                    .atomic(buffer(word), old, Some(old.wrapping_add(1)), signalled)
            }
            Request::RegisterOutbound => self.qp.register_outbound(signalled),
            Request::RegisterInbound(len) => self.qp.register_inbound(len, signalled),
            Request::InvalidateInbound => self.qp.invalidate_inbound(),
        }
        .map_err(|error| self.post_fault(error))
    }

    #[inline(always)]
    fn post_receive(&mut self, area: Area) -> Result<(), Fault> {
        self.qp
            .post_receive(self.slot(area))
            .map_err(|error| self.post_fault(error))
    }

    #[inline(always)]
    fn poll(&mut self) -> Result<(), Fault> {
        self.qp
            .poll()
            .map_or(Ok(()), |status| Err(self.completion_fault(status)))
    }

    #[inline(always)]
    fn take_completed(&mut self) -> u32 {
        self.qp.take_completed()
    }

    #[inline(always)]
    fn take_received(&mut self) -> Option<u32> {
        self.qp.take_received()
    }

    fn store(&mut self, area: Area, offset: u32, bytes: &[u8]) -> Result<(), Fault> {
        Ok(self.qp.store(self.slot(area), offset, bytes)?)
    }

    fn load(&self, area: Area, offset: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        Ok(self.qp.load(self.slot(area), offset, bytes)?)
    }

    fn place_marker(&mut self, offset: u32) -> Result<(), Fault> {
        Ok(self.qp.place_marker(offset)?)
    }

    #[inline(always)]
    fn set_marker(&mut self, value: u8) {
        self.qp.set_marker(value);
    }

    #[inline(always)]
    fn marker(&self) -> u8 {
        self.qp.marker()
    }

    #[inline(always)]
    fn relax(&self) {
        core::hint::spin_loop();
    }

    #[inline(always)]
    fn yield_cpu(&self) {
        time::yield_cpu();
    }
}

impl Connection for Verbs<'_> {
    fn setting(&self) -> &Setting {
        &self.setting
    }

    fn connect(&mut self, private_data: &[u8]) -> Result<Answer, Fault> {
        let (end, device, deadline) = (self.end, self.device, self.end.deadline());
        let may_go_on = || {
            end.check().and(check_device(device))?;
            if time::now() < deadline {
                Ok(())
            } else {
                Err(Fault::Silent)
            }
        };
        if let Err(error) = self.qp.connect(private_data, || may_go_on().is_err()) {
            return may_go_on().and_then(|()| Answer::of_failure(Errno(error.errno)));
        }
        let bell = self.qp.id().bell().clone();
        let reply = end.await_event(&bell, deadline, || {
            check_device(device)?;
            Ok(self.qp.take_answer()?)
        })?;
        match reply {
            Reply::Accepted(data) => Ok(Answer::Accepted(data)),
            Reply::Rejected(data) => Ok(Answer::Rejected(data)),
            Reply::Failed(errno) => Answer::of_failure(Errno(errno)),
            Reply::Resolved => Answer::of_failure(Errno::EPROTO),
        }
    }

    fn accept(&mut self, private_data: &[u8]) -> Result<(), Fault> {
        self.qp
            .accept(private_data)
            .map_err(|error| self.post_fault(error))
    }

    fn exposed(&self) -> Remote {
        self.qp
            .exposed()
            .map_or_else(Remote::default, |region| Remote {
                address: region.address,
                key: region.rkey,
            })
    }

    fn mark_counters(&mut self) {
        self.marked = self.counters();
    }

    fn counter_rises(&mut self, each: &mut dyn FnMut(Name, u64)) -> bool {
        let (Some(before), Some(after)) = (&self.marked, self.counters()) else {
            return false;
        };
        for ((name, before), (_, after)) in before.iter().zip(after.iter()) {
            each(Name::new(name), after.saturating_sub(before));
        }
        true
    }
}
