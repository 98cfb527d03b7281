//! The guests' Ethernet. Each cable is a Unix socket that carries one frame a message.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt};

const ADDRESS_BYTES: usize = 6;
const LARGEST_FRAME: usize = 65536;
/// What may wait for a slow guest. The host's `wmem_max` caps it.
const BUFFER_BYTES: usize = 4 << 20;

/// One cable per guest: none for a lone guest, a direct one for two, and a switch for more.
pub fn cables(guests: usize) -> io::Result<Vec<Option<OwnedFd>>> {
    match guests {
        1 => Ok(vec![None]),
        2 => cable().map(|(one, other)| vec![Some(one), Some(other)]),
        _ => Ok(Switch::start(guests)?.into_iter().map(Some).collect()),
    }
}

fn cable() -> io::Result<(OwnedFd, OwnedFd)> {
    let ends = net::socketpair(
        AddressFamily::UNIX,
        SocketType::SEQPACKET,
        SocketFlags::CLOEXEC,
        None,
    )?;
    sockopt::set_socket_send_buffer_size(&ends.0, BUFFER_BYTES)?;
    sockopt::set_socket_send_buffer_size(&ends.1, BUFFER_BYTES)?;
    Ok(ends)
}

/// Loses what arrives for a halted guest, until it is dropped. A cable that merely filled up would
/// block its sender's transmit queue, which no dead peer does.
pub struct Drain {
    _cable: Arc<OwnedFd>,
}

impl Drain {
    /// Starts on the guest's end of its cable.
    pub fn start(cable: OwnedFd) -> Self {
        let cable = Arc::new(cable);
        let while_wanted = Arc::downgrade(&cable);
        thread::spawn(move || {
            while let Some(cable) = while_wanted.upgrade() {
                let received = net::recv(&cable, &mut [0], RecvFlags::DONTWAIT);
                if !matches!(received, Ok((1.., _))) {
                    thread::sleep(Duration::from_millis(10));
                }
            }
        });
        Self { _cable: cable }
    }
}

/// A learning switch, with a thread per port that ends when the port's guest does.
struct Switch {
    ports: Vec<OwnedFd>,
    port_of: Mutex<HashMap<[u8; ADDRESS_BYTES], usize>>,
}

impl Switch {
    fn start(count: usize) -> io::Result<Vec<OwnedFd>> {
        let (cables, ports) = (0..count)
            .map(|_| cable())
            .collect::<io::Result<(Vec<_>, Vec<_>)>>()?;
        let switch = Arc::new(Self {
            ports,
            port_of: Mutex::default(),
        });
        for port in 0..count {
            let switch = Arc::clone(&switch);
            thread::spawn(move || {
                let mut frame = vec![0; LARGEST_FRAME];
                while let Ok((length @ 1.., _)) =
                    net::recv(&switch.ports[port], &mut frame[..], RecvFlags::empty())
                {
                    switch.forward(port, &frame[..length]);
                }
            });
        }
        Ok(cables)
    }

    /// Waits for a slow guest and does not drop: loss that no test asked for would make it unsteady.
    fn forward(&self, from: usize, frame: &[u8]) {
        let known = self.learn(from, frame);
        for (port, socket) in self.ports.iter().enumerate() {
            if port != from && known.is_none_or(|known| known == port) {
                net::send(socket, frame, SendFlags::NOSIGNAL).ok();
            }
        }
    }

    /// Notes where the frame's source is, and returns its destination's port.
    fn learn(&self, from: usize, frame: &[u8]) -> Option<usize> {
        let (destination, rest) = frame.split_first_chunk::<ADDRESS_BYTES>()?;
        let mut port_of = self.port_of.lock().ok()?;
        port_of.insert(*rest.first_chunk()?, from);
        port_of.get(destination).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(cable: &OwnedFd, destination: u8, source: u8) {
        net::send(
            cable,
            &[[destination; 6], [source; 6]].concat(),
            SendFlags::empty(),
        )
        .unwrap();
    }

    fn receive(cable: &OwnedFd) -> (u8, u8) {
        let mut frame = [0; 12];
        net::recv(cable, &mut frame, RecvFlags::empty()).unwrap();
        (frame[0], frame[6])
    }

    #[test]
    fn the_switch_floods_until_it_has_learned_an_address() {
        let cables = Switch::start(3).unwrap();
        send(&cables[0], 0xff, 10);
        assert_eq!(receive(&cables[1]), (0xff, 10));
        assert_eq!(receive(&cables[2]), (0xff, 10));

        send(&cables[1], 10, 11);
        send(&cables[1], 0xff, 11);
        assert_eq!(receive(&cables[0]), (10, 11));
        assert_eq!(receive(&cables[2]), (0xff, 11), "it saw the other's frame");
    }

    #[test]
    fn a_drained_cable_never_fills() {
        let (sender, halted) = cable().unwrap();
        let _drain = Drain::start(halted);
        sockopt::set_socket_timeout(
            &sender,
            sockopt::Timeout::Send,
            Some(Duration::from_secs(60)),
        )
        .unwrap();
        for _ in 0..4 * BUFFER_BYTES / 4096 {
            net::send(&sender, &[0; 4096], SendFlags::empty()).unwrap();
        }
    }
}
