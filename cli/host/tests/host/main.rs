//! Reading synthetic machines.

mod devices;
mod kernel;
mod modules;
mod root;
mod symvers;
mod text;
