//! The answer as data. This is the JSON of `rdmalat fabric`, and all that the other outputs show.

mod finding;
mod summary;

use rdmalat_model::Failure;
use serde::Serialize;

use crate::analysis::{
    self, Difference, Grade, Norm, Setting, Symptom, Tally, Variant, lower_median,
};
use crate::plan::{Ends, NodeId};
use crate::remote::{Mishap, Node};
use crate::results::Pair;
use crate::survey::Survey;

pub use finding::Finding;

/// All that was gathered. Each list has an entry for each node.
pub struct Evidence {
    /// How the nodes took part.
    pub nodes: Vec<Node>,
    /// Their settings.
    pub settings: Vec<Option<Setting>>,
    /// What befell them outside the tests.
    pub mishaps: Vec<Option<Mishap>>,
    /// The tests, unless only the inventory was asked for.
    pub survey: Option<Survey>,
    /// Whether the user cut it short.
    pub interrupted: bool,
}

impl Evidence {
    /// Whether the work ran to its end and learnt something of the cluster, good or bad.
    pub(crate) fn is_complete(&self) -> bool {
        let has_learnt = match &self.survey {
            Some(survey) => !survey.results.pairs().is_empty(),
            None => self.settings.iter().any(Option::is_some),
        };
        has_learnt && !self.interrupted
    }

    fn names(&self, nodes: &[NodeId]) -> Vec<&str> {
        nodes
            .iter()
            .map(|&node| self.nodes[node].name.as_str())
            .collect()
    }
}

/// The whole answer.
#[derive(Serialize)]
pub struct Report<'a> {
    format: &'static str,
    version: u32,
    pub verdict: String,
    pub interrupted: bool,
    pub findings: Vec<Finding<'a>>,
    /// What was tested, and what limits the verdict.
    pub notes: Vec<String>,
    pub rounds: usize,
    pub sampled: bool,
    pub norms: Vec<Norm>,
    pub nodes: &'a [Node],
    /// Nodes with equal settings, commonest first.
    pub settings: Vec<Variant<&'a Setting, &'a str>>,
    pub differences: Vec<Difference<'a, &'a str>>,
    pub pairs: Vec<PairEntry<'a>>,
}

/// One tested pair.
#[derive(Serialize)]
pub struct PairEntry<'a> {
    pub client: &'a str,
    pub server: &'a str,
    /// Loss and a slow tail count as slow.
    pub status: Grade,
    pub symptom: Option<Symptom>,
    #[serde(flatten)]
    pub figures: Option<Figures>,
    pub attempts: u8,
    pub failures: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'a Failure>,
    #[serde(skip)]
    pub ends: Ends,
    #[serde(skip)]
    pub norm: Option<Norm>,
}

/// What one pair or several measured.
#[derive(Clone, Copy, Serialize)]
pub struct Figures {
    /// Of the best test.
    pub p50_us: f64,
    pub p99_us: f64,
    /// The median of the 99th percentiles of that test and the follow-ups.
    pub tail_us: f64,
    /// Of those tests together.
    pub round_trips: u64,
    pub retransmits: Option<u64>,
}

impl Figures {
    /// `None` if no test worked. Of several pairs, the best tests give their medians.
    fn of<'a>(pairs: impl Iterator<Item = &'a Pair> + Clone) -> Option<Self> {
        let best = || pairs.clone().flat_map(|pair| &pair.best);
        let all = || pairs.clone().flat_map(Pair::latencies);
        let retransmits = all().filter_map(|test| test.retransmits.map(u64::from));
        Some(Self {
            p50_us: lower_median(best().map(|test| test.p50_us))?,
            p99_us: lower_median(best().map(|test| test.p99_us))?,
            tail_us: lower_median(all().map(|test| test.p99_us))?,
            round_trips: all().map(|test| u64::from(test.round_trips)).sum(),
            retransmits: retransmits.reduce(|sum, count| sum + count),
        })
    }
}

impl<'a> Report<'a> {
    /// Draws the conclusions.
    pub fn of(evidence: &'a Evidence) -> Self {
        let survey = evidence.survey.as_ref();
        let differences = analysis::differences(&evidence.settings);
        let mut report = Self {
            format: "rdmalat-fabric",
            version: 1,
            verdict: String::new(),
            interrupted: evidence.interrupted,
            findings: finding::findings(evidence, &differences),
            notes: Vec::new(),
            rounds: survey.map_or(0, |survey| survey.rounds),
            sampled: survey.is_some_and(|survey| survey.sampled),
            norms: survey
                .iter()
                .flat_map(|survey| survey.norms.all())
                .collect(),
            nodes: &evidence.nodes,
            settings: named(evidence, analysis::fold_equal(&evidence.settings)),
            differences: (differences.into_iter())
                .map(|difference| Difference {
                    key: difference.key,
                    variants: named(evidence, difference.variants),
                })
                .collect(),
            pairs: survey.map_or(Vec::new(), |survey| pairs(evidence, survey)),
        };
        report.verdict = summary::verdict(&report, survey.is_none());
        report.notes = summary::notes(&report);
        report
    }

    /// Whether the work was completed and found nothing wrong.
    pub fn is_fine(&self) -> bool {
        self.findings.is_empty() && !self.interrupted
    }
}

fn named<T>(evidence: &Evidence, variants: Vec<Variant<T>>) -> Vec<Variant<T, &str>> {
    let name = |Variant { value, nodes }| Variant {
        nodes: evidence.names(&nodes),
        value,
    };
    variants.into_iter().map(name).collect()
}

fn pairs<'a>(evidence: &'a Evidence, survey: &'a Survey) -> Vec<PairEntry<'a>> {
    let Survey { results, norms, .. } = survey;
    let tallies = Tally::both(results, norms);
    let judge = |pair| match norms.grade(results, pair) {
        Grade::Failed => (Grade::Failed, Some(Symptom::Failed)),
        Grade::Slow => (Grade::Slow, Some(Symptom::Slow)),
        Grade::Good => match tallies.iter().find(|tally| tally.convicts(pair)) {
            Some(tally) => (Grade::Slow, Some(tally.symptom)),
            None => (Grade::Good, None),
        },
    };
    (results.pairs().iter())
        .map(|pair| (pair, judge(pair)))
        .map(|(pair, (status, symptom))| PairEntry {
            client: &evidence.nodes[pair.ends[0]].name,
            server: &evidence.nodes[pair.ends[1]].name,
            status,
            symptom,
            figures: Figures::of([pair].into_iter()),
            attempts: pair.attempts,
            failures: pair.failures,
            error: pair.best.as_ref().err().map(Box::as_ref),
            ends: pair.ends,
            norm: norms.norm(results, pair),
        })
        .collect()
}
