//! Gives each end of each run a CPU: near its device, and its own where there are enough.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Mutex;

use ib_rdma_lat::logic::fault::Fault;
use ib_rdma_lat::logic::link::Placement;
use rustix::process::getpid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::ffi::Device;
use crate::lock;

/// How many threads of this process sit on each CPU.
static SEATED: Mutex<BTreeMap<u32, u32>> = Mutex::new(BTreeMap::new());

/// This thread's place on a CPU, until dropped.
pub(crate) struct Seat {
    pub(crate) cpu: u32,
    /// Whether others have to run there too.
    pub(crate) shared: bool,
}

impl Seat {
    /// Pins this thread. Left to choose, it passes over the `skip` best CPUs.
    pub(crate) fn take(placement: Placement, device: &Device, skip: usize) -> Result<Self, Fault> {
        let candidates = candidates(device);
        let seat = {
            let mut seated = lock(&SEATED);
            let cpu = placement
                .cpu
                .unwrap_or_else(|| choose(&candidates, &seated, skip));
            let count = seated.entry(cpu).or_default();
            *count += 1;
            let shared = placement.shared || *count > 1 || candidates.len() == 1;
            Self { cpu, shared }
        };
        let mut only = CpuSet::new();
        if (seat.cpu as usize) < CpuSet::MAX_CPU {
            only.set(seat.cpu as usize);
        }
        sched_setaffinity(None, &only).map_err(|_| Fault::CpuOffline(seat.cpu))?;
        Ok(seat)
    }

    /// Fails if the thread has been moved, as it is when its CPU goes offline.
    pub(crate) fn check(&self) -> Result<(), Fault> {
        let stays = sched_getcpu() == self.cpu as usize;
        stays.then_some(()).ok_or(Fault::CpuOffline(self.cpu))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        lock(&SEATED)
            .entry(self.cpu)
            .and_modify(|count| *count -= 1);
    }
}

/// The best CPU for `device` other than `taken`, if there is another.
pub(crate) fn suggest(device: &Device, taken: Option<u32>) -> u32 {
    let mut candidates = candidates(device);
    if candidates.len() > 1 {
        candidates.retain(|candidate| Some(candidate.cpu) != taken);
    }
    choose(&candidates, &lock(&SEATED), 0)
}

#[derive(Clone, Copy)]
struct Candidate {
    cpu: u32,
    /// Whether it is on another NUMA node than the device.
    is_far: bool,
}

/// The CPUs that `taskset` or a cpuset leaves the process. Its main thread is never pinned.
fn candidates(device: &Device) -> Vec<Candidate> {
    let allowed = sched_getaffinity(Some(getpid())).unwrap_or_default();
    let node = fs::read_to_string(device.sysfs.join("device/numa_node")).unwrap_or_default();
    let node = node.trim().parse::<u32>().ok();
    let is_on =
        |cpu, node| Path::new(&format!("/sys/devices/system/node/node{node}/cpu{cpu}")).exists();
    (0..CpuSet::MAX_CPU)
        .filter(|&cpu| allowed.is_set(cpu))
        .map(|cpu| Candidate {
            cpu: cpu as u32,
            is_far: node.is_some_and(|node| !is_on(cpu, node)),
        })
        .collect()
}

/// Ranks as the module does, so that both measure from the same CPU.
fn choose(candidates: &[Candidate], seated: &BTreeMap<u32, u32>, skip: usize) -> u32 {
    let mut ranked = Vec::from_iter(candidates.iter().rev());
    ranked.sort_by_key(|it| (it.is_far, seated.get(&it.cpu).copied().unwrap_or(0)));
    let chosen = ranked.iter().cycle().nth(skip);
    chosen.map_or_else(|| sched_getcpu() as u32, |it| it.cpu)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_comes_before_idle_and_idle_before_high() {
        let candidates = [0, 1, 2, 3].map(|cpu| Candidate {
            cpu,
            is_far: cpu == 3,
        });
        let seated = BTreeMap::from([(2, 1), (1, 0)]);
        let order = [0, 1, 2, 3, 4].map(|skip| choose(&candidates, &seated, skip));
        assert_eq!(order, [1, 0, 2, 3, 1]);
    }
}
