//! A simulated cluster: a two-level tree with noise and planted faults. No RDMA is involved.

use std::collections::{BTreeMap, BTreeSet};

use rdmalat_fabric::analysis::{Scope, Symptom, Tolerance};
use rdmalat_fabric::plan::{Ends, NodeId};
use rdmalat_fabric::results::{Attempt, Latency, Mode};
use rdmalat_fabric::survey::{Cluster, Phase, Survey, survey};
use rdmalat_measure::diagnose::Diagnosis;

const NODES_PER_SWITCH: usize = 32;

/// A finding as the tests compare it.
pub type Verdict = (Scope, Symptom, Vec<NodeId>);

/// What a planted fault does to a pair.
#[derive(Clone, Copy)]
pub enum Effect {
    Drop,
    /// Drops everything, but only in these rounds.
    DropIn(usize, usize),
    Delay(f64),
}

pub struct Model {
    pub modes: Vec<Option<Mode>>,
    pub bad_nodes: BTreeMap<NodeId, Effect>,
    /// The lower end comes first.
    pub bad_links: BTreeMap<Ends, Effect>,
    /// Multiplies every latency once the retests begin.
    pub later_slowdown: f64,
    pub interrupt_after: usize,
    pub rounds: usize,
    /// Rounds in which some pair failed, and which so took a whole timeout.
    pub timeouts: usize,
    pub ladders: Vec<Ends>,
    /// The chance that a test is disturbed and several times slower.
    pub spikes: f64,
    /// The chance that a test fails for no lasting reason.
    pub hiccups: f64,
    random: fastrand::Rng,
}

impl Model {
    pub fn healthy(nodes: usize, seed: u64) -> Self {
        Self {
            modes: vec![Some(Mode::Kernel); nodes],
            bad_nodes: BTreeMap::new(),
            bad_links: BTreeMap::new(),
            later_slowdown: 1.0,
            interrupt_after: usize::MAX,
            rounds: 0,
            timeouts: 0,
            ladders: Vec::new(),
            spikes: 0.01,
            hiccups: 0.0,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// One node in 16 runs in user space; 8 nodes drop all, 8 are slow. Also returns the findings due.
    pub fn with_bad_nodes(nodes: usize, seed: u64) -> (Self, BTreeSet<Verdict>) {
        let mut model = Self::healthy(nodes, seed);
        model.hiccups = 2e-5;
        for mode in model.modes.iter_mut().step_by(16) {
            *mode = Some(Mode::User);
        }
        let mut victims = Vec::from_iter(0..nodes);
        model.random.shuffle(&mut victims);
        let mut due = BTreeSet::new();
        for (index, &node) in victims[..16].iter().enumerate() {
            let (effect, symptom) = match index {
                0..8 => (Effect::Drop, Symptom::Failed),
                _ => (Effect::Delay(index as f64), Symptom::Slow),
            };
            model.bad_nodes.insert(node, effect);
            due.insert((Scope::Node, symptom, vec![node]));
        }
        (model, due)
    }

    pub fn survey(&mut self, rounds: usize) -> Survey {
        let tolerance = Tolerance {
            factor: 2.0,
            margin_us: 1.0,
        };
        let modes = self.modes.clone();
        survey(self, modes, rounds, tolerance)
    }

    fn attempt(&mut self, phase: Phase, [a, b]: Ends) -> Attempt {
        let is_far = a / NODES_PER_SWITCH != b / NODES_PER_SWITCH;
        let mut p50_us = if is_far { 1.7 } else { 1.2 };
        // Far more than user space really costs, so that comparing unlike pairs would show.
        p50_us += 3.0
            * [a, b]
                .iter()
                .filter(|&&n| self.modes[n] == Some(Mode::User))
                .count() as f64;
        let link = self.bad_links.get(&[a.min(b), a.max(b)]);
        for effect in [self.bad_nodes.get(&a), self.bad_nodes.get(&b), link]
            .into_iter()
            .flatten()
        {
            match effect {
                Effect::Drop => return Err(Box::default()),
                Effect::DropIn(from, to) if (*from..*to).contains(&self.rounds) => {
                    return Err(Box::default());
                }
                Effect::DropIn(..) => {}
                Effect::Delay(us) => p50_us += us,
            }
        }
        if self.random.f64() < self.hiccups {
            return Err(Box::default());
        }
        p50_us *= 0.9 + 0.2 * self.random.f64();
        if self.random.f64() < self.spikes {
            p50_us *= 3.0 + 7.0 * self.random.f64();
        }
        if phase == Phase::Retest {
            p50_us *= self.later_slowdown;
        }
        Ok(Latency {
            p50_us,
            p99_us: 1.3 * p50_us,
        })
    }
}

impl Cluster for Model {
    fn measure(&mut self, phase: Phase, pairs: &[Ends]) -> Vec<Option<Attempt>> {
        let mut is_busy = vec![false; self.modes.len()];
        for &node in pairs.iter().flatten() {
            assert!(
                !std::mem::replace(&mut is_busy[node], true),
                "node {node} has two partners"
            );
        }
        let attempts = Vec::from_iter(pairs.iter().map(|&ends| Some(self.attempt(phase, ends))));
        self.rounds += 1;
        self.timeouts += usize::from(attempts.iter().flatten().any(Result::is_err));
        attempts
    }

    fn diagnose(&mut self, pairs: &[Ends]) -> Vec<Option<Diagnosis>> {
        self.ladders.extend(pairs);
        vec![Some(Diagnosis::default()); pairs.len()]
    }

    fn is_up(&self, _: NodeId) -> bool {
        true
    }

    fn is_interrupted(&self) -> bool {
        self.rounds >= self.interrupt_after
    }
}

pub fn verdicts(survey: &Survey) -> BTreeSet<Verdict> {
    let blames = survey.blames.iter().map(|(blame, _)| blame);
    blames
        .map(|blame| (blame.scope, blame.symptom, blame.nodes.clone()))
        .collect()
}
