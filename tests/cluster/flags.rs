//! kubectl's global flags.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{
    Scene, assert_mentions, bailiff, cordoned, eventually, hand_back, kubectl, lab_file, until,
};

fn lab_config() -> Value {
    kubectl("config view --raw --output json").json()
}

fn save(scene: &Scene, name: &str, content: &Value) -> String {
    let path = lab_file(&format!("{}.{name}", scene.namespace));
    fs::write(&path, content.to_string()).unwrap();
    path.display().to_string()
}

/// Runs a command with the flags before it and after it, and returns what it printed the second time.
#[track_caller]
fn on_both_sides(flags: &str, command: &str, code: i32) -> String {
    bailiff(&format!("{flags} {command}")).exits(code);
    bailiff(&format!("{command} {flags}")).exits(code)
}

#[test]
fn every_flag_that_kubectl_lists_is_accepted_with_its_default() {
    let scene = Scene::on_one_node("flags-all");
    let options = kubectl("options").succeeds();
    let listed = options.lines().filter_map(|line| line.strip_prefix("    -")?.strip_suffix(':'));
    let flags = Vec::from_iter(listed.map(|line| {
        let (_, flag) = line.split_once('-').unwrap();
        format!("--{}", flag.trim_start_matches('-').replace(['\'', '[', ']'], ""))
    }));
    assert!(flags.len() >= 28, "{flags:?}");
    // kubectl's default for the groups is no flag at all.
    let flags = flags.join(" ").replace("--as-group= ", "");
    let command = format!(
        "drain {} --ignore-daemonsets --force --delete-emptydir-data --dry-run",
        scene.node
    );
    for flags in [&flags, "-v 6 -v=4 -v2 -n default --request-timeout 30"] {
        // An earlier test's pods may still be leaving.
        until("the flags change nothing", || {
            on_both_sides(flags, &command, 0) == bailiff(&command).exits(0)
        });
    }
}

#[test]
fn the_server_sees_the_identity_that_the_flags_name() {
    let scene = Scene::on_one_node("flags-identity");
    hand_back(&scene, scene.nodes());
    let cordon = format!("cordon {}", scene.node);
    scene.kubectl("create serviceaccount robot").succeeds();
    let robot = format!("system:serviceaccount:{}:robot", scene.namespace);
    let token = scene.kubectl("create token robot").succeeds();
    let mut config = lab_config();
    config["users"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "robot", "user": {"token": token}}));
    let file = save(&scene, "conf", &config);
    for (flags, seen) in [
        ("--as ann".into(), "User \"ann\""),
        ("--as ann --as=bob".into(), "User \"bob\""),
        (format!("--token {token}"), &robot),
        (format!("--kubeconfig {file} --user robot"), &robot),
        (format!("--token {token} --as ann"), "cannot impersonate"),
        ("--token wrong".into(), "Unauthorized"),
        ("--username ann --password wrong".into(), "system:anonymous"),
        ("--as-group system:masters".into(), "need --as"),
        ("--user nobody".into(), "no user \"nobody\""),
        ("--client-certificate /dev/null/crt --client-key /dev/null/key".into(), "certificate"),
    ] {
        assert_mentions(&on_both_sides(&flags, &cordon, 1), &[seen]);
    }
    assert!(!cordoned(&scene.node));

    let as_master =
        format!("--as-group system:masters --as-uid 7 {cordon} --as ann --as-group ops");
    bailiff(&as_master).exits(0);
    assert!(cordoned(&scene.node));
    bailiff(&format!("--as ann uncordon {} --as-group system:masters", scene.node)).exits(0);
    until("the node is open", || !cordoned(&scene.node));
}

#[test]
fn the_flags_choose_the_server_and_how_it_is_checked() {
    let scene = Scene::on_one_node("flags-server");
    let command = format!("cordon {} --dry-run=client", scene.node);
    let never_answers = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("http://{}", never_answers.local_addr().unwrap());
    let mut config = lab_config();
    let lab = config["clusters"][0]["cluster"].clone();
    let [server, authority] =
        ["server", "certificate-authority"].map(|key| lab[key].as_str().unwrap());
    let token = config["users"][0]["user"]["token"].as_str().unwrap().to_owned();
    let bare = format!("--kubeconfig /dev/null -s {server} --token {token}");
    config["current-context"] = "silent".into();
    config["clusters"] =
        json!([{"name": "lab", "cluster": lab}, {"name": "silent", "cluster": {"server": silent}}]);
    let context = json!({"name": "silent", "context": {"cluster": "silent", "user": "admin"}});
    config["contexts"].as_array_mut().unwrap().push(context);
    let file = format!("--kubeconfig {}", save(&scene, "conf", &config));
    let kuberc = save(&scene, "kuberc", &json!({"defaults": [{"command": "cordon"}]}));

    for flags in [
        format!("{file} --context lab"),
        format!("{file} --cluster lab"),
        format!("{bare} --certificate-authority {authority}"),
        format!("{bare} --insecure-skip-tls-verify"),
        "--match-server-version --warnings-as-errors --kuberc /dev/null".into(),
    ] {
        assert_mentions(&on_both_sides(&flags, &command, 0), &["cordoned"]);
    }
    for (flags, complaint) in [
        (format!("{file} --request-timeout 200ms"), "did not answer within 200ms"),
        (format!("--server {silent} --request-timeout=1"), "did not answer within 1s"),
        (
            format!("{bare} --insecure-skip-tls-verify --insecure-skip-tls-verify=false"),
            "certificate",
        ),
        ("--tls-server-name other.test".into(), "certificate"),
        ("--context gone".into(), "no context \"gone\""),
        (format!("--kuberc {kuberc}"), "defaults for cordon"),
    ] {
        assert_mentions(&on_both_sides(&flags, &command, 1), &[complaint]);
    }
}

#[test]
fn a_warning_fails_the_command_only_when_asked() {
    let scene = Scene::on_one_node("flags-warning");
    let name = &scene.namespace;
    let admission = |kind: &str, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let rule = json!({"apiGroups": ["bailiff.dev"], "apiVersions": ["*"], "operations": ["*"], "resources": ["nodemaintenances"]});
    let check = json!({"expression": format!("request.userInfo.username != '{name}'"), "message": "not on a Friday"});
    scene.apply([
        admission(
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}),
        ),
        admission(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": name, "validationActions": ["Warn"]}),
        ),
    ]);
    let cordon =
        format!("--as {name} --as-group system:masters cordon {} --dry-run=server", scene.node);
    let said = eventually("the server warns", || {
        bailiff(&format!("--warnings-as-errors {cordon}")).output().err()
    });
    assert_mentions(&said, &["not on a Friday", "has sent a warning"]);
    bailiff(&format!("--warnings-as-errors {cordon} --warnings-as-errors=false")).exits(0);
}
