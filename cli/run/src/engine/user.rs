//! The engine in user space.

use rdmalat_report::Failure;

use super::Running;

/// Starts a run in this process.
pub(super) fn start(_line: &str) -> Result<Box<dyn Running>, Failure> {
    Err(Failure::new(
        "load",
        "ENOSYS",
        "this rdmalat has no user-space engine",
    ))
}
