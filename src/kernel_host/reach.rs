// SPDX-License-Identifier: GPL-2.0

//! What a run can reach: the network namespace of whoever started it, and the devices there.

use super::module::Module;
use crate::{
    logic::{fault::Fault, name::Name},
    os::{memory::Arc, namespace::Namespace, sync::Mutex},
    rdma::Lease,
};

pub(super) struct Reach {
    module: Arc<Module>,
    /// It is let go at the run's end, which may be long before this is dropped.
    namespace: Mutex<Option<Namespace>>,
    pub(super) is_confined: bool,
}

impl Reach {
    /// That of the calling task.
    pub(super) fn current(module: &Arc<Module>) -> Result<Self, Fault> {
        let namespace = module.namespaces.current()?;
        Ok(Self {
            module: module.clone(),
            is_confined: !namespace.is_initial(),
            namespace: Mutex::new(Some(namespace))?,
        })
    }

    pub(super) fn namespace(&self) -> Result<Namespace, Fault> {
        self.namespace.with(|own| own.clone()).ok_or(Fault::Stopped)
    }

    pub(super) fn is_deleted(&self) -> bool {
        self.is_confined
            && self
                .namespace
                .with(|own| own.as_ref().is_none_or(Namespace::is_deleted))
    }

    pub(super) fn let_go(&self) {
        drop(self.namespace.with(Option::take));
    }

    /// siw opens its sockets in the namespace of the thread that asks, which for ours is the initial one.
    fn can_use(&self, device: &Lease) -> bool {
        !(self.is_confined && device.driver().is_siw())
            && self.namespace().is_ok_and(|own| device.is_in(&own))
    }

    pub(super) fn devices(&self) -> impl Iterator<Item = Lease> + '_ {
        self.module
            .client
            .devices()
            .filter(|device| self.can_use(device))
    }

    /// The device of this name, or the first.
    pub(super) fn device(&self, name: Option<Name>) -> Option<Lease> {
        self.devices()
            .find(|device| name.is_none_or(|name| Name::new(&device.name()) == name))
    }

    pub(super) fn device_if_named(&self, name: Option<Name>) -> Result<Option<Lease>, Fault> {
        name.map(|_| self.device(name).ok_or(Fault::OtherDevice))
            .transpose()
    }

    /// The device and port that an id is `bound` to, if the run can use them.
    pub(super) fn port(&self, bound: Option<(Lease, u32)>) -> Result<(Lease, u32), Fault> {
        bound
            .filter(|bound| self.can_use(&bound.0))
            .ok_or(Fault::NotCarried)
    }
}
