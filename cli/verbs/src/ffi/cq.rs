//! A completion queue for both directions of one queue pair, and the tally of what it gave.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;

use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::fault::Fault;
use ib_rdma_lat::logic::link::{QpSpec, Received};

use super::{Library, Owned, Result, check, invalid, os, sys};

/// The id of every request on the send queue.
pub(super) const SEND_ID: u64 = 0;
/// The id of every receive.
pub(super) const RECEIVE_ID: u64 = 1;
const BATCH: usize = 16;

pub(super) struct Cq {
    library: &'static Library,
    /// Before `channel`, so that it goes first.
    raw: Owned<sys::ibv_cq>,
    /// With it, the queue is always armed, or an event waits here.
    channel: Option<Owned<sys::ibv_comp_channel>>,
    poll_cq: unsafe extern "C" fn(*mut sys::ibv_cq, i32, *mut sys::ibv_wc) -> i32,
    /// Signalled requests that have succeeded, and were not taken yet.
    pub(super) completed: u32,
    /// The same for receives.
    pub(super) received: VecDeque<Received>,
    failure: Option<Fault>,
}

impl Cq {
    /// If it `wakes`, a thread can sleep on [`Cq::file`].
    ///
    /// # Safety
    ///
    /// `context` must stay open for as long as the queue lives.
    pub(super) unsafe fn new(
        library: &'static Library,
        context: *mut sys::ibv_context,
        spec: &QpSpec,
        wakes: bool,
    ) -> Result<Self> {
        let entries = spec.sends.saturating_add(spec.receives);
        let entries = entries.try_into().map_err(|_| invalid("ibv_create_cq"))?;
        // SAFETY: The context is open, and the channel outlives the queue.
        let cq = unsafe {
            let new_channel = || {
                let raw = (library.ibv_create_comp_channel)(context);
                Owned::new(
                    "ibv_create_comp_channel",
                    raw,
                    library.ibv_destroy_comp_channel,
                )
            };
            let poll_cq = (*context).ops.poll_cq.ok_or(invalid("ibv_poll_cq"))?;
            let channel = wakes.then(new_channel).transpose()?;
            let raw_channel = channel.as_ref().map_or(null_mut(), Owned::raw);
            let raw = (library.ibv_create_cq)(context, entries, null_mut(), raw_channel, 0);
            Self {
                library,
                raw: Owned::new("ibv_create_cq", raw, library.ibv_destroy_cq)?,
                channel,
                poll_cq,
                completed: 0,
                received: VecDeque::with_capacity(spec.receives as usize),
                failure: None,
            }
        };
        if let Some(file) = cq.file() {
            os::set_nonblocking(file)?;
            cq.arm()?;
        }
        Ok(cq)
    }

    pub(super) fn raw(&self) -> *mut sys::ibv_cq {
        self.raw.raw()
    }

    /// Readable when a completion has come since [`Cq::take_event`].
    pub(super) fn file(&self) -> Option<BorrowedFd<'_>> {
        let channel = self.channel.as_ref()?;
        // SAFETY: The channel is valid, and keeps its file open.
        Some(unsafe { BorrowedFd::borrow_raw((*channel.raw()).fd) })
    }

    fn arm(&self) -> Result {
        // SAFETY: The queue and its context are valid. This is all that the header's inline does.
        check("ibv_req_notify_cq", unsafe {
            let notify = (*(*self.raw()).context).ops.req_notify_cq;
            notify.map_or(libc::EOPNOTSUPP, |notify| notify(self.raw(), 0))
        })
    }

    /// Clears the channel and arms the queue anew. Poll afterwards, and no completion is missed.
    pub(super) fn take_event(&self) -> Result {
        let Some(channel) = &self.channel else {
            return Ok(());
        };
        let (mut cq, mut context) = (null_mut(), null_mut());
        // SAFETY: The channel is valid, and gives only this queue. Destroying that would wait for
        // the acknowledgement.
        unsafe {
            if (self.library.ibv_get_cq_event)(channel.raw(), &mut cq, &mut context) == 0 {
                (self.library.ibv_ack_cq_events)(cq, 1);
            }
        }
        self.arm()
    }

    /// Empties the queue into the tally. Fails from the first failed completion on.
    #[inline(always)]
    pub(super) fn poll(&mut self) -> Result {
        let mut batch = [const { MaybeUninit::<sys::ibv_wc>::uninit() }; BATCH];
        while self.failure.is_none() {
            // SAFETY: The queue is valid, and the batch has room for as many as are asked for.
            let count =
                unsafe { (self.poll_cq)(self.raw(), BATCH as i32, batch.as_mut_ptr().cast()) };
            let Ok(count) = usize::try_from(count) else {
                self.failure = Some(Fault::Call("ibv_poll_cq", Errno::EIO));
                break;
            };
            for completion in batch.iter().take(count) {
                // SAFETY: The provider has just written it.
                unsafe { self.count(completion.as_ptr()) };
            }
            if count < BATCH {
                break;
            }
        }
        self.failure.map_or(Ok(()), Err)
    }

    /// # Safety
    ///
    /// `completion` must be one that the provider wrote.
    #[inline(always)]
    unsafe fn count(&mut self, completion: *const sys::ibv_wc) {
        // SAFETY: The status and the id are always set, the length and the flags in a receive that
        // succeeded, and the immediate data if the flags say so.
        unsafe {
            match ((*completion).status, (*completion).wr_id) {
                (sys::IBV_WC_SUCCESS, RECEIVE_ID) => {
                    let is_stamped = (*completion).wc_flags & sys::IBV_WC_WITH_IMM != 0;
                    let stamp = is_stamped.then(|| (*completion).__bindgen_anon_1.imm_data);
                    self.received.push_back(Received {
                        len: (*completion).byte_len,
                        stamp: stamp.map_or(0, u32::from_be),
                    })
                }
                (sys::IBV_WC_SUCCESS, _) => self.completed = self.completed.wrapping_add(1),
                (status, _) => self.failure = self.failure.or(Some(Fault::Completion(status))),
            }
        }
    }
}
