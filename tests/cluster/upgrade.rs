//! From 0.1.0 to this checkout, by the steps in the manual.

use serde_json::{Value, json};

use crate::drain::{deploy_on, whole_cluster};
use crate::support::{
    Agent, SYSTEM_NAMESPACE, assert_mentions, await_stage, bailiff, budget, cordoned, items,
    kubectl, name_of, program, until,
};

pub const RELEASED: &str = "target/released/image/bailiff";
const KINDS: [&str; 6] = [
    "ApprovalPolicy",
    "EvictionPause",
    "EvictionPolicy",
    "EvictionRecord",
    "EvictionSuggestion",
    "NodeMaintenance",
];

fn helm(words: &str) -> crate::support::Run {
    program("helm", &format!("{words} --namespace {SYSTEM_NAMESPACE}"))
}

fn await_rollout() {
    for workload in ["daemonset/bailiff-agent", "deployment/bailiff-controller"] {
        kubectl(&format!(
            "--namespace {SYSTEM_NAMESPACE} rollout status {workload} --timeout 150s"
        ))
        .succeeds();
    }
}

/// Every object of bailiff's, without what the API server and the controller keep up to date.
fn stored() -> Vec<Value> {
    let list = kubectl(&format!("get {} --all-namespaces --output json", KINDS.join(","))).json();
    let lasting = |it: &Value| {
        let mut kept = it.clone();
        kept["metadata"].as_object_mut().unwrap().remove("resourceVersion");
        if ["EvictionPolicy", "NodeMaintenance"].iter().any(|kind| it["kind"] == *kind) {
            kept.as_object_mut().unwrap().remove("status");
        }
        kept
    };
    items(&list["items"]).iter().map(lasting).collect()
}

#[test]
fn every_stored_object_reads_back_whole_and_a_drain_under_way_finishes() {
    let court = whole_cluster("upgrade");
    let node = &court.node;
    let mut values = helm("get values bailiff --output json").json();
    // That chart refuses a value that it does not know.
    values["agent"].as_object_mut().unwrap().remove("evictionNotices");
    let tag = values["image"]["tag"].as_str().unwrap();
    court.afterwards(program("tests/lab/install", ""));
    helm("uninstall bailiff --no-hooks --wait").succeeds();
    kubectl("delete --filename deploy/crds").succeeds();
    program("tests/lab/lab", "image lab.local/bailiff:released target/released/image").succeeds();
    // That chart lacks the quota which this API server, like GKE's, asks for.
    let quota = helm("template bailiff deploy/chart --show-only templates/quota.yaml").succeeds();
    kubectl("create --filename -").input(quota.replace("bailiff-priority", "by-hand")).succeeds();
    court.afterwards(kubectl(&format!(
        "--namespace {SYSTEM_NAMESPACE} delete resourcequota by-hand"
    )));
    helm("install bailiff target/released/chart --values - --set image.tag=released")
        .input(values.to_string())
        .succeeds();
    await_rollout();

    // Each kind as that release writes or takes it. The dry run of a pod over its request leaves a record.
    let rule = json!({"name": "never", "action": "Deny", "match": {"urgency": "Soft"}});
    crate::support::set_approval_policy(
        json!({"rules": [rule], "maintenance": {"maxUnavailable": 2}}),
    );
    let hard = json!({"threshold": "1700Mi"});
    court.policy(json!({"signals": {"allocatableMemory.available": {"hard": hard, "soft": {"enabled": false}}}}));
    court.start([crate::support::Hog::new("large", "mem 500 0")]);
    court.apply([court.draft("large")]);
    let pause = json!({"reason": "elsewhere", "nodeSelector": {"matchLabels": {"pool": "none"}}});
    court.apply([json!({"apiVersion": "bailiff.dev/v1alpha1", "kind": "EvictionPause", "metadata": {"name": "upgrade"}, "spec": pause})]);
    court.await_event("Pod/large", "WouldEvict");
    until("the suggestion is answered, and the record kept", || {
        let all = stored();
        all.iter().any(|it| it["kind"] == "EvictionRecord")
            && all.iter().any(|it| it["status"]["message"].is_string())
    });
    court.kubectl("delete pod large").succeeds();
    until("the suggestion has ended", || {
        court
            .suggestions()
            .iter()
            .all(|it| !["Pending", "Approved"].iter().any(|phase| it["status"]["phase"] == *phase))
    });
    deploy_on(&court, node, &[("web", 2, 0)]);
    let mut both = budget("web", "web");
    both["spec"]["minAvailable"] = 2.into();
    court.apply([both]);
    program(RELEASED, &format!("drain {node} --pod-selector app=web --wait=false")).succeeds();
    await_stage(node, "Blocked", "PDB web allows 0 disruptions");
    let before = stored();
    assert!(KINDS.iter().all(|kind| before.iter().any(|it| it["kind"] == *kind)), "{before:?}");
    assert_mentions(
        &bailiff("doctor").exits(1),
        &["the CRD is older", "an older one, without self-checks"],
    );

    kubectl("apply --server-side --force-conflicts -f deploy/crds").succeeds();
    helm(&format!("upgrade bailiff deploy/chart --reset-then-reuse-values --set image.tag={tag}"))
        .succeeds();
    await_rollout();
    await_stage(node, "Blocked", "PDB web: 2 of 2 replicas are Ready");
    // The new controller records how the old one's last suggestion ended.
    let is_new = |it: &Value| it["spec"]["suggestion"].is_object();
    until("the suggestion's end is recorded", || stored().iter().any(is_new));
    assert_eq!(Vec::from_iter(stored().into_iter().filter(|it| !is_new(it))), before);
    let record = name_of(before.iter().find(|it| it["kind"] == "EvictionRecord").unwrap());
    assert_mentions(&bailiff(&format!("incident {record}")).succeeds(), &["has no picture"]);
    assert_eq!(Agent::of(node).explain()["policy"], *court.namespace);
    assert_mentions(&bailiff("report").succeeds(), &["large"]);
    // The older command still works against the newer install.
    assert_mentions(&program(RELEASED, "status").succeeds(), &[&court.namespace]);

    court.apply([budget("web", "web")]);
    await_stage(node, "Drained", "");
    assert!(
        court.pods().iter().all(|pod| pod["spec"]["nodeName"] != **node),
        "{:?}",
        court.pods().iter().map(name_of).collect::<Vec<_>>()
    );
    bailiff(&format!("uncordon {node}")).succeeds();
    assert!(!cordoned(node));
    until("the doctor finds no fault", || bailiff("doctor").output().is_ok());
}
