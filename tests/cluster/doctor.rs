//! `bailiff doctor` on installs with known faults, and the commands behind a firewall.

use serde_json::json;

use crate::support::{
    Court, Hog, SYSTEM_NAMESPACE, Scene, assert_mentions, bailiff, enforce_hard, items, kubectl,
    program, until,
};

/// The lines of the findings, whether or not one is a fault.
fn findings() -> String {
    bailiff("doctor").output().unwrap_or_else(|said| said)
}

#[test]
fn it_finds_no_fault_in_a_good_install_and_names_each_fault_of_a_bad_one() {
    let court = Court::new(Scene::on_whole_cluster("doctor"));
    court.policy(enforce_hard("memory.available", json!({"threshold": "300Mi"})));
    until("nothing is found", || bailiff("doctor").output().is_ok_and(|it| !it.contains("Fault")));

    court.afterwards(program("tests/lab/install", "--force-conflicts"));
    let without_kill = json!({"capabilities": {"drop": ["ALL"], "add": ["DAC_READ_SEARCH"]}});
    let idle = json!({"nodeSelector": {"matchLabels": {"pool": "none"}}});
    let agent = json!({"securityContext": without_kill, "autoscalerTaints": true});
    let values = json!({"agent": agent, "policies": {"idle": idle}});
    program("tests/lab/install", "--values -").input(values.to_string()).succeeds();
    court.start([Hog::new("tenant", "mem 500 0")]);
    let soft = json!({"threshold": "1700Mi", "for": "1h"});
    let signals = json!({"memory.available": {"hard": {"threshold": "50Mi"}}, "allocatableMemory.available": {"soft": soft}});
    court.policy(json!({"mode": "Enforce", "signals": signals}));
    let taint = "status-taint.cluster-autoscaler.kubernetes.io/bailiff-memory-pressure";
    kubectl(&format!("wait node/{} --timeout 90s --for", court.node))
        .arg(&format!("jsonpath={{.spec.taints[0].key}}={taint}"))
        .succeeds();

    let paper = court.paper_nodes(1).remove(0);
    kubectl("apply --server-side --force-conflicts --filename target/released/crds/evictionpolicies.yaml").succeeds();
    kubectl(&format!("--namespace {SYSTEM_NAMESPACE} delete rolebinding bailiff-records"))
        .succeeds();
    let expected = [
        "Fault (crds) evictionpolicies.bailiff.dev: the CRD is older than this program, and lacks spec.containerLimits, ",
        " more. Remedy: run: kubectl apply",
        "Fault (rights) bailiff-agent, bailiff-controller: it may not create evictionrecords.bailiff.dev",
        "Fault (kubelet) node1, node2, node3 and 1 more: the kubelet's hard threshold of 100Mi on memory.available comes before bailiff's 50Mi",
        "Fault (self-check) node1",
        "(needs CAP_KILL)",
        "Remedy: leave KILL in agent.securityContext.capabilities",
        &format!(
            "Warning (agents) {paper}: it has no agent, because the DaemonSet does not select it"
        ),
        "Warning (policies) idle: its nodeSelector matches no node",
    ];
    let mut said = String::new();
    until("each fault is found", || {
        said = findings();
        println!("{said}");
        expected.iter().all(|it| said.contains(it))
    });
    let listed: serde_json::Value =
        serde_json::from_str(&bailiff("doctor --output json").exits(1)).unwrap();
    assert!(
        items(&listed).iter().all(|it| it["remedy"].is_string() && it["subjects"][0].is_string())
    );
    assert_eq!(listed[0]["severity"], "Fault");
    assert_eq!(court.agent().metric("bailiff_self_check_failed", &[("check", "kill")]), 1.0);
    assert_eq!(court.untouched_pods(), ["tenant"]);

    assert_mentions(
        &bailiff("doctor --as nobody").exits(0),
        &["not everything was checked", "forbidden", "(pauses)", "(policies)"],
    );
    assert_mentions(
        &bailiff("doctor --namespace default").exits(1),
        &["no DaemonSet", "use -n or -A"],
    );
    court.kubectl("delete pod tenant").succeeds();
}

#[test]
fn the_commands_work_where_the_api_server_cannot_reach_the_agents_port() {
    let scene = Scene::on_whole_cluster("firewall");
    let (pod, ip) = (scene.agent().pod, |words: &str| program("ip", words));
    // Its packets go to a neighbour that is not there, and so vanish as they do at a firewall.
    for (object, what) in [
        ("neighbour", "10.96.0.250 dev br0 lladdr 02:00:00:00:00:fa"),
        ("route", "default via 10.96.0.250 table 97"),
        ("rule", "ipproto tcp dport 9743 table 97"),
    ] {
        ip(&format!("{object} add {what}")).succeeds();
        scene.afterwards(ip(&format!("{object} delete {what}")));
    }
    scene.afterwards(kubectl("delete evictionpause firewall --ignore-not-found"));
    let proxied = format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods/{pod}:9743/proxy/healthz");
    // A connection that is open already would only hang, which fails the same way.
    kubectl(&format!("get --request-timeout 2s --raw {proxied}")).fails();

    assert_eq!(bailiff("status").exits(0).matches("calm").count(), 4);
    assert_mentions(&bailiff("explain node1").exits(0), &["memory.available"]);
    assert_mentions(
        &bailiff("pause firewall --timeout 60s").exits(0),
        &["4 of 4 agents have obeyed"],
    );
    assert_mentions(
        &findings(),
        &["node1, node2, node3 and 1 more: its agent answered by port-forward"],
    );
}
