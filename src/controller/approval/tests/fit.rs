use k8s_openapi::api::core::v1::Taint;

use super::*;
use crate::model::{PressureCause, Requests};

fn requiring_fit() -> Cluster {
    Cluster::new(json!({"rules": [{"name": "fit", "action": "Approve", "requireFit": true}]}))
}

fn needing(memory: u64, pod: Pod) -> Pod {
    Pod { requests: Requests { memory, ..Requests::default() }, ..pod }
}

fn fits(spec: Value, other: NodeView) -> bool {
    let mut cluster = requiring_fit();
    cluster.specs.insert(
        "a".into(),
        serde_json::from_value(merged(json!({"containers": []}), spec)).unwrap(),
    );
    cluster.cache.set_node("other", Some(other));
    cluster.suggest("a", "n1");
    cluster.settle() == ["a"]
}

#[test]
fn selectors_and_required_affinity_must_hold() {
    let other = || NodeView { labels: labels("cores", "8"), ..node() };
    assert!(fits(json!({"nodeSelector": {"cores": "8"}}), other()));
    assert!(!fits(json!({"nodeSelector": {"cores": "4"}}), other()));
    let on = |operator, values| json!({"matchExpressions": [{"key": "cores", "operator": operator, "values": values}]});
    let named = |name| json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]});
    for (terms, expected) in [
        (json!([on("In", vec!["8"])]), true),
        (json!([on("NotIn", vec!["8"])]), false),
        (json!([on("Exists", vec![])]), true),
        (json!([on("DoesNotExist", vec![])]), false),
        (json!([on("Gt", vec!["7"])]), true),
        (json!([on("Lt", vec!["8"])]), false),
        (json!([on("Lt", vec!["8"]), named("other")]), true),
        (json!([named("n1")]), false),
        (json!([{}]), false),
    ] {
        let required =
            json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
        assert_eq!(
            fits(json!({"affinity": {"nodeAffinity": required}}), other()),
            expected,
            "{terms}"
        );
    }
}

#[test]
fn taints_must_be_tolerated() {
    for (effect, toleration, expected) in [
        ("PreferNoSchedule", json!({"key": "x"}), true),
        ("NoSchedule", json!({"key": "x"}), false),
        ("NoSchedule", json!({"key": "gpu", "value": "yes"}), true),
        ("NoSchedule", json!({"key": "gpu", "value": "no"}), false),
        ("NoExecute", json!({"key": "gpu", "operator": "Exists", "effect": "NoSchedule"}), false),
        ("NoExecute", json!({"operator": "Exists"}), true),
    ] {
        let taint = Taint {
            key: "gpu".into(),
            value: Some("yes".into()),
            effect: effect.into(),
            ..Taint::default()
        };
        let other = NodeView { taints: vec![taint], ..node() };
        assert_eq!(
            fits(json!({"tolerations": [toleration]}), other),
            expected,
            "{effect} {toleration}"
        );
    }
}

#[test]
fn a_node_in_trouble_is_no_target() {
    assert!(!fits(json!({}), NodeView { cordoned: true, ..node() }));
    assert!(!fits(json!({}), NodeView { ready: false, ..node() }));
    assert!(!fits(
        json!({}),
        NodeView { pressure: Some(PressureCause::ThresholdCrossed), ..node() }
    ));
}

#[test]
fn requests_must_fit_and_room_is_promised_once() {
    let mut cluster = requiring_fit();
    cluster.put(needing(500, pod("resident", "other")));
    cluster.suggest_with(needing(600, pod("a-1", "n1")), json!({}));
    cluster.suggest_with(needing(600, pod("b-1", "n2")), json!({}));
    assert_eq!(cluster.settle(), NOBODY);
    assert_eq!(
        cluster.status("a-1").1,
        "waiting: the replacement fits on no other node (2 short of room)"
    );

    cluster.remove("resident");
    assert_eq!(cluster.after(1), ["a-1"]);
    cluster.fail_over();
    assert_eq!(cluster.after(1), ["a-1"]);
    assert!(cluster.status("b-1").1.ends_with("1 kept for another replacement)"));
}

#[test]
fn devices_count_as_requests() {
    let mut cluster = requiring_fit();
    let with_gpu = |pod| Pod { other_requests: vec![("example.com/gpu".into(), 1)], ..pod };
    let mut other = node();
    other.allocatable.0.insert("example.com/gpu".into(), 1);
    cluster.cache.set_node("other", Some(other));
    cluster.put(with_gpu(pod("resident", "other")));
    cluster.suggest_with(with_gpu(pod("a", "n1")), json!({}));
    assert_eq!(cluster.settle(), NOBODY);
    cluster.remove("resident");
    assert_eq!(cluster.after(1), ["a"]);
}
