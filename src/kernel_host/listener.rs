// SPDX-License-Identifier: GPL-2.0

//! The engine's listener, as the kernel's.

use core::net::{IpAddr, SocketAddr};

use super::{
    cm::{carrier, LeasedPort},
    reach::Reach,
};
use crate::{
    logic::{
        engine::platform::{Carrier, ConnectRequest, Listener},
        fault::Fault,
        name::Name,
    },
    os::sync::Wakeup,
    rdma::{self, CmId},
};

pub(super) struct KernelListener<'a> {
    pub(super) ids: rdma::Listener<'a, (IpAddr, Carrier)>,
    pub(super) reach: &'a Reach,
    /// The listener's news raises it.
    pub(super) wakeup: &'a Wakeup,
}

impl Listener<CmId, LeasedPort> for KernelListener<'_> {
    fn listen(
        &mut self,
        address: SocketAddr,
        device: Option<Name>,
        vet: impl Fn(Carrier) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let like = self.reach.device_if_named(device)?;
        self.ids.listen(address, like.as_ref(), |bound| {
            let carrier = carrier(self.reach.port(bound)?);
            vet(carrier).map(|()| (address.ip(), carrier))
        })
    }

    fn addresses(&self) -> impl Iterator<Item = (IpAddr, Carrier)> {
        self.ids.labels().copied()
    }

    fn retain(&mut self, keep: impl Fn(IpAddr, Carrier) -> bool) {
        self.ids
            .retain(|&(address, carrier)| keep(address, carrier));
    }

    fn close_if_lost(&mut self) -> bool {
        self.ids.close_if_lost()
    }

    fn await_news(&mut self, nanoseconds: u64) {
        self.wakeup.wait(nanoseconds);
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
