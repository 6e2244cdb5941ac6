//! Process groups from a made-up procfs.

use super::*;
use crate::model::{CRITICAL_PRIORITY, UsageSnapshot};
use crate::node::{ProcessGroups, Sampler};

const KERNEL_THREAD: u32 = 0x0020_0000;

/// Has two threads, 3Mi of anonymous, 1Mi of shared and 4Mi of file pages, and two seconds of CPU time.
fn process(node: &FakeNode, dir: &str, command: &str, group: i32, started: u64, flags: u32) {
    let pid = dir.parse().unwrap_or(group);
    let (second, rest) = (procfs::ticks_per_second(), " 0".repeat(30));
    let stat = format!(
        "{pid} ({command}) S 1 {group} 1 0 -1 {flags} 0 0 0 0 {second} {second} 0 0 20 0 2 0 {started}{rest}\n"
    );
    node.proc(&format!("{dir}/stat"), &stat);
    let status = "Uid:\t54321\t0\t0\t0\nVmRSS:\t8192 kB\nRssAnon:\t3072 kB\nRssShmem:\t1024 kB\n";
    node.proc(&format!("{dir}/status"), status);
}

fn snapshot(groups: &mut ProcessGroups, node: &FakeNode) -> (Pods, UsageSnapshot) {
    groups.snapshot(&mut Sampler::new(&node.roots))
}

#[test]
fn each_group_is_a_pod() {
    let node = FakeNode::new(Version::V2);
    process(&node, "1", "init", 1, 1, 0);
    process(&node, "2", "kthreadd", 0, 1, KERNEL_THREAD);
    process(&node, "30", "a) (\x1b", 30, 500, 0);
    process(&node, "31", "worker", 30, 600, 0);
    process(&node, "40", "bailiff", 40, 700, 0);
    process(&node, "self", "bailiff", 40, 700, 0);
    for (pid, garbage) in ["", "(", "()", "5 (x)", ") 5 (x", "5 (x)é", "5 (x) S"].iter().enumerate()
    {
        node.proc(&format!("5{pid}/stat"), garbage);
    }
    let (pods, snapshot) = snapshot(&mut ProcessGroups::new(&node.roots), &node);
    let found: Vec<_> = pods.values().map(|pod| (pod.id.to_string(), pod.priority)).collect();
    let expected = [
        ("54321/init-1", CRITICAL_PRIORITY),
        ("54321/a) (\\u{1b}-30", 0),
        ("54321/bailiff-40", CRITICAL_PRIORITY),
    ];
    assert_eq!(found, expected.map(|(name, priority)| (name.to_owned(), priority)));
    let usage = snapshot.pods["30-500"];
    assert_eq!([usage.memory, usage.working_set, usage.rss], [8, 16, 6].map(|n| Some(n * MI)));
    assert_eq!((usage.tasks, usage.cpu_time.map(|time| time.as_secs())), (Some(4), Some(4)));
}

#[test]
fn a_uid_outlives_the_leader_but_not_the_group() {
    let node = FakeNode::new(Version::V2);
    let mut groups = ProcessGroups::new(&node.roots);
    let mut uids = || Vec::from_iter(snapshot(&mut groups, &node).0.into_keys());
    let exit = |pid| fs::remove_dir_all(node.roots.proc.join(pid)).unwrap();
    process(&node, "30", "make", 30, 500, 0);
    process(&node, "31", "cc", 30, 600, 0);
    let first = uids();
    exit("30");
    assert_eq!(uids(), first);
    exit("31");
    process(&node, "30", "make", 30, 900, 0);
    let later = uids();
    assert!(later.len() == 1 && later != first);
}
