//! Works out a node's maintenance conditions from its NodeMaintenances.

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::Stage;
use crate::api::{NODE_CONDITION_REASON, NodeMaintenanceStatus};
use crate::controller::cache::{Lifecycle, LifecycleCondition, NodeView};

/// The conditions to write, each with its status. `None` removes one.
pub type ConditionChanges = Vec<(LifecycleCondition, Option<bool>)>;

/// Whether a NodeMaintenance in this state says anything about its node.
pub fn is_reported(status: &NodeMaintenanceStatus) -> bool {
    status.holds_cordon || matches!(Stage::of(status), Some(Stage::Queued | Stage::Paused))
}

fn is_true(
    condition: LifecycleCondition,
    statuses: &[&NodeMaintenanceStatus],
    node: &NodeView,
) -> bool {
    use Stage::*;
    let any = |is: fn(Stage) -> bool| statuses.iter().filter_map(|it| Stage::of(it)).any(is);
    let in_progress = node.cordoned && statuses.iter().any(|it| it.holds_cordon);
    let is_draining = any(|it| matches!(it, Draining | Blocked | Refused | Detaching));
    match condition {
        LifecycleCondition::MaintenancePlanned => !in_progress,
        LifecycleCondition::MaintenanceInProgress => in_progress,
        LifecycleCondition::DrainInProgress => in_progress && is_draining,
        LifecycleCondition::Drained => in_progress && !is_draining && any(Stage::is_drained),
    }
}

/// A condition that someone else has set is left alone, unless theirs is false and ours is true.
pub fn changes(node: &NodeView, statuses: &[&NodeMaintenanceStatus]) -> ConditionChanges {
    let change = |condition| {
        let wanted = (!statuses.is_empty()).then(|| is_true(condition, statuses, node));
        let differs = match node.lifecycle.get(&condition) {
            None => wanted.is_some(),
            Some(Lifecycle { is_ours: true, is_true }) => wanted != Some(*is_true),
            Some(Lifecycle { is_ours: false, is_true }) => !is_true && wanted == Some(true),
        };
        differs.then_some((condition, wanted))
    };
    LifecycleCondition::ALL.into_iter().filter_map(change).collect()
}

/// A strategic merge patch of the node's status.
pub fn patch(version: &str, changes: &ConditionChanges, now: Timestamp) -> Value {
    let condition = |(condition, status): &(LifecycleCondition, Option<bool>)| match status {
        None => json!({"type": condition.name(), "$patch": "delete"}),
        Some(is_true) => json!({
            "type": condition.name(),
            "status": if *is_true { "True" } else { "False" },
            "reason": NODE_CONDITION_REASON,
            "message": "see the node's NodeMaintenance",
            "lastHeartbeatTime": Time(now),
            "lastTransitionTime": Time(now),
        }),
    };
    let conditions: Vec<_> = changes.iter().map(condition).collect();
    json!({"metadata": {"resourceVersion": version}, "status": {"conditions": conditions}})
}

/// The changes that remove all of our conditions from a node.
pub fn removal_of_conditions(node: &Node) -> ConditionChanges {
    let view = serde_json::from_value(json!(node)).map(|object| NodeView::from(&object));
    changes(&view.unwrap_or_default(), &[])
}
