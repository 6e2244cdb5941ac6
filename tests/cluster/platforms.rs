//! The chart's values, and its pods under the admission rules of GKE and OpenShift.

use serde_json::{Value, json};

use crate::support::{Run, Scene, apply, assert_mentions, items, kubectl, program, until};

fn template(namespace: &str, values: &Value) -> Run {
    program("helm", &format!("template bailiff deploy/chart --namespace {namespace} --values -"))
        .input(values.to_string())
}

fn render(namespace: &str, values: &Value) -> Vec<Value> {
    serde_saphyr::from_multiple(&template(namespace, values).succeeds()).unwrap()
}

/// One pod of each workload, under the workload's name.
fn pods(objects: &[Value]) -> Vec<Value> {
    let pod = |workload: &Value| {
        let mut pod = workload["spec"].get("template")?.clone();
        (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
        for field in ["name", "namespace"] {
            pod["metadata"][field] = workload["metadata"][field].clone();
        }
        Some(pod)
    };
    objects.iter().filter_map(pod).collect()
}

/// The names of the pods that admission refuses, each with `why` in the answer.
fn refused(objects: &[Value], why: &str) -> Vec<String> {
    let is_refused =
        |pod: &Value| apply(pod).arg("--dry-run=server").output().is_err_and(|it| it.contains(why));
    let names = pods(objects)
        .into_iter()
        .filter(is_refused)
        .map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

fn of_kinds(objects: &[Value], kinds: &[&str]) -> Vec<Value> {
    objects.iter().filter(|it| kinds.iter().any(|kind| it["kind"] == *kind)).cloned().collect()
}

#[test]
fn the_charts_pods_pass_gkes_quota_and_openshifts_constraints() {
    let scene = Scene::on_one_node("admission");
    let namespace = &scene.namespace;
    let values = |platform| json!({"platform": platform, "plugins": {"run": {"rss-overuse": {"enabled": true}}}});
    let plain = render(namespace, &values(""));
    scene.apply(of_kinds(&plain, &["ServiceAccount"]));
    // The cleanup runs when the quota is gone.
    assert_eq!(refused(&plain, "insufficient quota"), ["bailiff-agent", "bailiff-controller"]);
    scene.apply(of_kinds(&plain, &["ResourceQuota"]));
    until("the quota admits them", || refused(&plain, "").is_empty());

    // What OpenShift's constraints decide, for the fields in which the chart's pods differ.
    let may_use = |constraint| {
        format!(
            "authorizer.serviceAccount('{namespace}', object.spec.serviceAccountName).group('security.openshift.io')\
             .resource('securitycontextconstraints').namespace('{namespace}').name('{constraint}').check('use').allowed()"
        )
    };
    let expression = format!(
        "{} || (!object.spec.?hostPID.orValue(false) && !object.spec.?volumes.orValue([]).exists(it, has(it.hostPath)) \
         && (object.spec.securityContext.?runAsUser.orValue(1000650000) >= 1000650000 \
             || (object.spec.securityContext.runAsUser > 0 && {})))",
        may_use("privileged"),
        may_use("nonroot-v2"),
    );
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    let admission = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": namespace}, "spec": spec});
    let check = json!({"expression": expression, "message": "no security context constraint fits"});
    scene.apply([
        admission("ValidatingAdmissionPolicy", json!({"matchConstraints": {"resourceRules": [rule], "namespaceSelector": here}, "validations": [check]})),
        admission("ValidatingAdmissionPolicyBinding", json!({"policyName": namespace, "validationActions": ["Deny"]})),
    ]);
    until("every pod is refused", || refused(&plain, "constraint fits").len() == 4);

    let openshift = render(namespace, &values("openshift"));
    let mut grants = of_kinds(&openshift, &["Role", "RoleBinding"]);
    grants.extend(
        of_kinds(&openshift, &["ClusterRole", "ClusterRoleBinding"])
            .into_iter()
            .filter(|it| it["metadata"]["name"] == "bailiff-cleanup"),
    );
    scene.apply(grants);
    until("every pod is admitted", || refused(&openshift, "").is_empty());
}

#[test]
fn every_option_reaches_the_pods_and_the_api_server_accepts_it() {
    let scene = Scene::on_one_node("options");
    let pool = json!({"key": "pool", "operator": "Exists"});
    let shared = json!({
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [pool]}]}}},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "priorityClassName": scene.priority_class(7),
        "podLabels": {"team": "sre", "app.kubernetes.io/name": "other"},
        "podSecurityContext": {"fsGroup": 4242},
        "securityContext": {"runAsGroup": 4343},
        "extraEnv": [{"name": "NO_PROXY", "value": "example.com"}],
        "extraVolumes": [{"name": "extra", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "extra", "mountPath": "/extra"}],
    });
    let mut controller = shared.clone();
    controller["topologySpreadConstraints"] =
        json!([{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}]);
    let digest = format!("sha256:{}", "0".repeat(64));
    let objects = render(
        &scene.namespace,
        &json!({
            "platform": "k3s",
            "commonLabels": {"owner": "platform"},
            "image": {"digest": digest},
            "networkPolicy": {"enabled": true, "from": [{"namespaceSelector": {}}], "egress": [{}]},
            "agent": shared,
            "controller": controller,
        }),
    );
    assert!(objects.iter().all(|it| it["metadata"]["labels"]["owner"] == "platform"));
    for pod in pods(&objects) {
        let given = [
            "pool",
            "dedicated",
            "bailiff.dev/pid-pressure",
            "sre",
            "4242",
            "4343",
            "NO_PROXY",
            "/extra",
            &digest,
        ];
        assert_mentions(&pod.to_string(), &given);
        assert_eq!(pod["metadata"]["labels"]["app.kubernetes.io/name"], "bailiff");
    }
    let [agent, controller] =
        ["DaemonSet", "Deployment"].map(|kind| json!(of_kinds(&objects, &[kind])).to_string());
    assert_mentions(
        &agent,
        &["--imagefs-path=/var/lib/rancher/k3s/agent/containerd", "virtual-kubelet", "fargate"],
    );
    assert_mentions(&controller, &["ScheduleAnyway", "podAntiAffinity"]);
    let kinds = ["DaemonSet", "Deployment", "Job", "NetworkPolicy", "ResourceQuota"];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": of_kinds(&objects, &kinds)});
    assert_eq!(items(&list["items"]).len(), kinds.len());
    kubectl("create --dry-run=server --filename -").input(list.to_string()).succeeds();
    assert_mentions(&template("a", &json!({})).arg("--kube-version=1.30.9").fails(), &["1.31"]);
}

#[test]
fn a_policy_in_the_values_is_refused_by_helm_or_the_api_server_whenever_the_object_would_be() {
    let _scene = Scene::on_one_node("values");
    let submit = |spec: &Value| {
        let objects = template("a", &json!({"policies": {"from-values": spec}}))
            .arg("--show-only=templates/policies.yaml");
        kubectl("create --dry-run=server --filename -").input(objects.output()?).output()
    };
    let every_field = std::fs::read_dir("tests/fixtures/policies/good").unwrap().map(|file| {
        let documents: Vec<Value> =
            serde_saphyr::from_multiple(&std::fs::read_to_string(file.unwrap().path()).unwrap())
                .unwrap();
        documents[0]["spec"].clone()
    });
    every_field.for_each(|spec| drop(submit(&spec).unwrap()));
    for (spec, by, words) in [
        (json!({"mode": "enforce"}), "helm", "mode"),
        (json!({"mdoe": "Enforce"}), "helm", "mdoe"),
        (json!({"nodeSelector": {"pool": "batch"}}), "helm", "pool"),
        (json!({"signals": {"memory.free": {}}}), "kubectl", "spec.signals"),
    ] {
        assert_mentions(&submit(&spec).unwrap_err(), &[&format!("\"{by}\""), words]);
    }
    let approvals = json!({"approvalPolicy": {"rules": [{"name": "all", "action": "Aprove"}]}});
    assert_mentions(&template("a", &approvals).fails(), &["action"]);
}
