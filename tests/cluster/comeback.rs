//! What follows a kill: the node takes pods again, and a leak that returns is slowed down.

use serde_json::json;

use crate::memory::kill_at_300_mib;
use crate::support::{Hog, Scene, assert_mentions, eventually, kubectl, until};

#[test]
fn the_taint_is_lifted_once_the_leak_has_gone_and_the_condition_stays() {
    let scene = Scene::on_one_node("lifted");
    let mut spec = kill_at_300_mib();
    // Longer than any wait of a test, so the taint cannot simply have run out.
    spec["transitionPeriod"] = "5m".into();
    scene.policy(spec);
    let shorten = kubectl(&format!("patch evictionpolicy {} --type merge -p", scene.namespace));
    scene.afterwards(shorten.arg(r#"{"spec": {"transitionPeriod": "1s"}}"#));

    scene.launch([Hog::new("leak", "-f 1300 mem 100000 150")]);
    scene.await_marks(&["bailiff.dev/memory-pressure:NoSchedule", "BailiffMemoryPressure"]);
    scene.await_gone("leak");
    scene.await_marks(&["BailiffMemoryPressure"]);

    let here = json!({"kubernetes.io/hostname": scene.node});
    scene.apply([Hog::new("healthy", "idle").with("nodeSelector", here).pod()]);
    until("the scheduler has placed a pod", || scene.untouched_pods() == ["healthy"]);
    assert_eq!(scene.marks(), ["BailiffMemoryPressure"]);
}

#[test]
fn a_pinned_leak_that_keeps_coming_back_is_restarted_in_place_and_named_once() {
    let scene = Scene::on_one_node("loop");
    scene.policy(kill_at_300_mib());
    scene.start([Hog::ballast(1320)]);
    scene.apply([scene.place(Hog::new("pinned", "mem 100000 250")).deployment(1)]);

    let kept = eventually("a pod is restarted", || {
        let killed = scene.pods_with_event("Killed");
        assert!(killed.len() <= 2, "the second replacement was removed too: {killed:?}");
        scene.pods_with_event("Restarted").pop()
    });
    until("it has been restarted twice", || {
        let pod = scene.get(&format!("pods/{kept}")).expect("the pod stays");
        pod["status"]["containerStatuses"][0]["restartCount"].as_u64() >= Some(2)
    });

    assert_eq!(scene.pods_with_event("Killed").len(), 2);
    assert_eq!(scene.pods_with_event("Restarted"), [kept]);
    let node = format!("Node/{}", scene.node);
    assert_mentions(&scene.await_event(&node, "EvictionLoop"), &["pinned"]);
    assert_eq!(scene.events(&node, "EvictionLoop").len(), 1);
    assert!(scene.untouched_pods().contains(&"ballast".into()));
}
