// SPDX-License-Identifier: GPL-2.0

//! TCP, for perftest's control messages.

use core::net::{IpAddr, SocketAddr};

use crate::logic::fault::Fault;

/// A TCP socket on which no call waits: `None` means "not yet".
pub trait Socket: Sized {
    /// Binds, also to a port that a closed connection still holds.
    fn bind(&mut self, address: SocketAddr) -> Result<(), Fault>;
    /// Starts to listen.
    fn listen(&mut self) -> Result<(), Fault>;
    /// A connection that waits, and its peer.
    fn accept(&mut self) -> Result<Option<(Self, IpAddr)>, Fault>;
    /// Starts to connect, or looks how far that has come. Returns whether it is connected.
    fn connect(&mut self, peer: SocketAddr) -> Result<bool, Fault>;
    /// Sends small messages at once, and starts to probe a peer after `idle_seconds` of silence.
    fn tune(&mut self, idle_seconds: u32) -> Result<(), Fault>;
    /// How many bytes it took.
    fn send(&mut self, bytes: &[u8]) -> Result<Option<usize>, Fault>;
    /// How many bytes it filled. Zero is the end of the stream.
    fn receive(&mut self, bytes: &mut [u8]) -> Result<Option<usize>, Fault>;
}
