//! bailiff gets pods off a Kubernetes node in time, takes the fewest it can, and lets the operator
//! preview, veto and stop it. `docs/architecture.md` describes the modules.

mod agent;
mod api;
mod cli;
mod cluster;
mod console;
mod controller;
mod decide;
pub mod drain;
#[cfg(test)]
mod fuzzing;
mod interruptions;
mod model;
mod node;
mod plugin;
mod recording;
#[cfg(test)]
mod released;
mod service;

#[doc(hidden)]
pub use cli::{agent_main, main};
