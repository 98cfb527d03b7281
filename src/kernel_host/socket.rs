// SPDX-License-Identifier: GPL-2.0

//! The engine's TCP socket, as the kernel's.

use core::net::{IpAddr, SocketAddr};

use crate::{
    logic::{engine::platform, fault::Fault},
    os::tcp::Socket,
};

impl platform::Socket for Socket {
    fn bind(&mut self, address: SocketAddr) -> Result<(), Fault> {
        Ok(Socket::bind(self, address)?)
    }

    fn listen(&mut self) -> Result<(), Fault> {
        Ok(Socket::listen(self)?)
    }

    fn accept(&mut self) -> Result<Option<(Self, IpAddr)>, Fault> {
        Ok(Socket::accept(self)?)
    }

    fn connect(&mut self, peer: SocketAddr) -> Result<bool, Fault> {
        Ok(Socket::connect(self, peer)?)
    }

    fn tune(&mut self, idle_seconds: u32) -> Result<(), Fault> {
        Ok(Socket::tune(self, idle_seconds)?)
    }

    fn send(&mut self, bytes: &[u8]) -> Result<Option<usize>, Fault> {
        Ok(Socket::send(self, bytes)?)
    }

    fn receive(&mut self, bytes: &mut [u8]) -> Result<Option<usize>, Fault> {
        Ok(Socket::receive(self, bytes)?)
    }
}
