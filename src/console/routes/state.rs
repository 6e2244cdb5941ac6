//! The state that the page asks for every second: each kind of object with its age, and the user's rights.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::response::{JsonResult, SharedConsole};
use crate::api::{EvictionRecordSpec, NameKind, RecordedAction};
use crate::console::cluster_state::ClusterState;
use crate::console::namespaces::MOST_NAMESPACES;
use crate::console::object_store::ObjectStore;
use crate::console::views::SuggestionView;
use crate::console::{Console, lock};
use crate::model::{Leak, Record, leaks_in};

/// So many of the newest are sent, and as many older ones that the filter finds.
const NEWEST: usize = 500;
/// A controller renews its Lease every two seconds, and another takes over after fifteen.
const CONTROLLER_SILENCE: Duration = Duration::from_secs(25);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StateRequest {
    /// The text in the filter.
    find: String,
    /// Namespaces to look in, besides those that the console finds by itself.
    namespaces: Vec<String>,
}

pub async fn state(
    State(console): SharedConsole,
    request: Option<Json<StateRequest>>,
) -> JsonResult {
    let (cluster, Json(StateRequest { find, mut namespaces })) =
        (console.cluster(), request.unwrap_or_default());
    namespaces.retain(|it| NameKind::Namespace.check("", it).is_ok());
    namespaces.truncate(MOST_NAMESPACES);
    *lock(&cluster.added_namespaces) = namespaces;
    let find = find.to_lowercase();
    let (plain, user) = (|all: Vec<&Value>| json!({"items": all}), lock(&cluster.user).clone());
    Ok(Json(json!({
        "server": console.server,
        "namespace": console.namespace,
        "now": Timestamp::now().as_millisecond(),
        "user": user,
        "mostNamespaces": MOST_NAMESPACES,
        "drainRefusal": cluster.rights.to_start_drain(),
        "controllerSilent": is_controller_silent(&cluster),
        "nodes": shown(&cluster.nodes, plain),
        "pauses": shown(&cluster.pauses, plain),
        "agents": agents(&console, &cluster),
        "maintenances": shown(&cluster.maintenances, |all| maintenances(&cluster, &all)),
        "suggestions": shown(&cluster.suggestions, |all| suggestions(&cluster, all, &find)),
        "records": shown(&cluster.records, |all| records(all, &find)),
    })))
}

/// `show` gives an object, to which the store's freshness is added.
fn shown<T>(store: &ObjectStore<T>, show: impl FnOnce(Vec<&T>) -> Value) -> Value {
    // Taken first, so that the items are at least as new as it says.
    let mut all = json!(store.freshness());
    if let (Value::Object(all), Value::Object(more)) = (&mut all, store.read(show)) {
        all.extend(more);
    }
    all
}

/// False where that cannot be told.
fn is_controller_silent(cluster: &ClusterState) -> bool {
    let freshness = cluster.lease.freshness();
    let Some(age) = freshness.age_ms.filter(|_| freshness.error.is_none()) else { return false };
    let limit = CONTROLLER_SILENCE + Duration::from_millis(age);
    cluster.lease.read(|all| all.iter().all(|lease| lease.0.age() > limit))
}

fn agents(console: &Console, cluster: &ClusterState) -> Value {
    let (mut all, agents) = (json!(cluster.agents.freshness()), cluster.agents());
    if cluster.rights.may_ask_agents(&console.namespace) == Some(false) {
        all["forbidden"] = true.into();
    }
    let polled = lock(&cluster.polled);
    let summary = |node: &str| polled.get(node)?.summary.as_ref();
    let item = |node: &str| {
        let mut item = summary(node).map_or(json!({}), |it| it.shown.clone());
        item["node"] = node.into();
        item["ageMs"] = json!(summary(node).map(|it| it.seen.age_millis()));
        item["error"] = json!(polled.get(node).and_then(|it| it.error.as_ref()));
        item["findsLeaks"] = json!(summary(node).map(|it| it.leaks.is_some()));
        item
    };
    all["items"] = agents.iter().map(|it| item(&it.node)).collect();
    let evidence = agents.iter().flat_map(|agent| {
        let own = summary(&agent.node).and_then(|it| it.leaks.as_ref());
        own.into_iter().flatten().map(|it| (agent.node.as_str(), it))
    });
    all["leaks"] = leaks_in(evidence).iter().map(leak).collect();
    all
}

fn leak(leak: &Leak) -> Value {
    let mut shown = json!(leak);
    shown["unit"] = leak.resource.unit().name().into();
    shown["rate"] = leak.rate().into();
    shown["range"] = leak.forecast.range().into();
    shown
}

fn maintenances(cluster: &ClusterState, all: &[&Value]) -> Value {
    let item = |view: &&Value| {
        let (mut item, name) = ((*view).clone(), view["name"].as_str().unwrap_or_default());
        item["changeRefusal"] = json!(cluster.rights.to_change_drain(name));
        item["endRefusal"] = json!(cluster.rights.to_end_drain(name));
        item
    };
    json!({"items": Vec::from_iter(all.iter().map(item))})
}

/// The first of `all`, and the later ones whose `text` has every word of `find`.
fn first_and_found<'a, T>(all: &[&'a T], find: &str, text: impl Fn(&T) -> String) -> Vec<&'a T> {
    let (first, rest) = all.split_at(all.len().min(NEWEST));
    let has_words = |it: &&&T| {
        let text = text(it).to_lowercase();
        find.split_whitespace().all(|word| text.contains(word))
    };
    let searched = if find.trim().is_empty() { &[] } else { rest };
    first.iter().chain(searched.iter().filter(has_words).take(NEWEST)).copied().collect()
}

fn suggestions(cluster: &ClusterState, mut all: Vec<&SuggestionView>, find: &str) -> Value {
    all.sort_by_key(|it| (Reverse(it.time), &it.namespace, &it.name));
    let (open, ended): (Vec<_>, Vec<_>) = all.iter().copied().partition(|it| it.is_open);
    let text = |it: &SuggestionView| {
        let pod = it.shown["spec"]["pod"]["name"].as_str().unwrap_or_default();
        format!("{}/{pod} {}", it.namespace, it.shown)
    };
    let item = |it: &SuggestionView| {
        let mut item = it.shown.clone();
        if it.is_undecided {
            item["refusal"] = json!(cluster.rights.to_decide(&it.namespace, &it.name));
        }
        item
    };
    let items = open.into_iter().chain(first_and_found(&ended, find, text)).map(item);
    json!({"items": Vec::from_iter(items), "total": all.len()})
}

fn records(mut all: Vec<&Record>, find: &str) -> Value {
    // The record of a suggestion's end takes the place of the record of its creation.
    let uid = |it: &Record| it.spec.suggestion.as_ref().map(|it| it.uid.clone());
    let is_filing = |it: &Record| it.spec.action == RecordedAction::Suggested;
    let ended: HashSet<_> =
        all.iter().filter(|it| !is_filing(it)).filter_map(|it| uid(it)).collect();
    all.retain(|it| !is_filing(it) || uid(it).is_none_or(|uid| !ended.contains(&uid)));
    all.sort_by_key(|it| (Reverse(it.spec.time.0), &it.name));
    let text = |Record { spec, .. }: &Record| {
        let EvictionRecordSpec { pod, node_name, source, reason, suggestion, action, .. } = spec;
        let (workload, decision) = (pod.workload.as_deref().unwrap_or_default(), json!(suggestion));
        let pod = format!("{}/{}", pod.namespace, pod.name);
        format!("{pod} {workload} {node_name} {source} {reason} {decision} {}", action.name())
    };
    let item = |it: &Record| {
        let mut item = json!(EvictionRecordSpec { picture: None, ..it.spec.clone() });
        (item["name"], item["outcome"]) = (json!(it.name), json!(it.status.outcome));
        item
    };
    let items = first_and_found(&all, find, text).into_iter().map(item);
    json!({"items": Vec::from_iter(items), "total": all.len()})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_filter_reaches_past_the_newest() {
        let numbers: Vec<_> = (0..NEWEST + 100).collect();
        let all: Vec<_> = numbers.iter().collect();
        let sent = |find| first_and_found(&all, find, |it| format!("Pod web-{it}"));
        assert_eq!(sent("").len(), NEWEST);
        assert_eq!(sent("web-577 pod")[NEWEST..], [&577]);
    }
}
