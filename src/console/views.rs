//! What is kept of each object.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};

use super::age::ReadTime;
use crate::api::{CONFIRMED_BY_ANNOTATION, CONTAINER_LIMITS, Signal, Unit, is_for_interruption};
use crate::cluster::{Agent, Suggestion};

pub fn node(node: &DynamicObject) -> Option<Value> {
    let mut conditions = node.data["status"]["conditions"].as_array().into_iter().flatten();
    Some(json!({
        "name": node.name_any(),
        "ready": conditions.any(|it| it["type"] == "Ready" && it["status"] == "True"),
        "cordoned": node.data["spec"]["unschedulable"] == true,
    }))
}

pub fn agent(object: &DynamicObject) -> Option<(i64, Agent)> {
    let agent = Agent::of(&Pod::deserialize(json!(object)).ok()?)?;
    Some((object.creation_timestamp()?.0.as_second(), agent))
}

fn whole(object: &DynamicObject) -> Value {
    json!({
        "name": object.name_any(),
        "namespace": object.namespace(),
        "uid": object.uid(),
        "created": object.creation_timestamp(),
        "deleting": object.metadata.deletion_timestamp.is_some(),
        "spec": object.data["spec"],
        "status": object.data["status"],
    })
}

pub fn pause(object: &DynamicObject) -> Option<Value> {
    Some(whole(object))
}

pub fn maintenance(object: &DynamicObject) -> Option<Value> {
    let mut view = whole(object);
    view["interruption"] = is_for_interruption(object).into();
    view["generation"] = json!(object.metadata.generation);
    view["confirmedBy"] = json!(object.annotations().get(CONFIRMED_BY_ANNOTATION));
    Some(view)
}

pub struct SuggestionView {
    pub namespace: String,
    pub name: String,
    pub is_open: bool,
    pub is_undecided: bool,
    /// When it ended, or else when it was filed.
    pub time: Timestamp,
    pub shown: Value,
}

pub fn suggestion(object: &DynamicObject) -> Option<SuggestionView> {
    let (read, mut shown) = (Suggestion::from(object), whole(object));
    let source = object.data["spec"]["source"].as_str()?;
    let unit = Signal::from_name(source).map(Signal::unit);
    let is_undecided = read.check_undecided().is_ok();
    shown["unit"] =
        json!(unit.or((source == CONTAINER_LIMITS).then_some(Unit::Bytes)).map(Unit::name));
    shown["open"] = (!read.status.phase.is_final()).into();
    shown["undecided"] = is_undecided.into();
    Some(SuggestionView {
        is_open: !read.status.phase.is_final(),
        is_undecided,
        time: read.status.finished_at.map_or(read.created, |time| time.0),
        namespace: read.id.namespace,
        name: read.id.name,
        shown,
    })
}

/// When the controller's Lease was last seen to change. Its own times are by another clock.
pub struct LeaseChange(pub ReadTime);

pub fn lease(_: &DynamicObject) -> Option<LeaseChange> {
    Some(LeaseChange(ReadTime::now()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::INTERRUPTION_LABEL;

    #[test]
    fn a_maintenance_is_for_an_interruption_only_if_the_controller_takes_it_for_one() {
        for (value, expected) in [("true", true), ("false", false)] {
            let object = json!({"metadata": {"labels": {INTERRUPTION_LABEL: value}}});
            let view = maintenance(&serde_json::from_value(object).unwrap()).unwrap();
            assert_eq!(view["interruption"], expected, "{value}");
        }
    }
}
