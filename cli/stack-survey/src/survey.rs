//! Every stack of one kernel, and which of them is live.

use std::path::PathBuf;

use rdmalat_host::{Kernel, Module, ModuleIndex, Root};

use crate::core_modules::is_under_kernel;
use crate::{Choice, Core, CoreState, Fit, Ignored, NoFit, Stack, choose, discover, remedy};

/// Drivers that their makers ship apart from any stack.
const PROVIDERS: [&str; 5] = ["bnxt_re", "hfi1", "ib_qib", "irdma", "rdmavt"];

/// What to survey, beyond the kernel.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The kernel's build tree, on our side of the root, if it is not the installed one.
    pub kdir: Option<PathBuf>,
    /// Judge by what `modprobe` would load after a restart, whatever is loaded now.
    pub installed: bool,
}

/// The stacks of one kernel.
#[derive(Clone, Debug)]
pub struct Survey {
    /// The kernel.
    pub kernel: Kernel,
    /// The modules that will run.
    pub core: Core,
    /// Every usable tree, inbox first. Those made for other kernels are included.
    pub stacks: Vec<Stack>,
    /// Look-alikes and broken links.
    pub ignored: Vec<Ignored>,
    /// The tree that belongs to the core, or why there is none.
    pub verdict: Result<Choice, NoFit>,
    /// Sentences on what could surprise the user.
    pub notes: Vec<String>,
}

impl Survey {
    /// Surveys `kernel` as it is now. Fails if its `ib_core` or `rdma_cm` cannot be read.
    pub fn of(kernel: &Kernel) -> rdmalat_host::Result<Self> {
        Self::with(kernel, &Query::default())
    }

    /// Surveys `kernel` as `query` says.
    pub fn with(kernel: &Kernel, query: &Query) -> rdmalat_host::Result<Self> {
        let index = kernel.index()?;
        let core = Core::find(kernel, &index, query.installed)?;
        let (mut stacks, mut ignored) = discover::vendor_stacks(&kernel.root);
        let (root, path) = match &query.kdir {
            Some(kdir) => (Root::system(), kdir.clone()),
            None => (kernel.root.clone(), kernel.build_dir()),
        };
        match Stack::inbox(&root, &path) {
            Ok(inbox) => stacks.insert(0, inbox),
            Err(why) => {
                let reason = why.to_string();
                ignored.insert(0, Ignored { path, reason });
            }
        }
        let choice = choose::choose(&stacks, &core);
        let mut survey = Self {
            verdict: choice.ok_or_else(|| remedy::explain(kernel, &stacks, &core)),
            kernel: kernel.clone(),
            notes: Vec::new(),
            core,
            stacks,
            ignored,
        };
        survey.notes = survey.surprises(&index);
        Ok(survey)
    }

    /// The tree of the live stack, if it is installed.
    pub fn live(&self) -> Option<&Stack> {
        self.stacks.get(self.verdict.as_ref().ok()?.index)
    }

    /// Whether `stack` is that tree.
    pub fn is_live(&self, stack: &Stack) -> bool {
        self.live().is_some_and(|live| live.tree == stack.tree)
    }

    /// How well `stack` describes the core.
    pub fn fit(&self, stack: &Stack) -> Fit {
        Fit::of(&stack.symvers, &self.core)
    }

    /// The stack whose CRCs `module` recorded for its RDMA imports; the live one if several have them.
    pub fn built_for(&self, module: &Module) -> Option<&Stack> {
        let is_from_core = |name: &str| {
            let mut entries = self.stacks.iter().filter_map(|s| s.symvers.get(name));
            entries.any(|entry| ["ib_core", "rdma_cm"].contains(&entry.module.as_str()))
        };
        let mut recorded: Vec<_> = module.versions.iter().collect();
        recorded.retain(|(name, crc)| **crc != 0 && is_from_core(name));
        let has_all = |stack: &&Stack| {
            let agrees = |(name, crc): &(&String, &u32)| stack.symvers.crc(name) == Some(**crc);
            !recorded.is_empty() && recorded.iter().all(agrees)
        };
        self.live().into_iter().chain(&self.stacks).find(has_all)
    }

    fn surprises(&self, index: &ModuleIndex) -> Vec<String> {
        let mut notes = Vec::new();
        if matches!(self.core.state, CoreState::Superseded | CoreState::Replaced) {
            let next = index.get("ib_core").map(|m| m.path.display().to_string());
            notes.push(format!(
                "The loaded ib_core is not the installed one ({}). --installed answers for the \
                 state after a restart.",
                next.as_deref().unwrap_or("there is none")
            ));
        }
        for stack in self.stacks.iter().filter(|stack| !self.is_live(stack)) {
            let defaults = stack.aliases.iter().filter(|a| a.ends_with("default"));
            for link in defaults.map(|link| link.display()) {
                notes.push(format!(
                    "{link} leads to a tree that is not live: do not build with it."
                ));
            }
        }
        if !self.core.is_vendor {
            if self.stacks.iter().any(|stack| !stack.is_inbox()) {
                notes.push(format!(
                    "A vendor's tree is installed, but kernel {} does not use that vendor's modules.",
                    self.kernel.release
                ));
            }
            let providers = PROVIDERS.iter().filter_map(|name| index.get(name));
            for provider in providers.filter(|m| !is_under_kernel(&m.path)) {
                let file = provider.path.display();
                notes.push(format!(
                    "{file} is a vendor's driver, not a stack of its own."
                ));
            }
        }
        notes
    }
}
