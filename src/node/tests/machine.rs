//! Against this machine's own kernel, with other readers as the reference.

use std::os::unix::process::CommandExt;

use procfs::{Current, Meminfo};

use super::*;
use crate::api::Signal;
use crate::model::CRITICAL_PRIORITY;
use crate::node::file::KernelFile;
use crate::node::{ProcessGroups, Sampler, describe_host, filesystems};

fn roots() -> Roots {
    Roots {
        proc: "/proc".into(),
        cgroup: "/sys/fs/cgroup".into(),
        nodefs: "/dev/shm".into(),
        imagefs: "/dev/shm".into(),
        containerfs: None,
        pod_logs: "/var/log/pods".into(),
    }
}

#[test]
fn the_machines_signals_are_read() {
    let readings = Sampler::new(&roots()).sample().readings;
    let memory = readings[&Signal::Memory];
    assert_eq!(memory.capacity, Meminfo::current().unwrap().mem_total);
    for reading in [memory, readings[&Signal::Pids]] {
        assert!((1..reading.capacity).contains(&reading.available), "{reading:?}");
    }
    assert_eq!(memory.stall.is_some(), fs::read("/proc/pressure/memory").is_ok());
}

#[test]
fn a_file_that_is_held_open_shows_fresh_contents() {
    let mut io = KernelFile::new("/proc/thread-self/status".into());
    let mut switches =
        || io.parse(|text| crate::node::file::fields(text, ["voluntary_ctxt_switches:"])[0]);
    let before = switches().unwrap();
    std::thread::sleep(std::time::Duration::from_millis(20));
    assert!(switches().unwrap() > before);
}

#[test]
fn filesystem_sizes_agree_with_df() {
    let output = Command::new("df").args(["-B1", "--output=size,itotal", "/dev/shm"]).output();
    let text = String::from_utf8(output.unwrap().stdout).unwrap();
    let expected: Vec<u64> = text.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    let (sample, problems) = filesystems(&roots());
    let capacities = Vec::from_iter(sample.readings.values().map(|reading| reading.capacity));
    assert_eq!((capacities, problems), (expected.repeat(3), vec![]));
}

#[test]
fn a_real_process_group_is_found() {
    let child = idle().process_group(0).spawn().unwrap();
    let (pods, snapshot) = ProcessGroups::new(&roots()).snapshot(&mut Sampler::new(&roots()));
    let group =
        |id: u32| pods.values().find(|pod| pod.id.name.ends_with(&format!("-{id}"))).unwrap();
    let theirs = group(child.id());
    assert_eq!((theirs.priority, snapshot.pods[theirs.uid()].tasks), (0, Some(1)));
    let ours = group(procfs::process::Process::myself().unwrap().stat().unwrap().pgrp as u32);
    assert_eq!(ours.priority, CRITICAL_PRIORITY);
    assert!(snapshot.pods[ours.uid()].memory > Some(0));
    assert!(!was_killed(child));
}

#[test]
fn the_host_is_described() {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    assert!(describe_host().contains(release.trim()), "{}", describe_host());
}
