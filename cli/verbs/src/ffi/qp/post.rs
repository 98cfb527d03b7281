//! The data path of a queue pair.

use std::ptr::null_mut;
use std::time::Duration;

use ib_rdma_lat::logic::fault::Fault;
use ib_rdma_lat::logic::link::{Area, Remote, Request};
use ib_rdma_lat::logic::options::ATOMIC_SIZE;

use super::{Buffer, Buffers, Qp, header_len};
use crate::ffi::cq::{RECEIVE_ID, SEND_ID};
use crate::ffi::{Result, Zeroed, check, invalid, os, sys};

impl Buffers {
    #[inline(always)]
    fn of(&self, area: Area) -> &Buffer {
        match area {
            Area::Control => &self.control,
            Area::Data => &self.data,
        }
    }
}

#[inline(always)]
fn work(opcode: sys::ibv_wr_opcode) -> sys::ibv_send_wr {
    sys::ibv_send_wr {
        wr_id: SEND_ID,
        opcode,
        ..Zeroed::zeroed()
    }
}

#[inline(always)]
fn rdma(opcode: sys::ibv_wr_opcode, remote: Remote) -> sys::ibv_send_wr {
    let mut work = work(opcode);
    work.wr.rdma.remote_addr = remote.address;
    work.wr.rdma.rkey = remote.key;
    work
}

#[inline(always)]
fn atomic(opcode: sys::ibv_wr_opcode, word: Remote, operand: u64) -> sys::ibv_send_wr {
    let mut work = work(opcode);
    work.wr.atomic.remote_addr = word.address;
    work.wr.atomic.rkey = word.key;
    work.wr.atomic.compare_add = operand;
    work.wr.atomic.swap = operand.wrapping_add(1);
    work
}

impl Qp<'_> {
    /// Posts to the send queue. The buffers are registered from the start, so a request to register
    /// one is complete at once. One to invalidate is [`Fault::Unsupported`].
    #[inline(always)]
    pub(crate) fn post(&mut self, request: Request, signalled: bool) -> Result {
        let (mut work, (mut segment, inline)) = match request {
            Request::Send(area, len) => (self.send_work()?, self.source(area, len)?),
            Request::Write(len, to) => (
                rdma(sys::IBV_WR_RDMA_WRITE, to),
                self.source(Area::Data, len)?,
            ),
            Request::WriteImm(len, to) => (
                rdma(sys::IBV_WR_RDMA_WRITE_WITH_IMM, to),
                self.source(Area::Data, len)?,
            ),
            Request::Read(len, from) => (
                rdma(sys::IBV_WR_RDMA_READ, from),
                (self.sink(Area::Data, len)?, false),
            ),
            Request::FetchAdd(word) => (
                atomic(sys::IBV_WR_ATOMIC_FETCH_AND_ADD, word, 1),
                (self.sink(Area::Data, ATOMIC_SIZE)?, false),
            ),
            Request::CmpSwap(old, word) => (
                atomic(sys::IBV_WR_ATOMIC_CMP_AND_SWP, word, old),
                (self.sink(Area::Data, ATOMIC_SIZE)?, false),
            ),
            Request::RegisterOutbound | Request::RegisterInbound(_) => {
                self.cq.completed = self.cq.completed.wrapping_add(signalled.into());
                return Ok(());
            }
            Request::InvalidateInbound => {
                return Err(Fault::Unsupported("user space cannot invalidate a region"));
            }
        };
        // A provider would take a datagram's other kinds of work for an address handle.
        if self.datagram && work.opcode != sys::IBV_WR_SEND {
            return Err(invalid("ibv_post_send"));
        }
        // Some devices read a segment of no bytes as one of 2 GiB.
        (work.sg_list, work.num_sge) = (&raw mut segment, (segment.length != 0).into());
        work.send_flags = (u32::from(signalled) * sys::IBV_SEND_SIGNALED)
            | (u32::from(inline) * sys::IBV_SEND_INLINE);
        // SAFETY: The QP and its context are valid, and the request names only memory and a handle
        // that outlive the QP. This is all that the header's inline does.
        check("ibv_post_send", unsafe {
            let post = (*(*self.raw).context).ops.post_send;
            post.map_or(libc::EOPNOTSUPP, |post| {
                post(self.raw, &mut work, &mut null_mut())
            })
        })
    }

    #[inline(always)]
    pub(crate) fn post_receive(&mut self, area: Area) -> Result {
        let mut segment = self.sink(area, self.inbound.of(area).len())?;
        let mut work = sys::ibv_recv_wr {
            wr_id: RECEIVE_ID,
            next: null_mut(),
            sg_list: &raw mut segment,
            num_sge: 1,
        };
        // SAFETY: As for a send.
        check("ibv_post_recv", unsafe {
            let post = (*(*self.raw).context).ops.post_recv;
            post.map_or(libc::EOPNOTSUPP, |post| {
                post(self.raw, &mut work, &mut null_mut())
            })
        })
    }

    #[inline(always)]
    fn send_work(&self) -> Result<sys::ibv_send_wr> {
        let mut work = work(sys::IBV_WR_SEND);
        if self.datagram {
            let (handle, number) = self.destination.as_ref().ok_or(invalid("ibv_post_send"))?;
            work.wr.ud.ah = handle.raw();
            work.wr.ud.remote_qpn = *number;
            work.wr.ud.remote_qkey = sys::RDMA_UDP_QKEY;
        }
        Ok(work)
    }

    /// What to send, and whether inline.
    #[inline(always)]
    fn source(&self, area: Area, len: u32) -> Result<(sys::ibv_sge, bool)> {
        let inline = (1..=self.inline).contains(&len);
        Ok((self.outbound.of(area).segment(len, inline)?, inline))
    }

    /// Where to land a receive, a read or an atomic.
    ///
    /// mlx5 delivers small payloads in the completion, and its provider copies them to the segment's
    /// address. That of a buffer open to the peer is not the process's, so only iWARP, which reads
    /// into no other kind, may land there.
    #[inline(always)]
    fn sink(&self, area: Area, len: u32) -> Result<sys::ibv_sge> {
        let buffer = self.inbound.of(area);
        if buffer.remote().is_some() && !self.iwarp {
            return Err(invalid("landing data in a buffer that is open to the peer"));
        }
        buffer.segment(len, false)
    }

    /// Fails with [`Fault::Completion`] from the first failed completion on.
    #[inline(always)]
    pub(crate) fn poll(&mut self) -> Result {
        self.cq.poll()
    }

    #[inline(always)]
    pub(crate) fn take_completed(&mut self) -> u32 {
        std::mem::take(&mut self.cq.completed)
    }

    /// The payload length of the oldest receive not yet taken.
    #[inline(always)]
    pub(crate) fn take_received(&mut self) -> Option<u32> {
        let len = self.cq.received.pop_front()?;
        Some(len.saturating_sub(header_len(self.datagram)))
    }

    /// Sleeps for `wait`, until the id has an event, or until a completion if the QP wakes for those.
    pub(crate) fn sleep(&self, wait: Duration) {
        let events = self.id.channel.file();
        let [has_event, has_completion] = match self.cq.file() {
            Some(completions) => os::await_readable([events, completions], wait),
            None => [os::await_readable([events], wait) == [true], false],
        };
        if has_event {
            self.id.read_events();
        }
        if has_completion {
            let _only_a_removed_device_fails = self.cq.take_event();
        }
    }

    pub(crate) fn store(&mut self, area: Area, offset: u32, bytes: &[u8]) -> Result {
        match area {
            Area::Control => self.outbound.control.store(offset, bytes),
            Area::Data => self.outbound.data.store(offset, bytes),
        }
    }

    /// Offsets skip a datagram's routing header.
    pub(crate) fn load(&self, area: Area, offset: u32, bytes: &mut [u8]) -> Result {
        let offset = offset.saturating_add(header_len(self.datagram));
        self.inbound.of(area).load(offset, bytes)
    }

    /// Chooses the byte of both test buffers that is the marker.
    pub(crate) fn place_marker(&mut self, offset: u32) -> Result {
        self.outbound_marker = self.outbound.data.span(offset, 1)?;
        self.inbound_marker = self.inbound.data.span(offset, 1)?;
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn set_marker(&mut self, value: u8) {
        // SAFETY: It points into a buffer, by the invariant. Posting orders it before the device's read.
        unsafe { self.outbound_marker.write_volatile(value) }
    }

    #[inline(always)]
    pub(crate) fn marker(&self) -> u8 {
        // SAFETY: It points into a buffer, by the invariant.
        unsafe { self.inbound_marker.read_volatile() }
    }
}
