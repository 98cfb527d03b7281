use ib_rdma_lat::logic::fault::{Fault, Stage};
use ib_rdma_lat::logic::loopback::{outcome, placements};

use crate::parse;

#[test]
fn the_ends_share_a_cpu_only_for_a_software_device_that_does_not_spin() {
    let cpus = |options: &str, software_device| {
        let options = parse(&format!("role=loopback {options}"));
        let [client, server] = placements(&options, software_device, |taken| {
            taken.map_or(7, |cpu| cpu - 1)
        });
        assert_eq!(client.shared, client.cpu == server.cpu);
        [client.cpu.unwrap(), server.cpu.unwrap()]
    };
    assert_eq!(cpus("", true), [7, 7]);
    assert_eq!(cpus("", false), [7, 6]);
    assert_eq!(cpus("poll=spin cpu=3", true), [3, 2]);
    assert_eq!(cpus("cpu=3,1", true), [3, 1]);
}

#[test]
fn the_end_that_knows_the_cause_is_heard() {
    let failed = |fault: Fault| Err(fault.at(Stage::Measure));
    let (lost, cause) = (failed(Fault::Disconnected), failed(Fault::CpuOffline(1)));
    assert_eq!(outcome(lost, cause), cause);
    assert_eq!(outcome(cause, lost), cause);
    assert_eq!(outcome(lost, failed(Fault::Stopped)), lost);
    assert_eq!(outcome(Ok(()), cause), Ok(()));
}
