//! The whole engine, on simulated hosts. The first host serves, and the second measures.

mod cpus;
mod datagrams;
mod faults;
mod handshake;
mod limits;
mod listening;
mod native;
mod partial;
mod path;
mod perftest;
mod route;
mod streams;
mod this_end;

use crate::sim::{Host, Started};

impl Host {
    /// Starts a short test against the first host.
    fn measure(&self, options: &str) -> Started {
        let length = if options.contains("duration=") {
            ""
        } else {
            "iters=5"
        };
        self.start(&format!(
            "role=client server_ip=192.0.2.1 {length} {options}"
        ))
    }
}

/// A test that goes on until something ends it.
const ENDLESS: &str = "iters=1000000000";
