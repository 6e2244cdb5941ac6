//! Sets and removes bailiff's taints and conditions on a node, and touches nobody else's.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Node, Taint};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::{CallError, timed};
use crate::api::TaintEffect;
use crate::model::{autoscaler_taint_key, condition_types, is_agent_taint};

/// A condition that is true. One that is not is removed, so that a calm node carries nothing of ours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub kind: &'static str,
    pub reason: &'static str,
    pub message: String,
}

/// All that an agent wants on its node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    pub taints: BTreeSet<(String, TaintEffect)>,
    pub conditions: Vec<Condition>,
}

impl Marks {
    /// The same marks, with keys that do not keep cluster-autoscaler from adding nodes.
    ///
    /// Only NoSchedule taints change. PreferNoSchedule stops no pod, and a NoExecute taint under a
    /// new key would evict the pods that tolerate the usual one.
    pub fn for_autoscaler(&self) -> Self {
        let rename = |(key, effect): &(String, TaintEffect)| {
            let renamed = autoscaler_taint_key(key).filter(|_| *effect == TaintEffect::NoSchedule);
            (renamed.unwrap_or_else(|| key.clone()), *effect)
        };
        Self {
            taints: self.taints.iter().map(rename).collect(),
            conditions: self.conditions.clone(),
        }
    }
}

/// Writes only if `node` differs from `marks`. A stale `node` ends in a 409.
pub async fn mark_node(client: &Client, node: &Node, marks: &Marks) -> Result<(), CallError> {
    let (api, name, params) =
        (Api::<Node>::all(client.clone()), node.name_any(), PatchParams::default());
    if let Some(taints) = taints_patch(node, marks) {
        timed(api.patch(&name, &params, &Patch::Merge(taints))).await?;
    }
    if let Some(conditions) = conditions_patch(node, marks, &Time(Timestamp::now())) {
        timed(api.patch_status(&name, &params, &Patch::Strategic(conditions))).await?;
    }
    Ok(())
}

/// The keys of the taints, and the types of the conditions, that an agent has put on a node.
pub fn marks_on(node: &Node) -> impl Iterator<Item = String> {
    let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    let conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let kinds =
        conditions.map(|it| &it.type_).filter(|kind| condition_types().any(|it| it == *kind));
    taints.filter(|taint| is_ours(taint)).map(|taint| &taint.key).chain(kinds).cloned()
}

fn is_ours(taint: &Taint) -> bool {
    is_agent_taint(&taint.key)
}

fn taints_patch(node: &Node, marks: &Marks) -> Option<Value> {
    let present = node.spec.as_ref().and_then(|spec| spec.taints.as_deref()).unwrap_or_default();
    let same = |taint: &Taint, (key, effect): &(String, TaintEffect)| {
        taint.key == *key && taint.effect == effect.to_string()
    };
    let kept = present
        .iter()
        .filter(|taint| !is_ours(taint) || marks.taints.iter().any(|wanted| same(taint, wanted)));
    let added =
        (marks.taints.iter().filter(|wanted| !present.iter().any(|taint| same(taint, wanted))))
            .map(|(key, effect)| Taint {
                key: key.clone(),
                effect: effect.to_string(),
                ..Taint::default()
            });
    let taints: Vec<_> = kept.cloned().chain(added).collect();
    // The list is replaced whole, so the version guards against losing someone else's change.
    (taints != present).then(|| json!({"metadata": {"resourceVersion": node.resource_version()}, "spec": {"taints": taints}}))
}

fn conditions_patch(node: &Node, marks: &Marks, now: &Time) -> Option<Value> {
    let present =
        node.status.as_ref().and_then(|status| status.conditions.as_deref()).unwrap_or_default();
    let change = |kind| {
        let old = present.iter().find(|condition| condition.type_ == kind);
        let Some(wanted) = marks.conditions.iter().find(|condition| condition.kind == kind) else {
            return old.map(|_| json!({"type": kind, "$patch": "delete"}));
        };
        let old = old.filter(|old| old.status == "True");
        let unchanged = old.is_some_and(|old| {
            old.reason.as_deref() == Some(wanted.reason)
                && old.message.as_ref() == Some(&wanted.message)
        });
        (!unchanged).then(|| {
            json!({
                "type": kind,
                "status": "True",
                "reason": wanted.reason,
                "message": wanted.message,
                "lastHeartbeatTime": now,
                "lastTransitionTime": old.and_then(|old| old.last_transition_time.as_ref()).unwrap_or(now),
            })
        })
    };
    let changes: Vec<_> = condition_types().filter_map(change).collect();
    (!changes.is_empty()).then(|| json!({"status": {"conditions": changes}}))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Resource;
    use crate::model::taint_key;

    fn node(taints: Value, conditions: Value) -> Node {
        let node = json!({"metadata": {"resourceVersion": "7"}, "spec": {"taints": taints}, "status": {"conditions": conditions}});
        serde_json::from_value(node).unwrap()
    }

    fn memory_pressure() -> Marks {
        Marks {
            taints: [(taint_key(Resource::Memory), TaintEffect::NoSchedule)].into(),
            conditions: vec![Condition {
                kind: "BailiffMemoryPressure",
                reason: "ThresholdCrossed",
                message: "low".into(),
            }],
        }
    }

    #[test]
    fn other_peoples_taints_survive() {
        let theirs = json!({"key": "pool", "value": "gpu", "effect": "NoSchedule"});
        let stale = json!({"key": "bailiff.dev/disk-pressure", "effect": "NoSchedule"});
        let patch =
            taints_patch(&node(json!([theirs, stale]), json!([])), &memory_pressure()).unwrap();
        assert_eq!(
            patch["spec"]["taints"],
            json!([theirs, {"key": "bailiff.dev/memory-pressure", "effect": "NoSchedule"}])
        );
        assert_eq!(patch["metadata"]["resourceVersion"], "7");
    }

    #[test]
    fn either_form_of_a_key_replaces_the_other() {
        let taint = |key: &str| json!({"key": key, "effect": "NoSchedule"});
        let theirs = taint("status-taint.cluster-autoscaler.kubernetes.io/bailiff-repair");
        let usual = json!([theirs, taint("bailiff.dev/memory-pressure")]);
        let renamed = json!([
            theirs,
            taint("status-taint.cluster-autoscaler.kubernetes.io/bailiff-memory-pressure")
        ]);
        let after = |before: &Value, marks| {
            taints_patch(&node(before.clone(), json!([])), &marks).unwrap()["spec"]["taints"].take()
        };
        assert_eq!(after(&usual, memory_pressure().for_autoscaler()), renamed);
        assert_eq!(after(&renamed, memory_pressure()), usual);
        assert_eq!(after(&renamed, Marks::default()), json!([theirs]));
    }

    #[test]
    fn only_a_no_schedule_taint_whose_new_key_is_valid_is_renamed() {
        let is_renamed = |length, effect| {
            let key = format!("bailiff.dev/plugin-{}", "x".repeat(length));
            let marks = Marks { taints: [(key, effect)].into(), conditions: Vec::new() };
            marks.for_autoscaler() != marks
        };
        assert!(is_renamed(48, TaintEffect::NoSchedule));
        assert!(!is_renamed(49, TaintEffect::NoSchedule));
        assert!(!is_renamed(1, TaintEffect::NoExecute));
        assert!(!is_renamed(1, TaintEffect::PreferNoSchedule));
    }

    #[test]
    fn a_node_that_is_in_line_gets_no_write() {
        let now = Time(Timestamp::UNIX_EPOCH);
        let calm = node(
            json!([{"key": "pool", "effect": "NoSchedule"}]),
            json!([{"type": "Ready", "status": "True"}]),
        );
        assert_eq!(
            (
                taints_patch(&calm, &Marks::default()),
                conditions_patch(&calm, &Marks::default(), &now)
            ),
            (None, None)
        );

        let marks = memory_pressure();
        let conditions =
            conditions_patch(&calm, &marks, &now).unwrap()["status"]["conditions"].take();
        let marked =
            node(taints_patch(&calm, &marks).unwrap()["spec"]["taints"].take(), conditions);
        assert_eq!(
            (taints_patch(&marked, &marks), conditions_patch(&marked, &marks, &now)),
            (None, None)
        );

        let lifted = conditions_patch(&marked, &Marks::default(), &now).unwrap();
        assert_eq!(
            lifted["status"]["conditions"],
            json!([{"type": "BailiffMemoryPressure", "$patch": "delete"}])
        );
    }
}
