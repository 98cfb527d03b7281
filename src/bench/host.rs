// SPDX-License-Identifier: GPL-2.0

//! What all runs share.

use core::sync::atomic::{AtomicU64, Ordering};

use super::{cpus::Cpus, FIRST_RUN};
use crate::{
    logic::{name::Name, report::Throttle},
    os::{
        self, log,
        memory::{shared, Arc},
        sync::Mutex,
    },
    rdma::{Client, Lease, Port},
};

pub(super) struct Host {
    pub(super) client: Client,
    pub(super) cpus: Cpus,
    /// One for all servers, so that more of them cannot log more.
    pub(super) throttle: Mutex<Throttle>,
    next_run: AtomicU64,
}

impl Host {
    pub(super) fn new() -> os::Result<Arc<Self>> {
        shared(Self {
            cpus: Cpus::new()?,
            throttle: Mutex::new(Throttle::default())?,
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
