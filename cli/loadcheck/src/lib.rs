//! Predicts whether a kernel will load a module, and the fix if not. It only reads.
//!
//! [`module`] replays the kernel loader's checks against a [`machine`], and adds to a [`Report`].

#![forbid(unsafe_code)]

pub mod btf;
pub mod finding;
pub mod lore;
pub mod machine;
pub mod module;
mod report;

pub use finding::{Finding, Id};
pub use report::Report;
