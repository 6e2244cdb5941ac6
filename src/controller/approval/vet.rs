//! Whether a suggestion still stands, and names a pod that may be evicted.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::after;
use super::case::{Case, Look};
use crate::api::{Decision, EvictionSuggestionSpec, Level, Phase};
use crate::controller::world::World;
use crate::model::Pod;

/// How long a look at the pod is good for.
const FRESH: Duration = Duration::from_secs(2);

pub enum Vetted {
    /// `confirmed` says that a fresh look agrees with the watch.
    Stands {
        pod: Arc<Pod>,
        confirmed: bool,
    },
    Ends(Phase, String),
    /// The watch speaks against it, but may lag.
    NeedsLook,
    /// The pod exists, and the watch has yet to show it.
    Unseen,
}

pub fn vet(case: &Case, world: &World, now: Timestamp) -> Vetted {
    let status = &case.suggestion.status;
    if status.decision == Some(Decision::Denied) {
        let by = status.decided_by.iter().map(|who| format!(" by {who}"));
        let why = status.decision_reason.iter().map(|why| format!(": {why}"));
        return Vetted::Ends(Phase::Denied, format!("denied{}", String::from_iter(by.chain(why))));
    }
    let spec = match &case.suggestion.spec {
        Ok(spec) => spec,
        Err(why) => return Vetted::Ends(Phase::Failed, format!("malformed: {why}")),
    };
    if spec.withdrawn {
        return Vetted::Ends(Phase::Withdrawn, "withdrawn by its author".into());
    }
    if spec.expires_at.0 <= now {
        return Vetted::Ends(Phase::Expired, format!("expired at {}", spec.expires_at.0));
    }
    let cached = world.pod(&spec.pod.uid).filter(|pod| {
        pod.id.namespace == case.suggestion.id.namespace && pod.id.name == spec.pod.name
    });
    let look =
        case.memo.look.as_ref().filter(|look| (look.at..after(look.at, FRESH)).contains(&now));
    match (look, cached) {
        (Some(look), _) => confirm(spec, look, cached, world),
        (None, Some(pod)) if objection(spec, pod, world).is_none() => {
            Vetted::Stands { pod: pod.clone(), confirmed: false }
        }
        (None, _) => Vetted::NeedsLook,
    }
}

fn confirm(
    spec: &EvictionSuggestionSpec,
    look: &Look,
    cached: Option<&Arc<Pod>>,
    world: &World,
) -> Vetted {
    let name = &spec.pod.name;
    let Some(seen) = &look.pod else {
        return Vetted::Ends(Phase::Failed, format!("pod {name} does not exist"));
    };
    if *seen.uid != spec.pod.uid {
        let why = format!("pod {name} was replaced: its UID is now {}", seen.uid);
        return Vetted::Ends(Phase::Failed, why);
    }
    let Some(cached) = cached else { return Vetted::Unseen };
    let pod = Pod {
        node_name: seen.node_name.clone(),
        labels: seen.labels.clone(),
        annotations: seen.annotations.clone(),
        terminating: cached.terminating || seen.leaving,
        ..Pod::clone(cached)
    };
    match objection(spec, &pod, world) {
        Some((phase, why)) => Vetted::Ends(phase, why),
        None => Vetted::Stands { pod: Arc::new(pod), confirmed: true },
    }
}

fn objection(spec: &EvictionSuggestionSpec, pod: &Pod, world: &World) -> Option<(Phase, String)> {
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
    let protect = world.protection(&pod.node_name);
    if let Some(exemption) = pod.exemption(protect, &world.own_namespace) {
        return Some((Phase::Failed, format!("pod {name} is exempt: {exemption}")));
    }
    let shield = pod.protection(protect).filter(|_| spec.urgency == Level::Soft)?;
    Some((Phase::Failed, format!("pod {name} is protected from soft evictions: {shield}")))
}
