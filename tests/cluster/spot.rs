//! Cloud termination notices, from a fake metadata server to the pods that move.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::privilege::{Caller, refused};
use crate::support::{
    Agent, Cloud, Court, Hog, SYSTEM_NAMESPACE, Scene, assert_mentions, bailiff, budget, cordoned,
    eventually, get, is_ready, items, kubectl, on_node, until,
};

fn azure(mode: &str, avoid_for: &str) -> Value {
    let avoid = json!({"nodeSelector": {"matchLabels": {"pool": "spot"}}, "for": avoid_for});
    json!({"mode": "Suggest", "interruptions": {"provider": "Azure", "mode": mode, "avoid": avoid}})
}

fn filed(node: &str) -> Option<Value> {
    get(&format!("/apis/bailiff.dev/v1alpha1/nodemaintenances/interruption-{node}"))
}

fn spec_of(node: &str) -> Value {
    get(&format!("/api/v1/nodes/{node}")).expect("the node exists")["spec"].take()
}

fn is_avoided(node: &str) -> bool {
    (items(&spec_of(node)["taints"]).iter())
        .any(|it| it["key"] == "bailiff.dev/avoid" && it["effect"] == "PreferNoSchedule")
}

fn controller_nodes() -> String {
    let pods = "get pods --selector app.kubernetes.io/component=controller";
    kubectl(&format!("-n {SYSTEM_NAMESPACE} {pods} -o jsonpath={{..nodeName}}")).succeeds()
}

/// A spot node that will be taken, a spot node that is free, and a regular one.
fn pools(scene: &Scene) -> [String; 3] {
    let mut nodes = scene.nodes().to_vec();
    // Draining the controller's own node is another test's business.
    let controllers = controller_nodes();
    nodes.sort_by_key(|node| controllers.contains(node));
    let [doomed, spare, regular, idle] = nodes.try_into().expect("four nodes");
    scene.afterwards(kubectl(&format!("uncordon {idle}")));
    kubectl(&format!("cordon {idle}")).succeeds();
    scene.afterwards(kubectl(&format!("label nodes {doomed} {spare} pool-")));
    kubectl(&format!("label nodes {doomed} {spare} pool=spot")).succeeds();
    // With the policy in force the agent would file it again.
    scene.afterwards(kubectl(&format!(
        "delete nodemaintenance interruption-{doomed} --ignore-not-found"
    )));
    scene.afterwards(kubectl(&format!("delete evictionpolicy {}", scene.namespace)));
    [doomed, spare, regular]
}

#[test]
fn a_preempt_notice_moves_two_pods_to_the_regular_node_within_its_30_s() {
    let scene = Scene::on_whole_cluster("preempt");
    let (cloud, [doomed, spare, regular]) = (Cloud::of(&scene), pools(&scene));
    scene.policy(azure("Enforce", "10m"));

    // They have an emptyDir, a budget that allows nothing, and would rather be on a spot node.
    let spot = json!({"matchExpressions": [{"key": "pool", "operator": "In", "values": ["spot"]}]});
    let preferred = json!([{"weight": 100, "preference": spot}]);
    let affinity = json!({"preferredDuringSchedulingIgnoredDuringExecution": preferred});
    let web = Hog::new("web", "idle").with("affinity", json!({"nodeAffinity": affinity}));
    let mut strict = budget("web", "web");
    strict["spec"]["minAvailable"] = 2.into();
    scene.afterwards(kubectl(&format!("uncordon {spare} {regular}")));
    kubectl(&format!("cordon {spare} {regular}")).succeeds();
    let bare = Hog::new("bare", "idle").with("nodeName", doomed.as_str());
    scene.apply([web.with("terminationGracePeriodSeconds", 20).deployment(2), strict, bare.pod()]);
    let places = || -> Vec<_> {
        let place = |pod: &Value| (pod["spec"]["nodeName"].clone(), is_ready(pod));
        scene.pods().iter().map(place).collect()
    };
    until("all three run on the doomed node", || places() == vec![(json!(doomed), true); 3]);
    kubectl(&format!("uncordon {spare} {regular}")).succeeds();
    until("the other nodes are open", || {
        spec_of(&spare)["taints"].is_null() && spec_of(&regular)["taints"].is_null()
    });

    let deadline = cloud.schedule("Preempt", &doomed, 30);
    until("both replicas run elsewhere, and nothing is left", || {
        let places = places();
        places.len() == 2 && places.iter().all(|(node, ready)| *ready && *node != *doomed)
    });
    let left = deadline.duration_since(Timestamp::now());
    println!("the pods had moved with {left:#} of the notice left");
    assert!(left.is_positive(), "the node would have gone first");
    assert_eq!(places(), vec![(json!(regular), true); 2]);
    assert_eq!([&doomed, &spare, &regular].map(|node| is_avoided(node)), [false, true, false]);
    assert_eq!([&spare, &regular].map(|node| filed(node)), [None, None]);
    let reason = "Cloud notice: Azure Preempt C7061BAC-AFDC";
    let expected = json!({"nodeName": doomed, "reason": reason, "deadline": deadline});
    assert_eq!(filed(&doomed).expect("it is filed")["spec"], expected);

    cloud.cancel();
    until("all is undone", || {
        filed(&doomed).is_none() && !cordoned(&doomed) && !is_avoided(&spare)
    });
}

#[test]
fn a_notice_outlasts_crashes_and_nonsense_and_is_undone_when_cancelled() {
    let scene = Scene::on_whole_cluster("cancelled");
    let (cloud, [doomed, spare, _]) = (Cloud::of(&scene), pools(&scene));
    scene.policy(azure("Enforce", "8s"));
    cloud.schedule("Redeploy", &doomed, 600);
    until("the drain begins", || cordoned(&doomed) && is_avoided(&spare));
    let first = filed(&doomed).expect("it is filed");
    let deadline = json!(cloud.schedule("Terminate", &doomed, 300));
    until("the deadline is earlier", || {
        filed(&doomed).is_some_and(|now| now["spec"]["deadline"] == deadline)
    });

    for node in controller_nodes().split_whitespace() {
        on_node(node, "kill -9 $(pgrep --full '^/bailiff controller')").succeeds();
    }
    cloud.answer("<html>");
    Agent::of(&doomed).replace();
    until("a new agent has polled in vain", || {
        Agent::of(&doomed).metric("bailiff_errors_total", &[("operation", "metadata")]) >= 3.0
    });
    until("a new leader lifts the taint", || !is_avoided(&spare));
    let standing = filed(&doomed).expect("it still stands");
    assert_eq!(standing["metadata"]["uid"], first["metadata"]["uid"]);
    assert!(standing["metadata"]["deletionTimestamp"].is_null() && cordoned(&doomed));

    cloud.cancel();
    until("the node is given back", || filed(&doomed).is_none() && !cordoned(&doomed));
    let withdrawn = scene.await_event(&format!("Node/{doomed}"), "DrainWithdrawn");
    assert_mentions(&withdrawn, &["the notice no longer calls for it"]);
}

#[test]
fn a_return_to_the_warm_pool_drains_within_the_budgets_and_is_undone_in_service() {
    let scene = Scene::on_whole_cluster("warm-pool");
    let (cloud, [doomed, parked, _]) = (Cloud::of(&scene), pools(&scene));
    cloud.answer("InService");
    cloud.lifecycle(&parked, "Warmed:Running");
    let web = Hog::new("web", "idle").with("nodeName", doomed.as_str());
    scene.apply([web.deployment(1), budget("strict", "web")]);
    until("the pod is ready", || scene.pods().iter().any(is_ready));
    let interruptions = json!({"provider": "AWS", "mode": "Enforce"});
    scene.policy(json!({"mode": "Suggest", "interruptions": interruptions}));
    until("the agent has heard that it is in service", || cloud.polls(&doomed) >= 2);

    // The agent that hears of the warm pool is not the one that saw the machine in service.
    cloud.lifecycle(&doomed, "<html>");
    Agent::of(&doomed).replace();
    until("a new agent has polled in vain", || {
        Agent::of(&doomed).metric("bailiff_errors_total", &[("operation", "metadata")]) >= 1.0
    });
    cloud.lifecycle(&doomed, "Warmed:Stopped");
    let blocked = eventually("the budget holds the drain", || {
        filed(&doomed).filter(|it| it["status"].to_string().contains("strict"))
    });
    let spec = json!({"nodeName": doomed, "reason": "Cloud notice: AWS scale-in"});
    assert_eq!(blocked["spec"], spec);
    assert_eq!(blocked["metadata"]["annotations"]["bailiff.dev/notice"], "AWS/scale-in");
    assert!(cordoned(&doomed));
    let notice = scene.await_event(&format!("Node/{parked}"), "InterruptionNotice");
    assert_mentions(&notice, &["warm-pool", "no drain is started"]);
    assert_eq!(filed(&parked), None);

    cloud.lifecycle(&doomed, "InService");
    until("the node is given back", || filed(&doomed).is_none() && !cordoned(&doomed));
    let pods = scene.pods();
    assert!(pods.len() == 1 && pods[0]["metadata"]["deletionTimestamp"].is_null(), "{pods:?}");
}

#[test]
fn a_dry_run_reports_a_notice_and_a_broken_server_and_files_nothing() {
    let scene = Scene::on_one_node("notice-dry-run");
    let (cloud, agent, node) = (Cloud::of(&scene), scene.agent(), &scene.node);
    let up = || agent.metric("bailiff_interruption_feed_up", &[("provider", "Azure")]);
    let explained = || bailiff(&format!("explain {node}")).succeeds();
    scene.policy(json!({"mode": "Enforce"}));
    assert!(agent.explain()["interruptions"].is_null());
    assert_eq!(cloud.polls(node), 0, "no provider is chosen");
    scene.policy(azure("DryRun", "1m"));
    until("the server is heard", || up() == 1.0);

    cloud.answer("\u{1b}[2J<html>");
    let unreadable = scene.await_event(&format!("Node/{node}"), "MetadataUnreadable");
    assert_mentions(&unreadable, &["Azure", "expected JSON", "<html>"]);
    assert_eq!(up(), 0.0);
    assert_mentions(&explained(), &["Cannot read the feed events"]);

    cloud.cancel();
    until("the server is heard again", || up() == 1.0);
    cloud.answer("\u{1b}[2J<html>");
    until("the repeat is counted on the first Event", || {
        let described = kubectl(&format!("describe node {node}")).succeeds();
        described.lines().any(|line| line.contains("MetadataUnreadable") && line.contains("(x2 "))
    });

    let deadline = cloud.schedule("Preempt", node, 30);
    let verdict = format!("dry run; the node would be drained by {deadline}");
    assert_mentions(&scene.await_event(&format!("Node/{node}"), "WouldDrain"), &[&verdict]);
    until("it has polled again", || cloud.polls(node) >= 3);
    assert_mentions(&explained(), &["Interruptions: Azure, DryRun", &verdict]);
    let labels = [("kind", "Preempt"), ("mode", "DryRun")];
    assert_eq!(agent.metric("bailiff_interruption_notices_total", &labels), 1.0);
    assert!(!agent.api_calls().contains(&"create nodemaintenances".into()));
    assert!(filed(node).is_none() && !cordoned(node));
}

#[test]
fn an_agent_may_file_only_its_own_node_s_interruption() {
    let court = Court::on_one_node("own-notice");
    let (own, other) = (court.node.clone(), court.paper_nodes(1).remove(0));
    // kubectl reads an object before it patches it. Reading is all that this adds.
    let (role, account) = (&court.namespace, format!("{SYSTEM_NAMESPACE}:bailiff-agent"));
    court.afterwards(kubectl(&format!("delete clusterrole,clusterrolebinding {role}")));
    kubectl(&format!("create clusterrole {role} --verb get --resource nodemaintenances"))
        .succeeds();
    kubectl(&format!(
        "create clusterrolebinding {role} --clusterrole {role} --serviceaccount {account}"
    ))
    .succeeds();
    let agent = Caller::agent(&court);
    let notice = |node: &str| {
        let labels = json!({"bailiff.dev/interruption": "true"});
        json!({
            "apiVersion": "bailiff.dev/v1alpha1",
            "kind": "NodeMaintenance",
            "metadata": {"name": format!("interruption-{node}"), "labels": labels},
            "spec": {"nodeName": node, "reason": "a test", "deadline": "2100-01-02T00:00:00Z"},
        })
    };
    let (wrong_node, wrong_field, metadata) =
        ("its own node", "only nodeName", "no other metadata");

    agent.create(&notice(&own)).succeeds();
    refused(agent.create(&notice(&other)), wrong_node);
    for (part, field, value, why) in [
        ("spec", "nodeName", json!(other), wrong_node),
        ("metadata", "name", json!("another"), wrong_node),
        ("metadata", "labels", json!({}), "needs the label"),
        ("spec", "drain", json!({"disableEviction": true}), wrong_field),
        ("metadata", "labels", json!({"bailiff.dev/interruption": "true", "a": "b"}), metadata),
        ("metadata", "annotations", json!({"a": "b"}), metadata),
        ("metadata", "finalizers", json!(["example.com/stay"]), metadata),
    ] {
        let mut wrong = notice(&own);
        wrong[part][field] = value;
        refused(agent.create(&wrong), why);
    }

    // No policy enforces these, so nothing is drained.
    court.apply([notice(&own), notice(&other)]);
    eventually("the controller has taken it up", || filed(&own)?.get("status").cloned());
    let patch = |node: &str, patch: Value| {
        let words = format!("patch nodemaintenance interruption-{node} --type merge --patch");
        agent.kubectl(&words).arg(&patch.to_string())
    };
    let by = |time: Option<&str>| json!({"spec": {"deadline": time}});
    patch(&own, by(Some("2100-01-01T00:00:00Z"))).succeeds();
    refused(patch(&own, by(Some("2100-01-03T00:00:00Z"))), "only earlier");
    refused(patch(&own, by(None)), "only earlier");
    refused(patch(&other, by(Some("2100-01-01T00:00:00Z"))), wrong_node);
    refused(patch(&own, json!({"spec": {"drain": {"force": true}}})), wrong_field);
    refused(patch(&own, json!({"metadata": {"labels": null}})), "needs the label");
    let annotate = |key: &str| patch(&own, json!({"metadata": {"annotations": {key: "a"}}}));
    annotate("bailiff.dev/notice").succeeds();
    refused(annotate("example.com/other"), metadata);
    refused(patch(&own, json!({"metadata": {"finalizers": null}})), metadata);
    let delete = |node| agent.kubectl(&format!("delete nodemaintenance interruption-{node}"));
    delete(&own).succeeds();
    refused(delete(&other), wrong_node);
    assert!(!cordoned(&own));
}
