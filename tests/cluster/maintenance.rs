//! NodeMaintenances for nodes with no kubelet, where a pod's teardown is not the point.

use bailiff::drain::{Drain, DrainError, DrainOptions, Objection, Outcome, PodState};
use serde_json::{Value, json};

use crate::support::{
    BAILIFF, Court, Hog, apply, assert_mentions, await_stage, bailiff, budget, cordoned, get,
    hand_back, items, kubectl, maintenance, maintenance_manifest, managed, program, until,
};

fn court(name: &str, nodes: usize) -> (Court, Vec<String>) {
    let court = Court::on_one_node(name);
    let nodes = court.paper_nodes(nodes);
    hand_back(&court, &nodes);
    (court, nodes)
}

pub fn pod(name: &str, node: &str) -> Value {
    let mut pod = managed(Court::paper_pod(name, node));
    pod["spec"] = Hog::new(name, "idle").without_scratch().with("nodeName", node).spec;
    pod
}

fn make_ready(court: &Court, pod: &str) {
    let status = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    court
        .kubectl(&format!("patch pod {pod} --subresource status --patch"))
        .arg(&status.to_string())
        .succeeds();
}

fn delete(name: &str) {
    kubectl(&format!("delete nodemaintenance {name} --timeout 60s")).succeeds();
}

#[test]
fn a_blocked_drain_names_the_budget_times_out_and_yields_to_a_deadline() {
    let (court, nodes) = court("blocked", 1);
    let node = &nodes[0];
    court.apply([pod("web", node), budget("web", "web")]);
    make_ready(&court, "web");
    let never = "PDB web: 1 of 1 replicas are Ready; it needs 1, so it can never allow one";
    until("the budget has counted the pod", || {
        court.kubectl("get pdb web --output jsonpath={.status.currentHealthy}").succeeds() == "1"
    });
    let preview = bailiff(&format!("drain {node} --dry-run")).exits(3);
    assert_mentions(&preview, &["/web", "blocks", "--disable-eviction", never, "outage: Widget"]);
    assert!(!cordoned(node) && maintenance(node).is_null());

    assert_mentions(
        &bailiff(&format!("drain {node} --timeout 2s")).exits(4),
        &[never, "timed out after 2s"],
    );
    assert_eq!(maintenance(node)["status"]["phase"], "Failed");
    assert!(court.leaving().is_empty());

    bailiff(&format!("drain {node} --deadline 20s --wait=false")).succeeds();
    let status = await_stage(node, "Draining", "/web");
    until("the pod is leaving", || court.leaving() == ["web"]);
    assert_mentions(&status["warnings"].to_string(), &["the deadline overrides pod", "PDB web"]);
    let grace = court.get("pods/web").unwrap()["metadata"]["deletionGracePeriodSeconds"].as_u64();
    assert!((1..=20).contains(&grace.unwrap()));
}

#[test]
fn a_drain_undoes_only_its_own_cordon_and_only_at_the_last_release() {
    let (court, nodes) = court("cordons", 1);
    let node = &nodes[0];
    kubectl(&format!("cordon {node}")).succeeds();
    assert_mentions(&bailiff(&format!("drain {node}")).exits(0), &["already cordoned", "drained"]);
    assert_mentions(&bailiff(&format!("uncordon {node}")).exits(0), &["someone else cordoned it"]);
    assert!(cordoned(node));
    kubectl(&format!("uncordon {node}")).succeeds();

    bailiff(&format!("cordon {node}")).succeeds();
    kubectl(&format!("uncordon {node}")).succeeds();
    assert_mentions(
        &court.await_event(&format!("Node/{node}"), "UncordonUndone"),
        &[&format!("bailiff uncordon {node}")],
    );
    assert!(cordoned(node));

    let second = format!("{node}-second");
    court.apply([maintenance_manifest(&second, json!({"nodeName": node}))]);
    await_stage(&second, "Drained", "");
    assert_mentions(&bailiff(&format!("uncordon {node}")).exits(0), &[&second]);
    assert!(cordoned(node));
    delete(&second);
    assert!(!cordoned(node));
}

#[test]
fn drains_queue_and_the_rolling_reboot_takes_every_node_in_turn() {
    let (court, nodes) = court("queue", 3);
    let pool = format!("paper={}", court.namespace);
    let down = || nodes.iter().map(|node| cordoned(node)).collect::<Vec<_>>();
    let said = bailiff(&format!("drain -l {pool} --chunk-size 2")).exits(5);
    assert_mentions(&said, &[&format!("node/{} drained", nodes[0]), "still queued"]);
    assert_eq!(down(), [true, false, false]);

    let set_ready = |status| {
        let patch = json!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
        kubectl(&format!("patch node {} --subresource status --patch", nodes[0]))
            .arg(&patch.to_string())
            .succeeds();
    };
    set_ready("False");
    bailiff(&format!("uncordon {}", nodes[0])).succeeds();
    assert_mentions(
        &bailiff(&format!("drain {} --timeout 2s", nodes[2])).exits(5),
        &[&format!("queued behind {}", nodes[0])],
    );
    set_ready("True");
    await_stage(&nodes[1], "Drained", "");
    assert_eq!(down(), [false, true, false]);
    bailiff(&format!("uncordon -l {pool}")).succeeds();

    // A reboot that records the cordoned nodes as the new boot id.
    let reboot = format!(
        r#"id=$(kubectl get nodes -l {pool} --field-selector spec.unschedulable=true -o jsonpath='{{.items[*].metadata.name}}')
        kubectl patch node "$0" --subresource status --patch "{{\"status\": {{\"nodeInfo\": {{\"bootID\": \"$id\"}}}}}}""#
    );
    let folder = std::path::Path::new(BAILIFF).parent().unwrap().display();
    let path = format!("PATH={folder}:{}", std::env::var("PATH").unwrap());
    program("env", "")
        .arg(&path)
        .arg("examples/rolling-reboot.sh")
        .arg(&pool)
        .arg("sh")
        .arg("-c")
        .arg(&reboot)
        .succeeds();
    for node in &nodes {
        assert_eq!(
            get(&format!("/api/v1/nodes/{node}")).unwrap()["status"]["nodeInfo"]["bootID"],
            **node
        );
    }
    assert_eq!(down(), [false; 3]);
}

#[test]
fn a_drain_waits_for_volumes_takes_late_arrivals_and_obeys_a_pause() {
    let (court, nodes) = court("volumes", 1);
    let node = &nodes[0];
    let mut daemon = pod("logs", node);
    daemon["metadata"]["labels"]["cluster.x-k8s.io/drain"] = "skip".into();
    daemon["spec"]["volumes"] =
        json!([{"name": "logs", "persistentVolumeClaim": {"claimName": "logs"}}]);
    let attached = |claim: &str| {
        let name = format!("{node}-{claim}");
        let csi = json!({"driver": "test.bailiff.dev", "volumeHandle": name});
        let volume = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "csi": csi, "claimRef": {"namespace": court.namespace, "name": claim}});
        let attachment = json!({"attacher": "test.bailiff.dev", "nodeName": node, "source": {"persistentVolumeName": name}});
        [
            json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume}),
            json!({"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": name}, "spec": attachment}),
        ]
    };
    court.apply([[pod("db", node), daemon], attached("data"), attached("logs")].concat());
    court.apply([maintenance_manifest(node, json!({"nodeName": node}))]);
    until("the pod is leaving", || court.leaving() == ["db"]);
    await_stage(node, "Draining", "/db");
    court.bury();
    await_stage(node, "Detaching", &format!("{node}-data"));
    kubectl(&format!("delete volumeattachment {node}-data")).succeeds();
    await_stage(node, "Drained", "");

    let pause = json!({"nodeSelector": {"matchLabels": {"paper": court.namespace}}});
    court.apply([json!({"apiVersion": "bailiff.dev/v1alpha1", "kind": "EvictionPause", "metadata": {"name": node}, "spec": pause})]);
    court.apply([pod("late", node)]);
    await_stage(node, "Paused", "EvictionPause");
    assert!(court.leaving().is_empty());
    kubectl(&format!("delete evictionpause {node}")).succeeds();
    until("the late pod is leaving", || court.leaving() == ["late"]);
}

#[test]
fn a_drain_of_a_missing_replaced_or_unreachable_node_ends_well() {
    let (court, nodes) = court("missing", 2);
    let (node, dead) = (&nodes[0], &nodes[1]);
    assert_mentions(
        &bailiff(&format!("drain {node} nowhere")).exits(1),
        &["there is no node nowhere"],
    );
    assert!(maintenance(node).is_null());
    let typo = format!("{node}-typo");
    court.apply([maintenance_manifest(&typo, json!({"nodeName": "nowhere"}))]);
    assert_eq!(await_stage(&typo, "NodeNotFound", "there is no node nowhere")["phase"], "Failed");
    assert_mentions(
        &apply(&maintenance_manifest(&typo, json!({"nodeName": node}))).fails(),
        &["nodeName is immutable"],
    );
    let misspelt = json!({"nodeName": node, "drain": {"podSelector": {}}});
    assert_mentions(&apply(&maintenance_manifest(node, misspelt)).fails(), &["needs matchLabels"]);
    delete(&typo);

    bailiff(&format!("drain {node}")).succeeds();
    let notice = format!("interruption-{node}");
    let mut interruption = maintenance_manifest(
        &notice,
        json!({"nodeName": node, "deadline": "2200-01-01T00:00:00Z"}),
    );
    interruption["metadata"]["labels"] = json!({"bailiff.dev/interruption": "true"});
    court.apply([interruption]);
    await_stage(&notice, "DryRun", "does not enforce");
    kubectl(&format!("delete node {node}")).succeeds();
    court.apply([json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node}})]);
    await_stage(node, "NodeNotFound", "left alone");
    until("the interruption is cleared away", || maintenance(&notice).is_null());
    assert!(!cordoned(node));
    delete(node);

    court.apply([pod("web", dead)]);
    let unknown = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    kubectl(&format!("patch node {dead} --subresource status --patch"))
        .arg(&unknown.to_string())
        .succeeds();
    assert_mentions(
        &bailiff(&format!("drain {dead} --grace-period 0")).exits(0),
        &["the node is unreachable", "drained"],
    );
    assert_eq!(maintenance(dead)["status"]["pods"][0]["state"], "Unconfirmed");
    assert_eq!(court.leaving(), ["web"]);
}

#[test]
fn a_cordon_that_admission_refuses_is_foreseen_and_never_claimed() {
    let (court, nodes) = court("no-cordon", 1);
    let node = &nodes[0];
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"], "resourceNames": [node]});
    let check = json!({"expression": "!object.spec.?unschedulable.orValue(false)", "message": "not this node"});
    let admission = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": node}, "spec": spec});
    court.apply([
        pod("web", node),
        admission(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}),
        ),
        admission(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": node, "validationActions": ["Deny"]}),
        ),
    ]);
    until("admission refuses", || {
        kubectl(&format!("patch node {node} --dry-run=server --patch"))
            .arg(r#"{"spec": {"unschedulable": true}}"#)
            .output()
            .is_err()
    });

    for (command, code) in [("drain --dry-run=server", 3), ("cordon", 3), ("drain --timeout 3s", 4)]
    {
        let said = bailiff(&format!("{command} {node}")).exits(code);
        assert_mentions(&said, &["not this node"]);
        assert!(
            !said.contains(&format!("{node} cordoned")) && !said.contains("stays cordoned"),
            "{said}"
        );
    }
    assert!(!cordoned(node) && court.leaving().is_empty());
    assert_eq!(true_conditions(node), ["MaintenancePlanned"]);
}

/// The node's maintenance conditions, in order, with whether each is true.
fn conditions(node: &str) -> std::collections::BTreeMap<String, bool> {
    let node = get(&format!("/api/v1/nodes/{node}")).unwrap();
    let ours = items(&node["status"]["conditions"]).iter();
    ours.filter(|it| it["reason"] == "BailiffNodeMaintenance")
        .map(|it| (it["type"].as_str().unwrap().into(), it["status"] == "True"))
        .collect()
}

fn true_conditions(node: &str) -> Vec<String> {
    conditions(node).into_iter().filter_map(|(name, is_true)| is_true.then_some(name)).collect()
}

#[test]
fn the_conditions_of_a_node_follow_its_maintenance_and_go_with_it() {
    let (court, nodes) = court("conditions", 2);
    let (first, second) = (&nodes[0], &nodes[1]);
    court.apply([pod("web", first)]);
    bailiff(&format!("drain {first} {second} --wait=false")).succeeds();
    until("one node is being drained, and the other waits", || {
        true_conditions(first) == ["DrainInProgress", "MaintenanceInProgress"]
            && true_conditions(second) == ["MaintenancePlanned"]
            && court.leaving() == ["web"]
    });
    court.bury();
    await_stage(first, "Drained", "");
    assert_eq!(true_conditions(first), ["Drained", "MaintenanceInProgress"]);
    bailiff(&format!("uncordon {second} {first}")).succeeds();
    assert!(conditions(first).is_empty() && conditions(second).is_empty());
}

#[tokio::test]
async fn the_library_drains_with_a_custom_filter_and_reports_progress() {
    let (court, nodes) = court("library", 1);
    let node = &nodes[0];
    court.apply([pod("web", node), pod("vault", node), managed(Court::paper_pod("scratch", node))]);
    let client = kube::Client::try_default().await.unwrap();
    let drain = || {
        Drain::new(client.clone(), node)
            .filter(|pod| (pod.name == "vault").then(|| Objection::Skip("keys".into())))
    };
    let outcomes: Vec<_> = drain().preview().await.unwrap().iter().map(|it| it.outcome).collect();
    assert_eq!(outcomes, [Outcome::Refuses, Outcome::Leaves, Outcome::Stays]);
    assert!(matches!(drain().run().await, Err(DrainError::Refused(pods)) if pods.len() == 1));

    let (mut gone, namespace) = (Vec::new(), &court.namespace);
    let options = DrainOptions { delete_empty_dir_data: true, ..DrainOptions::default() };
    let run = drain().options(options).on_progress(|pod| match pod.state {
        PodState::Terminating => {
            drop(kubectl(&format!("-n {namespace} delete pod {} --force", pod.name)).succeeds())
        }
        PodState::Gone => gone.push(pod.name.clone()),
        _ => {}
    });
    tokio::time::timeout(std::time::Duration::from_secs(60), run.run()).await.unwrap().unwrap();
    gone.sort();
    assert_eq!(
        (gone, court.pods().len(), cordoned(node)),
        (vec!["scratch".into(), "web".into()], 1, true)
    );
}
