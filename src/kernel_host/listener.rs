// SPDX-License-Identifier: GPL-2.0

//! The engine's listener, as the kernel's.

use core::net::{IpAddr, SocketAddr};

use super::{cm::LeasedPort, module::Module};
use crate::{
    logic::{
        engine::platform::{ConnectRequest, Listener, LocalAddress},
        fault::Fault,
        link::PortFacts,
        name::Name,
    },
    os::sync::Doorbell,
    rdma::{self, CmId},
};

pub(super) struct KernelListener<'a> {
    ids: rdma::Listener<'a>,
    module: &'a Module,
    bell: &'a Doorbell,
}

impl<'a> KernelListener<'a> {
    /// Its news rings `bell`.
    pub(super) fn new(module: &'a Module, bell: &'a Doorbell) -> Result<Self, Fault> {
        Ok(Self {
            ids: rdma::Listener::new(&module.client, bell)?,
            module,
            bell,
        })
    }
}

impl Listener<CmId, LeasedPort> for KernelListener<'_> {
    fn listen(
        &mut self,
        (ip, interface): LocalAddress,
        port: u16,
        device: Option<Name>,
        vet: impl Fn(&PortFacts) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (address, like) = (
            SocketAddr::new(ip, port),
            self.module.device_if_named(device)?,
        );
        self.ids.listen(address, interface, like.as_ref(), |bound| {
            let (device, number) = bound.ok_or(Fault::NotCarried)?;
            vet(&LeasedPort::new(device, number)?.facts)
        })
    }

    fn has(&self, address: IpAddr) -> bool {
        self.ids.has(address)
    }

    fn retain(&mut self, keep: impl Fn(&LocalAddress) -> bool) {
        self.ids.retain(keep);
    }

    fn close_if_lost(&mut self) -> bool {
        self.ids.close_if_lost()
    }

    fn await_news(&mut self, nanoseconds: u64) {
        self.bell.wait(nanoseconds);
    }

    fn take_requests(&mut self, mut each: impl FnMut(ConnectRequest<CmId>)) -> Result<(), Fault> {
        for rdma::Request { id, private_data } in self.ids.take_requests() {
            if let Some(peer) = id.peer() {
                each(ConnectRequest {
                    id,
                    peer,
                    private_data,
                });
            }
        }
        Ok(())
    }

    fn while_busy<T>(&mut self, port: &LeasedPort, work: impl FnOnce() -> T) -> T {
        self.ids.while_busy(&port.device, work)
    }
}
