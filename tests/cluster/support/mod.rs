//! The harness. A test opens a [`Scene`], starts [`Hog`]s in it, and waits for what must follow.

mod agent;
mod alertmanager;
mod check;
mod cloud;
mod command;
mod court;
mod faults;
mod hog;
mod leader;
mod lease;
mod maintenance;
mod prometheus;
mod read;
mod scene;
mod wait;
mod webhook;
mod witness;

pub use agent::{Agent, is_ready, metric_in};
pub use alertmanager::Alertmanager;
pub use check::assert_mentions;
pub use cloud::Cloud;
pub use command::{BAILIFF, Run, apply, bailiff, items, kubectl, on_node, program};
pub use court::{Court, approval_policy, name_of, ruled, set_approval_policy};
pub use faults::AGENT_PID;
pub use hog::{Hog, budget};
pub use leader::{kill_leader, leader, leader_pod};
pub use maintenance::{
    await_stage, cordoned, hand_back, maintenance, maintenance_manifest, managed,
};
pub use prometheus::{Prometheus, monitoring};
pub use read::{fetch, get};
pub use scene::Scene;
pub use wait::{eventually, until};
pub use webhook::{intercept, intercept_evictions};
pub use witness::Witness;

/// Where the chart is installed.
pub const SYSTEM_NAMESPACE: &str = "bailiff-system";
pub const MIB: f64 = 1024.0 * 1024.0;

/// A file in the lab's state folder.
pub fn lab_file(name: &str) -> std::path::PathBuf {
    std::path::Path::new(&std::env::var_os("LAB_STATE").expect("the lab sets it")).join(name)
}

/// The spec of a policy that enforces `hard` on one signal, with that signal's soft level off.
pub fn enforce_hard(signal: &str, hard: serde_json::Value) -> serde_json::Value {
    let levels = serde_json::json!({"soft": {"enabled": false}, "hard": hard});
    serde_json::json!({"mode": "Enforce", "signals": {signal: levels}})
}
