//! A connection id that has a device and a peer, and what is built on it.

use std::net::IpAddr;

use ib_rdma_lat::logic::fault::Fault;
use ib_rdma_lat::logic::link::{Endpoint, PortFacts, Setting, Shape, inline_attempts};
use ib_rdma_lat::logic::options::{CqMode, Poll, Role};

use crate::connection::Verbs;
use crate::cpus::Seat;
use crate::end::End;
use crate::ffi::{CmId, Device, Qp, os};

pub(crate) struct Path {
    end: End,
    id: CmId,
    device: Device,
    peer: IpAddr,
    role: Role,
}

impl Path {
    pub(crate) fn new(end: End, id: CmId, peer: IpAddr, role: Role) -> Result<Self, Fault> {
        Ok(Self {
            device: id.device()?,
            end,
            id,
            peer,
            role,
        })
    }

    /// A peer on this host chooses its CPU unseen, and two ends that spin on one would measure the
    /// scheduler. So the best CPU is left to the module, and the next to a client.
    fn cpus_to_leave(&self) -> usize {
        match self.role {
            _ if !os::is_local(self.peer) => 0,
            Role::Server => 2,
            _ => 1,
        }
    }
}

impl Endpoint for Path {
    type Connection<'a> = Verbs<'a>;

    fn port(&self) -> &PortFacts {
        &self.device.port
    }

    fn open(&mut self, shape: &Shape) -> Result<Verbs<'_>, Fault> {
        let (options, device) = (&self.end.job.options, &self.device);
        // First, so that the buffers and queues are on this CPU's node.
        let seat = Seat::take(self.end.placement, device, self.cpus_to_leave())?;
        let (wakes, inline) = (options.poll == Poll::Event, inline_attempts(options.inline));
        let qp = Qp::new(&mut self.id, device, shape, wakes, inline)?;
        let setting = Setting {
            port: device.port,
            peer: self.peer,
            poll: options.poll.settled(device.is_software(), seat.shared),
            // Even after a sleep, it is the measuring thread that polls.
            cq: CqMode::Direct,
            cpu: seat.cpu,
            cpus: os::online_cpus(),
            inline: qp.inline_limit(),
        };
        Ok(Verbs::new(qp, setting, seat, device, &self.end))
    }

    fn reject(&mut self, private_data: &[u8]) {
        self.id.reject(private_data);
    }
}
