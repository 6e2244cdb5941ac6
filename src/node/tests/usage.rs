//! Finding pods' cgroups, and what they hold.

use std::time::Duration;

use super::*;
use crate::api::Signal;
use crate::model::{Moment, Usage};
use crate::node::Sampler;
use crate::node::lately::{LimitHits, Refaults};

fn usage(sampler: &mut Sampler) -> Option<Usage> {
    sampler.snapshot(&pods([pod(UID)]), SampleDetail::Pods).pods.get(UID).copied()
}

fn memory(node: &FakeNode) -> Option<u64> {
    usage(&mut Sampler::new(&node.roots))?.memory
}

#[test]
fn pods_are_found_in_every_layout() {
    let static_uid = "5f3c0e1d2b4a69788796a5b4c3d2e1f0";
    let static_pod = Pod { static_uid: Some(static_uid.into()), ..pod("mirror") };
    for (kubepods, below) in [
        ("kubepods", "pod{U}"),
        ("kubepods", "burstable/pod{U}"),
        ("kubelet/kubepods", "besteffort/pod{U}"),
        ("a/b/kubepods", "pod{U}"),
        ("kubepods.slice", "kubepods-pod{U_}.slice"),
        ("kubepods.slice", "kubepods-besteffort.slice/kubepods-besteffort-pod{U_}.slice"),
        (
            "kubelet.slice/kubelet-kubepods.slice",
            "kubelet-kubepods-burstable.slice/kubelet-kubepods-burstable-pod{U_}.slice",
        ),
    ] {
        for version in VERSIONS {
            let node = FakeNode::new(version);
            node.charge(kubepods, anon(GI));
            for (uid, bytes) in [(UID, 10 * MI), (static_uid, 20 * MI)] {
                let below = below.replace("{U}", uid).replace("{U_}", &uid.replace('-', "_"));
                node.charge(&format!("{kubepods}/{below}"), anon(bytes));
            }
            let snapshot = Sampler::new(&node.roots)
                .snapshot(&pods([pod(UID), static_pod.clone(), pod("new")]), SampleDetail::Pods);
            let found = [UID, "mirror", "new"].map(|uid| snapshot.pods.get(uid).map(|u| u.memory));
            assert_eq!(found, [Some(Some(10 * MI)), Some(Some(20 * MI)), None], "{below}");
            assert_eq!(snapshot.sample.readings[&Signal::AllocatableMemory].available, 15 * GI);
        }
    }
}

#[test]
fn a_pod_is_measured_as_kubepods_is() {
    for version in VERSIONS {
        let node = FakeNode::with_kubepods(version);
        let cgroup = format!("kubepods/pod{UID}");
        let written =
            Charge { inactive_file: GI, dirty: GI, active_file: 40 * MI, ..anon(10 * MI) };
        node.charge(&cgroup, Charge { shmem: 20 * MI, kernel: MI, ..written });
        node.set(&cgroup, "pids.current", 7);
        node.set(&cgroup, "cpuacct.usage", 3_000_000_000u64);
        node.set(&cgroup, "cpu.stat", "usage_usec 3000000\nuser_usec 1");
        node.set(&cgroup, "memory.pressure", pressure(12.0));
        let usage = usage(&mut Sampler::new(&node.roots)).unwrap();
        assert_eq!(
            [usage.memory, usage.working_set, usage.rss],
            [31, 71, 10].map(|n| Some(n * MI))
        );
        assert_eq!((usage.tasks, usage.cpu_time), (Some(7), Some(Duration::from_secs(3))));
        assert_eq!(usage.stall.map(|stall| stall.avg10), (version == Version::V2).then_some(12.0));
    }
}

#[test]
fn directory_caches_are_not_a_leak() {
    for version in VERSIONS {
        let node = FakeNode::with_kubepods(version);
        node.meminfo(&[
            ("MemTotal", 16 * GI),
            ("MemFree", 8 * GI),
            ("MemAvailable", 10 * GI),
            ("Active", 4 * GI),
            ("SReclaimable", 3 * GI),
        ]);
        let charge = Charge { kernel: 100 * MI, kernel_cache: 300 * MI, ..anon(MI) };
        node.charge("kubepods", Charge { kernel_cache: 3 * GI, kernel: GI, ..charge });
        node.charge(&format!("kubepods/pod{UID}"), charge);
        assert_eq!(memory(&node), Some(101 * MI));
    }
}

#[test]
fn the_next_snapshot_sees_a_pod_come_go_bad_and_go() {
    for version in VERSIONS {
        let node = FakeNode::with_kubepods(version);
        let cgroup = format!("kubepods/burstable/pod{UID}");
        let mut sampler = Sampler::new(&node.roots);
        assert_eq!(usage(&mut sampler), None);
        node.charge(&cgroup, anon(MI));
        assert_eq!(usage(&mut sampler).unwrap().memory, Some(MI));
        node.set(&cgroup, "memory.stat", "");
        node.set(&cgroup, "pids.current", "many");
        assert_eq!(usage(&mut sampler), Some(Usage::default()));
        assert_mentions(&sampler.problems(), "no memory figure for a pod");
        fs::remove_dir_all(node.path(&cgroup, "")).unwrap();
        assert_eq!((usage(&mut sampler), sampler.problems()), (None, vec![]));
    }
}

#[test]
fn cgroups_inside_a_pod_or_container_are_not_the_nodes() {
    let docker = format!("docker/{}", "ab".repeat(32));
    for inside in ["kubepods/podother", "system.slice/docker-1.scope", "user.slice", &docker] {
        let node = FakeNode::with_kubepods(Version::V2);
        node.charge(&format!("{inside}/kubepods"), anon(7 * GI));
        node.charge(&format!("{inside}/kubepods/pod{UID}"), anon(7 * GI));
        node.charge(&format!("{inside}/pod{UID}"), anon(7 * GI));
        let snapshot = Sampler::new(&node.roots).snapshot(&pods([pod(UID)]), SampleDetail::Pods);
        assert!(snapshot.pods.is_empty(), "{inside}");
        assert_eq!(snapshot.sample.readings[&Signal::AllocatableMemory].available, 7 * GI);
    }
}

#[test]
fn a_kubepods_left_by_another_driver_loses_to_the_one_in_use() {
    let node = FakeNode::with_kubepods(Version::V2);
    node.charge("kubepods/podold1", anon(0));
    node.charge("kubepods/podold2", anon(0));
    node.charge("kubepods.slice", anon(GI));
    node.charge(&format!("kubepods.slice/kubepods-pod{}.slice", UID.replace('-', "_")), anon(MI));
    assert_eq!(memory(&node), Some(MI));
}

#[test]
fn only_a_pods_own_limits_put_it_at_limit() {
    let cgroup = format!("kubepods/pod{UID}");
    let container = format!("{cgroup}/app");
    let events = |high, max| format!("low 5\nhigh {high}\nmax {max}\noom 0\noom_kill 1");
    for (version, at, file, calm, hit) in [
        (Version::V1, &cgroup, "memory.failcnt", "0".into(), "3".into()),
        (Version::V1, &container, "memory.failcnt", "0".into(), "3".into()),
        (Version::V1, &container, "memory.memsw.failcnt", "0".into(), "3".into()),
        (Version::V2, &cgroup, "memory.events", events(0, 0), events(0, 3)),
        (Version::V2, &cgroup, "memory.events", events(0, 0), events(3, 0)),
    ] {
        let node = FakeNode::with_kubepods(version);
        node.charge(&cgroup, anon(MI));
        node.set(at, file, &calm);
        let mut sampler = Sampler::new(&node.roots);
        assert!(!usage(&mut sampler).unwrap().at_limit);
        node.set("kubepods", file, &hit);
        assert!(!usage(&mut sampler).unwrap().at_limit);
        node.set(at, file, &hit);
        assert!(usage(&mut sampler).unwrap().at_limit, "{at}/{file}");
    }
}

#[test]
fn a_pod_is_read_in_full_again_once_it_has_run_or_its_charge_has_changed() {
    let node = FakeNode::with_kubepods(Version::V2);
    let cgroup = format!("kubepods/pod{UID}");
    let mut sampler = Sampler::new(&node.roots);
    let mut held = |charge, cpu: u64| {
        node.charge(&cgroup, charge);
        node.set(&cgroup, "cpu.stat", format!("usage_usec {cpu}"));
        usage(&mut sampler).unwrap().memory.unwrap() / MI
    };
    let cached = |mib| Charge { inactive_file: mib * MI, ..anon((100 - mib) * MI) };
    assert_eq!(held(cached(90), 1), 10);
    assert_eq!(held(cached(80), 1), 10, "the charge is the same, and the pod has not run");
    assert_eq!(held(cached(80), 2), 20);
    assert_eq!(held(anon(MI), 2), 1);
}

#[test]
fn limit_hits_age() {
    let start = Moment::now();
    let mut hits = LimitHits::default();
    for (second, count, is_recent) in [
        (0, Some(50), true),
        (3, Some(50), false),
        (4, None, false),
        (5, Some(50), false),
        (10, Some(51), true),
        (24, Some(51), true),
        (25, Some(51), false),
        // A container and its counter were replaced.
        (26, Some(0), false),
        (27, Some(1), true),
    ] {
        let now = start + Duration::from_secs(second);
        assert_eq!(hits.are_recent(count, now), is_recent, "at {second} s");
    }
}

#[test]
fn only_many_refaults_count_and_they_age() {
    let start = Moment::now();
    let mut refaults = Refaults::default();
    for (second, count, expected) in [
        (0, 90_000, None),
        (10, 90_020, Some(false)),
        (11, 95_000, Some(true)),
        (25, 95_000, Some(true)),
        (27, 95_000, Some(false)),
    ] {
        let now = start + Duration::from_secs(second);
        assert_eq!(refaults.are_recent(Some(count), now), expected, "at {second} s");
    }
}

#[test]
fn refaults_are_read_from_whichever_counter_the_kernel_has() {
    let cgroup = format!("kubepods/pod{UID}");
    for (version, key, expected) in [
        (Version::V1, "total_workingset_refault_file", Some(true)),
        (Version::V1, "total_pgmajfault", Some(true)),
        (Version::V2, "workingset_refault_file", Some(true)),
    ] {
        let node = FakeNode::with_kubepods(version);
        node.set(&cgroup, "memory.pressure", pressure(0.0));
        let mut sampler = Sampler::new(&node.roots);
        let mut refaulting = |count| {
            node.charge(&cgroup, anon(MI));
            node.add_stat(&cgroup, key, count);
            usage(&mut sampler).unwrap().refaulting
        };
        assert_eq!(refaulting(5), None);
        std::thread::sleep(Duration::from_millis(510));
        assert_eq!(refaulting(900_000), expected, "{key}");
    }
}

#[test]
fn containers_are_read_on_request_in_pods_that_have_several() {
    for version in VERSIONS {
        let node = FakeNode::with_kubepods(version);
        let cgroup = format!("kubepods/pod{UID}");
        node.charge(&cgroup, anon(31 * MI));
        for (id, mib) in [("app", 20), ("proxy", 10), ("sandbox", 1)] {
            let charge = Charge { active_file: GI, ..anon(mib * MI) };
            node.charge(&format!("{cgroup}/cri-containerd-{id}.scope"), charge);
        }
        let mut sampler = Sampler::new(&node.roots);
        let mut read = |ids: &[&str], detail| {
            let mut snapshot = sampler.snapshot(&pods([running(ids)]), detail);
            let found = snapshot.containers.remove(UID).into_iter().flatten();
            let mut found =
                Vec::from_iter(found.map(|it| format!("{} {}", it.name, it.memory / MI)));
            found.sort();
            found.join(", ")
        };
        assert_eq!(read(&["app"], SampleDetail::Containers), "");
        assert_eq!(read(&["app", "proxy"], SampleDetail::Pods), "");
        assert_eq!(read(&["app", "proxy"], SampleDetail::Containers), "app 20, proxy 10");
    }
}
