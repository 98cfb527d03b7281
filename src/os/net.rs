// SPDX-License-Identifier: GPL-2.0

//! IP addresses of a network namespace.

use core::{
    ffi::{c_int, c_void},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use super::{
    memory::{filled, Vec},
    namespace::Namespace,
    Result,
};
use crate::sys;

/// A `struct sockaddr` of either family.
#[repr(C)]
pub(crate) union RawAddress {
    v4: sys::sockaddr_in,
    v6: sys::sockaddr_in6,
}

fn raw_v6(address: Ipv6Addr) -> sys::in6_addr {
    let mut raw = sys::in6_addr::default();
    raw.in6_u.u6_addr8 = address.octets();
    raw
}

impl RawAddress {
    pub(crate) fn new(address: SocketAddr) -> Self {
        let mut raw = Self {
            v6: sys::sockaddr_in6::default(),
        };
        let port = address.port().to_be();
        match address.ip() {
            IpAddr::V4(ip) => {
                raw.v4 = sys::sockaddr_in {
                    sin_family: sys::AF_INET as u16,
                    sin_port: port,
                    sin_addr: sys::in_addr {
                        s_addr: ip.to_bits().to_be(),
                    },
                    ..Default::default()
                }
            }
            IpAddr::V6(ip) => {
                raw.v6 = sys::sockaddr_in6 {
                    sin6_family: sys::AF_INET6 as u16,
                    sin6_port: port,
                    sin6_addr: raw_v6(ip),
                    ..Default::default()
                }
            }
        }
        raw
    }

    /// For a C function that reads as much as the family says.
    pub(crate) fn as_ptr<T>(&mut self) -> *mut T {
        core::ptr::from_mut(self).cast()
    }

    /// The address at `raw`, if it is one of IP.
    ///
    /// # Safety
    ///
    /// `raw` must point to an initialised `sockaddr_storage`.
    pub(crate) unsafe fn read<T>(raw: *const T) -> Option<SocketAddr> {
        // SAFETY: The storage is large and aligned enough for both, and all their fields are integers.
        let (v4, v6, octets) = unsafe {
            let raw = raw.cast::<Self>().read();
            (raw.v4, raw.v6, raw.v6.sin6_addr.in6_u.u6_addr8)
        };
        let (ip, port) = match u32::from(v6.sin6_family) {
            sys::AF_INET => (
                Ipv4Addr::from_bits(u32::from_be(v4.sin_addr.s_addr)).into(),
                v4.sin_port,
            ),
            sys::AF_INET6 => (Ipv6Addr::from(octets).to_canonical(), v6.sin6_port),
            _ => return None,
        };
        Some(SocketAddr::new(ip, u16::from_be(port)))
    }
}

impl Namespace {
    /// Whether it owns `address`.
    pub(crate) fn is_local(&self, address: IpAddr) -> bool {
        // SAFETY: The namespace is valid, the address outlives the call, and that takes its own locks.
        unsafe {
            match address {
                IpAddr::V4(ip) => sys::shim_ipv4_is_local(self.raw(), ip.to_bits().to_be()),
                IpAddr::V6(ip) => sys::shim_ipv6_is_local(self.raw(), &raw_v6(ip)),
            }
        }
    }

    /// Each of its addresses, with the length of its prefix.
    pub(crate) fn addresses(&self) -> Result<impl Iterator<Item = (IpAddr, u8)> + 'static> {
        let mut room = 16;
        loop {
            let found = filled(room, || (Ipv4Addr::UNSPECIFIED.into(), 0))?;
            let mut census = Census { found, count: 0 };
            // SAFETY: The context is what `note_address` expects, and is used only during the call.
            unsafe {
                sys::shim_for_each_address(self.raw(), Some(note_address), (&raw mut census).cast())
            };
            if census.count <= room {
                return Ok(census.found.into_iter().take(census.count));
            }
            room = census.count.saturating_mul(2);
        }
    }
}

/// The walk cannot sleep, and so cannot allocate. It counts on when `found` is full.
struct Census {
    found: Vec<(IpAddr, u8)>,
    count: usize,
}

/// # Safety
///
/// `census` must be a [`Census`] with no other user, and `address` one of the family, in network order.
unsafe extern "C" fn note_address(
    census: *mut c_void,
    family: c_int,
    address: *const c_void,
    prefix_len: u8,
) {
    // SAFETY: By this function's contract.
    let (census, address) = unsafe {
        let address = match family as u32 {
            sys::AF_INET => IpAddr::from(address.cast::<[u8; 4]>().read()),
            _ => IpAddr::from(address.cast::<[u8; 16]>().read()),
        };
        (&mut *census.cast::<Census>(), address)
    };
    if let Some(slot) = census.found.get_mut(census.count) {
        *slot = (address, prefix_len);
    }
    census.count = census.count.saturating_add(1);
}
