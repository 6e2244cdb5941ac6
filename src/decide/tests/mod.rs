//! The core against a made-up node on a virtual clock.

mod aftermath;
mod blame;
mod cases;
mod eviction_notices;
mod histories;
pub mod incidents;
mod levels;
mod limits;
mod noise;
mod outside;
mod pictures;
mod plugins;
mod pod_methods;
mod properties;
mod recordings;
mod reports;
mod restarts;
mod scaling;
mod sim;
mod sim_pod;
mod sim_readings;
mod sim_recording;
mod suggestions;
mod throttles;
mod victims;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use sim::*;
use sim_pod::*;
use sim_recording::*;

use super::*;
use crate::api::{Level, Method, Mode, Signal, TaintEffect};
use crate::model::{Moment, Order, OrderOutcome, PressureCause, Source};

const NOBODY: [&str; 0] = [];

/// Only the hard level, at 300Mi with 100Mi of `minimumReclaim`.
fn hard_only() -> Value {
    memory(json!({"enabled": false}), json!({"threshold": "300Mi"}))
}

/// Only the soft level, at 300Mi for 10 s.
fn soft_only() -> Value {
    memory(json!({"threshold": "300Mi", "for": "10s"}), json!({"enabled": false}))
}

fn memory(soft: Value, hard: Value) -> Value {
    json!({"mode": "Enforce", "signals": {"memory.available": {"soft": soft, "hard": hard, "minimumReclaim": "100Mi"}}})
}

fn with(mut spec: Value, field: &str, value: Value) -> Value {
    spec[field] = value;
    spec
}

/// `count` alike pods, named `NAME-0` and so on.
fn many(count: usize, name: &str, make: impl Fn(SimPod) -> SimPod) -> Vec<SimPod> {
    (0..count).map(|n| make(pod(&format!("{name}-{n}")))).collect()
}

fn and(mut pods: Vec<SimPod>, one: SimPod) -> Vec<SimPod> {
    pods.push(one);
    pods
}

/// One level of `nodefs.available`.
fn disk(level: &str, terms: Value) -> Value {
    let mut signal =
        json!({"soft": {"enabled": false}, "hard": {"enabled": false}, "minimumReclaim": "100Mi"});
    signal[level] = terms;
    json!({"mode": "Enforce", "signals": {"nodefs.available": signal}})
}

fn hard_on(signal: Signal) -> Value {
    let unit = if signal.unit() == crate::api::Unit::Bytes { "Mi" } else { "" };
    let levels = json!({"soft": {"enabled": false}, "hard": {"threshold": format!("300{unit}")}, "minimumReclaim": format!("100{unit}")});
    json!({"mode": "Enforce", "signals": {signal.name(): levels}})
}

fn batch(count: usize) -> Vec<SimPod> {
    many(count, "batch", |pod| pod.holds(200))
}
