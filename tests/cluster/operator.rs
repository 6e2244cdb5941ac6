//! A day of a trial, seen through the report, Prometheus and the console.

use serde_json::{Value, json};

use crate::figures::find;
use crate::memory::kill_at_300_mib;
use crate::plugins::rss_overuse;
use crate::support::{
    Agent, BAILIFF, Court, Hog, Prometheus, SYSTEM_NAMESPACE, Scene, assert_mentions, bailiff,
    budget, eventually, hand_back, items, kubectl, leader_pod, managed, monitoring, program,
    set_approval_policy, until,
};

/// The report's entries for the scene's pods, by the pod's name.
fn entry(court: &Court, list: &str, pod: &str) -> Value {
    eventually(&format!("the report's {list} have {pod}"), || {
        let is_it =
            |it: &&Value| it["pod"]["namespace"] == *court.namespace && it["pod"]["name"] == pod;
        items(&bailiff("report --output json").json()[list]).iter().find(is_it).cloned()
    })
}

fn on(node: &str, hog: Hog) -> Value {
    hog.with("nodeName", node).with("restartPolicy", "Never").pod()
}

/// The request gets it admitted to a node that the kubelet finds short of memory.
fn fast_leak(name: &str) -> Value {
    on("node3", Hog::new(name, "-f 1400 mem 100000 400").requests("10Mi"))
}

/// The leak on node3 that the kernel killed. Now and then the kubelet looks just in time, and
/// another is needed.
fn leak_that_the_kernel_took(court: &Court) -> String {
    let mut name = "leak".to_owned();
    for attempt in 2..6 {
        if entry(court, "harms", &name)["action"] != "KubeletEvicted" {
            break;
        }
        name = format!("leak-{attempt}");
        court.apply([fast_leak(&name)]);
    }
    name
}

/// On node1 a dry-run victim stays. On node2 the kubelet, and on node3 the kernel, takes one.
/// node4 enforces.
fn stage_pressure(court: &Court) {
    let mut dry = kill_at_300_mib();
    dry["mode"] = "DryRun".into();
    court.policy(dry);
    let mut enforce = court.policy_manifest(kill_at_300_mib());
    enforce["metadata"]["name"] = "enforce".into();
    enforce["spec"]["priority"] = 1.into();
    enforce["spec"]["nodeSelector"] = json!({"matchLabels": {"kubernetes.io/hostname": "node4"}});
    court.apply([enforce, budget("cache", "cache"), budget("guarded", "guarded")]);
    until("node4 enforces", || Agent::of("node4").explain()["mode"] == "Enforce");

    let limited = Hog::new("limited", "mem 100 0").limited_to("32Mi");
    court.apply([
        on("node1", Hog::new("cache", "-d 2 -f 1400 mem 1780 200")),
        on("node2", Hog::new("importer", "-f 1400 mem 1960 200")),
        fast_leak("leak"),
        on("node4", Hog::new("worker", "-f 1400 mem 100000 200")),
        on("node1", limited),
        on("node1", rss_overuse("plugin")),
    ]);
}

/// Two suggestions wait on the first paper node, and a budget blocks the drain of the second.
fn stage_paperwork(court: &Court) {
    let nodes = court.paper_nodes(2);
    hand_back(court, &nodes);
    let pods = [("doomed", 0), ("spared", 0), ("guarded", 1)];
    court.apply(pods.map(|(name, node)| managed(Court::paper_pod(name, &nodes[node]))));
    let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    court
        .kubectl("patch pod guarded --subresource status --patch")
        .arg(&ready.to_string())
        .succeeds();
    let reasons = [
        ("doomed", "memory.available is 290Mi, below the soft threshold of 450Mi. It grew from"),
        ("spared", "<img src=x onerror=alert(1)>"),
    ];
    court.apply(reasons.map(|(pod, reason)| {
        let mut suggestion = court.draft(pod);
        suggestion["spec"]["reason"] = reason.into();
        suggestion["spec"]["evidence"] =
            json!({"threshold": 450 << 20, "observed": 290 << 20, "usage": 900 << 20, "request": 128 << 20});
        suggestion
    }));
    bailiff(&format!("drain {} --delete-emptydir-data --wait=false", nodes[1])).succeeds();
}

fn the_report_sets_alarms_against_harm(court: &Court) {
    let leak = leak_that_the_kernel_took(court);
    for (pod, action) in [("importer", "KubeletEvicted"), (&leak, "OOMKilled")] {
        let harm = entry(court, "harms", pod);
        assert_eq!([&harm["action"], &harm["outcome"]], [action, "Foreseen"], "{harm}");
        assert!(harm["namedInstead"].is_null(), "{harm}");
        assert_eq!(entry(court, "alarms", pod)["outcome"], "HarmFollowed");
    }
    let (dry, real) = (entry(court, "alarms", "cache"), entry(court, "alarms", "worker"));
    assert_eq!(
        [&dry["action"], &dry["level"], &dry["disruptionBudget"]],
        ["WouldEvict", "Hard", "Blocks"]
    );
    assert_eq!(
        [&real["action"], &real["method"], &real["disruptionBudget"]],
        ["Evicted", "Kill", "NoBudget"]
    );
    assert_eq!(real["evidence"]["threshold"], 300 << 20);
    assert_mentions(&court.kubectl("get pod limited").succeeds(), &["OOMKilled"]);
    let (table, csv) = (bailiff("report --since 14d").exits(0), bailiff("report -o csv").exits(0));
    assert_mentions(&table, &["Pod/cache", "Seen coming", "the same pod"]);
    assert_mentions(&csv, &[r#""importer""#, r#""limited""#]);
    assert_eq!(entry(court, "limitKills", "limited")["oomKill"]["limit"], "Container");
    assert_eq!(entry(court, "harms", &leak)["oomKill"]["limit"], "AllPods");
}

/// The two tables of victims have data only if a series' first count shows.
fn every_panel_has_data(prometheus: &Prometheus) {
    // The test of the alerts has a leak.
    assert!(prometheus.await_panels(|query| !query.contains("bailiff:leak")) > 10);
    let warned = "ALERTS{alertname='BailiffDrainBlocked'}";
    until("the blocked drain is noticed", || !prometheus.query(warned).is_empty());
    let leader = leader_pod()["metadata"]["name"].as_str().unwrap().to_owned();
    let controller =
        format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods/{leader}:9744/proxy/metrics");
    let agents = ["node1", "node4"].map(|node| Agent::of(node).fetch("/metrics"));
    for scrape in agents.into_iter().chain([kubectl("get --raw").arg(&controller).succeeds()]) {
        program("promtool", "check metrics").input(scrape).succeeds();
    }
}

#[test]
fn the_report_the_dashboard_and_the_console_show_a_trial() {
    let court = Court::new(Scene::on_whole_cluster("shop"));
    let records =
        format!("/apis/bailiff.dev/v1alpha1/namespaces/{SYSTEM_NAMESPACE}/evictionrecords");
    kubectl("delete --raw").arg(&records).succeeds();
    let prometheus = Prometheus::start();
    until("every agent is scraped", || prometheus.query("count(bailiff_agent_ready)") == [4.0]);
    stage_pressure(&court);
    stage_paperwork(&court);
    the_report_sets_alarms_against_harm(&court);
    let residents = [("node2", "web", 700), ("node3", "queue", 400), ("node4", "search", 1200)];
    court.apply(residents.map(|(node, name, mib)| {
        Hog::new(name, &format!("mem {mib} 0")).with("nodeName", node).requests("64Mi").pod()
    }));
    every_panel_has_data(&prometheus);
    drop(prometheus);

    court.afterwards(kubectl("delete --raw /api/v1/nodes?labelSelector=crowd"));
    let browse = program("target/python/venv/bin/python3", "tests/console/browse.py");
    browse.arg(BAILIFF).arg(&court.namespace).exits(0);
    assert_mentions(
        &entry(&court, "alarms", "doomed")["reason"].to_string(),
        &["approved by admin"],
    );

    set_approval_policy(json!({"retention": "1s"}));
    until("the records are pruned", || {
        find(&bailiff("report -o json").json()["alarms"], "/pod/namespace", &court.namespace)
            .is_null()
    });
    kubectl("delete approvalpolicy default").succeeds();
}

#[test]
fn an_agent_keeps_its_nodes_records_few_and_touches_no_others() {
    let scene = Scene::on_one_node("records");
    let record = |name: String, node: &str| {
        let pod = json!({"namespace": "a", "name": "b", "uid": "c"});
        json!({
            "apiVersion": "bailiff.dev/v1alpha1",
            "kind": "EvictionRecord",
            "metadata": {"name": format!("{}-{name}", scene.namespace), "namespace": SYSTEM_NAMESPACE, "labels": {"old": scene.namespace}},
            "spec": {"action": "WouldEvict", "time": "2020-01-01T00:00:00.000000Z", "nodeName": node, "pod": pod, "source": "old"},
        })
    };
    let all_old =
        format!("/apis/bailiff.dev/v1alpha1/namespaces/{SYSTEM_NAMESPACE}/evictionrecords");
    scene.afterwards(kubectl(&format!(
        "delete --raw {all_old}?labelSelector=old={}",
        scene.namespace
    )));
    let old = (0..100).map(|index| record(index.to_string(), &scene.node));
    let all: Vec<_> = old.chain([record("other".into(), "elsewhere")]).collect();
    kubectl("create -f -")
        .input(json!({"apiVersion": "v1", "kind": "List", "items": all}).to_string())
        .succeeds();

    let token = scene.agent_token("Pod", &scene.agent().pod);
    let as_agent = |words: &str| kubectl(&format!("-n {SYSTEM_NAMESPACE} --token {token} {words}"));
    let forged = as_agent("create -f -").input(record("forged".into(), "elsewhere").to_string());
    for refused in [forged, as_agent(&format!("delete evictionrecord {}-other", scene.namespace))] {
        assert_mentions(&refused.fails(), &["its own node"]);
    }

    scene.policy(kill_at_300_mib());
    scene.launch([Hog::new("leak", "-f 1400 mem 100000 300")]);
    until("a new record has taken an old one's place", || {
        let list =
            format!("-n {SYSTEM_NAMESPACE} get evictionrecords --no-headers --field-selector");
        let table = kubectl(&list).arg(&format!("spec.nodeName={}", scene.node)).succeeds();
        table.contains(&format!(" {} ", scene.namespace)) && table.lines().count() == 100
    });
}

#[test]
fn the_alerts_pass_their_tests_and_each_has_a_runbook() {
    program("promtool", "test rules tests/alerts.yaml").succeeds();
    let (tests, runbooks) =
        (include_str!("../alerts.yaml"), include_str!("../../docs/runbooks.md"));
    for rule in items(&monitoring("PrometheusRule")["spec"]["groups"][0]["rules"]) {
        let Some(name) = rule["alert"].as_str() else { continue };
        assert!(tests.contains(name) && runbooks.contains(&format!("## {name}\n")), "{name}");
    }
}
