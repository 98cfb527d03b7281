// SPDX-License-Identifier: GPL-2.0

//! `/dev/ib_rdma_lat`: each open file starts, reports and stops one run. See `docs/module.md`.

use core::{
    fmt::Display,
    sync::atomic::{AtomicBool, Ordering},
};

use super::{feed::Feed, host::Host, running::Running};
use crate::{
    logic::{errno::Errno, fault::Stage, options::Options, report::ErrorLine},
    os::{
        self, log,
        memory::Arc,
        misc::Stream,
        sync::{Doorbell, Mutex},
    },
};

pub(super) struct ControlFile {
    started: AtomicBool,
    running: Mutex<Option<Running>>,
    feed: Arc<Feed>,
    host: Arc<Host>,
}

impl ControlFile {
    fn start(&self, line: &str) {
        let options = match Options::parse(line) {
            Ok(options) if !options.is_idle() => options,
            Ok(_) => {
                return self.refuse(
                    Stage::Options,
                    Errno::EINVAL,
                    "nothing to run; give server_ip or role",
                )
            }
            Err(error) => return self.refuse(Stage::Options, Errno::EINVAL, error),
        };
        match Running::start(&self.host, options, Some(self.feed.clone())) {
            Ok(running) => self.running.with(|slot| *slot = Some(running)),
            Err(error) => self.refuse(Stage::Setup, Errno(error.errno), error),
        }
    }

    fn refuse(&self, stage: Stage, errno: Errno, message: impl Display) {
        let line = ErrorLine {
            stage,
            errno,
            run: self.host.next_run(),
            message,
        };
        log::error(format_args!("{line}"));
        self.feed.push(format_args!("{line}"), false);
        self.feed.close();
    }
}

impl Stream for ControlFile {
    type Shared = Arc<Host>;

    fn open(host: &Arc<Host>) -> os::Result<Self> {
        Ok(Self {
            started: AtomicBool::new(false),
            running: Mutex::new(None)?,
            feed: Feed::new()?,
            host: host.clone(),
        })
    }

    fn write(&self, bytes: &[u8]) -> os::Result {
        match core::str::from_utf8(bytes)
            .map_err(|_| os::Error::invalid("write"))?
            .trim()
        {
            "" => {}
            "stop" => {
                self.running
                    .with(|running| running.as_ref().map(|running| running.run.stop()));
            }
            _ if self.started.swap(true, Ordering::AcqRel) => {
                return Err(os::Error {
                    call: "write",
                    errno: Errno::EBUSY.0,
                })
            }
            line => self.start(line),
        }
        Ok(())
    }

    fn read(&self, buffer: &mut [u8]) -> os::Result<Option<usize>> {
        self.feed.read(buffer)
    }

    fn is_readable(&self) -> bool {
        self.feed.is_readable()
    }

    fn bell(&self) -> &Doorbell {
        &self.feed.bell
    }
}
