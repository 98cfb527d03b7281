//! The guests' Ethernet. Each cable is a Unix socket, on which QEMU puts a frame's length before it.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;

const LENGTH_BYTES: usize = 4;
const ADDRESS_BYTES: usize = 6;
/// Frames that wait for a slow or frozen guest before the switch drops more.
const QUEUE: usize = 8192;

/// One cable per guest: none for a lone guest, a direct one for two, and a switch for more.
pub fn cables(guests: usize) -> io::Result<Vec<Option<UnixStream>>> {
    match guests {
        1 => Ok(vec![None]),
        2 => UnixStream::pair().map(|(one, other)| vec![Some(one), Some(other)]),
        _ => Ok(Switch::start(guests)?.into_iter().map(Some).collect()),
    }
}

/// A learning switch. Its threads end when the guests do.
struct Switch {
    queues: Vec<SyncSender<Vec<u8>>>,
    port_of: Mutex<HashMap<[u8; ADDRESS_BYTES], usize>>,
}

impl Switch {
    fn start(ports: usize) -> io::Result<Vec<UnixStream>> {
        let (mut cables, mut inputs, mut queues) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..ports {
            let (cable, mut port) = UnixStream::pair()?;
            let (queue, frames) = mpsc::sync_channel::<Vec<u8>>(QUEUE);
            cables.push(cable);
            inputs.push(port.try_clone()?);
            queues.push(queue);
            thread::spawn(move || frames.iter().try_for_each(|frame| port.write_all(&frame)));
        }
        let switch = Arc::new(Self {
            queues,
            port_of: Mutex::default(),
        });
        for (port, input) in inputs.into_iter().enumerate() {
            let switch = Arc::clone(&switch);
            thread::spawn(move || {
                let mut input = BufReader::new(input);
                while let Ok(frame) = read_frame(&mut input) {
                    switch.forward(port, &frame);
                }
            });
        }
        Ok(cables)
    }

    fn forward(&self, from: usize, frame: &[u8]) {
        let address = |index: usize| {
            frame
                .get(LENGTH_BYTES + index * ADDRESS_BYTES..)?
                .first_chunk()
        };
        let (Some(destination), Some(source), Ok(mut port_of)) =
            (address(0), address(1), self.port_of.lock())
        else {
            return;
        };
        port_of.insert(*source, from);
        let known = port_of.get(destination).copied();
        for (port, queue) in self.queues.iter().enumerate() {
            if port != from && known.is_none_or(|known| known == port) {
                queue.try_send(frame.to_vec()).ok();
            }
        }
    }
}

/// A frame with its length still before it.
fn read_frame(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; LENGTH_BYTES];
    input.read_exact(&mut length)?;
    let mut frame = length.to_vec();
    frame.resize(LENGTH_BYTES + u32::from_be_bytes(length) as usize, 0);
    input.read_exact(&mut frame[LENGTH_BYTES..])?;
    Ok(frame)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(destination: u8, source: u8) -> Vec<u8> {
        [&12u32.to_be_bytes()[..], &[destination; 6], &[source; 6]].concat()
    }

    #[test]
    fn the_switch_floods_until_it_has_learned_an_address() {
        let mut cables = Switch::start(3).unwrap();
        cables[0].write_all(&frame(0xff, 10)).unwrap();
        assert_eq!(read_frame(&mut cables[1]).unwrap(), frame(0xff, 10));
        assert_eq!(read_frame(&mut cables[2]).unwrap(), frame(0xff, 10));

        cables[1]
            .write_all(&[frame(10, 11), frame(0xff, 11)].concat())
            .unwrap();
        assert_eq!(read_frame(&mut cables[0]).unwrap(), frame(10, 11));
        assert_eq!(
            read_frame(&mut cables[2]).unwrap(),
            frame(0xff, 11),
            "it saw the other's frame"
        );
    }
}
