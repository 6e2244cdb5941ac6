//! Policies on their way from kubectl to an agent.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{
    Agent, Hog, MIB, Scene, assert_mentions, bailiff, enforce_hard, eventually, get, items,
    kubectl, until,
};

const SIGNAL: &str = "allocatableMemory.available";

fn threshold_mib(agent: &Agent, level: &str) -> Option<f64> {
    let explained = agent.explain();
    let signal = items(&explained["signals"]).iter().find(|it| it["signal"] == SIGNAL)?;
    let level = items(&signal["levels"]).iter().find(|it| it["level"] == level)?;
    Some(level["threshold"].as_f64()? / MIB)
}

fn levels(levels: Value) -> Value {
    json!({"signals": {SIGNAL: levels}})
}

/// The API server writes a map's key in several ways: `a[b]`, `a.[b]` and `a.b`.
fn dotted(path: &str) -> String {
    path.replace(".[", "[").replace('[', ".").replace(']', "")
}

#[test]
fn the_api_server_accepts_good_policies_and_refuses_bad_ones_with_the_fields_path() {
    let _scene = Scene::on_one_node("validation");
    let submit = |path: &str| kubectl("create --dry-run=server --filename").arg(path);
    submit("tests/fixtures/policies/good").succeeds();

    let mut refused = 0;
    for file in std::fs::read_dir("tests/fixtures/policies/bad").unwrap() {
        let file = file.unwrap().path().display().to_string();
        let text = std::fs::read_to_string(&file).unwrap();
        let note = |key| text.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        let run = match note("# api-server: ") {
            "accepts" => {
                submit(&file).succeeds();
                continue;
            }
            "strict" => submit(&file),
            _ => submit(&file).arg("--validate=false"),
        };
        let (error, path) = (dotted(&run.fails()), dotted(note("# path: ")));
        // A rule about several fields, or about a map's keys, is reported at the field above.
        let above = ["spec.signals:", "spec.nodeSelector:"]
            .iter()
            .any(|field| error.contains(field) && path.starts_with(field.trim_end_matches(':')));
        assert!(error.contains(&path) || above, "{path} is missing from:\n{error}");
        refused += 1;
    }
    assert!(refused > 0);
}

#[test]
fn an_agent_follows_changes_keeps_the_last_good_policy_and_warns() {
    let scene = Scene::on_one_node("changes");
    let (agent, node) = (scene.agent(), format!("Node/{}", scene.node));
    scene.policy(levels(json!({"hard": {"threshold": "400Mi"}})));
    until("400Mi is in force", || threshold_mib(&agent, "Hard") == Some(400.0));

    // Below the hard threshold that it inherits, which the API server cannot see.
    scene.apply([scene.policy_manifest(levels(json!({"soft": {"threshold": "200Mi"}})))]);
    let policy = format!("EvictionPolicy/{}", scene.namespace);
    assert_mentions(&scene.await_event(&policy, "InvalidPolicy"), &["soft.threshold"]);
    assert_eq!(threshold_mib(&agent, "Hard"), Some(400.0));

    // Only the node's size shows that 10% is the lower of the two.
    scene.policy(levels(json!({"soft": {"threshold": "10%"}, "hard": {"threshold": "350Mi"}})));
    assert_mentions(&scene.await_event(&node, "SoftThresholdRaised"), &["350Mi"]);
    assert_eq!(threshold_mib(&agent, "Soft"), Some(350.0));

    // The kubelet's own threshold is 100Mi.
    assert_eq!(scene.events(&node, "KubeletActsFirst"), [""; 0]);
    scene.policy(levels(json!({"hard": {"threshold": "50Mi"}})));
    assert_mentions(&scene.await_event(&node, "KubeletActsFirst"), &["50Mi", "100Mi"]);
}

#[test]
fn a_policy_that_itself_puts_a_node_past_a_threshold_only_counts_at_first() {
    let scene = Scene::on_one_node("probation");
    scene.policy(enforce_hard(SIGNAL, json!({"threshold": "300Mi"})));
    scene.start([Hog::ballast(900)]);
    let grow = scene.primed(Hog::new("grower", "-f 400 -w mem 700 0"));

    let before_the_change = Instant::now();
    let mut raised = enforce_hard(SIGNAL, json!({"threshold": "850Mi"}));
    raised["signals"][SIGNAL]["minimumReclaim"] = "10Mi".into();
    scene.policy(raised);
    grow.succeeds();
    scene.await_event("Pod/grower", "WouldEvict");
    scene.await_event("Pod/grower", "Killed");
    assert!(before_the_change.elapsed() >= Duration::from_secs(30));
    scene.await_gone("grower");
    assert_eq!(scene.untouched_pods(), ["ballast"]);
}

#[test]
fn a_policy_says_where_it_is_in_force_and_policy_check_says_so_beforehand() {
    let scene = Scene::on_one_node("coverage");
    let named = |suffix: &str, spec| {
        let mut policy = scene.policy_manifest(spec);
        policy["metadata"]["name"] = format!("{}-{suffix}", scene.namespace).into();
        policy
    };
    let mut idle = named("idle", json!({}));
    idle["spec"]["nodeSelector"] = json!({"matchLabels": {"pool": "none"}});
    let policies = [named("first", json!({"priority": 1})), named("second", json!({})), idle];
    let file = json!({"apiVersion": "v1", "kind": "List", "items": policies}).to_string();
    let foreseen = bailiff("policy check - --output json").input(file).json();

    scene.apply(policies.clone());
    let status_of = |policy: &Value, reason: &str| {
        let name = policy["metadata"]["name"].as_str().unwrap();
        eventually(&format!("{name} is {reason}"), || {
            let stored = get(&format!("/apis/bailiff.dev/v1alpha1/evictionpolicies/{name}"))?;
            (stored["status"]["conditions"][0]["reason"] == reason)
                .then(|| stored["status"].clone())
        })
    };
    for (index, (nodes, reason)) in
        [(1, "InForce"), (0, "Shadowed"), (0, "NoMatchingNode")].into_iter().enumerate()
    {
        let status = status_of(&policies[index], reason);
        let message = &status["conditions"][0]["message"];
        assert_eq!(
            foreseen[index]["coverage"],
            json!({"nodes": nodes, "reason": reason, "message": message})
        );
        assert_eq!(status["nodes"], nodes);
    }
    let first = format!("evictionpolicy {}-first", scene.namespace);
    let table = kubectl(&format!("get {first}")).succeeds();
    assert!(
        table.contains("IN-FORCE") && table.split_whitespace().rev().take(2).eq(["InForce", "1"]),
        "{table}"
    );
    // With its status, it is still a policy to the agent and to the command.
    bailiff("policy check -")
        .input(kubectl(&format!("get {first} --output yaml")).succeeds())
        .succeeds();
    let agent = scene.agent();
    agent.clone().reset();
    until("a new agent has read it", || {
        let new = scene.agent();
        new.pod != agent.pod && new.explain()["policy"] == policies[0]["metadata"]["name"]
    });

    let mut broken = levels(json!({"soft": {"threshold": "200Mi"}}));
    broken["priority"] = 1.into();
    scene.apply([named("first", broken)]);
    assert_mentions(&status_of(&policies[0], "Invalid").to_string(), &["soft.threshold"]);
}

#[test]
fn policy_import_asks_the_running_kubelet() {
    let scene = Scene::on_one_node("import");
    let imported = bailiff(&format!("policy import --node {}", scene.node)).succeeds();
    let policy: Value = serde_saphyr::from_str(&imported).unwrap();
    // The lab sets the first, and leaves the second at the kubelet's 100Mi.
    assert_eq!(policy["spec"]["transitionPeriod"], "5s");
    assert_eq!(policy["spec"]["signals"]["memory.available"]["hard"]["threshold"], "300Mi");
    assert_mentions(&bailiff("policy import --node nowhere").exits(1), &["nowhere", "not found"]);
}
