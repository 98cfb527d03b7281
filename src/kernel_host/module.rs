// SPDX-License-Identifier: GPL-2.0

//! What all runs share.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::FIRST_RUN;
use crate::{
    logic::{fault::Fault, name::Name, report::Throttle},
    os::{
        self, cpu, log,
        memory::{filled, shared, Arc, Vec},
    },
    rdma::{Client, Lease, Port},
};

pub(super) struct Module {
    pub(super) client: Client,
    pub(super) cpu_loads: Vec<AtomicU32>,
    /// One for all servers, so that more of them cannot log more.
    pub(super) throttle: Throttle,
    next_run: AtomicU64,
}

impl Module {
    pub(super) fn new() -> os::Result<Arc<Self>> {
        shared(Self {
            cpu_loads: filled(cpu::limit() as usize, AtomicU32::default)?,
            throttle: Throttle::default(),
            next_run: AtomicU64::new(FIRST_RUN),
            client: Client::register(c"ib_rdma_lat", log_ports)?,
        })
    }

    /// The device of this name, or the first.
    pub(super) fn device(&self, name: Option<Name>) -> Option<Lease> {
        let is_named = |device: &Lease| name.is_none_or(|name| Name::new(&device.name()) == name);
        self.client.find(is_named)
    }

    pub(super) fn device_if_named(&self, name: Option<Name>) -> Result<Option<Lease>, Fault> {
        name.map(|_| self.device(name).ok_or(Fault::OtherDevice))
            .transpose()
    }

    pub(super) fn next_run(&self) -> u64 {
        self.next_run.fetch_add(1, Ordering::Relaxed)
    }
}

fn log_ports(device: &Lease) {
    let name = Name::new(&device.name());
    for Port {
        number,
        state,
        link_layer,
        mtu,
        ..
    } in device
        .port_numbers()
        .filter_map(|number| device.port(number).ok())
    {
        log::info(format_args!(
            "device dev={name} ib_port={number} state={state} link_layer={link_layer} mtu={mtu}"
        ));
    }
}
