//! Choosing a stack on synthetic machines, laid out as the vendors' packages lay out real ones.

mod evidence;
mod formats;
mod layouts;
mod machine;
mod no_fit;
