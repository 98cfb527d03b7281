//! From results to findings: what is normal, who is to blame, and what sets them apart.

mod blame;
mod leads;
mod norm;
mod sporadic;

pub use blame::{Blame, Scope, Symptom, blame};
pub use leads::{Difference, Lead, Setting, Variant, differences, fold_equal, leads};
pub use norm::{Grade, Norm, Norms, Tolerance, lower_median};
pub use sporadic::{FEWEST_ROUND_TRIPS, Tally};
