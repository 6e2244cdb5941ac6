//! Layers that the API server has not named yet, or that are no longer mounted.

use super::disk::{empty_dirs, fill, overlay, scan, total};
use super::*;
use crate::model::Coverage;
use crate::node::DiskScanner;

#[test]
fn a_container_that_came_and_went_between_two_walks_is_known_by_its_cgroup() {
    for version in VERSIONS {
        let node = FakeNode::with_kubepods(version);
        let mut scanner = DiskScanner::new(&node.roots);
        let layer = node.roots.imagefs.join("snapshots/7/fs");
        fill(&layer.join("file"), 2);
        node.proc("1/mountinfo", &overlay(50, "/run/k8s.io/app/rootfs", &layer));
        assert!(scanner.layer_watch().look(), "no cgroup names it yet");
        node.charge(&format!("kubepods/pod{UID}/cri-containerd-app.scope"), anon(MI));
        assert!(!scanner.layer_watch().look());
        node.proc("1/mountinfo", "");
        assert_eq!(total(&mut scanner, &[]), Some((2, 2)));
    }
}

#[test]
fn a_pod_whose_layer_is_not_found_has_a_lower_bound() {
    let node = FakeNode::new(Version::V2);
    node.proc("1/mountinfo", "");
    empty_dirs(&node);
    let mut scanner = DiskScanner::new(&node.roots);
    assert_eq!(scan(&mut scanner, &[]).0.unwrap().coverage, Coverage::Whole);
    assert_eq!(scan(&mut scanner, &["app"]).0.unwrap().coverage, Coverage::Unreadable);
    let (snapshot, _) = scanner.snapshot(&pods([Pod { finished: true, ..pod(UID) }]));
    assert_eq!(snapshot.pods[UID].coverage, Coverage::Unreadable);
}

#[test]
fn under_cri_o_a_relative_layer_is_found_and_the_agents_own_are_not_missed() {
    let node = FakeNode::new(Version::V2);
    let store = node.roots.imagefs.join("overlay");
    let mut table = String::new();
    for (minor, process, cgroup) in [
        (50, "self", "/".to_owned()),
        (51, "7", "/../crio-sidecar.scope/container".into()),
        (
            52,
            "8",
            format!("/../../kubepods-burstable-pod{}.slice/crio-app.scope", UID.replace('-', "_")),
        ),
    ] {
        fill(&store.join(format!("{minor}/diff/file")), 2);
        let (at, upper) = (store.join(format!("{minor}/merged")), format!("{minor}/diff"));
        table += &overlay(minor, at.to_str().unwrap(), Path::new(&upper));
        node.proc(&format!("{process}/mountinfo"), &overlay(minor, "/", Path::new(&upper)));
        node.proc(&format!("{process}/cgroup"), &format!("0::{cgroup}\n"));
    }
    node.proc("1/mountinfo", &table);
    let mut scanner = DiskScanner::new(&node.roots);
    assert!(!scanner.layer_watch().look(), "every layer has an owner");
    assert_eq!(total(&mut scanner, &["app"]), Some((2, 2)));

    let labels = [("name", "bailiff"), ("component", "agent")]
        .map(|(key, value)| (format!("app.kubernetes.io/{key}"), value.to_owned()));
    let other = Pod { containers: vec![Default::default()], ..pod("other") };
    let agent = Pod { labels: labels.into(), ..other.clone() };
    for (pod, is_missed) in [(agent, false), (other, true)] {
        let pods = pods([pod]);
        scanner.snapshot(&pods);
        assert_eq!(scanner.unseen(&pods).layer_of.is_some(), is_missed);
    }
}

fn leaf(key: &str, value: &[u8]) -> Vec<u8> {
    let element = [0, 16, key.len() as u32, value.len() as u32].map(u32::to_ne_bytes).concat();
    [&page_header(2)[..], &element, key.as_bytes(), value].concat()
}

fn page_header(kind: u16) -> Vec<u8> {
    [&[0; 8][..], &kind.to_ne_bytes(), &1u16.to_ne_bytes(), &[0; 4]].concat()
}

/// A bbolt file with one value: two meta pages, a branch, and a leaf with nested inline buckets.
fn database(path: &[&str], value: &[u8]) -> Vec<u8> {
    let inline = |value: Vec<u8>, key: &&str| [vec![0; 16], leaf(key, &value)].concat();
    let top = leaf(path[0], &path[1..].iter().rev().fold(value.to_vec(), inline));
    let meta = |root: u64, commit: u64| {
        let sizes = [0xED0C_DAED, 2, 4096, 0].map(u32::to_ne_bytes).concat();
        [page_header(4), sizes, [root, 0, 0, 0, commit].map(u64::to_ne_bytes).concat()].concat()
    };
    let branch = [page_header(1), [0, 3].map(u64::to_ne_bytes).concat()].concat();
    let pages = [meta(99, 6), meta(2, 7), branch, top];
    pages.into_iter().flat_map(|page| page.into_iter().chain([0; 4096]).take(4096)).collect()
}

#[test]
fn a_container_that_exited_before_the_agent_started_is_in_containerds_records() {
    let node = FakeNode::new(Version::V2);
    let snapshotter = node.roots.imagefs.join("io.containerd.snapshotter.v1.overlayfs");
    let containers = node.roots.imagefs.join("io.containerd.metadata.v1.bolt/meta.db");
    fill(&snapshotter.join("snapshots/300/fs/file"), 2);
    let label = ["v1", "k8s.io", "containers", "app", "labels", "io.kubernetes.pod.uid"];
    write(&containers, "");
    fs::write(containers, database(&label, UID.as_bytes())).unwrap();
    let found = |snapshots: &[u8]| {
        fs::write(snapshotter.join("metadata.db"), snapshots).unwrap();
        total(&mut DiskScanner::new(&node.roots), &[])
    };
    let good = database(&["v1", "snapshots", "k8s.io/12/app", "id"], &[0xac, 0x02]);
    assert_eq!(found(&good), Some((2, 2)));
    assert_eq!(found(&good[..3 * 4096]), None);
    // Damage, which also turns the branch into a loop, must neither hang nor panic.
    for at in (16..72).chain(2 * 4096..2 * 4096 + 32).chain(3 * 4096..3 * 4096 + 200) {
        for byte in [2, 0xff] {
            let mut bad = good.clone();
            bad[at] = byte;
            assert!(matches!(found(&bad), None | Some((2, 2))));
        }
    }
}
