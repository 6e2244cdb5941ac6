//! One rule at a time. Times are hours, and amounts are MiB.

use std::ops::Range;

use super::cluster::{Node, leaks, moment, replica};
use crate::api::Signal;
use crate::decide::tuning::{MAX_LIVES, MAX_LIVES_OF_A_KIND};
use crate::model::LeakVerdict::{Leaking, TooEarlyToTell};
use crate::model::{Ceiling, Container, ContainerUsage, LeakResource, LeakVerdict, Pod};

const MIB: f64 = 1024.0 * 1024.0;
const LARGE_NODE: f64 = 100_000.0;

fn limited(name: &str) -> Pod {
    replica("web", name, Signal::Memory, Some(1000 << 20))
}

/// A node that has been watched for two days, up to hour 0.
fn old_node(room: f64) -> Node {
    let mut node = Node::default();
    node.change(-48.0, |_| ());
    node.read(Signal::Memory, -48.0, room * MIB, &[]);
    node
}

fn node_with(pod: Pod, hours: f64) -> Node {
    let mut node = old_node(LARGE_NODE);
    node.add(pod, hours);
    node
}

fn times(span: Range<f64>) -> impl Iterator<Item = f64> {
    (1..=200).map(move |step| span.start + (span.end - span.start) * f64::from(step) / 200.0)
}

/// `held` is told the hours since the start of the span.
fn play(node: &mut Node, name: &str, span: Range<f64>, held: impl Fn(f64) -> f64) {
    for time in times(span.clone()) {
        node.read(Signal::Memory, time, LARGE_NODE * MIB, &[(name, held(time - span.start) * MIB)]);
    }
}

fn verdicts<const N: usize>(nodes: [&Node; N], hours: f64) -> Vec<LeakVerdict> {
    leaks(nodes, hours).iter().map(|leak| leak.verdict).collect()
}

/// It reaches a limit of 1000 after 80 hours.
fn leak(hours: f64) -> f64 {
    200.0 + 10.0 * hours
}

#[test]
fn a_leak_is_too_early_to_tell_at_first_and_then_named_with_its_rate_and_time() {
    let mut node = node_with(limited("web-0"), 0.0);
    play(&mut node, "web-0", 0.0..12.0, leak);
    assert_eq!(verdicts([&node], 12.0), [TooEarlyToTell]);
    play(&mut node, "web-0", 12.0..30.0, |hours| leak(12.0 + hours));
    let [found] = &leaks([&node], 30.0)[..] else { panic!() };
    assert_eq!((found.verdict, found.forecast.reaches), (Leaking, Ceiling::Limit));
    assert!((found.per_day as f64 / MIB - 240.0).abs() < 10.0, "{found:?}");
    assert_eq!(found.forecast.range(), "38h to 3d");
    let told = "web-0 on node has grown for 29h. It has reached 500Mi, and its limit is 1000Mi.";
    assert_eq!(found.reason, told);
}

#[test]
fn healthy_shapes_are_never_named() {
    type Shape = fn(f64) -> f64;
    let shapes: [(_, Shape); 5] = [
        ("a cache", |hours| 800.0 - 600.0 * (-hours / 10.0).exp()),
        ("a warm-up", |hours| 200.0 + 200.0 * hours.min(3.0)),
        ("steps", |hours| 200.0 + 250.0 * (hours / 35.0).floor()),
        ("a sawtooth", |hours| 200.0 + 600.0 * (hours / 3.0).fract()),
        ("a daily peak", |hours| 300.0 - 100.0 * (hours / 24.0 * std::f64::consts::TAU).cos()),
    ];
    for (name, shape) in shapes {
        let mut node = node_with(limited("web-0"), 0.0);
        for start in (0..96).map(f64::from) {
            play(&mut node, "web-0", start..start + 1.0, |hours| shape(start + hours));
            assert!(!verdicts([&node], start + 1.0).contains(&Leaking), "{name} at {start}");
        }
    }
}

#[test]
fn a_rise_that_has_stopped_is_no_longer_listed() {
    let mut node = node_with(limited("web-0"), 0.0);
    play(&mut node, "web-0", 0.0..32.0, leak);
    assert_eq!(verdicts([&node], 32.0), [Leaking]);
    play(&mut node, "web-0", 32.0..36.0, |_| leak(32.0));
    assert_eq!(verdicts([&node], 36.0), []);
}

#[test]
fn a_replica_that_settled_on_another_node_excuses_growth_up_to_its_level() {
    let (mut elder, mut node) =
        (node_with(limited("web-0"), 0.0), node_with(limited("web-1"), 0.0));
    play(&mut elder, "web-0", 0.0..30.0, |_| 600.0);
    play(&mut node, "web-1", 0.0..30.0, leak);
    assert_eq!(verdicts([&node], 30.0), [Leaking]);
    assert_eq!(verdicts([&node, &elder], 30.0), [TooEarlyToTell]);
    elder.remove("web-0", 30.0);
    assert!(leaks([&node, &elder], 30.0)[0].reason.ends_with("640Mi is normal for this workload."));
    play(&mut node, "web-1", 30.0..50.0, |hours| leak(30.0 + hours));
    assert_eq!(verdicts([&node, &elder], 50.0), [Leaking]);
}

#[test]
fn short_lives_add_up_and_a_restart_does_not_end_the_verdict() {
    let mut node = node_with(limited("web-0"), 0.0);
    play(&mut node, "web-0", 0.0..14.0, leak);
    assert_eq!(verdicts([&node], 14.0), [TooEarlyToTell]);
    node.restart("web-0", 14.0);
    play(&mut node, "web-0", 14.0..28.0, leak);
    assert_eq!(verdicts([&node], 28.0), [Leaking]);
    node.restart("web-0", 28.0);
    play(&mut node, "web-0", 28.0..29.0, |_| 200.0);
    assert!(leaks([&node], 29.0)[0].reason.contains("across 2 restarts"));
    assert_eq!(verdicts([&node], 29.0), [Leaking]);
    play(&mut node, "web-0", 29.0..36.0, |_| 200.0);
    assert_eq!(verdicts([&node], 36.0), []);
}

#[test]
fn a_victims_growth_counts_for_its_replacement_unless_that_is_mended() {
    let mut first = node_with(limited("web-0"), 0.0);
    play(&mut first, "web-0", 0.0..60.0, leak);
    first.history.note_kill(&"web-0".into(), moment(60.0));
    first.remove("web-0", 60.0);
    let mut next = [(); 2].map(|()| node_with(limited("web-1"), 60.0));
    play(&mut next[0], "web-1", 60.0..66.0, leak);
    play(&mut next[1], "web-1", 60.0..66.0, |_| 200.0);
    assert_eq!(verdicts([&next[0]], 66.0), [TooEarlyToTell]);
    assert_eq!(verdicts([&first, &next[0]], 66.0), [Leaking]);
    assert_eq!(verdicts([&first, &next[1]], 66.0), []);
}

#[test]
fn a_fast_leak_is_named_when_it_runs_out_for_the_second_time() {
    let mut node = node_with(limited("web-0"), 0.0);
    for (start, expected) in [(0.0, TooEarlyToTell), (0.25, Leaking)] {
        play(&mut node, "web-0", start..start + 0.2, |hours| 200.0 + 4000.0 * hours);
        // The kubelet backs off.
        play(&mut node, "web-0", start + 0.2..start + 0.25, |_| 0.2);
        assert_eq!(verdicts([&node], start + 0.25), [expected]);
        node.restart("web-0", start + 0.25);
    }
}

#[test]
fn replicas_fill_a_node_together_and_a_bystander_is_not_named_for_it() {
    let mut node = old_node(3000.0);
    for (workload, name) in [("web", "web-0"), ("web", "web-1"), ("kv", "kv-0")] {
        node.add(replica(workload, name, Signal::Memory, None), 0.0);
    }
    let mut until = |span: Range<f64>| {
        for time in times(span.clone()) {
            let (web, kv) = (leak(time) * MIB, (400.0 + time / 2.0) * MIB);
            let held = [("web-0", web), ("web-1", web), ("kv-0", kv)];
            node.read(Signal::Memory, time, 3000.0 * MIB, &held);
        }
        leaks([&node], span.end).into_iter().filter(|it| it.verdict == Leaking).collect::<Vec<_>>()
    };
    let [found] = &until(0.0..45.0)[..] else { panic!() };
    assert_eq!((found.replicas, found.forecast.reaches), (2, Ceiling::Node));
    let full_in = (2200.0 / 20.5 - 45.0) as u64 * 3600;
    assert!((found.forecast.earliest_seconds..found.forecast.latest_seconds).contains(&full_in));
    assert_eq!(Vec::from_iter(until(45.0..107.0).iter().map(|it| &it.workload.name)), ["web"]);
}

#[test]
fn tasks_files_and_bytes_on_disk_leak_too() {
    for (signal, resource, scale) in [
        (Signal::Pids, LeakResource::Pid, 10.0),
        (Signal::NodefsInodes, LeakResource::Inodes, 100.0),
        (Signal::NodefsBytes, LeakResource::Disk, MIB),
    ] {
        let mut node = node_with(replica("web", "web-0", signal, None), 0.0);
        for time in times(0.0..35.0) {
            node.read(signal, time, 1000.0 * scale, &[("web-0", leak(time) * scale)]);
        }
        let [found] = &leaks([&node], 35.0)[..] else { panic!("{signal}") };
        assert_eq!((found.verdict, found.resource), (Leaking, resource));
    }
}

#[test]
fn a_sidecar_is_held_against_its_own_limit() {
    let mut pod = replica("web", "web-0", Signal::Memory, Some(20_000 << 20));
    let memory_limit = Some(1000 << 20);
    pod.containers.push(Container { name: "proxy".into(), memory_limit, ..Container::default() });
    let mut node = node_with(pod, 0.0);
    for time in times(0.0..30.0) {
        let held = [("web-0", (9000.0 + leak(time)) * MIB)];
        let mut snapshot = Node::snapshot(Signal::Memory, time, LARGE_NODE * MIB, &held);
        let each = [("main", 9000.0), ("proxy", leak(time))]
            .map(|(name, mib)| ContainerUsage { name: name.into(), memory: (mib * MIB) as u64 });
        snapshot.containers.insert("web-0".into(), each.into());
        node.history.record(&snapshot, &node.pods);
    }
    let [found] = &leaks([&node], 30.0)[..] else { panic!() };
    assert_eq!((found.verdict, found.container.as_deref()), (Leaking, Some("proxy")));
    node.restart("web-0", 30.0);
    assert_eq!(verdicts([&node], 30.1), [Leaking]);
}

#[test]
fn a_pod_that_doubles_over_days_is_named_however_much_room_it_has() {
    let mut node = node_with(replica("web", "web-0", Signal::Memory, None), 0.0);
    play(&mut node, "web-0", 0.0..72.0, leak);
    assert_eq!(verdicts([&node], 72.0), [TooEarlyToTell]);
    play(&mut node, "web-0", 72.0..144.0, |hours| leak(72.0 + hours));
    assert_eq!(verdicts([&node], 144.0), [Leaking]);
}

#[test]
fn earlier_lives_are_few_and_a_crash_loop_pushes_out_no_long_one() {
    let mut node = node_with(limited("web-0"), 0.0);
    play(&mut node, "web-0", 0.0..100.0, |_| 600.0);
    for start in (0..20).map(|turn| 100.0 + f64::from(turn) / 10.0) {
        node.restart("web-0", start);
        play(&mut node, "web-0", start..start + 0.1, |_| 100.0);
    }
    assert_eq!(node.history.earlier_lives().count(), MAX_LIVES_OF_A_KIND);
    for (start, name) in (0..150).map(|it| (102.0 + f64::from(it) / 10.0, format!("other-{it}"))) {
        node.add(replica(&name, &name, Signal::Memory, None), start);
        play(&mut node, &name, start..start + 0.1, |_| 100.0);
        node.remove(&name, start + 0.1);
    }
    assert_eq!(node.history.earlier_lives().count(), MAX_LIVES);
    assert_eq!(node.evidence(117.0).iter().find_map(|it| it.normal), Some(640 << 20));
    let stored = serde_json::to_string(&node.history).unwrap();
    let restored = Node { history: serde_json::from_str(&stored).unwrap(), ..node.clone() };
    assert_eq!(restored.evidence(117.0), node.evidence(117.0));
    node.change(117.0 + 14.0 * 24.0, |_| ());
    assert_eq!(node.history.earlier_lives().count(), 0);
}
