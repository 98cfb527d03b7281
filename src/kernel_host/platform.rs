// SPDX-License-Identifier: GPL-2.0

//! One run's view of the kernel.

use core::{
    ffi::CStr,
    fmt::Arguments,
    net::IpAddr,
    sync::atomic::{AtomicI32, AtomicU32, Ordering},
};

use super::{
    cm::{carrier, LeasedPort},
    feed::Feed,
    listener::KernelListener,
    module::Module,
    qp::KernelQp,
};
use crate::{
    logic::{
        budget::Memory,
        engine::{
            platform::{Capabilities, Carrier, Cpu},
            Platform, RunThread,
        },
        errno::Errno,
        fault::Fault,
        link::QpSpec,
        name::Name,
        options::Options,
        prefix::Prefix,
        report::{Audience, Throttle},
    },
    os::{
        cpu, log,
        memory::{filled, shared, total_and_available, Arc, Vec},
        namespace::Namespace,
        sync::{Event, Mutex, Wakeup},
        tcp::Socket,
        thread::{self, Thread},
        time,
    },
    rdma::{CmId, Lease, Listener, Service},
};

pub(super) struct Kernel {
    module: Arc<Module>,
    /// Wakes the run's own thread, for a stop or a listener's news.
    wakeup: Wakeup,
    /// The run listens, or is over.
    settled: Event,
    /// Zero unless the run has failed.
    errno: AtomicI32,
    watcher: Option<Arc<Feed>>,
    /// That of whoever started the run. It is let go at the run's end, which may be long before this is dropped.
    namespace: Mutex<Option<Namespace>>,
    has_own_namespace: bool,
}

impl Kernel {
    /// Starts a run in the calling task's network namespace. `watcher` gets every line, and is closed at the run's end.
    pub(super) fn start(
        module: &Arc<Module>,
        options: Options,
        watcher: Option<Arc<Feed>>,
    ) -> Result<RunThread<Self>, Fault> {
        let namespace = module.namespaces.current()?;
        let platform = Self {
            has_own_namespace: !namespace.is_initial(),
            namespace: Mutex::new(Some(namespace))?,
            module: module.clone(),
            wakeup: Wakeup::new()?,
            settled: Event::new()?,
            errno: AtomicI32::new(0),
            watcher,
        };
        RunThread::start(platform, module.next_run(), options)
    }

    fn namespace(&self) -> Result<Namespace, Fault> {
        self.namespace
            .with(|namespace| namespace.clone())
            .ok_or(Fault::Stopped)
    }

    /// siw opens its sockets in the namespace of the thread that asks, which for ours is the initial one.
    pub(super) fn can_use(&self, device: &Lease) -> bool {
        !(self.has_own_namespace && device.driver().is_siw())
            && self.namespace().is_ok_and(|own| device.is_in(&own))
    }

    fn devices(&self) -> impl Iterator<Item = Lease> + '_ {
        self.module
            .client
            .devices()
            .filter(|device| self.can_use(device))
    }

    /// The device of this name, or the first.
    fn device(&self, name: Option<Name>) -> Option<Lease> {
        self.devices()
            .find(|device| name.is_none_or(|name| Name::new(&device.name()) == name))
    }

    pub(super) fn device_if_named(&self, name: Option<Name>) -> Result<Option<Lease>, Fault> {
        name.map(|_| self.device(name).ok_or(Fault::OtherDevice))
            .transpose()
    }

    fn bound(&self, id: &CmId) -> Option<(Lease, u32)> {
        id.device(&self.module.client)
            .filter(|bound| self.can_use(&bound.0))
    }

    /// Waits until the run listens or is over, or a signal comes.
    pub(super) fn settle(&self) -> Result<(), Errno> {
        if !self.settled.wait_interruptible() {
            return Err(Errno::EINTR);
        }
        match self.errno.load(Ordering::Acquire) {
            0 => Ok(()),
            errno => Err(Errno(errno)),
        }
    }
}

impl Platform for Kernel {
    type Shared<T: Send + Sync + 'static> = Arc<T>;
    type Array<T> = Vec<T>;
    type Thread = Thread;
    type Port = LeasedPort;
    type Id = CmId;
    type ManualId = CmId;
    type Qp<'a> = KernelQp<'a>;
    type Listener<'a> = KernelListener<'a>;
    type Socket = Socket;

    fn capabilities(&self) -> Capabilities {
        Capabilities::KERNEL
    }

    fn log(&self, audience: Audience, line: Arguments<'_>) {
        match audience {
            Audience::LogError => log::error(line),
            _ => log::info(line),
        }
    }

    fn throttle(&self) -> &Throttle {
        &self.module.throttle
    }

    fn is_watched(&self) -> bool {
        self.watcher.is_some()
    }

    fn tell_watcher(&self, audience: Audience, line: Arguments<'_>) {
        if let Some(watcher) = &self.watcher {
            watcher.push(line, audience.is_expendable());
        }
    }

    fn on_listening(&self) {
        self.settled.announce();
    }

    fn on_end(&self, outcome: Result<(), Errno>) {
        drop(self.namespace.with(Option::take));
        self.errno
            .store(outcome.err().map_or(0, |errno| errno.0), Ordering::Release);
        if let Some(watcher) = &self.watcher {
            watcher.close();
        }
        self.settled.announce();
    }

    fn now(&self) -> u64 {
        time::now()
    }

    fn sleep(&self, nanoseconds: u64) {
        self.wakeup.wait(nanoseconds);
    }

    fn wake(&self) {
        self.wakeup.raise();
    }

    fn offer_cpu(&self) {
        time::cond_resched();
    }

    fn share<T: Send + Sync + 'static>(value: T) -> Result<Arc<T>, Fault> {
        Ok(shared(value)?)
    }

    fn array<T: Default>(&self, len: usize) -> Result<Vec<T>, Fault> {
        Ok(filled(len, T::default)?)
    }

    fn spawn(&self, name: &CStr, body: impl FnOnce() + Send + 'static) -> Result<Thread, Fault> {
        Ok(Thread::spawn(name, body)?)
    }

    fn is_finished(thread: &Thread) -> bool {
        thread.is_finished()
    }

    fn beside<T>(
        &self,
        name: &CStr,
        other: impl FnOnce() + Send,
        this: impl FnOnce() -> T,
    ) -> Result<T, Fault> {
        Ok(thread::beside(name, other, this)?)
    }

    fn cpus(&self) -> impl Iterator<Item = Cpu> {
        cpu::available().map(|(number, node)| Cpu {
            number,
            node: node.try_into().ok(),
        })
    }

    fn cpu_loads(&self) -> &[AtomicU32] {
        &self.module.cpu_loads
    }

    fn online_cpus(&self) -> u32 {
        cpu::online_count()
    }

    fn current_cpu(&self) -> u32 {
        cpu::current()
    }

    fn pin(&self, cpu: u32) -> Result<(), Fault> {
        Ok(cpu::pin(cpu)?)
    }

    fn memory(&self) -> Memory {
        let [total, available] = total_and_available();
        Memory { total, available }
    }

    fn has_own_namespace(&self) -> bool {
        self.has_own_namespace
    }

    fn check_namespace(&self) -> Result<(), Fault> {
        let is_deleted =
            |own: &mut Option<Namespace>| own.as_ref().is_none_or(Namespace::is_deleted);
        if self.has_own_namespace && self.namespace.with(is_deleted) {
            return Err(Fault::NamespaceDeleted);
        }
        Ok(())
    }

    fn is_local(&self, address: IpAddr) -> bool {
        self.namespace().is_ok_and(|own| own.is_local(address))
    }

    fn addresses(&self) -> Result<impl Iterator<Item = Prefix>, Fault> {
        let all = self.namespace()?.addresses()?;
        Ok(all.map(|(address, bits)| Prefix { address, bits }))
    }

    fn socket_for(&self, address: IpAddr) -> Result<Socket, Fault> {
        Ok(Socket::like(address, &self.namespace()?)?)
    }

    fn check_devices(&self) -> Result<(), Fault> {
        self.device(None).map(drop).ok_or(Fault::NoDevice)
    }

    fn ports(&self) -> impl Iterator<Item = LeasedPort> {
        let ports = |device: Lease| {
            device
                .port_numbers()
                .filter_map(move |number| LeasedPort::new(device.clone(), number).ok())
        };
        self.devices().flat_map(ports)
    }

    fn find_port(&self, device: Option<Name>, number: Option<u32>) -> Result<LeasedPort, Fault> {
        let device = self.device(device).ok_or(Fault::OtherDevice)?;
        let number = device
            .port_numbers()
            .find(|&port| number.is_none_or(|wanted| port == wanted));
        LeasedPort::new(device, number.ok_or(Fault::OtherDevice)?)
    }

    fn new_id(&self, device: Option<Name>) -> Result<CmId, Fault> {
        Ok(CmId::new(
            &self.namespace()?,
            self.device_if_named(device)?.as_ref(),
        )?)
    }

    fn carrier_of(&self, id: &CmId) -> Result<Carrier, Fault> {
        carrier(self.bound(id))
    }

    fn port_of(&self, id: &CmId) -> Result<LeasedPort, Fault> {
        let (device, number) = self.bound(id).ok_or(Fault::NotCarried)?;
        LeasedPort::new(device, number)
    }

    fn new_listener(&self) -> Result<KernelListener<'_>, Fault> {
        let ids = Listener::new(&self.module.client, self.namespace()?, &self.wakeup)?;
        Ok(KernelListener { ids, kernel: self })
    }

    fn device_other_than_siw(&self) -> Option<Name> {
        let other = self.devices().find(|device| !device.driver().is_siw())?;
        Some(Name::new(&other.name()))
    }

    fn open_qp<'a>(
        id: &'a mut CmId,
        port: &'a LeasedPort,
        spec: &QpSpec,
        options: &Options,
    ) -> Result<KernelQp<'a>, Fault> {
        let service = if spec.datagram {
            Service::Datagram
        } else {
            Service::Connected
        };
        KernelQp::new(id, port, service, spec, options)
    }

    fn new_manual_id(&self) -> Result<CmId, Fault> {
        self.new_id(None)
    }

    fn open_manual_qp<'a>(
        id: &'a mut CmId,
        port: &'a LeasedPort,
        spec: &QpSpec,
        options: &Options,
    ) -> Result<KernelQp<'a>, Fault> {
        KernelQp::new(
            id,
            port,
            Service::Manual {
                port: port.facts.port,
            },
            spec,
            options,
        )
    }
}
