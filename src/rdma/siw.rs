// SPDX-License-Identifier: GPL-2.0

//! What siw needs done to its TCP sockets, because no verb can.
//!
//! A new TCP connection inherits its listener's callbacks and context. If it closes before siw has
//! accepted it, siw takes that for the listener's end: it frees the listener, and uses it again when
//! the id is destroyed. A port scan is enough. So a guarded listener *mutes* each new connection,
//! whose end siw then does not hear of, until it has brought a request.

use core::{
    ffi::CStr,
    net::SocketAddr,
    ptr::{null_mut, NonNull},
    sync::atomic::{AtomicPtr, Ordering},
};

use super::Lease;
use crate::{
    os::{net::RawAddress, time},
    sys,
};

type Callback = unsafe extern "C" fn(*mut sys::sock);

const ECONNABORTED: i32 = 103;
/// Tells siw's sockets from anyone else's.
const STATE_CALLBACK_NAME: &CStr = c"siw_cm_llp_state_change";

/// Null, or the `Callback` of that name in the siw that owns every guarded listener.
static STATE_CALLBACK: AtomicPtr<()> = AtomicPtr::new(null_mut());

/// # Invariants
///
/// It is a full TCP socket, on which we hold a reference.
struct Socket(NonNull<sys::sock>);

impl Socket {
    /// The connection between these ends on that interface, or else the listener on `local`.
    fn find(local: SocketAddr, peer: SocketAddr, interface: i32) -> Option<Self> {
        let (mut raw_local, mut raw_peer) = (RawAddress::new(local), RawAddress::new(peer));
        // SAFETY: Each lookup gets two addresses of its own family, and only reads them.
        let found = NonNull::new(unsafe {
            match (local, peer) {
                (SocketAddr::V4(_), SocketAddr::V4(_)) => {
                    sys::shim_tcp4_lookup(raw_local.as_ptr(), raw_peer.as_ptr(), interface)
                }
                (SocketAddr::V6(_), SocketAddr::V6(_)) => {
                    sys::shim_tcp6_lookup(raw_local.as_ptr(), raw_peer.as_ptr(), interface)
                }
                _ => null_mut(),
            }
        })?;
        // SAFETY: The lookup took a reference, which either `drop` or this gives back.
        unsafe {
            if sys::shim_sk_fullsock(found.as_ptr()) {
                return Some(Self(found));
            }
            sys::sock_gen_put(found.as_ptr());
        }
        None
    }

    fn connection(local: SocketAddr, peer: SocketAddr, interface: i32) -> Option<Self> {
        Self::find(local, peer, interface).filter(|socket| !socket.is_listening())
    }

    fn listener(local: SocketAddr, interface: i32) -> Option<Self> {
        Self::find(local, SocketAddr::new(local.ip(), 0), interface).filter(Self::is_listening)
    }

    fn raw(&self) -> *mut sys::sock {
        self.0.as_ptr()
    }

    fn is_listening(&self) -> bool {
        // SAFETY: The socket is valid.
        unsafe { sys::shim_sk_is_listening(self.raw()) }
    }

    /// Runs `change`, which must not sleep, while the socket's owner cannot swap its callbacks.
    fn with_callbacks<T>(&self, change: impl FnOnce(*mut sys::sock) -> T) -> T {
        // SAFETY: The socket is valid, and the lock is released below.
        unsafe { sys::shim_sk_lock_callbacks(self.raw()) };
        let outcome = change(self.raw());
        // SAFETY: It was locked above.
        unsafe { sys::shim_sk_unlock_callbacks(self.raw()) };
        outcome
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // SAFETY: The reference is ours.
        unsafe { sys::sock_gen_put(self.raw()) }
    }
}

/// Resets a connection of siw's, as `ss --kill` does. siw sees it fail.
pub(super) fn reset(local: SocketAddr, peer: SocketAddr) {
    if let Some(socket) = Socket::connection(local, peer, 0) {
        // SAFETY: `tcp_abort` locks the socket, and copes with any state, also with an owner that
        // closes it just now.
        unsafe { sys::tcp_abort(socket.raw(), ECONNABORTED) };
    }
}

/// Has siw read what came while it accepted. It answers a request before it watches the socket, so a
/// quick peer's first message would stay unread until more data comes.
pub(super) fn catch_up(device: &Lease, local: SocketAddr, peer: SocketAddr) {
    let Some(socket) = Socket::connection(local, peer, device.interface().unwrap_or(0)) else {
        return;
    };
    // SAFETY: The socket is valid, the lease keeps siw loaded, and siw puts TCP's callback back before
    // it frees the context. This is TCP's own call, made as TCP makes it: with the socket locked, soft
    // interrupts off, and data in the queue. A late worker of siw's skips that lock, against TCP too.
    unsafe {
        sys::shim_lock_sock(socket.raw());
        if sys::shim_sk_is_established(socket.raw()) && sys::shim_sk_has_unread_data(socket.raw()) {
            sys::shim_local_bh_disable();
            sys::shim_sk_data_ready(socket.raw());
            sys::shim_local_bh_enable();
        }
        sys::release_sock(socket.raw());
    }
}

/// Keeps a listener of siw's guarded. Drop it after the id, so that no connection slips through.
pub(super) struct Guard(Socket);

impl Guard {
    /// Guards siw's listener on `address` and `device`, if there is one and it has no guard yet.
    ///
    /// # Safety
    ///
    /// Before the module goes, this must be dropped and then [`mute_half_open_connections`] run.
    pub(super) unsafe fn new(device: &Lease, address: SocketAddr) -> Option<Self> {
        let listener = Socket::listener(address, device.interface()?)?;
        // SAFETY: The socket is valid. siw puts TCP's own callback back under the same lock, or
        // else `drop` puts back siw's.
        listener.with_callbacks(|raw| unsafe {
            let own = sys::shim_sk_state_callback(raw).filter(|&own| is_siws(own))?;
            STATE_CALLBACK.store(own as *mut (), Ordering::Release);
            sys::shim_sk_set_state_callback(raw, Some(on_first_change));
            // siw notes only as many new connections as the backlog, and TCP takes a few more. After
            // one that it has missed, each client would wait for the next to be accepted.
            sys::shim_sk_halve_backlog(raw);
            // siw's one worker would wait for the rest of a request that stops halfway, for ever.
            sys::shim_sk_never_wait_for_data(raw);
            Some(())
        })?;
        Some(Self(listener))
    }

    /// Whether siw has closed the listener, as it does when the device goes.
    pub(super) fn is_spent(&self) -> bool {
        !self.0.is_listening()
    }
}

impl Drop for Guard {
    /// The socket is still open only if it is another consumer's, with our port in another port space.
    fn drop(&mut self) {
        // SAFETY: The socket is valid. While it has our callback it is siw's, so siw is loaded.
        self.0.with_callbacks(|raw| unsafe {
            sys::shim_sk_replace_state_callback(raw, Some(on_first_change), state_callback())
        });
    }
}

fn is_siws(callback: Callback) -> bool {
    let mut name = [0; STATE_CALLBACK_NAME.count_bytes() + 1];
    // SAFETY: It writes at most that many bytes, and does not call the function.
    unsafe { sys::shim_callback_name(Some(callback), name.as_mut_ptr().cast(), name.len()) };
    name == STATE_CALLBACK_NAME.to_bytes_with_nul()
}

/// # Safety
///
/// `socket` must be locked, and be a guarded listener or come from one.
unsafe fn tell_siw(socket: *mut sys::sock) {
    // SAFETY: The pointer is null or a `Callback`. siw is loaded, since the socket is in its care.
    unsafe {
        if let Some(callback) = state_callback() {
            callback(socket);
        }
    }
}

fn state_callback() -> Option<Callback> {
    // SAFETY: The pointer is null or a `Callback`.
    unsafe { core::mem::transmute(STATE_CALLBACK.load(Ordering::Acquire)) }
}

/// Mutes a new connection, and has siw accept it.
///
/// # Safety
///
/// Only TCP may call this, for a guarded listener or a connection that has just come from one.
unsafe extern "C" fn on_first_change(socket: *mut sys::sock) {
    // SAFETY: TCP has locked the socket. If siw has accepted it already, it ignores being told.
    unsafe {
        mute_if_new(socket);
        if sys::shim_sk_is_established(socket) {
            tell_siw(socket);
        }
    }
}

/// Leaves the socket without a pointer into this module.
///
/// # Safety
///
/// It must be a full socket.
unsafe fn mute_if_new(socket: *mut sys::sock) {
    // SAFETY: The swap is atomic, so it cannot undo siw's. siw's callback for free space does
    // nothing, and lives as long as the one that it stands in for.
    unsafe {
        let silent = sys::shim_sk_space_callback(socket);
        sys::shim_sk_replace_state_callback(socket, Some(on_first_change), silent);
    }
}

/// A peer can make siw accept a connection whose handshake is not over. That has not changed yet,
/// and outlives its listener. So this must run after the last listener, before the module goes.
pub(super) fn mute_half_open_connections() {
    if state_callback().is_none() {
        return;
    }
    // SAFETY: The first namespace's table never changes its size, and a bucket's lock keeps its
    // sockets in place.
    unsafe {
        let buckets = 0..=sys::shim_tcp_last_bucket();
        for bucket in buckets.filter(|&bucket| !sys::shim_tcp_bucket_is_empty(bucket)) {
            sys::shim_tcp_lock_bucket(bucket);
            let mut socket = sys::shim_tcp_first_in_bucket(bucket);
            while !socket.is_null() {
                if sys::shim_sk_fullsock(socket) {
                    mute_if_new(socket);
                }
                socket = sys::shim_tcp_next_in_bucket(socket);
            }
            sys::shim_tcp_unlock_bucket(bucket);
            time::cond_resched();
        }
    }
}

/// Lets siw hear of a connection again, and of its end if that has come.
///
/// # Safety
///
/// This must be the handler of the connection request that `id` came with.
pub(super) unsafe fn unmute(id: *mut sys::rdma_cm_id) {
    // SAFETY: In its handler the id is valid, has a device, and keeps its addresses.
    let (driver, local, peer, interface) = unsafe {
        let ends = &raw const (*id).route.addr;
        (
            sys::shim_ib_driver_id((*id).device),
            RawAddress::read(&raw const (*ends).src_addr),
            RawAddress::read(&raw const (*ends).dst_addr),
            (*ends).dev_addr.bound_dev_if,
        )
    };
    let (sys::RDMA_DRIVER_SIW, Some(local), Some(peer)) = (driver, local, peer) else {
        return;
    };
    // One that was reset is not found. Then siw fails to send its answer.
    let Some(socket) = Socket::connection(local, peer, interface) else {
        return;
    };
    // SAFETY: The socket is valid, and its lock keeps its state as it is. A muted one comes from a
    // guarded listener; this one has its own context by now, which stays until we answer.
    unsafe {
        sys::shim_lock_sock(socket.raw());
        let was_muted = socket.with_callbacks(|raw| {
            let is_muted = sys::shim_sk_has_one_callback_for_both(raw);
            if is_muted {
                sys::shim_sk_set_state_callback(raw, state_callback());
            }
            is_muted
        });
        if was_muted && !sys::shim_sk_is_established(socket.raw()) {
            // siw takes the callbacks' lock as if TCP had called it, from a soft interrupt.
            sys::shim_local_bh_disable();
            tell_siw(socket.raw());
            sys::shim_local_bh_enable();
        }
        sys::release_sock(socket.raw());
    }
}
