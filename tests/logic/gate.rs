use ib_rdma_lat::logic::{
    fault::Refusal,
    plan::Plan,
    server::{Gate, Ticket},
};

use crate::{parse, roce_port};

fn knock(gate: &mut Gate, server: &str, client: &str) -> Result<Ticket, Refusal> {
    let request = Plan::new(&parse(client), &roce_port()).unwrap().encode();
    gate.admit(
        &parse(server),
        [192, 0, 2, 2].into(),
        &roce_port(),
        &request,
    )
}

#[test]
fn each_refusal_names_its_limit() {
    for (server, client, refusal) in [
        ("allow=192.0.2.3", "", Refusal::NotAllowed),
        ("dev=other0", "", Refusal::OtherDevice),
        (
            "max_duration=5",
            "duration=3 size=2,4",
            Refusal::Duration(5),
        ),
        ("max_memory=1M", "size=1M", Refusal::Memory(1 << 20)),
    ] {
        assert_eq!(
            knock(&mut Gate::default(), server, client).unwrap_err(),
            refusal
        );
    }
}

#[test]
fn a_client_that_leaves_makes_room() {
    for (server, refusal) in [
        ("max_clients=2", Refusal::Clients(2)),
        ("max_memory=5M", Refusal::Memory(5 << 20)),
    ] {
        let gate = &mut Gate::default();
        let [first, _second] = [(); 2].map(|()| knock(gate, server, "size=1M").unwrap());
        assert_eq!(knock(gate, server, "size=1M").unwrap_err(), refusal);
        gate.release(first);
        assert!(knock(gate, server, "size=1M").is_ok());
    }
}

#[test]
fn the_defaults_take_64_clients_of_the_largest_size() {
    let gate = &mut Gate::default();
    assert_eq!(
        (0..100)
            .filter_map(|_| knock(gate, "", "size=8M").ok())
            .count(),
        64
    );
}
