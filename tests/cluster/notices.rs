//! Eviction notices, and a method for each kind of pod.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Hog, Scene, assert_mentions, bailiff, budget, eventually, until};

const NOTICE: &str = "bailiff.dev/eviction-notice";

/// Of a node's 2 GiB, a pod that takes 900 MiB crosses the soft level and not the hard one.
fn soft_level() -> Value {
    let soft = json!({"threshold": "1400Mi", "for": "1s"});
    json!({"mode": "Enforce", "signals": {"allocatableMemory.available": {"soft": soft}}})
}

/// The agent sees the pod small first, so it need not watch for what grows.
fn start_then_grow(scene: &Scene, pod: Value) {
    let name = pod["metadata"]["name"].as_str().unwrap().to_owned();
    scene.apply([pod]);
    until("the pod runs", || scene.untouched_pods().contains(&name));
    scene.release(&name).succeeds();
}

fn mount(hog: &mut Hog, path: &str, volume: Value) {
    let mounts = hog.spec["containers"][0]["volumeMounts"].as_array_mut().unwrap();
    mounts.push(json!({"name": volume["name"], "mountPath": path}));
    hog.spec["volumes"].as_array_mut().unwrap().push(volume);
}

/// The first line of the pod's log that starts with `start`, without that.
fn await_logged(scene: &Scene, pod: &str, start: &str) -> String {
    eventually(&format!("{pod} has logged {start}"), || {
        let log = scene.kubectl(&format!("logs {pod}")).output().ok()?;
        log.lines().find_map(|line| line.strip_prefix(start)).map(String::from)
    })
}

#[test]
fn a_pod_written_for_katalyst_sheds_its_memory_and_stays() {
    let scene = Scene::on_one_node("notice-katalyst");
    let mut policy = soft_level();
    policy["evictionNotice"] = json!({"period": "5m"});
    scene.policy(policy);
    let script = r#"
        hog mem 900 300 >/dev/null &
        file=/katalyst/soft_eviction_notify
        until [ -e $file ]; do sleep 0.1; done
        first=$(cat $file)
        echo "time: $(stat -c %a $file) $first"
        until [ -e /scratch/shed ] && [ "$(cat $file)" != "$first" ]; do sleep 0.1; done
        kill $!
        while [ -e $file ]; do sleep 0.1; done
        echo "left: $(ls -A /katalyst)"
        exec hog idle"#;
    let mut hog = scene.place(Hog::script("cache", script).held());
    let folder = format!("/opt/katalyst/cache@@__@@{}", scene.namespace);
    // The type Directory, so the agent must make the folder before the pod can start.
    let host_path = json!({"path": folder, "type": "Directory"});
    mount(&mut hog, "/katalyst", json!({"name": "katalyst", "hostPath": host_path}));
    let mut pod = hog.pod();
    pod["metadata"]["annotations"] = json!({"katalyst.kubewharf.io/pod_soft_evict_notify": "True"});
    start_then_grow(&scene, pod);

    assert_mentions(&await_logged(&scene, "cache", "time: "), &["644 20", " +0000 UTC m=+"]);
    let details = scene.sh(&format!("cat {folder}/eviction_notice.json")).json();
    assert_mentions(details["reason"].as_str().unwrap(), &["below the soft threshold"]);
    assert_mentions(&scene.await_event("Pod/cache", "EvictionNotice"), &["is next", "in 5m"]);
    let explained = bailiff(&format!("explain {}", scene.node)).succeeds();
    println!("{details}\n{explained}");
    assert_mentions(&explained, &[&format!("Eviction notice for {}/cache", scene.namespace)]);
    assert_eq!(scene.agent().metric("bailiff_notified_pods", &[]), 1.0);

    scene.kubectl("exec cache -- touch /scratch/shed").succeeds();
    assert_eq!(await_logged(&scene, "cache", "left:").trim(), "");
    assert_mentions(&scene.await_event("Pod/cache", "EvictionDropped"), &["the pressure ended"]);
    assert_eq!(scene.untouched_pods(), ["cache"]);
    assert_eq!(scene.agent().metric("bailiff_eviction_notices_total", &[]), 1.0);
    assert_eq!(scene.victims(&[]), 0.0);
}

#[test]
fn a_pod_reads_its_notice_without_a_host_path_and_goes_at_the_deadline_if_it_ignores_it() {
    let scene = Scene::on_one_node("notice-ignored");
    let mut policy = soft_level();
    policy["evictionNotice"] = json!({"period": "5s"});
    scene.policy(policy);
    let script = r#"
        (until [ -s /notice/eviction ]; do sleep 0.1; done; echo "notice: $(cat /notice/eviction)") &
        exec hog mem 900 300 >/dev/null"#;
    let mut hog = scene.place(Hog::script("deaf", script).held());
    let field = json!({"fieldPath": format!("metadata.annotations['{NOTICE}']")});
    let items = json!([{"path": "eviction", "fieldRef": field}]);
    mount(&mut hog, "/notice", json!({"name": "notice", "downwardAPI": {"items": items}}));
    let mut pod = hog.pod();
    pod["metadata"]["annotations"] = json!({"bailiff.dev/wants-eviction-notice": "true"});
    // The budget keeps the pod here until its log has been read, however slow the kubelet is.
    scene.apply([budget("deaf", "deaf")]);
    start_then_grow(&scene, pod);

    let notice: Value = serde_json::from_str(&await_logged(&scene, "deaf", "notice: ")).unwrap();
    assert_eq!(notice["uid"], scene.get("pods/deaf").unwrap()["metadata"]["uid"]);
    scene.await_event("Pod/deaf", "EvictionBlocked");
    let events = scene.get("events?fieldSelector=involvedObject.kind=Pod,reason=EvictionBlocked");
    let times = [&notice["deadline"], &events.unwrap()["items"][0]["firstTimestamp"]]
        .map(|time| time.as_str().unwrap().parse::<Timestamp>().unwrap());
    assert!(times[0] <= times[1], "an eviction was tried before the deadline: {times:?}");

    scene.kubectl("delete poddisruptionbudget deaf").succeeds();
    assert_mentions(&scene.await_event("Pod/deaf", "Evicted"), &["It got an eviction notice"]);
    scene.await_gone("deaf");
    assert_eq!(scene.victims(&[("level", "soft")]), 1.0);
    assert_eq!(
        scene.agent().metric("bailiff_errors_total", &[("operation", "eviction_notice")]),
        0.0
    );
}

#[test]
fn each_kind_of_pod_gets_its_own_method() {
    let scene = Scene::on_one_node("notice-methods");
    let mut policy = soft_level();
    policy["podMethods"] = json!([
        {"katalystQosLevels": ["reclaimed_cores"], "soft": "Kill"},
        {"qosClasses": ["BestEffort"], "soft": "Delete"},
    ]);
    scene.policy(policy);
    let hog = |name| scene.place(Hog::new(name, "mem 900 300").held());
    let mut reclaimed = hog("reclaimed").pod();
    // A notice that no agent stands behind is removed.
    reclaimed["metadata"]["annotations"] =
        json!({"katalyst.kubewharf.io/qos_level": "reclaimed_cores", NOTICE: "{}"});
    scene.apply([reclaimed, hog("plain").pod(), budget("plain", "plain")]);
    until("the pods run", || scene.untouched_pods().len() == 2);
    until("the false notice is gone", || {
        scene.get("pods/reclaimed").unwrap()["metadata"]["annotations"][NOTICE].is_null()
    });

    scene.release("plain").succeeds();
    assert_mentions(&scene.await_event("Pod/plain", "Evicted"), &["by deletion", "podMethods[1]"]);
    scene.await_gone("plain");
    scene.release("reclaimed").succeeds();
    assert_mentions(&scene.await_event("Pod/reclaimed", "Killed"), &["podMethods[0]"]);
    assert_eq!(["Delete", "Kill"].map(|method| scene.victims(&[("method", method)])), [1.0, 1.0]);
}
