//! Says why a module does not load or a program does not link, and the fix.

/// Not built yet.
#[derive(clap::Args)]
pub struct DoctorArgs {}

impl DoctorArgs {
    /// Fails: the command is not built yet.
    pub fn execute(self) -> anyhow::Result<rdmalat_term::Outcome> {
        anyhow::bail!("this command is not built yet")
    }
}
