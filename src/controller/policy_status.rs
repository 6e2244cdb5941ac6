//! Writes into each EvictionPolicy on how many nodes it is in force.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::cache::{ClusterCache, WatchedKind};
use super::{ControllerContext, after};
use crate::api::{EvictionPolicy, EvictionPolicyStatus, PolicyCoverage, coverage};
use crate::cluster::{timed, untyped};
use crate::model::Component;

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Every agent's watch gets each write. So while only counts change, the time between two
/// writes is this long times the number of nodes.
const DELAY_PER_NODE: Duration = Duration::from_millis(10);
const RETRY: Duration = Duration::from_secs(30);
/// On the pods of agents that can read a policy with a status. Those of 0.1.0 take it for invalid.
const READS_STATUS: &str = "bailiff.dev/reads-policy-status";

/// By UID: the status as it was last written, and when the next count may follow.
type Written = HashMap<String, (EvictionPolicyStatus, Timestamp)>;

pub async fn reconcile(
    context: &ControllerContext,
    cache: watch::Receiver<ClusterCache>,
) -> Infallible {
    let (api, mut written) = (untyped::<EvictionPolicy>(&context.client), Written::new());
    loop {
        let due = changes(&cache.borrow(), &mut written, Timestamp::now());
        let mut pause = LOOK_EVERY;
        for (name, uid, status) in due {
            let patch = Patch::Merge(json!({"metadata": {"uid": uid}, "status": status}));
            match timed(api.patch_status(&name, &PatchParams::default(), &patch)).await {
                Ok(_) => {
                    let nodes = cache.borrow().nodes().count().try_into().unwrap_or(u32::MAX);
                    written.insert(uid, (status, after(Timestamp::now(), DELAY_PER_NODE * nodes)));
                }
                Err(error) => {
                    pause = RETRY;
                    // Also the answer under an older CRD, which `bailiff doctor` reports.
                    if !error.is_outdated() {
                        context.failed(
                            "policy",
                            format_args!("cannot write the status of {name}: {error}"),
                        );
                    }
                }
            }
        }
        tokio::time::sleep(pause).await;
    }
}

/// The name, UID and next status of each policy that needs a write.
fn changes(
    cache: &ClusterCache,
    written: &mut Written,
    now: Timestamp,
) -> Vec<(String, String, EvictionPolicyStatus)> {
    let mut agents = cache
        .pods
        .in_namespace(&cache.own_namespace)
        .filter(|pod| pod.is_labelled_as(Component::Agent));
    if cache
        .freshness
        .stale_kind(&[WatchedKind::Pods, WatchedKind::Nodes, WatchedKind::Policies])
        .is_some()
        || agents.any(|pod| pod.is_staying() && !pod.annotations.contains_key(READS_STATUS))
    {
        return Vec::new();
    }
    let found = coverage(cache.policies.all(), cache.nodes().map(|(_, node)| &node.labels));
    written.retain(|uid, _| cache.policies.all().any(|it| it["metadata"]["uid"] == **uid));
    let change = |policy: &Value| {
        let (name, uid) =
            (policy["metadata"]["name"].as_str()?, policy["metadata"]["uid"].as_str()?);
        let stored = || EvictionPolicyStatus::deserialize(&policy["status"]).unwrap_or_default();
        let (old, next_write) = written.entry(uid.into()).or_insert_with(|| (stored(), now));
        let generation = policy["metadata"]["generation"].as_i64();
        let mut new = status(found.get(name)?, generation, old, now);
        new.conditions.extend(throttle_condition(cache, name, generation, old, now));
        let reasons = |it: &EvictionPolicyStatus| {
            Vec::from_iter(
                it.conditions.iter().map(|it| (it.reason.clone(), it.observed_generation)),
            )
        };
        let is_due = reasons(old) != reasons(&new) || (*old != new && now >= *next_write);
        is_due.then(|| (name.into(), uid.into(), new))
    };
    cache.policies.all().filter_map(change).collect()
}

fn status(
    coverage: &PolicyCoverage,
    generation: Option<i64>,
    old: &EvictionPolicyStatus,
    now: Timestamp,
) -> EvictionPolicyStatus {
    let status = if coverage.nodes > 0 { "True" } else { "False" };
    let unchanged = old.conditions.first().filter(|it| it.status == status);
    let condition = Condition {
        type_: "InForce".into(),
        status: status.into(),
        reason: format!("{:?}", coverage.reason),
        message: coverage.message.clone(),
        observed_generation: generation,
        last_transition_time: unchanged.map_or(Time(now), |it| it.last_transition_time.clone()),
    };
    EvictionPolicyStatus { nodes: coverage.nodes, conditions: vec![condition] }
}

/// Present while the agents say that they cannot throttle as the policy asks.
fn throttle_condition(
    cache: &ClusterCache,
    policy: &str,
    generation: Option<i64>,
    old: &EvictionPolicyStatus,
    now: Timestamp,
) -> Option<Condition> {
    let unable = cache.nodes().filter_map(|(name, node)| Some((node.missing_throttle?, name)));
    let own: Vec<_> =
        unable.filter(|(_, node)| cache.policies.winner(node).as_deref() == Some(policy)).collect();
    let (why, node) = own.iter().min()?;
    Some(Condition {
        type_: "ThrottleUnavailable".into(),
        status: "True".into(),
        reason: why.name().into(),
        message: format!("nothing is throttled on {} of its nodes; on {node}, {why}", own.len()),
        observed_generation: generation,
        last_transition_time: old
            .conditions
            .get(1)
            .map_or(Time(now), |it| it.last_transition_time.clone()),
    })
}
