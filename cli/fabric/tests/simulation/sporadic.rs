//! Loss and slow tails, each on many noisy clusters.

use std::collections::BTreeSet;

use rdmalat_fabric::analysis::{Scope, Symptom};

use crate::ALL;
use crate::model::{Effect, Model, Verdict, verdicts};

const LOSS: Effect = Effect::Lose(0.02);
const HOLD: Effect = Effect::Hold(0.05);
const FAULTS: [(Effect, Symptom); 2] = [(LOSS, Symptom::Lossy), (HOLD, Symptom::SlowTail)];

/// Surveys `count` clusters of each size, after `plant` has changed each and said what is due.
#[track_caller]
fn expect_of_many(
    sizes: &[usize],
    count: usize,
    plant: impl Fn(&mut Model, usize) -> Vec<Verdict>,
) {
    for &nodes in sizes {
        for seed in 0..count {
            let mut model = Model::noisy(nodes, (1000 * nodes + seed) as u64);
            let due = BTreeSet::from_iter(plant(&mut model, seed % nodes));
            let found = verdicts(&model.survey(ALL));
            assert_eq!(found, due, "{nodes} nodes, seed {seed}");
        }
    }
}

#[test]
fn a_node_that_loses_or_holds_up_a_few_packets_is_named() {
    for (effect, symptom) in FAULTS {
        expect_of_many(&[4, 5, 8, 24], 40, |model, node| {
            model.bad_nodes.insert(node, effect);
            vec![(Scope::Node, symptom, vec![node])]
        });
    }
}

#[test]
fn such_a_link_is_named_and_not_its_ends() {
    for (effect, symptom) in FAULTS {
        expect_of_many(&[4, 12], 20, |model, node| {
            let ends = [0, node.max(1)];
            model.bad_links.insert(ends, effect);
            vec![(Scope::Link, symptom, ends.to_vec())]
        });
    }
}

#[test]
fn a_rack_behind_such_an_uplink_is_one_finding() {
    for (effect, symptom) in FAULTS {
        expect_of_many(&[12], 150, |model, _| {
            let uplinks = (0..8).flat_map(|a| (8..12).map(move |b| ([a, b], effect)));
            model.bad_links.extend(uplinks);
            vec![(Scope::Group, symptom, (8..12).collect())]
        });
    }
}

#[test]
fn each_kind_of_fault_keeps_its_own_name() {
    expect_of_many(&[12], 20, |model, _| {
        let others = [
            (Effect::Drop, Symptom::Failed),
            (Effect::Delay(50.0), Symptom::Slow),
        ];
        let plant = |(node, (effect, symptom))| {
            model.bad_nodes.insert(node, effect);
            (Scope::Node, symptom, vec![node])
        };
        (2..)
            .step_by(3)
            .zip([FAULTS, others].concat())
            .map(plant)
            .collect()
    });
}

#[test]
fn two_slow_tails_among_four_nodes_do_not_become_the_norm() {
    expect_of_many(&[4], 4, |model, node| {
        (model.spikes, model.stalls) = (0.0, [0.0; 2]);
        let bad = [node, (node + 1) % 4];
        model.bad_nodes.extend(bad.map(|node| (node, HOLD)));
        Vec::from(bad.map(|node| (Scope::Node, Symptom::SlowTail, vec![node])))
    });
}

#[test]
fn without_counters_loss_shows_as_a_slow_tail() {
    expect_of_many(&[8, 24], 20, |model, node| {
        model.has_counters = false;
        model.bad_nodes.insert(node, LOSS);
        vec![(Scope::Node, Symptom::SlowTail, vec![node])]
    });
}

#[test]
fn loss_needs_no_healthy_pair_to_compare_with() {
    for (nodes, scope) in [(2, Scope::Link), (6, Scope::Cluster)] {
        expect_of_many(&[nodes], 10, |model, _| {
            model.bad_nodes.extend((0..nodes).map(|node| (node, LOSS)));
            vec![(scope, Symptom::Lossy, (0..nodes).collect())]
        });
    }
}

#[test]
fn a_sample_names_such_nodes_in_few_more_rounds() {
    for (seed, rounds) in [3, 3, 32].into_iter().enumerate() {
        let mut model = Model::noisy(256, seed as u64);
        model.bad_nodes.extend([(17, LOSS), (200, HOLD)]);
        let due = [
            (Scope::Node, Symptom::Lossy, vec![17]),
            (Scope::Node, Symptom::SlowTail, vec![200]),
        ];
        assert_eq!(verdicts(&model.survey(rounds)), due.into());
        assert!(model.rounds < rounds + 100, "{} rounds", model.rounds);
    }
}

#[test]
fn stalls_and_needless_retransmits_are_no_finding() {
    expect_of_many(&[2, 3, 4, 5, 8], 200, |_, _| Vec::new());
    expect_of_many(&[24, 64], 10, |_, _| Vec::new());
}

#[test]
fn hosts_that_all_grow_busy_confirm_no_suspect() {
    expect_of_many(&[3, 4, 24], 40, |model, _| {
        model.stalls = [0.1, 1.0];
        Vec::new()
    });
}

#[test]
fn the_retransmits_of_another_job_are_no_finding() {
    expect_of_many(&[4, 24], 20, |model, node| {
        model.single_stalls = 0;
        model.shared_ports.insert(node);
        Vec::new()
    });
}
