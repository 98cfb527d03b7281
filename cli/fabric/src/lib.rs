//! Tests all pairs of a cluster and names the bad nodes and links.

/// Not built yet.
#[derive(clap::Args)]
pub struct FabricArgs {}

impl FabricArgs {
    /// Fails: the command is not built yet.
    pub fn execute(self) -> anyhow::Result<rdmalat_term::Outcome> {
        anyhow::bail!("this command is not built yet")
    }
}
