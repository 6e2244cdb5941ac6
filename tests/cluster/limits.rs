//! Containers that grow towards their own memory limits, and the kernel's kills there.

use serde_json::{Value, json};

use crate::incidents::{await_incident, last_mib};
use crate::support::{
    Court, Hog, Scene, assert_mentions, bailiff, budget, eventually, is_ready, items, kubectl,
    name_of, until,
};

/// It rests, which ends its warm-up, and then has 42 s to its limit.
fn leak(name: &str) -> Hog {
    Hog::new(name, "-d 8 -t 2 mem 1000 3").limited_to("128Mi")
}

/// The report's entries of one list for a pod of the scene.
fn entries(scene: &Scene, list: &str, pod: &str) -> Vec<Value> {
    let report = bailiff("report --output json").json();
    let is_it =
        |it: &&Value| it["pod"]["namespace"] == *scene.namespace && it["pod"]["name"] == pod;
    items(&report[list]).iter().filter(is_it).cloned().collect()
}

fn oom_kills(scene: &Scene) -> f64 {
    scene.agent().metric("bailiff_oom_kills_total", &[("victim_namespace", &scene.namespace)])
}

fn container_of(scene: &Scene, pod: &str) -> Value {
    scene.get(&format!("pods/{pod}")).unwrap()["status"]["containerStatuses"][0].clone()
}

#[test]
fn a_leak_is_evicted_in_time_and_what_only_sits_near_its_limit_is_not() {
    let scene = Scene::on_one_node("limits");
    kubectl(&format!("label namespace {} guarded=yes", scene.namespace)).succeeds();
    let selector = json!({"matchLabels": {"guarded": "yes"}});
    scene.policy(json!({"mode": "Enforce", "containerLimits": {"namespaceSelector": selector}}));
    let cache = "sleep 5; i=0; while [ $i -lt 40 ]; do i=$((i+1)); \
                 dd if=/dev/zero of=/scratch/$i bs=1M count=4 conv=fsync 2>/dev/null; sleep 0.3; done; exec hog idle";
    let mut whole = Hog::new("whole", "-d 8 -t 2 mem 1000 3");
    whole.spec["resources"] = json!({"limits": {"memory": "128Mi"}});
    scene.start([
        Hog::script("cache", cache).limited_to("64Mi"),
        Hog::new("resting", "mem 123 0").limited_to("128Mi"),
        Hog::script("sawtooth", "while :; do timeout 5 hog mem 110 25 >/dev/null || :; done")
            .limited_to("128Mi"),
        Hog::new("warm-up", "mem 120 8").limited_to("128Mi"),
    ]);
    scene.launch([leak("leak"), whole]);

    let said = scene.await_event("Pod/leak", "Evicted");
    assert_mentions(&said, &["with 30s of grace", "The container hog holds", "limit of 128Mi"]);
    assert_mentions(&scene.await_event("Pod/whole", "Evicted"), &["The pod holds"]);
    scene.await_gone("leak");
    scene.await_gone("whole");
    assert_eq!(scene.untouched_pods(), ["cache", "resting", "sawtooth", "warm-up"]);
    assert_eq!((scene.victims(&[("source", "containerLimits")]), oom_kills(&scene)), (2.0, 0.0));
}

#[test]
fn a_limit_is_raised_once_and_then_the_container_is_terminated_in_its_pod() {
    let scene = Scene::on_one_node("resize");
    let terms = json!({"method": "Terminate", "resize": {"max": "150%"}});
    scene.policy(json!({"mode": "Enforce", "containerLimits": terms}));
    let mut guaranteed = leak("guaranteed");
    guaranteed.spec["containers"][0]["resources"]["limits"]["cpu"] = "100m".into();
    // Kubernetes refuses a container a limit above its pod's.
    let refused = leak("refused").with("resources", json!({"limits": {"memory": "160Mi"}}));
    scene.launch([guaranteed, leak("burstable"), refused]);

    assert_mentions(&scene.await_event("Pod/refused", "ResizeFailed"), &["to 192Mi"]);
    for (pod, limit) in [("refused", "128Mi"), ("burstable", "192Mi"), ("guaranteed", "192Mi")] {
        assert_mentions(
            &scene.await_event(&format!("Pod/{pod}"), "Terminated"),
            &[&format!("limit of {limit}")],
        );
        until("the container runs again", || container_of(&scene, pod)["restartCount"] != 0);
        let container = container_of(&scene, pod);
        assert_eq!(container["lastState"]["terminated"]["reason"], "Completed", "{container}");
    }
    assert_eq!(scene.pods_with_event("Resized"), ["burstable", "guaranteed"]);
    assert_eq!(oom_kills(&scene), 0.0);
}

#[test]
fn every_oom_kill_is_on_record_and_the_report_says_which_could_have_been_prevented() {
    let scene = Scene::on_one_node("oom");
    assert_eq!(scene.kernel_oom_kills(), "");
    let child =
        Hog::script("parent", "sleep 2; hog mem 100 0 secret >/dev/null || :; exec hog idle");
    let never = |hog: Hog| hog.with("restartPolicy", "Never");
    scene.launch([
        child.limited_to("32Mi"),
        never(Hog::new("sudden", "mem 100 0").limited_to("32Mi")),
        never(Hog::new("leak", "-d 8 mem 1000 3").limited_to("64Mi")),
    ]);
    for (pod, outcome) in [("parent", "Missed"), ("sudden", "Missed"), ("leak", "Foreseen")] {
        let kill = eventually("the kill has a record", || entries(&scene, "limitKills", pod).pop());
        let details = &kill["oomKill"];
        assert_eq!(
            [&details["container"], &details["process"], &details["limit"]],
            ["hog", "hog", "Container"]
        );
        assert!(details["memory"]["anonymous"].as_u64() > Some(28 << 20), "{kill}");
        assert!(kill["outcome"] == outcome && !kill.to_string().contains("secret"), "{kill}");
        scene.await_event(&format!("Pod/{pod}"), "OOMKilled");
    }
    until("the status tells of it too", || {
        !container_of(&scene, "leak")["state"]["terminated"].is_null()
    });
    let picture = &await_incident(&scene, "leak", |it| it["action"] == "OOMKilled")["picture"];
    assert_eq!(picture["victim"]["limit"], 64 << 20);
    assert!(last_mib(&picture["victim"]["usage"]) > 32, "{picture}");
    assert_eq!(oom_kills(&scene), 3.0);
    assert_eq!(scene.kernel_oom_kills().matches("oom-kill:").count(), 3);
    assert_eq!(scene.agent().metric("bailiff_outside_victims_total", &[]), 0.0);
    assert_mentions(&bailiff("report").exits(0), &["containerLimits would have prevented"]);
}

#[test]
fn with_surge_a_single_replica_goes_only_once_its_replacement_is_ready() {
    let court = Court::on_one_node("surge");
    let mut web = court.place(Hog::new("web", "idle"));
    let probe =
        json!({"exec": {"command": ["test", "-e", "/scratch/released"]}, "periodSeconds": 1});
    web.spec["containers"][0]["readinessProbe"] = probe;
    let mut deployment = web.deployment(1);
    deployment["spec"]["template"]["metadata"]["labels"]["rule"] = "surge".into();
    court.apply([deployment, budget("web", "web")]);
    let other_than = |known: &[&str]| {
        eventually("there is a new pod", || {
            let runs = |pod: &Value| pod["status"]["phase"] == "Running";
            court
                .pods()
                .iter()
                .filter(|pod| runs(pod))
                .map(name_of)
                .find(|it| !known.contains(&it.as_str()))
        })
    };
    let old = other_than(&[]);
    court.release(&old).succeeds();
    until("it is Ready", || court.get(&format!("pods/{old}")).is_some_and(|pod| is_ready(&pod)));
    let suggest = |name: &str| {
        let mut suggestion = court.draft(&old);
        suggestion["metadata"]["name"] = name.into();
        court.apply([suggestion]);
        court.await_status(name, "Pending", "a Ready replacement in Deployment");
    };

    suggest("withdrawn");
    let needless = other_than(&[&old]);
    court.patch("withdrawn", json!({"spec": {"withdrawn": true}})).succeeds();
    court.await_gone(&needless);
    let pod = court.get(&format!("pods/{old}")).unwrap();
    assert_eq!(pod["metadata"]["ownerReferences"][0]["kind"], "ReplicaSet");

    suggest("kept");
    let new = other_than(&[&old]);
    assert_eq!(court.untouched_pods(), [old.as_str()]);
    court.release(&new).succeeds();
    court.await_status("kept", "Evicted", "its replacement is Ready");
    court.await_gone(&old);
    assert_eq!(Vec::from_iter(court.pods().iter().map(name_of)), [new]);
    court.await_event("Deployment/web", "Evicted");
}

#[test]
fn a_suggestion_says_when_the_kernel_will_come_and_a_policy_that_nothing_can_be_throttled() {
    let court = Court::on_one_node("due");
    court.policy(json!({"mode": "Suggest", "containerLimits": {}, "throttle": {}}));
    court.launch([leak("leak")]);
    let spec = court.await_status("leak", "Pending", "no rule matches")["spec"].clone();
    assert!(spec["source"] == "containerLimits" && spec["dueAt"].is_string(), "{spec}");
    let explained = bailiff(&format!("explain {}", court.node)).exits(0);
    assert_mentions(&explained, &["TIME LEFT", "(Suggest/Evict)"]);
    court.bailiff(&format!("approve {}", name_of(&court.suggestions()[0]))).exits(0);
    court.await_gone("leak");
    assert_eq!(oom_kills(&court), 0.0);
    let policy =
        || court.kubectl(&format!("get evictionpolicy {} --output json", court.namespace)).json();
    until("the policy says so", || {
        policy()["status"]["conditions"][1]["type"] == "ThrottleUnavailable"
    });
}
