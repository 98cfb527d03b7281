//! A node's server and its runs as a client.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::options::{Op, Role};
use rdmalat_measure::diagnose::{Diagnosis, diagnose};
use rdmalat_measure::{Engine, Loaded, Loader, OptionLine, Session, measure};
use rdmalat_model::{Event, Failure, Measurement, Stage};

use crate::protocol::{Reply, Setup};
use crate::results::{Attempt, Latency, Mode};

/// Several full packets at any MTU: a path that drops those passes every small message.
const LONG_MESSAGE: u32 = 16 << 10;

/// All that the agent has set up on its node.
pub struct Participant {
    setup: Setup,
    engine: Engine,
    loaded: Loaded,
    server: Option<Server>,
}

impl Participant {
    /// Changes nothing yet.
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            engine: Engine::User,
            loaded: Loaded::default(),
            server: None,
        }
    }

    /// Starts the server: in the kernel if it can, else in user space.
    pub fn serve(&mut self, stop: &AtomicBool) -> Result<Reply, String> {
        let serving = |mode, module_error| Ok(Reply::Serving { mode, module_error });
        let mut module_error = None;
        if !self.setup.user {
            let loader = Loader {
                file: self.setup.module.clone(),
                stack_check: true,
            };
            match self.serve_on(Engine::Kernel(loader), stop) {
                Ok(()) => return serving(Mode::Kernel, None),
                // User space would not get the port either.
                Err(failure) if failure.errno == Errno::EADDRINUSE => {
                    return Err(format!("{}; choose another --port", failure.msg));
                }
                Err(failure) => module_error = Some(failure.msg),
            }
        }
        match (self.serve_on(Engine::User, stop), module_error) {
            (Ok(()), module_error) => serving(Mode::User, module_error),
            (Err(failure), None) => Err(failure.msg),
            (Err(failure), Some(first)) => {
                Err(format!("{first}; and in user space: {}", failure.msg))
            }
        }
    }

    fn serve_on(&mut self, engine: Engine, stop: &AtomicBool) -> Result<(), Failure> {
        let loaded = engine.prepare()?;
        if loaded.by_us {
            self.loaded = loaded;
        }
        self.server = Some(Server::start(
            engine.start(&self.options(Role::Server, self.setup.address))?,
            stop,
        )?);
        self.engine = engine;
        Ok(())
    }

    /// Times sends to `peer`, then checks that long messages pass too.
    pub fn measure(
        &self,
        peer: IpAddr,
        stop: &AtomicBool,
        watch: &mut dyn FnMut(&Event),
    ) -> Attempt {
        let mut run = |size: u32, iters: u32| -> Result<Option<Measurement>, Failure> {
            let line = self.client(peer).with("op", Op::Send).with("size", size);
            let line = line.with("iters", iters).with("warmup", iters / 5);
            let mut measured = measure(&self.engine, &line, stop, watch);
            measured
                .errors
                .into_iter()
                .next()
                .map_or(Ok(measured.results.pop()), Err)
        };
        let timed = run(self.setup.size, self.setup.iters)?;
        if self.setup.size < LONG_MESSAGE {
            run(LONG_MESSAGE, 1)?;
        }
        let (p50_us, p99_us) = timed
            .and_then(|result| result.p50_us.zip(result.p99_us))
            .ok_or_else(|| {
                Failure::new(
                    Stage::Measure,
                    Errno::ENODATA,
                    "the result has no percentiles",
                )
            })?;
        Ok(Latency { p50_us, p99_us })
    }

    /// Climbs the ladder to `peer`.
    pub fn diagnose(
        &self,
        peer: IpAddr,
        stop: &AtomicBool,
        watch: &mut dyn FnMut(&Event),
    ) -> Result<Diagnosis, Failure> {
        diagnose(&self.engine, &self.client(peer), stop, watch)
    }

    /// Stops the server, and unloads the module if it was loaded for this test.
    pub fn finish(self) -> Result<(), Failure> {
        drop(self.server);
        self.loaded.undo()
    }

    fn client(&self, peer: IpAddr) -> OptionLine {
        self.options(Role::Client, peer)
            .with("src_ip", self.setup.address)
    }

    fn options(&self, role: Role, server: IpAddr) -> OptionLine {
        OptionLine::new()
            .with("role", role)
            .with("server_ip", server)
            .with("port", self.setup.port)
            .with("poll", &self.setup.poll)
            .with("timeout", self.setup.timeout)
            .with_some("dev", self.setup.dev.as_ref())
            .with_some("tos", self.setup.tos)
    }
}

/// A listening server, whose lines a thread reads and discards. Dropping it stops the server.
struct Server {
    stop: Arc<AtomicBool>,
    reader: Option<JoinHandle<()>>,
}

impl Server {
    fn start(mut session: Session, interrupt: &AtomicBool) -> Result<Self, Failure> {
        loop {
            match session.follow(interrupt) {
                Some(Event::Listening(_)) => break,
                Some(Event::Error(failure)) => return Err(failure),
                Some(_) => {}
                None => {
                    return Err(Failure::new(
                        Stage::Listen,
                        Errno::ECANCELED,
                        "the server ended at once",
                    ));
                }
            }
        }
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = Arc::clone(&stop);
        let reader = std::thread::spawn(move || while session.follow(&stopped).is_some() {});
        Ok(Self {
            stop,
            reader: Some(reader),
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let _ = self.reader.take().map(JoinHandle::join);
    }
}
