//! Saved runs, tables, plots and comparisons.

/// Not built yet.
#[derive(clap::Args)]
pub struct ReportArgs {}

impl ReportArgs {
    /// Fails: the command is not built yet.
    pub fn execute(self) -> anyhow::Result<rdmalat_term::Outcome> {
        anyhow::bail!("this command is not built yet")
    }
}

/// Not built yet.
#[derive(clap::Args)]
pub struct CompareArgs {}

impl CompareArgs {
    /// Fails: the command is not built yet.
    pub fn execute(self) -> anyhow::Result<rdmalat_term::Outcome> {
        anyhow::bail!("this command is not built yet")
    }
}
