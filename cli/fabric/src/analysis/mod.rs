//! From results to findings: what is normal, who is to blame, and what sets them apart.

mod blame;
mod cause;
mod leads;
mod norm;
mod sporadic;

pub use blame::blame;
pub use cause::{Blame, Scope, Symptom};
pub use leads::{Difference, Lead, Setting, Variant, differences, fold_equal, leads};
pub use norm::{Grade, Norm, Norms, Tolerance, lower_median};
pub use sporadic::{FEWEST_ROUND_TRIPS, Tally};
