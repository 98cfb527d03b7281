// SPDX-License-Identifier: GPL-2.0

//! The control connection: TCP, or with `-R` a queue pair of its own.

use super::wire::{
    decode_mtu, encode_mtu, Key, Version, BINARY_KEY_LEN, LONG_KEY_LEN, SHORT_KEY_LEN,
};
use crate::logic::{fault::Fault, plan::Side};

const NOT_PERFTEST: Fault = Fault::Protocol("sent a message that is not perftest's");
const PAGE: u32 = 4096;
const CACHE_LINE: u32 = 64;
/// Above any page size, which is what perftest announces.
const LONGEST_CYCLE: u32 = 1 << 20;

/// Carries the control messages.
pub(super) trait Pipe {
    /// Whether this is the connection of `-R`.
    const OVER_RDMA_CM: bool;

    /// Sends one message in one piece: perftest takes a short read for a failure.
    fn send(&mut self, message: &[u8]) -> Result<(), Fault>;
    /// Fills `message` within `timeouts` times the timeout. A closed pipe is `Disconnected`.
    fn receive(&mut self, message: &mut [u8], timeouts: u64) -> Result<(), Fault>;
}

/// What the two ends settle before they make their queue pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Agreement {
    /// The path MTU, in bytes.
    pub(super) mtu: u32,
    /// `ib_write_bw` spreads small writes over this many bytes.
    pub(super) cycle: u32,
}

/// One end of the swaps.
pub(super) struct Control<'a, P> {
    /// Borrowed: a queue pair is too large to move about on the kernel's stack.
    pub(super) pipe: &'a mut P,
    /// Which end this is.
    pub(super) side: Side,
}

impl<P: Pipe> Control<'_, P> {
    /// Sends `ours` and runs `receive`, the client sending first.
    fn in_turn<T>(
        &mut self,
        ours: &[u8],
        receive: impl FnOnce(&mut P) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if self.side == Side::Client {
            self.pipe.send(ours)?;
            return receive(self.pipe);
        }
        let theirs = receive(self.pipe)?;
        self.pipe.send(ours).map(|()| theirs)
    }

    pub(super) fn swap<const N: usize>(
        &mut self,
        ours: [u8; N],
        timeouts: u64,
    ) -> Result<[u8; N], Fault> {
        let mut theirs = [0; N];
        self.in_turn(&ours, |pipe| pipe.receive(&mut theirs, timeouts))
            .map(|()| theirs)
    }

    /// Swaps versions, page and cache line sizes, and the MTU, of which we offer `mtu`.
    pub(super) fn introduce(&mut self, mtu: u32) -> Result<Agreement, Fault> {
        let version = Version::decode(&self.swap(Version::ANNOUNCEMENT, 1)?).ok_or(NOT_PERFTEST)?;
        if !version.is_compatible(P::OVER_RDMA_CM) {
            return Err(Fault::PerftestVersion(version.0));
        }
        let cycle = u32::from_be_bytes(self.swap(PAGE.to_be_bytes(), 1)?).max(PAGE);
        self.swap(CACHE_LINE.to_be_bytes(), 1)?;
        let theirs = decode_mtu(self.swap(encode_mtu(mtu), 1)?);
        if cycle > LONGEST_CYCLE {
            return Err(NOT_PERFTEST);
        }
        Ok(Agreement {
            mtu: theirs.map_or(mtu, |theirs| theirs.min(mtu)),
            cycle,
        })
    }

    /// Swaps keys, which also serves as a barrier. The peer has `timeouts` times the timeout.
    pub(super) fn swap_keys(&mut self, ours: &Key, timeouts: u64) -> Result<Key, Fault> {
        if P::OVER_RDMA_CM {
            return Key::from_binary(&self.swap::<BINARY_KEY_LEN>(ours.to_binary(), timeouts)?)
                .ok_or(NOT_PERFTEST);
        }
        let (text, len) = ours.to_text();
        self.in_turn(text.get(..len).unwrap_or_default(), |pipe| {
            let mut text = [0; LONG_KEY_LEN];
            let (start, rest) = text.split_at_mut(SHORT_KEY_LEN);
            pipe.receive(start, timeouts)?;
            if Key::has_gid(start) {
                pipe.receive(rest, 1)?;
            }
            let theirs = Key::from_text(&text).ok_or(NOT_PERFTEST)?;
            if theirs.gid.is_some() != ours.gid.is_some() {
                return Err(Fault::Unsupported("one end addresses by GID and the other by LID; give gid_index and -x, or neither"));
            }
            Ok(theirs)
        })
    }

    /// Says that we are done, and waits until the peer has hung up or said the same.
    ///
    /// perftest never reads that word, and its older releases send it as they leave. Two ends of ours
    /// would otherwise each wait for the other.
    pub(super) fn take_leave(&mut self) -> Result<(), Fault> {
        const DONE: [u8; 5] = *b"done\0";
        let mut theirs = [0; DONE.len()];
        match self
            .pipe
            .send(&DONE)
            .and_then(|()| self.pipe.receive(&mut theirs, 1))
        {
            Ok(()) if theirs != DONE => Err(Fault::Disconnected),
            Err(Fault::Disconnected) => Ok(()),
            outcome => outcome,
        }
    }
}
