//! What each identity can and cannot do, tried with the chart's own accounts and roles.

use serde_json::{Value, json};

use crate::suggest::suggest_below;
use crate::support::{
    Court, Hog, Run, SYSTEM_NAMESPACE, Scene, assert_mentions, kubectl, on_node, program, ruled,
};

/// One identity's calls. They are dry runs: the API server judges them in full and keeps nothing.
pub struct Caller<'a> {
    court: &'a Court,
    flags: String,
}

impl<'a> Caller<'a> {
    /// With a token like the one that the scene's agent holds.
    pub fn agent(court: &'a Court) -> Self {
        let bound = format!("--bound-object-kind Pod --bound-object-name {}", court.agent().pod);
        let token =
            kubectl(&format!("--namespace {SYSTEM_NAMESPACE} create token bailiff-agent {bound}"));
        Self { court, flags: format!("--token {}", token.succeeds()) }
    }

    fn user(court: &'a Court, name: &str) -> Self {
        Self { court, flags: format!("--as {name}") }
    }

    pub fn kubectl(&self, words: &str) -> Run {
        let (verb, rest) = words.split_once(' ').expect("a verb and more");
        self.court.kubectl(&format!("{} {verb} --dry-run=server {rest}", self.flags))
    }

    pub fn create(&self, manifest: &Value) -> Run {
        self.kubectl("create --filename -").input(manifest.to_string())
    }

    /// kubectl's own commands read first, which the agent may not.
    pub fn call(&self, verb: &str, path: &str, body: Value) -> Run {
        let call = kubectl(&format!("{} {verb} --raw {path}?dryRun=All --filename -", self.flags));
        call.input(body.to_string())
    }

    fn pod_path(&self, pod: &str) -> String {
        format!("/api/v1/namespaces/{}/pods/{pod}", self.court.namespace)
    }

    fn evict(&self, pod: &str) -> Run {
        self.evict_labelled(pod, json!({"app.kubernetes.io/managed-by": "bailiff-agent"}))
    }

    fn evict_labelled(&self, pod: &str, labels: Value) -> Run {
        let metadata = json!({"name": pod, "labels": labels});
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata});
        self.call("create", &format!("{}/eviction", self.pod_path(pod)), eviction)
    }

    fn delete(&self, pod: &str) -> Run {
        self.call("delete", &self.pod_path(pod), json!({"dryRun": ["All"]}))
    }

    fn patch(&self, object: &str, patch: Value) -> Run {
        let part = if patch["status"].is_null() { "" } else { "--subresource status" };
        let style = if object.starts_with("evictionsuggestion") { "merge" } else { "strategic" };
        self.kubectl(&format!("patch {object} {part} --type {style} --patch"))
            .arg(&patch.to_string())
    }

    fn may(&self, words: &str) -> bool {
        self.court.kubectl(&format!("{} auth can-i {words}", self.flags)).output().is_ok()
    }
}

#[track_caller]
pub fn refused(call: Run, why: &str) {
    assert_mentions(&call.fails(), &[why]);
}

fn grant(court: &Court, user: &str, name: &str, rights: &str) {
    court.kubectl(&format!("create role {name} {rights}")).succeeds();
    court.kubectl(&format!("create rolebinding {name} --role {name} --user {user}")).succeeds();
}

fn taint(key: &str, effect: &str) -> Value {
    json!({"spec": {"taints": [{"key": key, "effect": effect}]}})
}

#[test]
fn an_agent_is_kept_to_its_own_node_and_cannot_decide() {
    let court = Court::on_one_node("confined");
    let other = court.paper_nodes(1).remove(0);
    court.start([Hog::new("near", "idle")]);
    court.apply([Court::paper_pod("far", &other)]);
    // kubectl reads an object before it patches it. Reading is all that this adds.
    let account = format!("system:serviceaccount:{SYSTEM_NAMESPACE}:bailiff-agent");
    let readable = "pods/status,evictionsuggestions,evictionsuggestions/status,events";
    grant(&court, &account, "read", &format!("--verb get --resource {readable}"));
    let reader = json!({"apiGroups": [""], "resources": ["nodes/status"], "verbs": ["get"]});
    let (rbac, name) = ("rbac.authorization.k8s.io/v1", json!({"name": court.namespace}));
    court.apply([
        json!({"apiVersion": rbac, "kind": "ClusterRole", "metadata": name, "rules": [reader]}),
        json!({
            "apiVersion": rbac,
            "kind": "ClusterRoleBinding",
            "metadata": name,
            "roleRef": {"kind": "ClusterRole", "name": court.namespace, "apiGroup": "rbac.authorization.k8s.io"},
            "subjects": [{"kind": "User", "name": account, "apiGroup": "rbac.authorization.k8s.io"}],
        }),
    ]);
    let agent = Caller::agent(&court);

    let mut self_approved = court.draft("near");
    self_approved["status"] = json!({"decision": "Approved"});
    let filed = agent.create(&self_approved).arg("--output=json").json();
    assert!(filed["status"]["decision"].is_null(), "{filed}");
    refused(agent.create(&court.draft("far")), "only for its own node");
    court.suggest_every_pod();
    refused(
        agent.patch("evictionsuggestion/near", json!({"status": {"decision": "Approved"}})),
        "cannot patch",
    );
    refused(
        agent.patch("evictionsuggestion/far", json!({"spec": {"withdrawn": true}})),
        "only for its own node",
    );

    let disrupted =
        json!({"status": {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}});
    for call in
        [agent.delete("near"), agent.evict("near"), agent.patch("pod/near", disrupted.clone())]
    {
        call.succeeds();
    }
    for call in [agent.delete("far"), agent.evict("far"), agent.patch("pod/far", disrupted)] {
        refused(call, "only the pods on its own node");
    }
    for labels in [Value::Null, json!({"app.kubernetes.io/managed-by": "another"})] {
        refused(agent.evict_labelled("far", labels), "needs the label");
    }
    refused(
        agent.patch("pod/near", json!({"metadata": {"labels": {"a": "b"}}, "status": {}})),
        "a pod's metadata",
    );
    let annotate = |key: &str| {
        agent.patch("pod/near", json!({"metadata": {"annotations": {key: "b"}}, "status": {}}))
    };
    refused(annotate("a"), "a pod's metadata");
    annotate("bailiff.dev/eviction-notice").succeeds();

    let count = |name: &str, component: &str, host: &str| {
        court.apply([json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name},
            "involvedObject": {"kind": "Pod", "namespace": court.namespace, "name": "near"},
            "source": {"component": component, "host": host},
        })]);
        agent.patch(&format!("event/{name}"), json!({"count": 2}))
    };
    count("own", "bailiff-agent", &court.node).succeeds();
    refused(count("far", "bailiff-agent", &other), "only its own Events");
    refused(count("kubelet", "kubelet", &court.node), "only its own Events");

    let (own, ours) =
        (format!("node/{}", court.node), taint("bailiff.dev/disk-pressure", "NoSchedule"));
    let condition = |kind| json!({"status": {"conditions": [{"type": kind, "status": "False"}]}});
    agent.patch(&own, ours.clone()).succeeds();
    agent.patch(&own, taint("bailiff.dev/plugin-x", "NoSchedule")).succeeds();
    let for_autoscaler = "status-taint.cluster-autoscaler.kubernetes.io/bailiff-disk-pressure";
    agent.patch(&own, taint(for_autoscaler, "NoSchedule")).succeeds();
    agent.patch(&own, condition("BailiffDiskPressure")).succeeds();
    refused(agent.patch(&format!("node/{other}"), ours), "only its own node");
    for (patch, why) in [
        (taint("example.com/x", "NoExecute"), "only bailiff's pressure taints"),
        (condition("Ready"), "only bailiff's pressure conditions"),
        (json!({"spec": {"unschedulable": true}}), "only taints and conditions"),
        (json!({"metadata": {"labels": {"pool": "x"}}}), "only taints and conditions"),
        (json!({"status": {"capacity": {"pods": "1"}}}), "only taints and conditions"),
    ] {
        refused(agent.patch(&own, patch), why);
    }
}

#[test]
fn suggesting_takes_the_right_to_evict_and_approving_gives_no_other() {
    let court = Court::on_one_node("roles");
    let node = court.paper_nodes(1).remove(0);
    court.apply([Court::paper_pod("web", &node)]);
    let (tenant, mut suggestion) = (Caller::user(&court, "tenant"), court.draft("web"));
    grant(&court, "tenant", "suggest", "--verb create --resource evictionsuggestions");
    refused(tenant.create(&suggestion), "someone who may remove the pod");
    grant(&court, "tenant", "evict", "--verb create --resource pods/eviction");
    tenant.create(&suggestion).succeeds();
    suggestion["spec"]["method"] = "Delete".into();
    refused(tenant.create(&suggestion), "someone who may remove the pod");

    court.suggest_every_pod();
    court
        .kubectl("create rolebinding approve --clusterrole bailiff-approver --user ada")
        .succeeds();
    let ada = Caller::user(&court, "ada");
    let decide = |status| ada.patch("evictionsuggestion/web", json!({"status": status}));
    decide(json!({"decision": "Approved", "decidedBy": "ada", "decisionReason": "fine"}))
        .succeeds();
    refused(decide(json!({"decision": "Approved", "decidedBy": "bob"})), "must be the caller, ada");
    refused(decide(json!({"phase": "Evicting"})), "may set only decision");
    refused(decide(json!({"decision": "Approved", "rule": "approve"})), "may set only decision");
    refused(
        ada.patch("evictionsuggestion/web", json!({"spec": {"urgency": "Hard"}})),
        "cannot patch",
    );
    refused(ada.evict("web"), "cannot create");
}

#[test]
fn the_example_approver_works_with_the_approver_role_alone() {
    let court = Court::on_one_node("example");
    let nodes = court.paper_nodes(3);
    court.apply(
        ["evict", "delete", "other"]
            .iter()
            .zip(&nodes)
            .map(|(name, node)| Court::paper_pod(name, node)),
    );
    court.kubectl("label pods evict delete tier=batch").succeeds();
    let account = format!("{}:default", court.namespace);
    court
        .kubectl(&format!(
            "create rolebinding approve --clusterrole bailiff-approver --serviceaccount {account}"
        ))
        .succeeds();
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, kubectl("config view --raw").succeeds()).unwrap();
    let (path, token) = (config.path().display(), court.kubectl("create token default").succeeds());
    kubectl(&format!("--kubeconfig {path} config set-credentials admin --token {token}"))
        .succeeds();
    let _approver = program(
        "env",
        &format!("KUBECONFIG={path} examples/approver.sh --namespace {}", court.namespace),
    )
    .spawn();

    let mut deletion = court.draft("delete");
    deletion["spec"]["method"] = "Delete".into();
    court.apply([court.draft("other"), deletion, court.draft("evict")]);
    court.await_status("delete", "Denied", &account);
    let status = &court.await_status("evict", "Evicted", "")["status"];
    assert_eq!(status["decidedBy"], format!("system:serviceaccount:{account}"));
    assert_eq!(court.leaving(), ["evict"]);
}

#[test]
fn a_suggest_only_agent_can_remove_nothing_and_still_asks() {
    let court = Court::new(Scene::on_whole_cluster("suggest-only"));
    court.afterwards(program("tests/lab/install", ""));
    let plugins = json!({"interval": "1s", "run": {"rss-overuse": {"enabled": true, "args": ["--for-seconds=0"]}}});
    let values = json!({"agent": {"suggestOnly": true}, "plugins": plugins});
    program("tests/lab/install", "--values -").input(values.to_string()).succeeds();
    let agent = Caller::agent(&court);
    assert!(agent.may("create evictionsuggestions"));
    for right in [
        "delete pods",
        "create pods --subresource eviction",
        "patch pods --subresource status",
        "patch pods",
    ] {
        assert!(!agent.may(right), "{right}");
    }
    let evicting = taint("bailiff.dev/memory-pressure", "NoExecute");
    refused(agent.patch(&format!("node/{}", court.node), evicting), "may only suggest");
    let process =
        on_node(&court.node, "cat /proc/$(pgrep --full '^/bailiff agent')/status").succeeds();
    assert_mentions(&process, &["Uid:\t65534\t", "CapBnd:\t0000000000000000"]);
    let namespaces = process.lines().find(|line| line.starts_with("NSpid:")).unwrap();
    assert!(namespaces.ends_with("\t1"), "it must not see the node's processes: {namespaces}");

    court.policy(suggest_below("1600Mi", json!({"threshold": "150Mi", "mode": "Enforce"})));
    court.apply([ruled("approve", court.place(Hog::new("web", "mem 700 0")).pod())]);
    court.await_status("web-", "Evicted", "evicted");
    court.await_gone("web");

    court.policy(json!({"mode": "Suggest", "plugins": {"rss-overuse": {"mode": "Enforce"}}}));
    court.apply([ruled(
        "approve",
        court.place(Hog::new("glutton", "mem 60 0").requests("10Mi")).pod(),
    )]);
    assert_eq!(court.await_status("glutton-", "Evicted", "")["spec"]["source"], "rss-overuse");
}
