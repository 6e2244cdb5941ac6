//! The shipped plugins as the chart runs them. Each change of the install restarts every agent, so
//! the steps share one test.

use super::*;
use crate::recording::assert_replay_repeats_the_agent;
use crate::support::{assert_mentions, on_node, until};

const RSS: &str = "sidecars/rss-overuse/rss-overuse.sock";
const DISK: &str = "host/disk-overuse/disk-overuse.sock";

fn install(plugins: &Value) {
    program("tests/lab/install", "--values -")
        .input(json!({"plugins": plugins}).to_string())
        .succeeds();
}

fn system(words: &str) -> String {
    kubectl(&format!("--namespace {SYSTEM_NAMESPACE} {words}")).succeeds()
}

fn hoarder(name: &str) -> Hog {
    Hog::new(name, "disk 40 0 /scratch/hoard")
}

fn refusals(scene: &Scene, reason: &str) -> f64 {
    scene.agent().metric("bailiff_plugin_validations_total", &[("reason", reason)])
}

/// Only the operator is told a plugin's own words.
fn await_reason(scene: &Scene, pod: &str) -> String {
    let told = crate::incidents::await_incident(scene, pod, |it| it["picture"].is_object());
    told["sections"][0]["lines"][0].to_string()
}

#[test]
fn the_shipped_plugins_are_counted_then_evict_and_must_prove_who_they_are() {
    let scene = Scene::on_whole_cluster("shipped");
    scene.afterwards(program("tests/lab/install", ""));
    install(&json!({"interval": "1s", "auth": "service-account", "run": {
        "rss-overuse": {"enabled": true, "runAs": "sidecar", "args": ["--for-seconds=0"]},
        "disk-overuse": {"enabled": true, "image": *PYTHON_IMAGE, "args": ["--allowance=20Mi"]},
        "cpu-pressure": {"enabled": true, "runAs": "sidecar"},
        "numa-memory": {"enabled": true},
    }}));
    let others = ["sidecars/cpu-pressure/cpu-pressure.sock", "host/numa-memory/numa-memory.sock"];
    for socket in [RSS, DISK].iter().chain(&others) {
        await_health(&scene, socket, "Healthy");
    }
    a_sidecar_is_not_root_and_has_no_api_token(&scene);
    they_are_counted_and_then_evict(&scene);
    each_side_survives_the_others_restart(&scene);
    assert!(!assert_replay_repeats_the_agent(&scene, "plugins").is_empty());
    a_service_account_needs_the_audience_and_the_right(&scene);
    basic_tokens_come_from_a_secret(&scene);
}

fn a_sidecar_is_not_root_and_has_no_api_token(scene: &Scene) {
    let script = "cd /proc/$(pgrep --full '^/bailiff-plugins rss-overuse')
                  grep ^Uid status; cut -d' ' -f5 mountinfo; cat root/run/bailiff/token root/var/run/bailiff/token || true";
    let seen = on_node(&scene.node, script).succeeds();
    assert!(seen.starts_with("Uid:\t65532\t") && !seen.contains("serviceaccount"));
    let token = seen.lines().last().unwrap();
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}});
    let reviewed = kubectl("create --output json --filename -").input(review.to_string()).json();
    assert_mentions(reviewed["status"]["error"].as_str().unwrap(), &["audience"]);
}

fn they_are_counted_and_then_evict(scene: &Scene) {
    let spared = [
        (glutton("allowed-rss"), "bailiff.dev/rss-overuse-ratio", "10"),
        (hoarder("allowed-disk"), "bailiff.dev/disk-allowance", "0.5Gi"),
        (hoarder("mistyped"), "bailiff.dev/disk-allowance", "500"),
    ];
    scene.apply(spared.map(|(hog, key, value)| {
        let mut pod = scene.place(hog).pod();
        pod["metadata"]["annotations"] = json!({key: value});
        pod
    }));
    scene.start([glutton("glutton"), hoarder("hoarder")]);
    // The policy enforces, but names no plugin yet.
    scene.policy(json!({"mode": "Enforce"}));
    assert_mentions(&await_reason(scene, "glutton"), &["rss-overuse", "request of 10Mi"]);
    assert_mentions(&await_reason(scene, "hoarder"), &["disk-overuse", "allowance is 20Mi"]);
    let counted = |metric, source| scene.agent().metric(metric, &[("source", source)]);
    let both = |metric| ["rss-overuse", "disk-overuse"].map(|source| counted(metric, source));
    assert_eq!(both("bailiff_dryrun_victims_total"), [1.0, 1.0]);
    until("all five run", || scene.untouched_pods().len() == 5);

    scene.policy(json!({"mode": "Enforce", "plugins": {"rss-overuse": {}, "disk-overuse": {}}}));
    scene.await_marks(&["BailiffPluginPressure"]);
    assert_eq!(scene.untouched_pods().len(), 5);
    scene.await_gone("glutton");
    scene.await_gone("hoarder");
    assert_eq!(both("bailiff_victims_total"), [1.0, 1.0]);
    assert_eq!(scene.untouched_pods(), ["allowed-disk", "allowed-rss", "mistyped"]);
}

fn each_side_survives_the_others_restart(scene: &Scene) {
    let process = || on_node(&scene.node, "pgrep --full '^python3 /plugin/disk_overuse'").output();
    let first = process().unwrap();
    scene.agent().replace();
    await_health(scene, DISK, "Healthy");
    assert_eq!(process(), Ok(first.clone()));

    let registrations = || {
        let labels = [("plugin", "disk-overuse"), ("reason", "ok")];
        scene.agent().metric("bailiff_plugin_validations_total", &labels)
    };
    let before = registrations();
    on_node(&scene.node, &format!("kill -KILL {first}")).succeeds();
    until("the new process has registered", || registrations() > before);
    scene.launch([hoarder("second")]);
    scene.await_event("Pod/second", "Evicted");
}

/// An `rss-overuse` that listens in the folder `name` and reads its token from `volume`.
fn impostor(name: &str, mut volume: Value) -> Hog {
    let mut pod = rss_overuse(name);
    volume["name"] = "token".into();
    pod.spec["volumes"].as_array_mut().unwrap().push(volume);
    let container = &mut pod.spec["containers"][0];
    container["volumeMounts"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "token", "mountPath": "/token"}));
    container["env"] = json!([
        {"name": "BAILIFF_PLUGIN_DIR", "value": format!("/var/lib/bailiff/plugins/{name}")},
        {"name": "BAILIFF_PLUGIN_TOKEN_FILE", "value": "/token/token"},
    ]);
    pod
}

fn a_service_account_needs_the_audience_and_the_right(scene: &Scene) {
    let token = |audience| json!({"projected": {"sources": [{"serviceAccountToken": {"audience": audience, "path": "token"}}]}});
    let cases = [
        ("no-token", json!({"emptyDir": {}}), "get_token_failed", "GetToken failed"),
        ("api-token", token(""), "authenticate_failed", "not a valid token for the audience"),
        ("no-right", token("plugins.bailiff.dev"), "no_permission", "default may not register"),
    ];
    scene.start(cases.iter().map(|(name, volume, ..)| impostor(name, volume.clone())));
    for (name, _, reason, cause) in cases {
        let refused = await_health(scene, &format!("host/{name}/rss-overuse.sock"), "Refused");
        assert_mentions(refused["problem"].as_str().unwrap(), &[cause]);
        assert!(refusals(scene, reason) > 0.0, "{reason}");
    }
    await_health(scene, RSS, "Healthy");
    let log =
        system("logs --selector app.kubernetes.io/component=agent --container agent --tail -1");
    assert!(log.contains("may not register") && !log.contains("eyJ"), "a token is in the log");
    scene.kubectl("delete pods no-token api-token no-right --wait=false").succeeds();
}

fn basic_tokens_come_from_a_secret(scene: &Scene) {
    // The base64 of rss-overuse:sesame.
    let token = "--from-literal=token=Basic cnNzLW92ZXJ1c2U6c2VzYW1l";
    let secret = || kubectl(&format!("--namespace {SYSTEM_NAMESPACE} create secret generic"));
    scene.afterwards(kubectl(&format!(
        "-n {SYSTEM_NAMESPACE} delete secrets bailiff-plugin-users rss-token"
    )));
    secret().arg("bailiff-plugin-users").arg("--from-literal=rss-overuse=sesame").succeeds();
    secret().arg("rss-token").arg(token).succeeds();
    let sidecar = json!({"enabled": true, "runAs": "sidecar", "tokenSecret": "rss-token"});
    install(
        &json!({"interval": "1s", "auth": "basic", "run": {"rss-overuse": sidecar, "cpu-pressure": sidecar}}),
    );

    await_health(scene, RSS, "Healthy");
    let refused = await_health(scene, "sidecars/cpu-pressure/cpu-pressure.sock", "Refused");
    assert_eq!(
        refused["problem"],
        "no permission: user rss-overuse may not register as cpu-pressure"
    );
    let reviews = format!(
        "auth can-i create tokenreviews --as system:serviceaccount:{SYSTEM_NAMESPACE}:bailiff-agent"
    );
    assert_mentions(&kubectl(&reviews).fails(), &["no"]);
}
