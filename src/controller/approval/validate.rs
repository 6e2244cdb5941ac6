//! Whether a suggestion is still valid, and names a pod that may be evicted.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::after;
use super::entry::{PodRead, StoreEntry};
use crate::api::{Decision, EvictionSuggestionSpec, Phase};
use crate::controller::cache::ClusterCache;
use crate::model::Pod;

/// How long a read of the pod is good for.
const FRESH: Duration = Duration::from_secs(2);

pub enum Validity {
    /// `confirmed` says that a fresh read agrees with the watch.
    Valid {
        pod: Arc<Pod>,
        confirmed: bool,
    },
    Ends(Phase, String),
    /// By the cache it is not valid, but the cache may lag, so the pod must be read.
    NeedsRead,
    /// The pod exists, and the watch has yet to show it.
    Unseen,
}

pub fn validate(entry: &StoreEntry, cache: &ClusterCache, now: Timestamp) -> Validity {
    let status = &entry.suggestion.status;
    if status.decision == Some(Decision::Denied) {
        let by = status.decided_by.iter().map(|who| format!(" by {who}"));
        let why = status.decision_reason.iter().map(|why| format!(": {why}"));
        return Validity::Ends(
            Phase::Denied,
            format!("denied{}", String::from_iter(by.chain(why))),
        );
    }
    let spec = match &entry.suggestion.spec {
        Ok(spec) => spec,
        Err(why) => return Validity::Ends(Phase::Failed, format!("malformed: {why}")),
    };
    if spec.withdrawn {
        return Validity::Ends(Phase::Withdrawn, "withdrawn by its author".into());
    }
    if spec.expires_at.0 <= now {
        return Validity::Ends(Phase::Expired, format!("expired at {}", spec.expires_at.0));
    }
    let cached = cache.pods.get(&spec.pod.uid).filter(|pod| {
        pod.id.namespace == entry.suggestion.id.namespace && pod.id.name == spec.pod.name
    });
    let read =
        entry.notes.read.as_ref().filter(|read| (read.at..after(read.at, FRESH)).contains(&now));
    match (read, cached) {
        (Some(read), _) => confirm(spec, read, cached, cache),
        (None, Some(pod)) if objection(spec, pod, cache).is_none() => {
            Validity::Valid { pod: pod.clone(), confirmed: false }
        }
        (None, _) => Validity::NeedsRead,
    }
}

fn confirm(
    spec: &EvictionSuggestionSpec,
    read: &PodRead,
    cached: Option<&Arc<Pod>>,
    cache: &ClusterCache,
) -> Validity {
    let name = &spec.pod.name;
    let Some(seen) = &read.pod else {
        return Validity::Ends(Phase::Failed, format!("pod {name} does not exist"));
    };
    if *seen.uid != spec.pod.uid {
        let why = format!("pod {name} was replaced: its UID is now {}", seen.uid);
        return Validity::Ends(Phase::Failed, why);
    }
    let Some(cached) = cached else { return Validity::Unseen };
    let pod = Pod {
        node_name: seen.node_name.clone(),
        labels: seen.labels.clone(),
        annotations: seen.annotations.clone(),
        terminating: cached.terminating || seen.leaving,
        ..Pod::clone(cached)
    };
    match objection(spec, &pod, cache) {
        Some((phase, why)) => Validity::Ends(phase, why),
        None => Validity::Valid { pod: Arc::new(pod), confirmed: true },
    }
}

fn objection(
    spec: &EvictionSuggestionSpec,
    pod: &Pod,
    cache: &ClusterCache,
) -> Option<(Phase, String)> {
    let name = &pod.id.name;
    if pod.node_name != spec.node_name {
        let node = if pod.node_name.is_empty() { "no node" } else { &pod.node_name };
        return Some((
            Phase::Failed,
            format!("pod {name} is on {node}, not on {}", spec.node_name),
        ));
    }
    if pod.terminating || pod.finished {
        return Some((Phase::Expired, format!("pod {name} is ending anyway")));
    }
    let protect = &cache.policies.in_force(&pod.node_name).protect;
    let why = pod.ineligible(spec.urgency, protect, &cache.own_namespace)?;
    Some((Phase::Failed, format!("pod {name} is {why}")))
}
