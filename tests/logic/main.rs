//! Host tests of `logic`. The links here are stand-ins; `tests/vm` has the real ones.

mod fabric;
mod gate;
mod lines;
mod listening;
mod loopback;
mod loops;
mod options;
mod perftest;
mod route;
mod session;
mod stats;
mod wire;

use ib_rdma_lat::logic::{link::PortFacts, name::Name, options::Options};
use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(18515),
        failure_persistence: None,
        ..Config::default()
    }
}

fn parse(line: &str) -> Options {
    Options::parse(line).unwrap()
}

fn roce_port() -> PortFacts {
    PortFacts {
        device: Name::new(b"fake0"),
        port: 1,
        mtu: 1024,
        iwarp: false,
        siw: false,
        atomics: true,
        reads: 16,
    }
}
