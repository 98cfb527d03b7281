//! Finds the live RDMA stack and builds modules against it.

/// Not built yet.
#[derive(clap::Args)]
pub struct StacksArgs {}

impl StacksArgs {
    /// Fails: the command is not built yet.
    pub fn execute(self) -> anyhow::Result<rdmalat_term::Outcome> {
        anyhow::bail!("this command is not built yet")
    }
}

/// Not built yet.
#[derive(clap::Args)]
pub struct BuildArgs {}

impl BuildArgs {
    /// Fails: the command is not built yet.
    pub fn execute(self) -> anyhow::Result<rdmalat_term::Outcome> {
        anyhow::bail!("this command is not built yet")
    }
}
