//! Pods that a drain cannot simply evict, on a real kubelet: they return, linger or are never Ready.

use serde_json::json;

use crate::drain::plain;
use crate::support::{
    Court, Hog, Run, assert_mentions, await_stage, bailiff, budget, eventually, hand_back, items,
    kubectl, maintenance, managed, until,
};

/// A real node with a queue of its own.
fn court(name: &str) -> Court {
    let court = Court::on_one_node(name);
    let node = &court.node;
    court.afterwards(kubectl(&format!("label node {node} paper-")));
    kubectl(&format!("label node {node} paper={}", court.namespace)).succeeds();
    hand_back(&court, court.nodes());
    court
}

fn pinned(court: &Court, name: &str) -> Hog {
    plain(name).with("nodeSelector", json!({"kubernetes.io/hostname": court.node}))
}

fn drain(court: &Court, app: &str, flags: &str) -> Run {
    bailiff(&format!("drain {} --ignore-daemonsets --pod-selector app={app} {flags}", court.node))
}

#[test]
fn a_pod_that_tolerates_the_cordon_is_evicted_three_times_and_then_named() {
    let court = court("returning");
    let toleration = json!([{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]);
    court.apply([pinned(&court, "sticky").with("tolerations", toleration).deployment(1)]);
    until("the pod runs", || court.untouched_pods().len() == 1);

    drain(&court, "sticky", "--wait=false").succeeds();
    let status = await_stage(&court.node, "Blocked", "it has come back 3 times");
    let blocker = status["blockers"][0].to_string();
    assert_mentions(&blocker, &["/sticky", "tolerates the taint", "drain.podSelector"]);
    let last = eventually("only the last pod is left, and it runs", || {
        Some(court.untouched_pods()).filter(|it| it.len() == 1 && court.pods().len() == 1)
    });

    // The drain is still at work: it takes a pod that arrives now, and leaves the other.
    let mut late = managed(court.place(plain("late")).pod());
    late["metadata"]["labels"]["app"] = "sticky".into();
    court.apply([late]);
    court.await_gone("late");
    until("the status has counted it", || {
        maintenance(&court.node)["status"]["progress"] == json!({"gone": 4, "total": 5})
    });
    assert_eq!(court.untouched_pods(), last);
    await_stage(&court.node, "Blocked", &last[0]);
}

#[test]
fn the_pods_of_a_daemon_set_that_fail_at_once_are_not_chased() {
    let court = court("rejected");
    let unsafe_sysctl = json!({"sysctls": [{"name": "net.core.somaxconn", "value": "1024"}]});
    let mut daemons =
        pinned(&court, "rejected").with("securityContext", unsafe_sysctl).deployment(1);
    daemons["kind"] = "DaemonSet".into();
    daemons["spec"].as_object_mut().unwrap().remove("replicas");
    court.apply([daemons]);
    let failures = || court.pods_with_event("SysctlForbidden").len();
    until("the kubelet has rejected a pod", || failures() > 0);

    drain(&court, "rejected", "").exits(0);
    let before = failures();
    until("two more have failed", || failures() >= before + 2);
    let status = await_stage(&court.node, "Drained", "");
    assert!(status["progress"]["gone"].as_u64() <= Some(1), "{status}");
    assert!(items(&status["warnings"]).len() <= 2, "{status}");
}

#[test]
fn a_pod_that_a_finalizer_holds_is_a_blocker() {
    let court = court("finalizer");
    let mut held =
        managed(court.place(plain("held")).with("terminationGracePeriodSeconds", 1).pod());
    held["metadata"]["finalizers"] = json!(["example.com/reporter"]);
    court.apply([held]);
    let release = court.kubectl("patch pod held --type merge --patch");
    court.afterwards(release.arg(r#"{"metadata": {"finalizers": null}}"#));

    drain(&court, "held", "--wait=false").succeeds();
    await_stage(&court.node, "Blocked", "finalizer example.com/reporter");
    assert_mentions(
        &drain(&court, "held", "--timeout 3s").exits(4),
        &["example.com/reporter", "--skip-wait-for-delete-timeout"],
    );
    drain(&court, "held", "--skip-wait-for-delete-timeout 1").exits(0);
}

#[test]
fn a_preview_of_unready_pods_under_a_budget_agrees_with_the_api_server() {
    let court = court("unready");
    let mut unready = pinned(&court, "web");
    unready.spec["containers"][0]["readinessProbe"] = json!({"exec": {"command": ["false"]}});
    court.apply([unready.deployment(2), budget("web", "web")]);
    let is_counted = || {
        let status = &court.kubectl("get pdb web --output json").json();
        status["status"]["observedGeneration"] == status["metadata"]["generation"]
            && status["status"]["expectedPods"] == 2
    };
    until("both pods run, and the budget has counted them", || {
        court.pods().iter().filter(|pod| pod["status"]["phase"] == "Running").count() == 2
            && is_counted()
    });
    let evicts = || {
        let words = format!("drain {} --pod-selector app=web --dry-run=server", court.node);
        kubectl(&format!("{words} --timeout 1s")).output().is_ok()
    };

    assert!(!evicts());
    for (flags, code) in [("--dry-run", 3), ("--dry-run=server", 3), ("--timeout 3s", 4)] {
        assert_mentions(
            &drain(&court, "web", flags).exits(code),
            &[
                "0 of 2 replicas are Ready",
                "not Ready itself",
                "unhealthyPodEvictionPolicy: AlwaysAllow",
            ],
        );
    }
    let always = r#"{"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}"#;
    court.kubectl("patch pdb web --type merge --patch").arg(always).succeeds();
    until("the budget has counted them again", is_counted);
    assert!(evicts());
    drain(&court, "web", "--dry-run").exits(0);
    drain(&court, "web", "").exits(0);
}
