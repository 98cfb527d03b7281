//! What one run's threads share: its options, its stop flag and where its lines go.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::fault::{Failure, Fault};
use ib_rdma_lat::logic::options::{Op, Options, Protocol, Role};
use ib_rdma_lat::logic::report::{Audience, ErrorLine, Output, Reporter};

use crate::advice;
use crate::feed::{Feed, Lines, feed};
use crate::ffi::Library;
use crate::ffi::os::is_local;

/// Why a run did not start. It reads as the cause and the fix.
#[derive(Debug)]
pub struct StartError {
    /// `options`, `load` if the libraries are lacking, or `setup`.
    pub stage: &'static str,
    /// The errno that fits.
    pub errno: Errno,
    message: String,
}

impl StartError {
    pub(crate) fn new(stage: &'static str, errno: Errno, message: impl fmt::Display) -> Self {
        Self {
            stage,
            errno,
            message: message.to_string(),
        }
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for StartError {}

/// What a run's threads share.
pub(crate) struct Job {
    number: u64,
    pub(crate) role: Role,
    pub(crate) options: Options,
    pub(crate) library: &'static Library,
    pub(crate) stopped: Arc<AtomicBool>,
    feed: Feed,
}

impl Job {
    pub(crate) fn new(line: &str) -> Result<(Self, Lines), StartError> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let (options, role) = read_options(line)?;
        let library = Library::get().map_err(|why| StartError::new("load", Errno::ENOENT, why))?;
        let (feed, lines) = feed();
        let job = Self {
            number: NEXT_NUMBER.fetch_add(1, Ordering::Relaxed),
            role,
            options,
            library,
            stopped: Arc::default(),
            feed,
        };
        Ok((job, lines))
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Acquire)
    }

    pub(crate) fn reporter(&self) -> Reporter<'_> {
        Reporter {
            run: self.number,
            options: &self.options,
            output: &self.feed,
        }
    }

    /// As [`Reporter::error`], but it knows the causes that only user space has.
    pub(crate) fn error(&self, failure: Failure, address: Option<IpAddr>) {
        match self.advice(failure) {
            Some(line) => self.feed.emit(Audience::LogError, format_args!("{line}")),
            None => self.reporter().error(failure, address),
        }
    }

    /// The same for [`Reporter::client_error`].
    pub(crate) fn client_error(&self, failure: Failure, peer: IpAddr) {
        match self.advice(failure) {
            Some(line) => self
                .feed
                .emit(Audience::LogThrottled, format_args!("{line} peer={peer}")),
            None => self.reporter().client_error(failure, peer),
        }
    }

    fn advice(&self, Failure { stage, fault }: Failure) -> Option<ErrorLine<String>> {
        let Fault::Call(call, errno) = fault else {
            return None;
        };
        Some(ErrorLine {
            stage,
            errno,
            run: self.number,
            message: advice::explain(call, errno, &advice::Host::inspect())?,
        })
    }
}

fn read_options(line: &str) -> Result<(Options, Role), StartError> {
    let refuse = |errno, why: &dyn fmt::Display| StartError::new("options", errno, why);
    let options = Options::parse(line).map_err(|error| refuse(Errno::EINVAL, &error))?;
    let role = options.role_given(is_local);
    let role = role.ok_or_else(|| refuse(Errno::EINVAL, &"give role or server_ip"))?;
    // `options.cq()` cannot tell, because poll=event fills it in.
    let cq = line
        .split_ascii_whitespace()
        .rev()
        .find_map(|word| word.strip_prefix("cq="));
    let lack = if cq.is_some_and(|mode| mode != "direct") {
        "cq=softirq and cq=workqueue are contexts of the kernel; in user space, poll=event is what waits for an interrupt"
    } else if options.op == Op::Reg && role != Role::Server {
        "op=reg times fast registration, which only the kernel can post; run it from the module"
    } else if options.protocol != Protocol::Native {
        "only the module speaks perftest's protocol; in user space, run perftest itself"
    } else {
        return Ok((options, role));
    };
    Err(refuse(Errno::EOPNOTSUPP, &lack))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_the_kernel_can_do_is_refused_with_the_reason() {
        for (line, reason) in [
            ("role=loopback cq=softirq", "poll=event"),
            (
                "role=server poll=event cq=workqueue",
                "contexts of the kernel",
            ),
            (
                "role=client server_ip=192.0.2.1 op=reg",
                "fast registration",
            ),
            ("role=server protocol=perftest", "run perftest itself"),
            ("role=server protocol=perftest_cm", "run perftest itself"),
        ] {
            let error = read_options(line).unwrap_err();
            assert_eq!((error.stage, error.errno), ("options", Errno::EOPNOTSUPP));
            assert!(error.to_string().contains(reason), "{line}: {error}");
        }
    }

    #[test]
    fn the_rest_of_the_grammar_is_taken() {
        for (line, role) in [
            ("role=loopback poll=event", Role::Loopback),
            ("role=loopback cq=softirq cq=direct", Role::Loopback),
            ("role=server op=reg", Role::Server),
        ] {
            assert_eq!(read_options(line).unwrap().1, role, "{line}");
        }
        for line in ["", "role=server size=0"] {
            assert_eq!(read_options(line).unwrap_err().errno, Errno::EINVAL);
        }
    }
}
