// SPDX-License-Identifier: GPL-2.0

//! A connection id that has a device and a peer, and what is built on it.

use core::net::IpAddr;

use super::{connection::Verbs, end::End};
use crate::{
    logic::{
        fault::Fault,
        link::{inline_attempts, Endpoint, Grant, PortFacts, Setting, Shape, CONTROL_CAPACITY},
        name::Name,
        options::CqMode,
    },
    os::cpu,
    rdma::{Client, CmId, Lease, PeerAccess, Poller, Port, Qp, QpConfig, Reads, Service},
};

pub(super) struct Path<'a> {
    end: End<'a>,
    id: CmId,
    device: Lease,
    port: PortFacts,
    peer: IpAddr,
    /// The id has no part in connecting the queue pair.
    by_hand: bool,
}

/// The device and port that `id` is bound to.
pub(super) fn port_of(id: &CmId, client: &Client) -> Result<(Lease, PortFacts), Fault> {
    let (device, number) = id.device(client).ok_or(Fault::NotCarried)?;
    let facts = facts_of(&device, &device.port(number)?);
    Ok((device, facts))
}

pub(super) fn facts_of(device: &Lease, port: &Port) -> PortFacts {
    PortFacts {
        device: Name::new(&device.name()),
        port: port.number,
        mtu: port.mtu,
        iwarp: port.iwarp,
        siw: device.is_siw(),
        atomics: device.has_atomics(),
        reads: device.max_reads(),
    }
}

impl<'a> Path<'a> {
    pub(super) fn new(end: End<'a>, id: CmId, peer: IpAddr) -> Result<Self, Fault> {
        let (device, port) = port_of(&id, &end.run.host.client)?;
        Ok(Self {
            end,
            id,
            device,
            port,
            peer,
            by_hand: false,
        })
    }

    /// For a queue pair that is connected without rdma_cm.
    pub(super) fn by_hand(
        end: End<'a>,
        device: Lease,
        port: PortFacts,
        peer: IpAddr,
    ) -> Result<Self, Fault> {
        Ok(Self {
            end,
            id: CmId::new(None)?,
            device,
            port,
            peer,
            by_hand: true,
        })
    }

    pub(super) fn id(&self) -> &CmId {
        &self.id
    }

    pub(super) fn device(&self) -> &Lease {
        &self.device
    }
}

fn qp_config(shape: &Shape, device: &Lease, service: Service, cq: CqMode) -> QpConfig {
    // Datagrams cannot use registered memory, so their plain buffers carry the test as well.
    let (plain_len, outbound_len, inbound_len) = if shape.datagram {
        (
            shape.outbound.max(shape.inbound).max(CONTROL_CAPACITY),
            1,
            1,
        )
    } else {
        (CONTROL_CAPACITY, shape.outbound, shape.inbound)
    };
    let (ours, peers) = shape.read_depths(device.is_siw());
    QpConfig {
        service,
        sends: shape.sends,
        receives: shape.receives,
        poller: match cq {
            CqMode::Direct => Poller::Direct,
            CqMode::Softirq => Poller::Softirq,
            CqMode::Workqueue => Poller::Workqueue,
        },
        plain_len,
        outbound_len,
        peer_reads_outbound: shape.readable,
        inbound_len,
        inbound_access: match shape.grant {
            Grant::Nothing => PeerAccess::None,
            Grant::Write => PeerAccess::Write,
            Grant::Atomic => PeerAccess::Atomic,
        },
        reads: Reads { ours, peers },
    }
}

impl Endpoint for Path<'_> {
    type Connection<'a>
        = Verbs<'a>
    where
        Self: 'a;

    fn port(&self) -> &PortFacts {
        &self.port
    }

    fn open(&mut self, shape: &Shape) -> Result<Verbs<'_>, Fault> {
        let options = &self.end.run.options;
        // First, so that what the driver allocates is on this CPU's node too.
        let seat = || {
            self.end
                .run
                .host
                .cpus
                .seat(self.end.placement, self.device.node())
        };
        let seat = self.end.pins.then(seat).transpose()?;
        let (cpu, shared) = seat
            .as_ref()
            .map_or((cpu::current(), true), |seat| (seat.cpu, seat.shared));
        let service = match (self.by_hand, shape.datagram) {
            (true, _) => Service::Manual {
                port: self.port.port,
            },
            (false, true) => Service::Datagram,
            (false, false) => Service::Connected,
        };
        let qp = Qp::new(
            &mut self.id,
            &self.device,
            &qp_config(shape, &self.device, service, options.cq()),
            inline_attempts(options.inline),
        )?;
        let setting = Setting {
            port: self.port,
            peer: self.peer,
            poll: options.poll.settled(self.device.is_software(), shared),
            cq: options.cq(),
            cpu,
            cpus: cpu::online_count(),
            inline: qp.inline_limit(),
        };
        Ok(Verbs::new(qp, shape, setting, seat, &self.device, self.end))
    }

    fn reject(&mut self, private_data: &[u8]) {
        let _dropping_the_id_rejects_too = self.id.reject(private_data);
    }
}
