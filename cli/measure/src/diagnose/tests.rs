//! The ladder against simulated paths.

use ib_rdma_lat::logic::errno::Errno;
use proptest::prelude::*;
use rdmalat_model::{Failure, Stage};

use super::ladder::{Probed, Traffic, climb};
use super::{Diagnosis, Rung, Status};

type Fault = Option<(Stage, Errno)>;

const LOST: Fault = Some((Stage::Measure, Errno::ETIMEDOUT));

/// One run over a path with an MTU of 1,024 on which `fault` decides each size's fate.
fn run(traffic: Traffic, sizes: &[u32], fault: impl Fn(Traffic, u32) -> Fault) -> Probed {
    assert!(sizes.is_sorted() && sizes.len() <= 16, "{sizes:?}");
    let faults = sizes.iter().map(|&size| fault(traffic, size));
    let passed = faults.clone().take_while(Option::is_none).count();
    Probed {
        passed,
        mtu: (passed > 0).then_some(1024),
        failure: faults
            .flatten()
            .next()
            .map(|(stage, errno)| Failure::new(stage, errno, "simulated")),
    }
}

fn diagnose(fault: impl Fn(Traffic, u32) -> Fault) -> Diagnosis {
    climb(|traffic, sizes| Some(run(traffic, sizes, &fault))).unwrap()
}

fn by_traffic(datagram: Fault, connected: Fault) -> Diagnosis {
    diagnose(|traffic, _| match traffic {
        Traffic::Datagram => datagram,
        Traffic::Connected => connected,
    })
}

#[test]
fn a_healthy_path_passes_every_rung() {
    let diagnosis = by_traffic(None, None);
    assert_eq!(diagnosis.failed_rung, None);
    assert_eq!(diagnosis.passes_up_to, Some(1 << 20));
    for rung in Rung::ALL {
        assert_eq!(diagnosis.step(rung).unwrap().status, Status::Passed);
    }
}

#[test]
fn each_fault_names_its_rung() {
    let no_route = Some((Stage::Resolve, Errno::EHOSTUNREACH));
    let silent = Some((Stage::Connect, Errno::ETIMEDOUT));
    let refused = Some((Stage::Connect, Errno::ECONNREFUSED));
    let mute = Some((Stage::Handshake, Errno::ETIMEDOUT));
    let iwarp = Some((Stage::Setup, Errno::EOPNOTSUPP));
    for (datagram, connected, rung, words) in [
        (no_route, no_route, "resolve", "No RDMA route"),
        (iwarp, no_route, "resolve", "No RDMA route"),
        (silent, silent, "datagram", "no RDMA traffic passes"),
        (LOST, None, "datagram", "datagrams do not"),
        (silent, refused, "connect", "refuses"),
        (None, silent, "connect", "Datagrams pass"),
        (iwarp, silent, "connect", "No connection"),
        (
            None,
            mute,
            "small",
            "Datagrams pass, connected traffic does not",
        ),
        (iwarp, LOST, "small", "carries nothing"),
    ] {
        let diagnosis = by_traffic(datagram, connected);
        let json = serde_json::to_value(&diagnosis).unwrap();
        assert_eq!(json["failed_rung"], rung, "{json}");
        assert!(diagnosis.summary.contains(words), "{json}");
        assert!(!diagnosis.likely_causes.is_empty());
    }
}

#[test]
fn a_device_without_datagrams_skips_that_rung() {
    let diagnosis = by_traffic(Some((Stage::Options, Errno::EOPNOTSUPP)), None);
    assert_eq!(diagnosis.failed_rung, None);
    assert_eq!(diagnosis.rungs[1].status, Status::Skipped);
}

#[test]
fn size_limits_are_put_in_words() {
    for (limit, rung, words, cause) in [
        (901, Rung::Mtu, "fails from 901 bytes", "smaller MTU"),
        (1025, Rung::Mtu, "fails from 1,025 bytes", "two do not"),
        (
            100_000,
            Rung::Large,
            "65,536 bytes and fails at 262,144",
            "bursts",
        ),
    ] {
        let diagnosis = diagnose(|_, size| LOST.filter(|_| size >= limit));
        assert_eq!(diagnosis.failed_rung, Some(rung));
        assert!(diagnosis.summary.contains(words), "{diagnosis:?}");
        assert!(diagnosis.likely_causes[0].contains(cause), "{diagnosis:?}");
    }
}

#[test]
fn this_ends_own_device_is_no_verdict_on_the_path() {
    for own in [
        (Stage::Device, Errno::ENODEV),
        (Stage::Resolve, Errno::ENETDOWN),
        (Stage::Connect, Errno::ENETDOWN),
    ] {
        let climbed = climb(|traffic, sizes| Some(run(traffic, sizes, |_, _| Some(own))));
        assert_eq!(climbed.unwrap_err().errno, own.1);
    }
}

#[test]
fn a_local_failure_is_no_verdict_on_the_path() {
    let unloadable = |_, _| Some((Stage::Load, Errno::ENOENT));
    let error = climb(|traffic, sizes| Some(run(traffic, sizes, unloadable))).unwrap_err();
    assert_eq!(error.stage, Stage::Load);
}

#[test]
fn an_interrupt_keeps_the_rungs_so_far() {
    let probe =
        |traffic, sizes: &[u32]| (sizes.len() == 1).then(|| run(traffic, sizes, |_, _| None));
    let diagnosis = climb(probe).unwrap();
    assert!(diagnosis.interrupted);
    assert_eq!((diagnosis.failed_rung, diagnosis.rungs.len()), (None, 4));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_first_bad_size_is_exact_and_costs_few_timeouts(limit in 3u32..=2049) {
        let mut timeouts = 0;
        let diagnosis = climb(|traffic, sizes| {
            let probed = run(traffic, sizes, |_, size| LOST.filter(|_| size >= limit));
            timeouts += usize::from(probed.failure.is_some());
            Some(probed)
        })
        .unwrap();
        prop_assert_eq!(diagnosis.fails_from, Some(limit));
        prop_assert_eq!(diagnosis.passes_up_to, Some(limit - 1));
        prop_assert!(timeouts <= 4);
    }
}
