// SPDX-License-Identifier: GPL-2.0

//! TCP. No call waits: the caller owns the deadline.

use core::{
    net::{IpAddr, SocketAddr},
    ptr::{null_mut, NonNull},
};

use super::{
    attempt, check_pointer, namespace::Namespace, negated, net::RawAddress, Error, Result,
};
use crate::sys;

const BACKLOG: i32 = 16;
const ADDRESS_LEN: i32 = size_of::<RawAddress>() as i32;

/// # Invariants
///
/// The socket is a TCP one, and ours.
pub(crate) struct Socket {
    raw: NonNull<sys::socket>,
    /// Unless it is in the initial one.
    namespace: Option<Namespace>,
}

/// Reads the count or negative errno of a call that would not wait. `None` is "not yet".
fn unless_waiting(call: &'static str, status: i32) -> Result<Option<usize>> {
    match usize::try_from(status) {
        Ok(count) => Ok(Some(count)),
        Err(_) if status == negated(sys::EAGAIN) => Ok(None),
        Err(_) => Err(Error {
            call,
            errno: status.wrapping_neg(),
        }),
    }
}

impl Socket {
    /// A socket of `address`'s family.
    pub(crate) fn like(address: IpAddr, namespace: &Namespace) -> Result<Self> {
        let family = if address.is_ipv4() {
            sys::AF_INET
        } else {
            sys::AF_INET6
        };
        let mut raw = null_mut();
        // A socket of the kernel's kind holds no reference, and its timers could outlive its namespace.
        let is_lasting = namespace.is_initial();
        // SAFETY: The namespace is valid, and the call only writes `raw`.
        attempt("sock_create_kern", || unsafe {
            sys::shim_tcp_create(namespace.raw(), family as i32, &mut raw, is_lasting)
        })?;
        Ok(Self {
            raw: check_pointer("sock_create_kern", raw)?,
            namespace: (!is_lasting).then(|| namespace.clone_for_object()),
        })
    }

    fn raw(&self) -> *mut sys::socket {
        self.raw.as_ptr()
    }

    pub(crate) fn bind(&mut self, address: SocketAddr) -> Result {
        // SAFETY: The socket is valid, and the address has the length given.
        attempt("kernel_bind", || unsafe {
            sys::shim_sock_set_reuseaddr(self.raw());
            sys::shim_kernel_bind(self.raw(), RawAddress::new(address).as_ptr(), ADDRESS_LEN)
        })
    }

    pub(crate) fn listen(&mut self) -> Result {
        // SAFETY: The socket is valid.
        attempt("kernel_listen", || unsafe {
            sys::kernel_listen(self.raw(), BACKLOG)
        })
    }

    /// A connection that waits, and its peer.
    pub(crate) fn accept(&mut self) -> Result<Option<(Self, IpAddr)>> {
        let mut raw = null_mut();
        // SAFETY: The socket is valid, and the call only writes `raw`.
        let status = unsafe { sys::shim_kernel_accept_nowait(self.raw(), &mut raw) };
        if unless_waiting("kernel_accept", status)?.is_none() {
            return Ok(None);
        }
        let accepted = Self {
            raw: check_pointer("kernel_accept", raw)?,
            namespace: self.namespace.as_ref().map(Namespace::clone_for_object),
        };
        let mut storage = [0u64; 16];
        // SAFETY: The socket is valid, and `storage` is a zeroed `sockaddr_storage` in size and
        // alignment. If the peer has already left, it stays without a family.
        let peer = unsafe {
            sys::shim_kernel_getpeername(accepted.raw(), storage.as_mut_ptr().cast());
            RawAddress::read(storage.as_ptr())
        };
        Ok(peer.map(|peer| (accepted, peer.ip())))
    }

    /// Starts to connect, or looks how far that has come. Returns whether it is connected.
    pub(crate) fn connect(&mut self, peer: SocketAddr) -> Result<bool> {
        // SAFETY: The socket is valid, and the address has the length given.
        let status = unsafe {
            sys::shim_kernel_connect_nowait(self.raw(), RawAddress::new(peer).as_ptr(), ADDRESS_LEN)
        };
        match status.unsigned_abs() {
            0 | sys::EISCONN => Ok(true),
            sys::EINPROGRESS | sys::EALREADY => Ok(false),
            errno => Err(Error::new("kernel_connect", errno)),
        }
    }

    /// Sends small messages at once, and starts to probe a peer after `idle_seconds` of silence.
    pub(crate) fn tune(&mut self, idle_seconds: u32) -> Result {
        // SAFETY: The socket is a valid TCP one, and the calls check their values.
        unsafe {
            sys::shim_tcp_set_nodelay(self.raw());
            sys::shim_sock_set_keepalive(self.raw());
            attempt("tcp_sock_set_keepidle", || {
                sys::shim_tcp_set_keepidle(self.raw(), idle_seconds as i32)
            })?;
            attempt("tcp_sock_set_keepintvl", || {
                sys::shim_tcp_set_keepintvl(self.raw(), 1)
            })
        }
    }

    /// How many bytes the socket took, if it had room.
    pub(crate) fn send(&mut self, bytes: &[u8]) -> Result<Option<usize>> {
        // SAFETY: The socket is valid, and the bytes are copied.
        unless_waiting("kernel_sendmsg", unsafe {
            sys::shim_kernel_send_nowait(self.raw(), bytes.as_ptr().cast(), bytes.len())
        })
    }

    /// How many bytes it filled, if any had come. Zero is the end of the stream.
    pub(crate) fn receive(&mut self, bytes: &mut [u8]) -> Result<Option<usize>> {
        // SAFETY: The socket is valid, and the call writes at most that many bytes.
        unless_waiting("kernel_recvmsg", unsafe {
            sys::shim_kernel_recv_nowait(self.raw(), bytes.as_mut_ptr().cast(), bytes.len())
        })
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.namespace = None;
        // SAFETY: The socket is ours, and not used again.
        unsafe { sys::sock_release(self.raw()) }
    }
}
