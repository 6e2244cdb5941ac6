//! After an interruption notice, taints the nodes that may be interrupted next, so that the
//! replacement pods avoid them.
//!
//! The taint's value says when it ends and which node it is for, so nothing else has to be
//! remembered. The taint is also removed after a change of leader, or when that node is gone.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Node, Taint};
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::core::SelectorExt;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::info;

use super::cache::{ClusterCache, MaintenanceRequest, NodeView, WatchedKind};
use super::{ControllerContext, after};
use crate::api::{AvoidPolicy, Mode, TaintEffect};
use crate::cluster::timed;

pub const AVOID_TAINT_KEY: &str = "bailiff.dev/avoid";
const TICK: Duration = Duration::from_secs(1);
const PATCHES_AT_ONCE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct AvoidTaint<'a> {
    /// Unix time.
    until: i64,
    /// The UID of the interrupted node.
    cause: &'a str,
}

impl<'a> AvoidTaint<'a> {
    fn on(node: &'a NodeView) -> Option<Self> {
        let value =
            node.taints.iter().find(|taint| taint.key == AVOID_TAINT_KEY)?.value.as_ref()?;
        let (until, cause) = value.split_once('.')?;
        Some(Self { until: until.parse().ok()?, cause })
    }

    fn taint(self) -> Taint {
        Taint {
            key: AVOID_TAINT_KEY.into(),
            value: Some(format!("{}.{}", self.until, self.cause)),
            effect: TaintEffect::PreferNoSchedule.to_string(),
            ..Taint::default()
        }
    }
}

/// What one interruption asks for.
struct AvoidRequest<'a> {
    mark: AvoidTaint<'a>,
    policy: &'a AvoidPolicy,
}

impl<'a> AvoidRequest<'a> {
    fn of(cache: &'a ClusterCache, request: &MaintenanceRequest, now: Timestamp) -> Option<Self> {
        let node = cache.node(&request.node).filter(|_| request.interruption)?;
        let own = cache.policies.in_force(&request.node).interruptions.as_ref()?;
        let policy = own.avoid.as_ref()?;
        let until = after(request.created, policy.hold).as_second();
        let acts = own.mode == Mode::Enforce && cache.policies.paused(&request.node).is_none();
        (acts && !request.deleting && now.as_second() < until)
            .then_some(Self { mark: AvoidTaint { until, cause: &node.uid }, policy })
    }

    fn covers(&self, cache: &ClusterCache, name: &str, node: &NodeView) -> bool {
        node.uid != self.mark.cause
            && self.policy.nodes.matches(&node.labels)
            && cache.policies.paused(name).is_none()
    }
}

/// Whether a taint that the request asks for is still missing.
pub fn is_pending(cache: &ClusterCache, request: &MaintenanceRequest, now: Timestamp) -> bool {
    AvoidRequest::of(cache, request, now).is_some_and(|request| {
        cache
            .nodes()
            .any(|(name, node)| request.covers(cache, name, node) && AvoidTaint::on(node).is_none())
    })
}

#[derive(Debug, PartialEq)]
struct TaintChange {
    node: String,
    version: String,
    taints: Vec<Taint>,
}

fn changes(cache: &ClusterCache, now: Timestamp) -> Vec<TaintChange> {
    let requests = cache.maintenances.values();
    let asked: Vec<_> =
        requests.filter_map(|request| AvoidRequest::of(cache, request, now)).collect();
    let change = |(name, node): (&String, &NodeView)| {
        let wanted = || asked.iter().filter(|it| it.covers(cache, name, node)).map(|it| it.mark);
        // If the interrupted node still exists and asks for no taint, its notice was cancelled.
        let stands = |mark: &AvoidTaint| {
            wanted().any(|request| request == *mark)
                || (now.as_second() < mark.until
                    && cache.policies.paused(name).is_none()
                    && cache.nodes().all(|(_, node)| node.uid != mark.cause))
        };
        let present = AvoidTaint::on(node);
        // The taint stays unless another notice asks for a later end.
        let kept =
            present.filter(stands).filter(|it| wanted().all(|request| request.until <= it.until));
        let mark = kept.or_else(|| wanted().max());
        if mark == present
            && (mark.is_some() || node.taints.iter().all(|it| it.key != AVOID_TAINT_KEY))
        {
            return None;
        }
        let others = node.taints.iter().filter(|taint| taint.key != AVOID_TAINT_KEY).cloned();
        let taints = others.chain(mark.map(AvoidTaint::taint)).collect();
        Some(TaintChange { node: name.clone(), version: node.version.clone(), taints })
    };
    cache.nodes().filter_map(change).collect()
}

pub async fn reconcile(
    context: &ControllerContext,
    mut cache: watch::Receiver<ClusterCache>,
) -> Infallible {
    let nodes = Api::<Node>::all(context.client.clone());
    let interruptions = |cache: &ClusterCache| -> Vec<_> {
        let requests = cache.maintenances.values().filter(|request| request.interruption);
        requests.map(|request| (request.id.uid.clone(), request.deleting)).collect()
    };
    // The version that each node had when it was patched, until the watch shows a later one.
    let mut patched = HashMap::<String, String>::new();
    loop {
        let (known, mut todo) = {
            let cache = cache.borrow_and_update();
            patched.retain(|name, old| cache.node(name).is_some_and(|node| node.version == *old));
            // The last known state will do: each patch is against the node's version.
            let is_known = [WatchedKind::Nodes, WatchedKind::Maintenances, WatchedKind::Policies]
                .into_iter()
                .all(|kind| cache.freshness.was_listed(kind))
                && cache.freshness.first_list(&[WatchedKind::Pauses]).is_none();
            let todo = is_known.then(|| changes(&cache, Timestamp::now()));
            (interruptions(&cache), todo.unwrap_or_default())
        };
        todo.retain(|change| !patched.contains_key(&change.node));
        let patch = async |TaintChange { node, version, taints }| {
            let taint = taints
                .last()
                .filter(|it: &&Taint| it.key == AVOID_TAINT_KEY)
                .and_then(|it| it.value.clone());
            // The list is replaced whole, so the version guards against losing someone else's change.
            let patch =
                json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}});
            let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
            match timed(nodes.patch_metadata(&node, &params, &patch)).await {
                Ok(_) => {
                    info!(
                        node,
                        taint,
                        "{} {AVOID_TAINT_KEY}",
                        if taint.is_some() { "set" } else { "lifted" }
                    )
                }
                Err(error) if matches!(error.code(), Some(404 | 409)) => {}
                Err(error) => {
                    context.failed("maintenance", format_args!("cannot taint {node}: {error}"));
                    return None;
                }
            }
            Some((node, version))
        };
        let done = futures::stream::iter(todo).map(patch).buffer_unordered(PATCHES_AT_ONCE);
        patched.extend(done.collect::<Vec<_>>().await.into_iter().flatten());
        let news = async { cache.wait_for(|cache| interruptions(cache) != known).await.is_ok() };
        tokio::select! {
            true = news => {}
            () = sleep(TICK) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::api::DynamicObject;
    use serde_json::Value;

    use super::*;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(seconds).unwrap()
    }

    fn set_policy(cache: &mut ClusterCache, mode: &str) {
        let avoid = json!({"nodeSelector": {"matchLabels": {"pool": "spot"}}, "for": "100s"});
        let own = json!({"provider": "Azure", "mode": mode, "avoid": avoid});
        let spec = json!({"mode": "Suggest", "interruptions": own});
        cache.set_policy("p", Some(json!({"metadata": {"name": "p"}, "spec": spec})));
    }

    fn request(cache: &mut ClusterCache, node: &str, created: Option<i64>, labels: Value) {
        let object: DynamicObject = serde_json::from_value(json!({
            "metadata": {"name": node, "labels": labels, "creationTimestamp": created.map(at)},
            "spec": {"nodeName": node},
        }))
        .unwrap();
        cache.set_maintenance(node, created.map(|_| MaintenanceRequest::from(&object)));
    }

    fn interrupt(cache: &mut ClusterCache, node: &str, created: i64) {
        request(cache, node, Some(created), json!({"bailiff.dev/interruption": "true"}));
    }

    /// Spot nodes a, b and c, of which a was interrupted at time 0, and a regular one.
    fn fleet() -> ClusterCache {
        let mut cache = ClusterCache::new("bailiff-system");
        set_policy(&mut cache, "Enforce");
        for (name, pool) in [("a", "spot"), ("b", "spot"), ("c", "spot"), ("regular", "main")] {
            let node = NodeView {
                uid: format!("uid-{name}"),
                labels: [("pool".into(), pool.into())].into(),
                taints: vec![Taint { key: "theirs".into(), ..Taint::default() }],
                ..NodeView::default()
            };
            cache.set_node(name, Some(node));
        }
        interrupt(&mut cache, "a", 0);
        cache
    }

    /// Makes the changes, and lists the taints.
    fn settle(cache: &mut ClusterCache, now: i64) -> Vec<String> {
        for TaintChange { node, taints, .. } in changes(cache, at(now)) {
            assert_eq!(taints[0].key, "theirs");
            cache.set_node(&node, Some(NodeView { taints, ..cache.node(&node).unwrap().clone() }));
        }
        assert_eq!(changes(cache, at(now)), []);
        let mark = |(name, node): (_, &NodeView)| {
            Some(format!("{name} {}", node.taints.get(1)?.value.as_deref().unwrap_or("none")))
        };
        cache.nodes().filter_map(mark).collect()
    }

    #[test]
    fn the_other_spot_nodes_are_tainted_before_the_drain_and_for_a_while() {
        let mut cache = fleet();
        let pending =
            |cache: &ClusterCache, now| is_pending(cache, &cache.maintenances["a"], at(now));
        assert!(pending(&cache, 0));
        assert_eq!(settle(&mut cache, 0), ["b 100.uid-a", "c 100.uid-a"]);
        assert!(!pending(&cache, 1));
        assert_eq!(settle(&mut cache, 99).len(), 2);
        assert_eq!(settle(&mut cache, 100), [""; 0]);
    }

    #[test]
    fn the_taints_outlast_the_interrupted_node_but_not_their_time() {
        let mut cache = fleet();
        settle(&mut cache, 0);
        cache.set_node("a", None);
        request(&mut cache, "a", None, json!({}));
        assert_eq!(settle(&mut cache, 99).len(), 2);
        assert_eq!(settle(&mut cache, 100), [""; 0]);
    }

    #[test]
    fn a_second_notice_extends_them_and_its_cancellation_takes_that_back() {
        let mut cache = fleet();
        settle(&mut cache, 0);
        interrupt(&mut cache, "b", 50);
        assert_eq!(settle(&mut cache, 50), ["a 150.uid-b", "b 100.uid-a", "c 150.uid-b"]);
        request(&mut cache, "b", None, json!({}));
        assert_eq!(settle(&mut cache, 60), ["b 100.uid-a", "c 100.uid-a"]);
    }

    #[test]
    fn only_an_enforced_interruption_keeps_them() {
        let endings: [fn(&mut ClusterCache); 4] = [
            |cache| request(cache, "a", None, json!({})),
            |cache| request(cache, "a", Some(0), json!({})),
            |cache| set_policy(cache, "DryRun"),
            |cache| cache.set_pause("stop", Some(json!({"spec": {}}))),
        ];
        for end in endings {
            let mut cache = fleet();
            settle(&mut cache, 0);
            end(&mut cache);
            assert_eq!(settle(&mut cache, 1), [""; 0]);
        }
    }

    #[test]
    fn a_taint_with_no_readable_end_is_lifted() {
        for value in [None, Some("soon.x".into())] {
            let mut cache = fleet();
            let mut node = cache.node("regular").unwrap().clone();
            node.taints.push(Taint { key: AVOID_TAINT_KEY.into(), value, ..Taint::default() });
            cache.set_node("regular", Some(node));
            assert_eq!(settle(&mut cache, 100), [""; 0]);
        }
    }
}
