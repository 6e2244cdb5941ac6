//! The recording of a node, and its replay.

use serde_json::{Value, json};

use crate::memory::kill_at_300_mib;
use crate::support::{BAILIFF, Hog, Scene, assert_mentions, bailiff, items, program, until};

/// Leaves the recording in `target/recordings`, from where it can join `tests/fixtures/recordings`.
fn save(scene: &Scene, name: &str) -> String {
    let file = format!("target/recordings/{name}.recording");
    let script = format!("mkdir -p target/recordings; {BAILIFF} recording {} > {file}", scene.node);
    assert_mentions(&program("sh", "-ec").arg(&script).exits(0), &["the recording of"]);
    file
}

fn replay(scene: &Scene, source: &str, spec: Value) -> Value {
    let policy = scene.policy_manifest(spec).to_string();
    println!(
        "{}",
        bailiff(&format!("replay --policy - {source}")).input(policy.clone()).succeeds()
    );
    bailiff(&format!("replay --policy - -o json {source}")).input(policy).json()["nodes"][0].take()
}

fn names(taken: &Value) -> Vec<&str> {
    items(taken).iter().map(|it| it["pod"]["name"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_exact(replay: &Value, victims: &[&str]) {
    assert_eq!(names(&replay["inForce"]), victims);
    assert_eq!((&replay["replayed"], &replay["warnings"]), (&replay["inForce"], &json!([])));
    assert_eq!(
        (&replay["repeatsTheAgent"], &replay["firstDifference"]),
        (&json!(true), &Value::Null)
    );
}

/// For the tests of other topics, each of which is a real incident. Gives what was done to which pod.
pub fn assert_replay_repeats_the_agent(scene: &Scene, name: &str) -> Vec<String> {
    let replay =
        bailiff(&format!("replay -o json --recording {}", save(scene, name))).json()["nodes"][0]
            .take();
    assert_exact(&replay, &names(&replay["inForce"]));
    let words = |it: &Value| {
        format!("{} {}", it["kind"].as_str().unwrap(), it["pod"]["name"].as_str().unwrap())
    };
    items(&replay["replayed"]).iter().map(words).collect()
}

#[test]
fn a_kill_replays_exactly_after_a_crash_and_an_upgrade_and_no_secret_is_recorded() {
    let scene = Scene::on_one_node("replay");
    let mut policy = kill_at_300_mib();
    policy["protect"] = json!({"annotationKeys": ["example.com/keep"]});
    scene.policy(policy.clone());
    let mut shy = scene.place(Hog::script("shy", "exec hog mem 100 0 # hush-argument")).pod();
    shy["metadata"]["annotations"] =
        json!({"example.com/keep": "hush-value", "example.com/hush-key": "x"});
    shy["spec"]["containers"][0]["env"] = json!([{"name": "HUSH_NAME", "value": "hush-env"}]);
    scene.apply([shy]);
    scene.start([Hog::ballast(900)]);
    until("the policy protects the pod", || {
        let is_protected =
            |pod: &Value| pod["name"] == "shy" && pod["why"].to_string().contains("annotationKeys");
        items(&scene.agent().explain()["pods"]).iter().any(is_protected)
    });
    scene.launch([Hog::new("leak", "mem 100000 60")]);
    scene.assert_kills_only("leak", &["ballast", "shy"]);
    scene.await_gone("leak");
    scene.kill_agent();
    let old = scene.agent();
    old.clone().replace();
    until("another agent runs", || scene.agent().pod != old.pod);

    let file = save(&scene, "kill");
    let from_file = format!("--recording {file}");
    assert_exact(&replay(&scene, &from_file, policy.clone()), &["leak"]);
    assert_exact(&replay(&scene, &scene.node, policy), &["leak"]);
    let entries = bailiff(&format!("recording --file {file} -o json")).json().to_string();
    assert!(entries.contains("\"shy\"") && !entries.to_lowercase().contains("hush"));

    let soft = json!({"soft": {"threshold": "750Mi", "for": "1s"}, "hard": {"threshold": "300Mi"}});
    let earlier = replay(
        &scene,
        &from_file,
        json!({"mode": "Enforce", "signals": {"memory.available": soft}}),
    );
    let (real, tried) = (&earlier["inForce"][0], &earlier["replayed"][0]);
    assert_eq!((names(&earlier["replayed"]), &tried["kind"]), (vec!["leak"], &json!("Evict")));
    assert!(tried["time"].as_str() < real["time"].as_str() && tried["estimate"] == true);

    let drawn = bailiff(&format!("explain {} --since 1h", scene.node)).exits(0);
    assert_mentions(&drawn, &["hard 300Mi", "▲", "/leak grew from", "Kill (hard)"]);
    let timeline = bailiff(&format!("explain --recording {file} -o json")).json();
    let tightest = &timeline["signals"][0];
    let least = items(&tightest["available"]).iter().filter_map(Value::as_u64).min().unwrap();
    assert!(tightest["signal"] == "allocatableMemory.available" && least < 300 << 20);

    let told = bailiff(&format!("replay {} nowhere", scene.node)).exits(0);
    assert_mentions(&told, &["does exactly the same", "Left out nowhere: it has no agent"]);
}

#[test]
fn a_dry_run_at_a_limit_and_an_eviction_for_disk_replay_exactly() {
    let scene = Scene::on_one_node("replay-disk");
    let nodefs = json!({"soft": {"threshold": "900Mi", "for": "2s"}, "hard": {"enabled": false}});
    let policy = json!({"mode": "Enforce", "signals": {"nodefs.available": nodefs}});
    scene.policy(policy.clone());
    scene.launch([Hog::new("near", "-d 8 -t 2 mem 120 4").limited_to("128Mi")]);
    scene.await_event("Pod/near", "WouldEvict");
    let mib = scene.free_disk_mib() - 500;
    scene.launch([Hog::new("writer", &format!("disk {mib} 80 /scratch/data"))]);
    scene.await_gone("writer");
    let replay = replay(&scene, &format!("--recording {}", save(&scene, "limit-and-disk")), policy);
    assert_exact(&replay, &["near", "writer"]);
}
