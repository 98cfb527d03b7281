// SPDX-License-Identifier: GPL-2.0

//! Gives each end of each run a CPU: near its device, and its own where there are enough.

use crate::{
    logic::{errno::Errno, fault::Fault, link::Placement},
    os::{
        self, cpu,
        memory::{filled, LargeVec},
        sync::Mutex,
    },
};

/// How many threads of ours sit on each CPU.
pub(super) struct Cpus(Mutex<LargeVec<u32>>);

/// This thread's place on a CPU, until dropped.
pub(super) struct Seat<'a> {
    cpus: &'a Cpus,
    pub(super) cpu: u32,
    /// Whether others have to run there too.
    pub(super) shared: bool,
}

impl Cpus {
    pub(super) fn new() -> os::Result<Self> {
        Mutex::new(filled(cpu::limit() as usize, || 0)?).map(Self)
    }

    /// The best CPU for a device on NUMA node `node`, other than `taken` if there is another.
    pub(super) fn suggest(&self, node: i32, taken: Option<u32>) -> u32 {
        self.0.with(|seated| best(seated, node, taken))
    }

    /// Pins this thread.
    pub(super) fn seat(&self, placement: Placement, node: i32) -> Result<Seat<'_>, Fault> {
        let seat = self.0.with(|seated| {
            let cpu = placement.cpu.unwrap_or_else(|| best(seated, node, None));
            let count = seated.get_mut(cpu as usize).ok_or(Fault::CpuOffline(cpu))?;
            *count = count.saturating_add(1);
            let shared = placement.shared || *count > 1 || cpu::online_count() == 1;
            Ok::<_, Fault>(Seat {
                cpus: self,
                cpu,
                shared,
            })
        })?;
        cpu::pin(seat.cpu).map_err(|error| match Fault::from(error) {
            Fault::Call(_, Errno::EINVAL) => Fault::CpuOffline(seat.cpu),
            other => other,
        })?;
        Ok(seat)
    }
}

/// Of equals the highest-numbered, since CPU 0 tends to have the most other work.
fn best(seated: &[u32], node: i32, taken: Option<u32>) -> u32 {
    let rank = |&(cpu, its_node): &(u32, i32)| {
        (
            Some(cpu) == taken,
            node >= 0 && its_node != node,
            seated.get(cpu as usize).copied(),
        )
    };
    cpu::available()
        .rev()
        .min_by_key(rank)
        .map_or_else(cpu::current, |(cpu, _)| cpu)
}

impl Seat<'_> {
    /// The scheduler moves a pinned thread only when its CPU goes offline.
    pub(super) fn check(&self) -> Result<(), Fault> {
        if cpu::current() == self.cpu {
            Ok(())
        } else {
            Err(Fault::CpuOffline(self.cpu))
        }
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.cpus.0.with(|seated| {
            seated
                .get_mut(self.cpu as usize)
                .map(|count| *count = count.saturating_sub(1))
        });
    }
}
