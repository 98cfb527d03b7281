//! Climbs the ladder: decides which runs to make and what their ends mean. Does no I/O.

use ib_rdma_lat::logic::errno::Errno;
use rdmalat_model::{Failure, Stage};

use super::diagnosis::{Diagnosis, Rung, Status, is_refusal};

/// The size of the runs that test a path rather than a size.
const SMALL_SIZE: u32 = 2;
const LARGE_SIZES: [u32; 3] = [64 << 10, 256 << 10, 1 << 20];
/// Every size from here up needs more than one packet on any RDMA link.
const LARGEST_MTU: u32 = 4096;
/// Sizes per run while narrowing down. A run that fails costs a timeout, so few runs are best.
const SIZES_PER_SEARCH: u32 = 16;

/// The traffic of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    /// Sends on an unreliable datagram queue pair.
    Datagram,
    /// Writes on a reliable connection.
    Connected,
}

/// How a run over ascending sizes ended.
#[derive(Clone, Debug, Default)]
pub struct Probed {
    /// How many of the sizes passed, from the first on.
    pub passed: usize,
    /// The path MTU, if any size passed.
    pub mtu: Option<u32>,
    /// What ended the run early.
    pub failure: Option<Failure>,
}

/// Climbs until a rung fails. `probe` makes one run, or returns `None` if it was interrupted.
///
/// # Errors
///
/// A failure of this host's own, such as a bad option, which says nothing about the path.
pub fn climb(probe: impl FnMut(Traffic, &[u32]) -> Option<Probed>) -> Result<Diagnosis, Failure> {
    let mut climber = Climber {
        probe,
        diagnosis: Diagnosis::default(),
    };
    match climber.climb() {
        Ok(()) => {}
        Err(Halt::Interrupted) => climber.diagnosis.interrupted = true,
        Err(Halt::Local(failure)) => return Err(failure),
    }
    Ok(climber.diagnosis.explained())
}

enum Halt {
    Interrupted,
    Local(Failure),
}

struct Climber<P> {
    probe: P,
    diagnosis: Diagnosis,
}

impl<P: FnMut(Traffic, &[u32]) -> Option<Probed>> Climber<P> {
    fn climb(&mut self) -> Result<(), Halt> {
        let datagram = self.run(Traffic::Datagram, &[SMALL_SIZE])?.failure;
        let unsupported = datagram
            .as_ref()
            .is_some_and(|f| f.errno == Errno::EOPNOTSUPP);
        if !unsupported && datagram.as_ref().is_some_and(is_unresolved) {
            self.diagnosis.judge(Rung::Resolve, datagram);
            return Ok(());
        }

        // Connect even if datagrams failed: only that tells a missing server from a lossy path.
        let small = self.run(Traffic::Connected, &[SMALL_SIZE])?;
        self.diagnosis.mtu = small.mtu;
        if small.failure.as_ref().is_some_and(is_unresolved) {
            self.diagnosis.judge(Rung::Resolve, small.failure);
            return Ok(());
        }
        self.diagnosis.judge(Rung::Resolve, None);

        let refused = small.failure.as_ref().is_some_and(is_refusal);
        if unsupported || (refused && datagram.is_some()) {
            self.diagnosis
                .note(Rung::Datagram, Status::Skipped, datagram);
        } else {
            self.diagnosis.judge(Rung::Datagram, datagram);
        }

        let unconnected = |f: &Failure| f.stage.is_among(&[Stage::Connect, Stage::Setup]);
        if refused || small.failure.as_ref().is_some_and(unconnected) {
            self.diagnosis.judge(Rung::Connect, small.failure);
            return Ok(());
        }
        self.diagnosis.judge(Rung::Connect, None);
        self.diagnosis.judge(Rung::Small, small.failure);
        if self.diagnosis.failed_rung.is_some() {
            return Ok(());
        }
        self.diagnosis.passes_up_to = Some(SMALL_SIZE);
        self.climb_sizes(small.mtu.unwrap_or(LARGEST_MTU).clamp(256, LARGEST_MTU))
    }

    fn climb_sizes(&mut self, mtu: u32) -> Result<(), Halt> {
        let failure = self.try_sizes(&[mtu / 2, mtu - 1, mtu, mtu + 1, 2 * mtu, 2 * mtu + 1])?;
        let failed = failure.is_some();
        self.diagnosis.judge(Rung::Mtu, failure);
        if failed {
            return self.narrow_down();
        }
        let failure = self.try_sizes(&LARGE_SIZES)?;
        self.diagnosis.judge(Rung::Large, failure);
        Ok(())
    }

    /// Closes the gap between the largest size that passed and the smallest that failed.
    fn narrow_down(&mut self) -> Result<(), Halt> {
        while let (Some(good), Some(bad)) = (self.diagnosis.passes_up_to, self.diagnosis.fails_from)
        {
            let step = (bad - good).div_ceil(SIZES_PER_SEARCH + 1);
            let between: Vec<u32> = (good + step..bad).step_by(step as usize).collect();
            if between.is_empty() {
                break;
            }
            self.try_sizes(&between)?;
        }
        Ok(())
    }

    fn try_sizes(&mut self, sizes: &[u32]) -> Result<Option<Failure>, Halt> {
        let probed = self.run(Traffic::Connected, sizes)?;
        let (passed, rest) = sizes.split_at(probed.passed.min(sizes.len()));
        let diagnosis = &mut self.diagnosis;
        diagnosis.passes_up_to = passed.last().copied().or(diagnosis.passes_up_to);
        diagnosis.fails_from = rest.first().copied().or(diagnosis.fails_from);
        Ok(probed.failure)
    }

    fn run(&mut self, traffic: Traffic, sizes: &[u32]) -> Result<Probed, Halt> {
        let probed = (self.probe)(traffic, sizes).ok_or(Halt::Interrupted)?;
        match probed.failure {
            Some(failure) if is_local(&failure, traffic) => Err(Halt::Local(failure)),
            _ => Ok(probed),
        }
    }
}

fn is_local(failure: &Failure, traffic: Traffic) -> bool {
    let lacks_datagrams = traffic == Traffic::Datagram && failure.errno == Errno::EOPNOTSUPP;
    let local = [Stage::Options, Stage::Load, Stage::Stack];
    let lacks_device = failure.stage == Stage::Device && failure.errno == Errno::ENODEV;
    let is_broken = failure.errno.is_among(&[Errno::ENETDOWN, Errno::ENONET]);
    (failure.stage.is_among(&local) && !lacks_datagrams) || lacks_device || is_broken
}

fn is_unresolved(failure: &Failure) -> bool {
    failure.stage.is_among(&[Stage::Resolve, Stage::Device])
}
