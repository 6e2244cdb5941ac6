//! What can be found out after an eviction, by the operator and by the pod's owner.

use serde_json::{Value, json};

use crate::memory::kill_at_300_mib;
use crate::privilege::{Caller, refused};
use crate::suggest::suggest_below;
use crate::support::{
    Court, Hog, Run, SYSTEM_NAMESPACE, Scene, apply, assert_mentions, bailiff, eventually, items,
    kubectl, name_of, program, until,
};

/// What `incident` tells the operator of a pod, once `is_ready` holds for it.
#[track_caller]
pub fn await_incident(scene: &Scene, name: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
    eventually(&format!("the incident of {name} is complete"), || {
        let told =
            bailiff(&format!("incident {}/{name} -o json", scene.namespace)).output().ok()?;
        Some(serde_json::from_str(&told).unwrap()).filter(&is_ready)
    })
}

pub fn last_mib(curve: &Value) -> u64 {
    items(curve).last().and_then(Value::as_u64).expect("a curve") >> 20
}

/// A user with the built-in role `view` in one namespace, and nothing else.
struct Viewer {
    flags: String,
}

impl Viewer {
    fn of(scene: &Scene, namespace: &str) -> Self {
        let user = format!("{}-viewer-of-{namespace}", scene.namespace);
        kubectl(&format!(
            "-n {namespace} create rolebinding {user} --clusterrole view --user {user}"
        ))
        .succeeds();
        scene.afterwards(kubectl(&format!("-n {namespace} delete rolebinding {user}")));
        let viewer = Self { flags: format!("--as {user} --namespace {namespace}") };
        until("the role is bound", || {
            viewer.kubectl("auth can-i list podincidents").output().is_ok()
        });
        viewer
    }

    fn kubectl(&self, words: &str) -> Run {
        kubectl(&format!("{} {words}", self.flags))
    }

    fn bailiff(&self, words: &str) -> Run {
        bailiff(&format!("{words} {}", self.flags))
    }

    /// Every object of the kinds that bailiff writes to.
    fn all_they_can_read(&self) -> String {
        self.kubectl("get pods,events,podincidents,evictionsuggestions --output yaml").succeeds()
    }
}

/// Starts a pod that is over its request in a namespace of its own. Both are called `NAMESPACE-secret`.
fn start_stranger(scene: &Scene, mib: u32) -> String {
    let name = format!("{}-secret", scene.namespace);
    kubectl(&format!("create namespace {name}")).succeeds();
    scene.afterwards(kubectl(&format!("delete namespace {name} --wait=false")));
    scene.afterwards(kubectl(&format!("-n {name} delete pods --all --grace-period 1")));
    let mut pod = scene.place(Hog::new(&name, &format!("mem {mib} 0"))).pod();
    pod["metadata"]["namespace"] = name.as_str().into();
    until("the stranger is created", || apply(&pod).output().is_ok());
    until("the stranger has its memory", || {
        let log = kubectl(&format!("-n {name} logs {name} --tail 1")).output();
        log.is_ok_and(|line| line.ends_with(&format!(" {mib}\n")))
    });
    name
}

#[test]
fn a_kill_is_told_in_full_to_the_operator_and_without_strangers_to_the_owner() {
    let scene = Scene::on_one_node("incident");
    let (owner, in_default) = (Viewer::of(&scene, &scene.namespace), Viewer::of(&scene, "default"));
    scene.policy(kill_at_300_mib());
    scene.start([Hog::ballast(900)]);
    scene.kubectl("label pod ballast bailiff.dev/protect=true").succeeds();
    let stranger = start_stranger(&scene, 100);
    // The finalizer keeps the pod's condition readable.
    let mut leak = scene.place(Hog::new("leak", "mem 100000 150")).pod();
    leak["metadata"]["finalizers"] = json!(["test.bailiff.dev/keep"]);
    let release = r#"patch pod leak --type merge --patch {"metadata":{"finalizers":null}}"#;
    scene.afterwards(program("sh", "-c").arg(&format!(
        "kubectl -n {} patch pod leak --type merge --patch '{{\"metadata\":{{\"finalizers\":null}}}}' || :",
        scene.namespace
    )));
    scene.apply([leak]);

    let told = await_incident(&scene, "leak", |it| it["after"].is_object());
    let picture = &told["picture"];
    let (room, usage) = (last_mib(&picture["room"]), last_mib(&picture["victim"]["usage"]));
    assert!(room < 300 && last_mib(&told["after"]["room"]) > room + usage / 2, "{told}");
    assert!(items(&picture["victim"]["usage"])[0].as_u64() < Some((usage / 2) << 20), "{told}");
    assert_eq!(picture["candidates"][0]["namespace"], *stranger);
    let name = told["record"].as_str().unwrap();
    let record =
        kubectl(&format!("-n {SYSTEM_NAMESPACE} get evictionrecord {name} -o json")).json();
    assert!(record["spec"].to_string().len() <= 6 * 1024);
    let change = format!("-n {SYSTEM_NAMESPACE} patch evictionrecord {name} --type merge");
    refused(kubectl(&format!(r#"{change} -p {{"spec":{{"picture":null}}}}"#)), "immutable");
    let after = r#"--subresource status -p {"status":{"after":{"usage":1}}}"#;
    refused(kubectl(&format!("{change} {after}")), "is set once");

    assert_mentions(&scene.await_event(&format!("Node/{}", scene.node), "Killed"), &[&stranger]);
    scene.await_event("Pod/leak", "Killed");
    let readable = owner.all_they_can_read();
    assert_mentions(&readable, &["TerminationByBailiff", "kind: PodIncident", "grew from"]);
    assert!(!readable.contains("-secret"), "{readable}");
    assert!(!in_default.all_they_can_read().contains(&scene.namespace));

    scene.kubectl(release).succeeds();
    scene.await_gone("leak");
    let story = bailiff(&format!("incident {name}")).exits(0);
    let both =
        ["bailiff killed the pod", "Before: ", " later, it was ", "it has bailiff.dev/protect"];
    assert_mentions(&story, &both);
    assert_mentions(
        &story,
        &[&format!("{stranger}/{stranger}: its usage"), "was 300Mi (mode Enforce"],
    );
    let owners = owner.bailiff("incident leak").exits(0);
    assert_mentions(&owners, &both);
    assert!(!(owners + &owner.bailiff("incident leak -o yaml").exits(0)).contains("-secret"));
    assert_mentions(&owner.kubectl("get podincidents").exits(0), &["Evicted", "leak"]);
    assert_mentions(&owner.bailiff(&format!("incident {stranger}/x")).exits(1), &["you may not"]);
    assert_mentions(
        &owner.bailiff("incident ballast").exits(1),
        &["there is no record of ballast"],
    );
    refused(owner.kubectl("delete podincidents --all"), "forbidden");

    // Other tests' nodes may be without an agent just now.
    let status = bailiff("status").output().unwrap_or_else(|partial| partial);
    assert_mentions(&status, &["evicted by bailiff", "Controller:", &scene.node]);
    let user = owner.flags.split(" --namespace").next().unwrap();
    assert_mentions(
        &bailiff(&format!("status {user}")).exits(1),
        &["Cannot tell", "you may not list"],
    );
}

#[test]
fn a_denial_and_an_approval_are_found_after_their_suggestions_are_deleted() {
    let court = Court::on_one_node("decided");
    let owner = Viewer::of(&court, &court.namespace);
    court.policy(suggest_below("500Mi", json!({"threshold": "250Mi"})));
    court.start([Hog::ballast(950)]);
    let stranger = start_stranger(&court, 50);
    court.start([Hog::new("web", "mem 620 0")]);
    let soft = name_of(&court.await_status("web-", "Pending", "waiting: a decision"));
    court.bailiff(&format!("deny {soft} --reason mid-backup")).succeeds();
    let denial = await_incident(&court, "web", |it| it["action"] == "Denied");
    assert_eq!(denial["picture"]["candidates"][0]["name"], *stranger);
    until("the suggestion's own record says how it ended", || {
        let table = owner.kubectl("get podincidents").succeeds();
        table.lines().any(|row| row.contains(" Suggested ") && row.contains(" Denied "))
    });

    // A no to a soft request is no answer to a hard one.
    let mut more = Hog::ballast(220);
    more.name = "more".into();
    court.start([more]);
    let hard = name_of(&court.await_status("web-", "Pending", "waiting: a decision"));
    court.bailiff(&format!("approve {hard} --reason backup-done")).succeeds();
    let told =
        await_incident(&court, "web", |it| it["action"] == "Evicted" && it["after"].is_object());
    assert!(
        last_mib(&told["picture"]["room"]) < 250 && last_mib(&told["after"]["room"]) > 700,
        "{told}"
    );
    let readable = owner.all_they_can_read();
    assert!(
        readable.contains("kind: EvictionSuggestion") && !readable.contains("-secret"),
        "{readable}"
    );

    court.kubectl("delete evictionsuggestions --all").succeeds();
    let decisions = ["denied by admin: mid-backup", "approved by admin: backup-done"];
    assert_mentions(&owner.bailiff("incident web").exits(0), &decisions);
    assert_mentions(&court.bailiff("incident web").exits(0), &[decisions[0], &stranger]);
    assert_mentions(
        &court.bailiff(&format!("incident {soft}")).exits(0),
        &[&format!("/{soft} was denied by")],
    );
    assert_mentions(&bailiff("report").exits(0), &["How suggestions ended", "mid-backup"]);

    // The released command warns of the action that it does not know, and counts as this one does.
    let [ours, released] =
        [bailiff("report -o json"), program(crate::upgrade::RELEASED, "report -o json")].map(
            |report| {
                let report = report.json();
                let is_ours = |it: &&Value| {
                    it["namespace"] == *court.namespace && it["workload"] == "Pod/web"
                };
                let tally = items(&report["workloads"]).iter().find(is_ours).unwrap();
                [tally["suggested"].clone(), tally["evicted"].clone()]
            },
        );
    assert_eq!([ours, released], [[json!(2), json!(1)], [json!(2), json!(1)]]);
}

#[test]
fn suggestions_that_nobody_decides_are_recorded_and_no_agent_can_forge_a_decision() {
    let court = Court::on_one_node("ends");
    let node = &court.paper_nodes(1)[0];
    let pods = ["expired", "withdrawn", "failed", "deleted"];
    court.apply(pods.map(|name| Court::paper_pod(name, node)));
    let mut drafts = pods.map(|name| court.draft(name));
    drafts[0]["spec"]["expiresAt"] = "2020-01-01T00:00:00Z".into();
    drafts[1]["spec"]["withdrawn"] = true.into();
    drafts[2]["spec"]["pod"]["uid"] = "another".into();
    court.apply(drafts);
    court.await_status("deleted", "Pending", "waiting");
    court.kubectl("delete evictionsuggestion deleted").succeeds();
    for (pod, action, why) in [
        ("expired", "Expired", "expired at 2020"),
        ("withdrawn", "Withdrawn", "by its author"),
        ("failed", "Failed", "was replaced"),
        ("deleted", "Withdrawn", "the suggestion was deleted"),
    ] {
        let told = await_incident(&court, pod, |it| it["action"] == action);
        assert_mentions(&told["sections"].to_string(), &[why, "Nobody approved or denied"]);
    }

    let agent = Caller::agent(&court);
    let copy = |name: &str, change: Value| {
        let pod = json!({"namespace": court.namespace, "name": "a", "uid": "b"});
        let mut spec = json!({"action": "Suggested", "time": "2020-01-01T00:00:00.000000Z",
            "nodeName": court.node, "pod": pod, "source": "any", "suggestion": {"name": "s", "uid": "u"}});
        spec.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        json!({"apiVersion": "bailiff.dev/v1alpha1", "kind": "PodIncident", "metadata": {"name": name}, "spec": spec})
    };
    agent.create(&copy("new", json!({}))).succeeds();
    for (change, why) in [
        (json!({"nodeName": node}), "its own node"),
        (json!({"pod": {"namespace": "other", "name": "a", "uid": "b"}}), "namespace of its pod"),
        (json!({"action": "Denied"}), "only the controller"),
        (
            json!({"suggestion": {"name": "s", "uid": "u", "decidedBy": "alice"}}),
            "only the controller",
        ),
    ] {
        refused(agent.create(&copy("new", change)), why);
    }
    court.apply([copy("own", json!({})), copy("foreign", json!({"nodeName": node}))]);
    let path = format!("/apis/bailiff.dev/v1alpha1/namespaces/{}/podincidents", court.namespace);
    let delete = |name| agent.call("delete", &format!("{path}/{name}"), json!({"dryRun": ["All"]}));
    delete("own").succeeds();
    refused(delete("foreign"), "its own node");
    // kubectl reads before it patches, which the agent may not.
    kubectl(&format!(
        "-n {} create role reader --verb get --resource podincidents,podincidents/status",
        court.namespace
    ))
    .succeeds();
    let account = format!("--serviceaccount {SYSTEM_NAMESPACE}:bailiff-agent");
    court.kubectl(&format!("create rolebinding reader --role reader {account}")).succeeds();
    let add = |name: &str, status: Value| {
        let patch = format!("patch podincident {name} --subresource status --type merge --patch");
        agent.kubectl(&patch).arg(&json!({"status": status}).to_string())
    };
    let after = json!({"after": {"time": "2020-01-01T00:00:00.000000Z", "room": [1]}});
    until("the agent adds the room after", || add("own", after.clone()).output().is_ok());
    refused(add("foreign", after), "its own node");
    refused(add("own", json!({"outcome": "Denied"})), "only the controller");
}

#[test]
fn a_records_copy_is_pruned_with_it() {
    let scene = Scene::on_one_node("copies");
    let object = |kind: &str, namespace: &str, index: usize| {
        let pod = json!({"namespace": scene.namespace, "name": "old", "uid": "c"});
        json!({
            "apiVersion": "bailiff.dev/v1alpha1",
            "kind": kind,
            "metadata": {"name": format!("{}-{index:03}", scene.namespace), "namespace": namespace, "labels": {"old": scene.namespace}},
            "spec": {"action": "WouldEvict", "time": "2020-01-01T00:00:00.000000Z", "nodeName": scene.node, "pod": pod, "source": "containerLimits"},
        })
    };
    let records = (0..100).map(|index| object("EvictionRecord", SYSTEM_NAMESPACE, index));
    let all = Vec::from_iter(
        records.chain([0, 99].map(|it| object("PodIncident", &scene.namespace, it))),
    );
    let old = format!("/apis/bailiff.dev/v1alpha1/namespaces/{SYSTEM_NAMESPACE}/evictionrecords");
    scene.afterwards(kubectl(&format!("delete --raw {old}?labelSelector=old={}", scene.namespace)));
    kubectl("create -f -")
        .input(json!({"apiVersion": "v1", "kind": "List", "items": all}).to_string())
        .succeeds();
    // A record as the released version wrote it.
    let story = bailiff(&format!("incident {}-000", scene.namespace)).exits(0);
    assert_mentions(&story, &["bailiff would have evicted", "has no picture"]);

    let mut dry = kill_at_300_mib();
    dry["mode"] = "DryRun".into();
    scene.policy(dry);
    scene.launch([Hog::new("large", "-f 1400 mem 1780 300")]);
    let told = await_incident(&scene, "large", |it| it["picture"].is_object());
    assert_eq!(told["picture"]["policy"]["mode"], "DryRun");
    until("the oldest copy has gone", || {
        let names = scene.kubectl("get podincidents --output name").succeeds();
        !names.contains("-000\n") && names.contains("-099\n") && names.contains("wouldevict-")
    });
}
