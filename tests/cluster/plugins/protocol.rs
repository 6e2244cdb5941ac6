//! Third parties' plugins against the default install.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use super::*;
use crate::memory::kill_at_300_mib;
use crate::support::{MIB, assert_mentions, bailiff, budget, until};

/// What the API server sends when asked for protobuf, which `kubectl get` cannot ask for.
fn as_protobuf(path: &str) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let socket = directory.path().join("api");
    let mut proxy = Command::new("kubectl");
    let mut proxy =
        proxy.args(["proxy", "--unix-socket"]).arg(&socket).stdout(Stdio::null()).spawn().unwrap();
    let mut stream = eventually("the proxy listens", || UnixStream::connect(&socket).ok());
    let accept = "Accept: application/vnd.kubernetes.protobuf";
    let mut reply = Vec::new();
    let exchanged = write!(stream, "GET {path} HTTP/1.0\r\nHost: localhost\r\n{accept}\r\n\r\n")
        .and_then(|()| stream.read_to_end(&mut reply));
    proxy.kill().and(proxy.wait()).and(exchanged).unwrap();
    reply
}

#[test]
fn a_plugin_of_katalysts_first_release_taints_and_evicts() {
    let scene = Scene::on_one_node("oldest");
    scene.policy(json!({"mode": "Enforce", "plugins": {"oldest": {"showReasonToOwners": true}}}));
    scene.apply([budget("guard", "culprit")]);
    scene.start([scripted("oldest"), Hog::new("culprit", "idle"), Hog::new("bystander", "idle")]);

    // It asks for NoExecute, to which the policy has not consented.
    scene.await_marks(&["bailiff.dev/plugin-Load:NoSchedule"]);
    scene.await_event("Pod/culprit", "EvictionBlocked");
    let calls =
        || scene.agent().metric("bailiff_plugin_calls_total", &[("method", "GetTopEvictionPods")]);
    until("the plugin has cooled down", || calls() >= 2.0);
    let explained = bailiff(&format!("explain {}", scene.node)).succeeds();
    println!("{explained}");
    assert_mentions(&explained, &["host/oldest.sock", "Healthy", "allowNoExecute", "load is 2"]);

    scene.kubectl("delete poddisruptionbudget guard").succeeds();
    let event = scene.await_event("Pod/culprit", "Evicted");
    assert_mentions(
        &event,
        &["1s of grace", "plugin oldest says: load is 2, against a threshold of 1"],
    );
    scene.await_marks(&[]);
    assert_eq!(scene.untouched_pods(), ["bystander", "oldest"]);
    let requests = [("source", "oldest"), ("effect", "NoSchedule")];
    assert_eq!(scene.agent().metric("bailiff_condition_requests_total", &requests), 1.0);
}

#[test]
fn a_plugin_gets_whole_pods_their_usage_and_their_records() {
    let scene = Scene::on_one_node("witness");
    scene.policy(json!({"mode": "Enforce", "plugins": {"rss-overuse": {}}}));
    let mut large =
        Hog::new("large", "mem 30 0").with("resources", json!({"requests": {"memory": "99Mi"}}));
    large.spec["containers"][0]["env"] = json!([{"name": "PADDING", "value": "é".repeat(10_000)}]);
    scene.apply([budget("guard", "large"), scene.place(glutton("web")).deployment(1)]);
    scene.start([large, scripted("witness"), rss_overuse("rss-overuse")]);

    let last_seen = |prefix: &str| {
        // The runtime stores the large pod as six lines, and each of them counts.
        let log = scene.kubectl("logs witness --tail 30").succeeds();
        let seen = log.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        seen.into_iter().find(|pod| pod["name"].as_str().unwrap().starts_with(prefix))
    };
    let path = format!("/api/v1/namespaces/{}/pods/large", scene.namespace);
    let seen = eventually("the plugin has the bytes that the API server has", || {
        let seen = last_seen("large").filter(|seen| seen["budget"] == json!([true, 1, 0]))?;
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        // With the field and length that lead them in the envelope, so that a part would not do.
        let (bytes, mut lead) = (seen["bytes"].as_str()?, vec![0x12]);
        prost::encode_length_delimiter(bytes.len() / 2, &mut lead).unwrap();
        hex(&as_protobuf(&path)).contains(&(hex(&lead) + bytes)).then_some(seen.clone())
    });
    assert!(seen["bytes"].as_str().unwrap().len() > 2 * 20_000);
    assert_eq!(seen["request"], "99Mi");
    assert!((30.0..33.0).contains(&(seen["rss"].as_f64().unwrap() / MIB)), "{}", seen["rss"]);
    assert_mentions(&seen["signals"].to_string(), &["memory.available", "nodefs.inodesFree"]);
    assert_eq!(seen["evictions"], 0);
    until("a replacement's record shows the eviction", || {
        last_seen("web")
            .is_some_and(|web| web["evictions"].as_u64() >= Some(1) && web["budget"][0] == false)
    });
}

#[test]
fn a_hung_plugin_stops_neither_a_kill_nor_another_plugin() {
    let scene = Scene::on_one_node("hung");
    let mut policy = kill_at_300_mib();
    policy["plugins"] = json!({"hung": {}, "rss-overuse": {}});
    scene.policy(policy);
    scene.start([scripted("hung"), rss_overuse("rss-overuse"), Hog::ballast(600)]);
    await_health(&scene, "host/hung.sock", "Starting");
    await_health(&scene, "host/rss-overuse.sock", "Healthy");
    let before = scene.kernel_oom_kills();

    scene.launch([Hog::new("leak", "mem 100000 500")]);
    scene.await_event("Pod/leak", "Killed");
    scene.launch([glutton("glutton")]);
    let for_owner = scene.await_event("Pod/glutton", "Evicted");
    assert!(for_owner.contains("rss-overuse") && !for_owner.contains("10Mi"), "{for_owner}");
    assert_mentions(
        &scene.await_event(&format!("Node/{}", scene.node), "Evicted"),
        &["rss-overuse", "request of 10Mi"],
    );

    let hung = await_health(&scene, "host/hung.sock", "Failing");
    assert_eq!(hung["problem"], "GetEvictPods: no answer within 10s");
    assert_mentions(
        &bailiff("status").output().unwrap_or_else(|partial| partial),
        &["plugin hung failing"],
    );
    assert_eq!(scene.kernel_oom_kills(), before);
    assert_eq!(scene.untouched_pods(), ["ballast", "hung", "rss-overuse"]);
}
