//! Starts and follows a measurement or a server.

/// Not built yet.
#[derive(clap::Args)]
pub struct RunArgs {}

impl RunArgs {
    /// Fails: the command is not built yet.
    pub fn execute(self) -> anyhow::Result<rdmalat_term::Outcome> {
        anyhow::bail!("this command is not built yet")
    }
}

/// Not built yet.
#[derive(clap::Args)]
pub struct ServeArgs {}

impl ServeArgs {
    /// Fails: the command is not built yet.
    pub fn execute(self) -> anyhow::Result<rdmalat_term::Outcome> {
        anyhow::bail!("this command is not built yet")
    }
}
