//! Picks the tree that belongs to the core modules.

use itertools::Itertools;
use rdmalat_host::Module;
use serde::Serialize;

use crate::{Core, CoreState, Fit, Stack};
use Confidence::{Certain, Guess, Likely};

/// Where a tree in which the stack was built still has the module itself.
const BUILT_CORE: &str = "drivers/infiniband/core/ib_core.ko";

/// How sure a choice is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    /// Nothing speaks against it, but the evidence is missing or fits another tree as well.
    Guess,
    /// There are no CRCs; the symbol names and the kernel release agree.
    Likely,
    /// The CRCs or the build id agree.
    Certain,
}

impl Confidence {
    /// One word for it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Guess => "a guess",
            Self::Likely => "likely",
            Self::Certain => "certain",
        }
    }
}

/// The tree to build against.
#[derive(Clone, Debug)]
pub struct Choice {
    /// Its place in [`Survey::stacks`](crate::Survey::stacks).
    pub index: usize,
    /// How sure that is.
    pub confidence: Confidence,
    /// The evidence, as a clause.
    pub reason: String,
    /// The build id of the `ib_core` that belongs to the tree.
    pub build_id: Option<String>,
}

impl Choice {
    /// The confidence and the evidence, as a clause.
    pub fn why(&self) -> String {
        format!("{}: {}", self.confidence.word(), self.reason)
    }
}

pub(crate) fn choose(stacks: &[Stack], core: &Core) -> Option<Choice> {
    let Some(ib_core) = &core.ib_core else {
        return without_a_file(stacks, core);
    };
    let judged = stacks.iter().enumerate().filter_map(|(index, stack)| {
        let (confidence, reason) = judge(stack, core, ib_core)?;
        let build_id = ib_core.build_id.clone();
        Some(Choice {
            index,
            confidence,
            reason,
            build_id,
        })
    });
    // Trees with equal CRCs are equally right; take the one that is least likely to be removed.
    let rank = |choice: &Choice| {
        let stack = &stacks[choice.index];
        let is_leftover = stack.tree.to_string_lossy().contains("dkms_moved_");
        (
            choice.confidence,
            stack.is_inbox() != core.is_vendor,
            stack.built_for.as_deref() == ib_core.release(),
            !is_leftover && !stack.tree.starts_with("/var"),
        )
    };
    let mut choices = judged.sorted_by_key(rank).rev();
    let mut best = choices.next()?;

    let rival = choices.next().filter(|rival| rank(rival) == rank(&best));
    if let Some(rival) = rival.filter(|_| best.confidence < Certain) {
        best.confidence = Guess;
        best.reason += &format!("; {} fits as well", stacks[rival.index].tree.display());
    }
    if core.state == CoreState::Replaced {
        best.confidence = Guess;
        best.reason += "; but the loaded ib_core is another build, whose file is gone";
    }
    Some(best)
}

fn judge(stack: &Stack, core: &Core, ib_core: &Module) -> Option<(Confidence, String)> {
    let fit = Fit::of(&stack.symvers, core);
    if !fit.is_exact() {
        return None;
    }
    let (file, total) = (ib_core.path.display(), fit.total());
    if fit.same_crc > 0 {
        let reason = format!("all {total} CRCs of the core modules match, from {file}");
        return Some((Certain, reason));
    }

    if ib_core.build_id.is_some() && built_core_id(stack) == ib_core.build_id {
        let reason = format!("no CRCs, but the tree's ib_core has the build id of {file}");
        return Some((Certain, reason));
    }
    if stack.is_inbox() == core.is_vendor {
        return None;
    }
    let (confidence, evidence) = match stack.built_for.as_deref() {
        Some(release) if Some(release) != ib_core.release() => return None,
        _ if stack.is_inbox() => (Likely, "is the kernel's own"),
        Some(_) => (Likely, "was built for the same kernel as this tree"),
        None => (Guess, "is a vendor's"),
    };
    let reason = format!("no CRCs, but {file} {evidence} and the symbol names match");
    Some((confidence, reason))
}

fn without_a_file(stacks: &[Stack], core: &Core) -> Option<Choice> {
    let index = stacks.iter().position(Stack::is_inbox)?;
    let (confidence, reason) = match core.state {
        _ if core.is_vendor => return None,
        CoreState::BuiltIn => (Certain, "ib_core is built into the kernel"),
        CoreState::Replaced => (
            Likely,
            "the loaded ib_core is the kernel's own, though its file is gone",
        ),
        _ => (Guess, "no ib_core is installed for this kernel"),
    };
    Some(Choice {
        index,
        confidence,
        reason: reason.to_owned(),
        build_id: built_core_id(&stacks[index]),
    })
}

fn built_core_id(stack: &Stack) -> Option<String> {
    let module = Module::read(&stack.root, stack.tree.join(BUILT_CORE));
    module.ok()?.build_id
}
