//! The node's memory and PID signals.

use std::time::Duration;

use super::*;
use crate::api::Signal;
use crate::model::{Moment, Reading, Sample, Stall};
use crate::node::sampler::SEARCH_INTERVAL;
use crate::node::{Sampler, higher_of};

fn read(node: &FakeNode, signal: Signal) -> Option<Reading> {
    Sampler::new(&node.roots).sample().readings.get(&signal).copied()
}

/// Capacity, the `Kernel` figure and the `Kubelet` figure.
fn figures(node: &FakeNode, signal: Signal) -> (u64, u64, Option<u64>) {
    let reading = read(node, signal).unwrap();
    (reading.capacity, reading.available, reading.kubelet_available)
}

#[test]
fn hot_page_cache_is_free_to_the_kernel_and_used_to_the_kubelet() {
    for version in VERSIONS {
        let node = FakeNode::new(version);
        node.meminfo(&[("MemTotal", 16 * GI), ("MemAvailable", 11 * GI)]);
        node.charge("", Charge { active_file: 11 * GI, inactive_file: 300 * MI, ..anon(4 * GI) });
        if version == Version::V2 {
            fs::remove_file(node.path("", "memory.current")).unwrap();
        }
        assert_eq!(figures(&node, Signal::Memory), (16 * GI, 11 * GI, Some(GI)));
    }
}

#[test]
fn a_kind_nodes_root_is_read_as_any_other_cgroup() {
    let node = FakeNode::new(Version::V2);
    node.charge("", Charge { kernel: GI, inactive_file: 3 * GI, ..anon(2 * GI) });
    assert_eq!(figures(&node, Signal::Memory).2, Some(13 * GI));
}

#[test]
fn a_hugepage_pool_is_not_available() {
    let node = FakeNode::new(Version::V1);
    node.meminfo(&[("MemTotal", 32 * GI), ("MemAvailable", 300 * MI), ("Hugetlb", 16 * GI)]);
    node.charge("", anon(16 * GI - 300 * MI));
    assert_eq!(figures(&node, Signal::Memory), (32 * GI, 300 * MI, Some(16 * GI + 300 * MI)));
}

#[test]
fn kubepods_holds_tmpfs_and_kernel_memory_but_not_cache() {
    for version in VERSIONS {
        let node = FakeNode::new(version);
        let cache = Charge { active_file: 2 * GI, inactive_file: GI, dirty: GI, ..anon(GI) };
        node.charge("kubepods", Charge { shmem: GI, kernel: GI, ..cache });
        node.limit("kubepods", 8 * GI);
        assert_eq!(figures(&node, Signal::AllocatableMemory), (8 * GI, 5 * GI, Some(3 * GI)));
        let sampler = Sampler::new(&node.roots);
        assert_eq!(sampler.pods_memory_limit(), Some(8 * GI));
        assert_eq!(sampler.problems(), [""; 0]);
    }
}

#[test]
fn an_unlimited_kubepods_has_the_machines_memory() {
    for version in VERSIONS {
        let node = FakeNode::new(version);
        node.charge("kubepods", anon(GI));
        assert_eq!(figures(&node, Signal::AllocatableMemory), (16 * GI, 15 * GI, Some(15 * GI)));
        assert_eq!(Sampler::new(&node.roots).pods_memory_limit(), None);
    }
}

#[test]
fn usage_past_the_limit_leaves_nothing() {
    let node = FakeNode::with_kubepods(Version::V2);
    node.limit("kubepods", GI / 2);
    assert_eq!(figures(&node, Signal::AllocatableMemory), (GI / 2, 0, Some(0)));
}

#[test]
fn kubepods_has_its_own_stall_on_v2_only() {
    for (version, avg10) in [(Version::V1, 1.5), (Version::V2, 40.0)] {
        let node = FakeNode::with_kubepods(version);
        node.set("kubepods", "memory.pressure", pressure(40.0));
        let stall = |avg10| Some(Stall { avg10, total: Duration::from_secs(2) });
        assert_eq!(read(&node, Signal::Memory).unwrap().stall, stall(1.5));
        assert_eq!(read(&node, Signal::AllocatableMemory).unwrap().stall, stall(avg10));
    }
}

#[test]
fn the_tightest_pid_limit_counts() {
    for version in VERSIONS {
        let node = FakeNode::with_kubepods(version);
        assert_eq!(figures(&node, Signal::Pids), (32768, 32068, None));
        node.proc("sys/kernel/threads-max", "20000\n");
        node.set("kubepods", "pids.max", 19900);
        node.set("kubepods", "pids.current", 100);
        assert_eq!(figures(&node, Signal::Pids), (20000, 19300, None));
        node.set("kubepods", "pids.max", 1000);
        assert_eq!(figures(&node, Signal::Pids), (1000, 900, None));
    }
}

#[test]
fn a_bad_file_is_no_reading_and_a_problem() {
    let long = "1".repeat(100_000);
    let contents: [&[u8]; 7] =
        [b"", b"\n", b"-1\n", b"full", b"\xff\xfe\0", b"99999999999999999999\n", long.as_bytes()];
    for version in VERSIONS {
        let node = FakeNode::with_kubepods(version);
        let kubepods =
            |v1, v2| (node.path("kubepods", node.pick(v1, v2)), Signal::AllocatableMemory);
        for (path, signal) in [
            (node.roots.proc.join("meminfo"), Signal::Memory),
            (node.roots.proc.join("loadavg"), Signal::Pids),
            (node.roots.proc.join("sys/kernel/pid_max"), Signal::Pids),
            kubepods("memory.usage_in_bytes", "memory.current"),
            kubepods("memory.limit_in_bytes", "memory.max"),
            kubepods("memory.stat", "memory.stat"),
        ] {
            let good = fs::read(&path).unwrap();
            let mut sampler = Sampler::new(&node.roots);
            for bad in contents.map(Some).into_iter().chain([None]) {
                bad.map_or_else(|| fs::remove_file(&path), |bad| fs::write(&path, bad)).unwrap();
                let readings = sampler.sample().readings;
                assert!(!readings.contains_key(&signal), "{path:?} gave {readings:?}");
                assert_eq!(readings.len(), 2, "{path:?} took other signals with it");
                assert_mentions(&sampler.problems(), path.to_str().unwrap());
            }
            fs::write(&path, good).unwrap();
            assert_eq!((sampler.sample().readings.len(), sampler.problems()), (3, vec![]));
        }
    }
}

#[test]
fn without_psi_or_the_root_cgroup_the_kernel_figure_remains() {
    let node = FakeNode::with_kubepods(Version::V2);
    fs::remove_file(node.path("", "memory.stat")).unwrap();
    let expected = Reading { capacity: 16 * GI, available: 10 * GI, ..Reading::default() };
    for bad in ["full", "full avg10=NaN total=1", "some avg10=1.00 total=1"] {
        node.proc("pressure/memory", bad);
        assert_eq!(read(&node, Signal::Memory), Some(expected));
    }
    fs::remove_dir_all(node.roots.proc.join("pressure")).unwrap();
    assert_eq!(read(&node, Signal::Memory), Some(expected));
    assert_mentions(&Sampler::new(&node.roots).problems(), "no PSI");
    assert_mentions(&Sampler::new(&node.roots).problems(), "no Kubelet figure");
}

#[test]
fn missing_roots_give_no_readings() {
    let roots = FakeNode::new(Version::V2).roots;
    let mut sampler = Sampler::new(&roots);
    let snapshot = sampler.snapshot(&pods([pod(UID)]), SampleDetail::Pods);
    assert!(snapshot.sample.readings.is_empty() && snapshot.pods.is_empty());
    assert_mentions(&sampler.problems(), "no kubepods cgroup");
}

#[test]
fn kubepods_may_come_late_and_go_again() {
    let node = FakeNode::new(Version::V2);
    let mut sampler = Sampler::new(&node.roots);
    let mut has_kubepods = || {
        let sample = sampler.sample_at(Moment::now() + SEARCH_INTERVAL);
        sample.readings.contains_key(&Signal::AllocatableMemory)
    };
    assert!(!has_kubepods());
    node.charge("kubepods", anon(GI));
    assert!(has_kubepods());
    fs::remove_dir_all(node.path("kubepods", "")).unwrap();
    assert!(!has_kubepods());
    node.charge("kubepods.slice", anon(GI));
    assert!(has_kubepods());
}

#[test]
fn a_snapshot_takes_the_higher_of_each_figure() {
    let at = Moment::now();
    let reading = |available, kubelet| Reading {
        pods_only: false,
        swappable: 0,
        capacity: 100,
        available,
        kubelet_available: Some(kubelet),
        stall: None,
    };
    let before = [(Signal::Memory, reading(10, 50)), (Signal::Pids, reading(1, 1))];
    let after =
        Sample { at: at + SEARCH_INTERVAL, readings: [(Signal::Memory, reading(30, 20))].into() };
    assert_eq!(
        higher_of(Sample { at, readings: before.into() }, &after),
        Sample { at, readings: [(Signal::Memory, reading(30, 50))].into() }
    );
}
