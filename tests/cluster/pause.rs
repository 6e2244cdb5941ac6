//! The stop button.

use crate::memory::kill_at_300_mib;
use crate::support::{Hog, Scene, assert_mentions, bailiff, items, until};

const TAINT: &str = "bailiff.dev/memory-pressure:NoSchedule";

#[test]
fn a_pause_lifts_taints_and_binds_new_agents_until_it_is_resumed() {
    let scene = Scene::on_whole_cluster("pause");
    scene.policy(kill_at_300_mib());
    // Pressure with nobody to take: the node's only pod is one that is never a victim.
    scene.admit_critical_pods();
    let critical = Hog::new("critical", "mem 1780 0");
    scene.start([critical.with("priorityClassName", "system-cluster-critical")]);
    scene.await_marks(&[TAINT, "BailiffMemoryPressure"]);
    assert_mentions(&scene.await_event(&format!("Node/{}", scene.node), "NoVictim"), &["critical"]);
    let status = bailiff("status").succeeds();
    assert_mentions(&status, &[&scene.namespace, "Enforce"]);
    assert_mentions(&status, &scene.nodes().iter().map(String::as_str).collect::<Vec<_>>());

    scene.afterwards(bailiff("resume"));
    let paused = bailiff("pause --reason").arg("under investigation").succeeds();
    assert_mentions(&paused, &[&format!("{0} of {0}", scene.nodes().len())]);
    until("the taint is lifted", || !scene.marks().iter().any(|mark| mark == TAINT));
    assert_mentions(&bailiff("status").succeeds().to_lowercase(), &["paused"]);

    scene.agent().replace();
    scene.kubectl("delete pod critical").succeeds();
    scene.await_marks(&[]);
    assert_eq!(items(&scene.agent().explain()["pausedBy"]).len(), 1);
    scene.start([Hog::new("leak", "mem 1780 0")]);
    scene.await_event("Pod/leak", "WouldEvict");
    assert_eq!(scene.untouched_pods(), ["leak"]);
    scene.await_marks(&["BailiffMemoryPressure"]);

    bailiff("resume").succeeds();
    scene.await_event("Pod/leak", "Killed");
    scene.await_gone("leak");
}
