//! Draws a cluster, and what happens to it.

use fastrand::Rng;

use super::api::{Cluster, Kubelet, PodTruth};
use super::judge::Judge;
use super::objects::*;

/// Nothing new happens after this.
pub const LAST_EVENT: i64 = 90;

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Drain {
        node: usize,
        surge: bool,
    },
    Notice {
        node: usize,
        seconds: i64,
    },
    /// Deletes the oldest NodeMaintenance that is left.
    HandBack,
    Suggest,
    /// A leader that keeps its term stands for a drain in a program of one's own.
    Outage {
        seconds: i64,
        keeps_term: bool,
    },
    ChangeLeader {
        crashes: bool,
    },
    DelayWatch {
        watch: Watch,
        seconds: i64,
    },
    /// Its events are lost, and a new list takes this long.
    ExpireWatch {
        watch: Watch,
        seconds: i64,
    },
    FailWatch {
        watch: Watch,
        seconds: i64,
    },
    CrashPod {
        seconds: i64,
    },
    CrashNode {
        node: usize,
        seconds: i64,
    },
    BindPod {
        node: usize,
    },
}

pub fn cluster(mut random: Rng) -> Cluster {
    use WorkloadKind::*;
    let mut workloads = vec![(Job, 0, None)];
    for _ in 0..random.usize(1..=3) {
        let kind = if random.bool() { Deployment } else { StatefulSet };
        let replicas = random.u32(1..=4);
        let needed = random.choice([0, 0, replicas, replicas - 1, replicas - 1, replicas / 2]);
        workloads.push((kind, replicas, needed.filter(|needed| *needed > 0)));
    }
    match random.u8(..8) {
        0 => workloads.push((Returning(0), random.u32(1..=2), None)),
        1 => workloads.push((Failing(0), 1, None)),
        _ => {}
    }
    let node = |index| {
        let renewed = -random.i64(0..10);
        let kubelet = Kubelet { renewed, renews_at: renewed + 10, ..Kubelet::default() };
        (NodeObject { index, ..NodeObject::default() }, kubelet)
    };
    let mut cluster = Cluster {
        now: -3600,
        is_up: true,
        manager_resumes_at: 0,
        pods: Vec::new(),
        nodes: std::array::from_fn(node),
        slowest_start: random.choice([10, 40, 150]).unwrap(),
        workloads: Vec::new(),
        budgets: Vec::new(),
        maintenances: Vec::new(),
        suggestions: Vec::new(),
        changes: Vec::new(),
        judge: Judge::default(),
        random,
    };
    for (index, (kind, replicas, needed)) in workloads.into_iter().enumerate() {
        let workload = WorkloadObject {
            index,
            kind,
            version: 0,
            generation: 1,
            replicas,
            available: replicas,
        };
        cluster.workloads.push(workload);
        for _ in 0..replicas {
            // Most are on the nodes that are drained.
            let node = cluster.random.choice([0, 0, 0, 1, 1, 2, 3]).unwrap();
            cluster.create_pod(
                index,
                Some(if let Returning(it) | Failing(it) = kind { it } else { node }),
            );
        }
        cluster.budgets.extend(needed.map(|needed| BudgetObject {
            workload: index,
            needed: needed as i32,
            healthy: 0,
            allowed: 0,
            expected: 0,
        }));
    }
    for (pod, truth) in &mut cluster.pods {
        pod.failed = matches!(pod.kind, Failing(_));
        (pod.pending, pod.ready) = (false, !pod.failed);
        let shown_since = pod.ready.then_some(pod.created);
        *truth = PodTruth {
            serving: pod.ready,
            starts_at: pod.created,
            shown_since,
            ..PodTruth::default()
        };
    }
    cluster.count_budgets();
    cluster.changes.clear();
    cluster.now = 0;
    cluster
}

/// With their times, the latest first.
pub fn events(random: &mut Rng) -> Vec<(i64, Event)> {
    let mut events = vec![(1, Event::Drain { node: 0, surge: random.bool() })];
    for _ in 0..random.usize(2..10) {
        let (node, watch) = (random.usize(..NODES), random.choice(Watch::ALL).unwrap());
        let watch = if random.u8(..3) == 0 { Watch::Pods } else { watch };
        let event = match random.u8(..20) {
            0 | 1 => Event::Drain { node: 1, surge: random.bool() },
            2 => Event::Notice { node: 2, seconds: random.i64(20..60) },
            3 => Event::HandBack,
            4..=6 => Event::Suggest,
            7..=9 => {
                let seconds = random.choice([3, 8, 25, 45, 60, 100]).unwrap();
                Event::Outage { seconds, keeps_term: random.u8(..3) == 0 }
            }
            10 | 11 => Event::ChangeLeader { crashes: random.bool() },
            12 => Event::DelayWatch { watch, seconds: random.i64(1..=4) },
            13 | 14 => Event::ExpireWatch { watch, seconds: random.i64(1..20) },
            15 => Event::FailWatch { watch, seconds: random.i64(5..100) },
            16 | 17 => Event::CrashPod { seconds: random.i64(10..100) },
            18 => Event::CrashNode { node, seconds: random.i64(30..150) },
            _ => Event::BindPod { node: 0 },
        };
        // Half of them come while the first drain is at its busiest.
        let last = if random.bool() { 20 } else { LAST_EVENT };
        events.push((random.i64(1..=last), event));
    }
    events.sort_by_key(|(time, _)| -time);
    events
}
