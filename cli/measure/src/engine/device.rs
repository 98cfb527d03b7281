//! The module's control device: one open file is one run.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::time::Duration;

use rdmalat_model::{Failure, Stage};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{DEVICE, Next, RunHandle, refusal};

struct Device {
    reader: BufReader<File>,
    /// The start of a line whose end has not come yet.
    line: Vec<u8>,
}

/// Opens the device and starts a run on it.
pub(super) fn start(line: &str) -> Result<Box<dyn RunHandle>, Failure> {
    let file = File::options().read(true).write(true).open(DEVICE);
    let mut device = Device {
        reader: BufReader::new(file.map_err(|error| refusal::unopened(&error))?),
        line: Vec::new(),
    };
    device.send(line).map_err(|error| {
        Failure::of_call(
            Stage::Options,
            &format!("{DEVICE} did not take the options"),
            &error,
        )
    })?;
    Ok(Box::new(device))
}

impl Device {
    fn send(&mut self, line: &str) -> io::Result<()> {
        self.reader
            .get_mut()
            .write_all(format!("{line}\n").as_bytes())
    }

    fn is_readable(&self, wait: Duration) -> io::Result<bool> {
        let mut files = [PollFd::new(self.reader.get_ref(), PollFlags::IN)];
        Ok(!self.reader.buffer().is_empty()
            || poll(&mut files, Timespec::try_from(wait).ok().as_ref())? > 0)
    }

    fn read_line(&mut self, wait: Duration) -> io::Result<Next> {
        while self.is_readable(wait)? {
            // One read at most: `read_until` on the file itself could block past `wait`.
            let mut arrived = self.reader.fill_buf()?;
            if arrived.is_empty() {
                return Ok(Next::End);
            }
            let taken = arrived.read_until(b'\n', &mut self.line)?;
            self.reader.consume(taken);
            if let Some(whole) = self.line.strip_suffix(b"\n") {
                let line = String::from_utf8_lossy(whole).into_owned();
                self.line.clear();
                return Ok(Next::Line(line));
            }
        }
        Ok(Next::Pending)
    }
}

impl RunHandle for Device {
    fn next_line(&mut self, wait: Duration) -> io::Result<Next> {
        match self.read_line(wait) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(Next::Pending),
            other => other,
        }
    }

    fn stop(&mut self) -> io::Result<()> {
        self.send("stop")
    }
}
