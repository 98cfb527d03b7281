// SPDX-License-Identifier: GPL-2.0

//! What all runs share.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::FIRST_RUN;
use crate::{
    logic::{name::Name, report::Throttle},
    os::{
        self, cpu, log,
        memory::{filled, shared, Arc, Vec},
        namespace::Namespaces,
    },
    rdma::{Client, Lease, Port},
};

pub(super) struct Module {
    pub(super) client: Client,
    pub(super) namespaces: Namespaces,
    pub(super) cpu_loads: Vec<AtomicU32>,
    /// One for all servers, so that more of them cannot log more.
    pub(super) throttle: Throttle,
    next_run: AtomicU64,
}

impl Module {
    pub(super) fn new() -> os::Result<Arc<Self>> {
        shared(Self {
            cpu_loads: filled(cpu::limit() as usize, AtomicU32::default)?,
            namespaces: Namespaces::new()?,
            throttle: Throttle::default(),
            next_run: AtomicU64::new(FIRST_RUN),
            client: Client::register(c"ib_rdma_lat", log_ports)?,
        })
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
