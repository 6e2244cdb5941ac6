//! Made-up incidents whose guilty pods are known, and how often each guard takes the right ones.
//!
//! The stories, the peers and the score use nothing of the engine, so that they cannot share its mistakes.
//! Times are seconds. Amounts are MiB, or counts for PIDs and inodes.

pub mod benchmark;
mod checks;
mod curve;
mod engine;
mod families;
mod incident;
mod neighbours;
mod peers;
pub mod real_curves;
mod scene;
mod score;

use score::Guard;

/// The columns of the table. `SHOW_MISSES` explains the first.
const GUARDS: &[Guard] = &[
    Guard { name: "bailiff", play: engine::play, memory_only: false },
    Guard { name: "Kubelet's order", play: peers::kubelet, memory_only: false },
    Guard { name: "Largest first", play: peers::largest_first, memory_only: false },
    Guard { name: "OOM score", play: peers::oom_score, memory_only: true },
];
