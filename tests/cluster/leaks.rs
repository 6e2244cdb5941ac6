//! `bailiff leaks`. A real leak takes over a minute, so its steps run in the scene of `alerts`.

use serde_json::Value;

use crate::support::{
    AGENT_PID, Hog, MIB, Prometheus, Scene, assert_mentions, bailiff, eventually, items, program,
    until,
};

/// It runs out after 40 s. Once it is released it does so again and again, so no verdict passes unseen.
pub fn leak() -> Hog {
    let script = "mkdir /scratch/ran || until [ -e /scratch/released ]; do sleep 0.1; done
                  exec hog mem 100000 2";
    Hog::script("leak", script).limited_to("80Mi")
}

fn listed(scene: &Scene) -> Vec<Value> {
    let all = bailiff("leaks --output json").json();
    let is_ours = |it: &&Value| it["workload"]["namespace"] == *scene.namespace;
    items(&all["workloads"]).iter().filter(is_ours).cloned().collect()
}

fn await_verdict(scene: &Scene, verdict: &str) -> Value {
    eventually(&format!("the leak is {verdict}"), || {
        let is_it = |it: &Value| it["workload"]["name"] == "leak" && it["verdict"] == verdict;
        listed(scene).into_iter().find(is_it)
    })
}

/// Running out once is no leak yet.
pub fn is_too_early_to_tell_and_goes_on(scene: &Scene) {
    let found = await_verdict(scene, "TooEarlyToTell");
    scene.release(found["nodes"][0]["pod"].as_str().expect("a name")).succeeds();
}

pub fn is_named_by_the_command_and_the_metrics(scene: &Scene, prometheus: &Prometheus) {
    let found = await_verdict(scene, "Leaking");
    println!("{found:#}");
    assert_eq!([&found["resource"], &found["forecast"]["reaches"]], ["memory", "Limit"]);
    let mib_a_second = found["perDay"].as_f64().unwrap() / 86_400.0 / MIB;
    assert!((1.0..3.0).contains(&mib_a_second), "{mib_a_second}");
    let words = ["Deployment/leak", "leaking", "limit of 80Mi", &scene.node];
    assert_mentions(&bailiff("leaks").exits(0), &words);
    assert_mentions(&bailiff("leaks -o yaml").succeeds(), &["verdict: Leaking"]);
    assert!(listed(scene).iter().all(|it| it["workload"]["name"] != "calm"));

    let query = format!("bailiff:leak_score{{workload_namespace='{}'}}", scene.namespace);
    until("the metric is the command's score", || {
        let leaking = listed(scene).into_iter().filter(|it| it["verdict"] == "Leaking");
        let scores: Vec<_> = leaking.filter_map(|it| it["score"].as_f64()).collect();
        !scores.is_empty() && prometheus.query(&query) == scores
    });
    assert_eq!(prometheus.await_panels(|query| query.contains("bailiff:leak")), 2);
    program("promtool", "check metrics").input(scene.agent().fetch("/metrics")).succeeds();
}

pub fn a_silent_agent_is_named(scene: &Scene) {
    let resume = || scene.sh(&format!("kill -CONT {AGENT_PID} || true"));
    scene.afterwards(resume());
    scene.sh(&format!("kill -STOP {AGENT_PID}")).succeeds();
    let warning = format!("Warning: {} is left out: its agent did not answer", scene.node);
    assert_mentions(&bailiff("leaks").exits(0), &[&warning]);
    resume().succeeds();
}

#[test]
fn the_rules_give_the_commands_verdicts_across_nodes() {
    program("promtool", "test rules tests/leak-rules.json").succeeds();
}

#[test]
fn without_an_agent_the_command_says_where_it_looked() {
    assert_mentions(&bailiff("leaks -n default").exits(1), &["no agent in the namespace default"]);
}
