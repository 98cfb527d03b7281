// SPDX-License-Identifier: GPL-2.0

//! `/dev/ib_rdma_lat`: each open file starts, reports and stops one run. See `docs/module.md`.

use core::{
    fmt::Display,
    sync::atomic::{AtomicBool, Ordering},
};

use super::{feed::Feed, module::Module, platform::Kernel};
use crate::{
    logic::{
        engine::RunThread, errno::Errno, explain::NotStarted, fault::Stage, options::Options,
        report::ErrorLine,
    },
    os::{
        self, log,
        memory::Arc,
        misc::Stream,
        sync::{Mutex, Wakeup},
    },
};

pub(super) struct ControlFile {
    started: AtomicBool,
    thread: Mutex<Option<RunThread<Kernel>>>,
    feed: Arc<Feed>,
    module: Arc<Module>,
}

impl ControlFile {
    fn start(&self, line: &str) {
        let options = match Options::parse(line) {
            Ok(options) => options,
            Err(error) => return self.refuse(Stage::Options, Errno::EINVAL, error),
        };
        match Kernel::start(&self.module, options, Some(self.feed.clone())) {
            Ok(thread) => self.thread.with(|slot| *slot = Some(thread)),
            Err(fault) => self.refuse(Stage::Setup, fault.errno(), NotStarted(fault)),
        }
    }

    fn refuse(&self, stage: Stage, errno: Errno, message: impl Display) {
        let line = ErrorLine {
            stage,
            errno,
            run: self.module.next_run(),
            message,
        };
        log::error(format_args!("{line}"));
        self.feed.push(format_args!("{line}"), false);
        self.feed.close();
    }
}

impl Stream for ControlFile {
    type Shared = Arc<Module>;

    fn open(module: &Arc<Module>) -> os::Result<Self> {
        Ok(Self {
            started: AtomicBool::new(false),
            thread: Mutex::new(None)?,
            feed: Feed::new()?,
            module: module.clone(),
        })
    }

    fn write(&self, bytes: &[u8]) -> os::Result {
        match core::str::from_utf8(bytes)
            .map_err(|_| os::Error::invalid("write"))?
            .trim()
        {
            "" => {}
            "stop" => {
                self.thread
                    .with(|thread| thread.as_ref().map(|thread| thread.run().stop()));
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

    fn wakeup(&self) -> &Wakeup {
        &self.feed.wakeup
    }
}
