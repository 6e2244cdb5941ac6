//! Swap, protected cache, hugepages and ZFS.

use super::*;
use crate::api::Signal;
use crate::node::Sampler;

/// What the node and kubepods have available and what the pod holds, in MiB.
fn figures(sampler: &mut Sampler) -> [u64; 3] {
    let snapshot = sampler.snapshot(&pods([running(&["app"])]), SampleDetail::Pods);
    let readings = sampler.sample().readings;
    let available = |signal| readings[&signal].available;
    let held = snapshot.pods[UID].memory.unwrap();
    [available(Signal::Memory), available(Signal::AllocatableMemory), held].map(|bytes| bytes / MI)
}

#[test]
fn swap_counts_as_far_as_pods_can_use_it() {
    let node = FakeNode::with_kubepods(Version::V2);
    let (pod, app) = (format!("kubepods/pod{UID}"), format!("kubepods/pod{UID}/app"));
    let free_swap = |mib: u64| {
        let ram = [("MemTotal", 16 * GI), ("MemAvailable", 10 * GI)];
        node.meminfo(&[ram, [("SwapTotal", 4 * GI), ("SwapFree", mib * MI)]].concat());
    };
    for cgroup in [&pod, &app] {
        node.charge(cgroup, anon(500 * MI));
        node.set(cgroup, "memory.swap.current", 100 * MI);
        node.set(cgroup, "memory.swap.max", "max");
    }
    let mut sampler = Sampler::new(&node.roots);
    for (free, granted, usable) in [(3000, 0, 0), (50, 400, 50), (3000, 900, 500), (3000, 400, 300)]
    {
        free_swap(free);
        node.set(&app, "memory.swap.max", granted * MI);
        assert_eq!(figures(&mut sampler), [10240 + usable, 7168 + usable, 600]);
    }
    free_swap(2800);
    assert_eq!(sampler.sample().readings[&Signal::Memory].available, 10340 * MI);
}

#[test]
fn swap_is_reported_apart_and_its_cache_counts_once() {
    let node = FakeNode::with_kubepods(Version::V2);
    let swap = [("SwapTotal", 4 * GI), ("SwapFree", 3 * GI)];
    node.meminfo(&[[("MemTotal", 16 * GI), ("MemAvailable", 10 * GI)], swap].concat());
    for cgroup in [format!("kubepods/pod{UID}"), format!("kubepods/pod{UID}/app")] {
        node.charge(&cgroup, anon(GI));
        node.add_stat(&cgroup, "swapcached", 100 * MI);
        node.set(&cgroup, "memory.swap.current", 300 * MI);
        node.set(&cgroup, "memory.swap.max", 800 * MI);
    }
    let all = pods([running(&["app", "other"])]);
    let snapshot = Sampler::new(&node.roots).snapshot(&all, SampleDetail::Containers);
    assert_eq!(snapshot.pods[UID].memory, Some(GI + 200 * MI));
    assert_eq!(snapshot.pods[UID].swapped, 200 * MI);
    assert_eq!(snapshot.containers[UID][0].memory, GI + 200 * MI);
    for (signal, capacity) in [(Signal::Memory, 16), (Signal::AllocatableMemory, 8)] {
        let reading = snapshot.sample.readings[&signal];
        // The host's reservation is the difference of the capacities, so swap must stay out of them.
        assert_eq!((reading.capacity, reading.swappable), (capacity * GI, 500 * MI));
    }
}

#[test]
fn cache_below_memory_min_is_held() {
    let node = FakeNode::with_kubepods(Version::V2);
    let pod = format!("kubepods/pod{UID}");
    node.charge(&pod, Charge { inactive_file: 600 * MI, ..anon(100 * MI) });
    node.set("kubepods", "memory.min", 4 * GI);
    for (floor, protected) in [(50, 0), (400, 300), (2000, 600)] {
        node.set(&pod, "memory.min", floor * MI);
        let expected = [10240 - protected, 7168 - protected, 100 + protected];
        assert_eq!(figures(&mut Sampler::new(&node.roots)), expected);
    }
}

#[test]
fn hugepages_are_not_a_pods_memory() {
    let node = FakeNode::with_kubepods(Version::V2);
    let pod = format!("kubepods/pod{UID}");
    node.charge(&pod, anon(100 * MI));
    node.set(&pod, "memory.current", 612 * MI);
    node.add_stat(&pod, "hugetlb", 512 * MI);
    let usage =
        Sampler::new(&node.roots).snapshot(&pods([running(&[])]), SampleDetail::Pods).pods[UID];
    assert_eq!([usage.memory, usage.working_set], [Some(100 * MI); 2]);
}

#[test]
fn a_newer_kubelet_takes_the_hugepage_pools_off() {
    let node = FakeNode::new(Version::V2);
    node.meminfo(&[("MemTotal", 16 * GI), ("MemAvailable", GI), ("Hugetlb", 8 * GI)]);
    let mut sampler = Sampler::new(&node.roots);
    for (minor, gib) in [(None, 11), (Some(36), 11), (Some(37), 3)] {
        sampler.set_kubelet_minor(minor);
        assert_eq!(sampler.sample().readings[&Signal::Memory].kubelet_available, Some(gib * GI));
    }
}

#[test]
fn the_zfs_cache_is_free_down_to_its_least_size() {
    let node = FakeNode::new(Version::V2);
    let mut sampler = Sampler::new(&node.roots);
    let stats = format!("name type data\nc_min   4  {GI}\nsize_x 4 1\nsize    4  {}\n", 3 * GI);
    node.proc("spl/kstat/zfs/arcstats", &stats);
    let snapshot = sampler.snapshot(&Pods::new(), SampleDetail::Containers);
    assert_eq!(snapshot.sample.readings[&Signal::Memory].available, 12 * GI);
}

#[test]
fn the_watermarks_of_all_zones_add_up() {
    let node = FakeNode::new(Version::V2);
    let zone =
        "Node 0, zone Normal\n  low  80\n  high     100\n  cpu: 0\n    high:  7\n    high_min: 3\n";
    node.proc("zoneinfo", &zone.repeat(2));
    assert_eq!(Sampler::new(&node.roots).kernel_watermarks(), Some(200 * procfs::page_size()));
}
