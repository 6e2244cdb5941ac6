//! bailiff evicts the pod that causes pressure on a Kubernetes node, and lets the operator preview,
//! approve and pause each eviction. `docs/architecture.md` describes the modules.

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
