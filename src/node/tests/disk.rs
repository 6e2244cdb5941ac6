//! Pods' folders, as real files in a temporary directory.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::time::Duration;

use rustix::fs::{Mode, OFlags, mkdirat, open, openat};

use super::*;
use crate::api::Signal;
use crate::model::{DiskUsage, Usage};
use crate::node::{DiskScanner, filesystems};

pub(super) fn empty_dirs(node: &FakeNode) -> PathBuf {
    let path = node.roots.nodefs.join(format!("pods/{UID}/volumes/kubernetes.io~empty-dir"));
    fs::create_dir_all(&path).unwrap();
    path
}

/// Random, so that a filesystem that compresses needs the room too.
pub(super) fn fill(path: &Path, mebibytes: u64) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut random = std::io::Read::take(fs::File::open("/dev/urandom").unwrap(), mebibytes * MI);
    std::io::copy(&mut random, &mut fs::File::create(path).unwrap()).unwrap();
}

pub(super) fn scan(scanner: &mut DiskScanner, containers: &[&str]) -> (Option<Usage>, Vec<String>) {
    let (snapshot, problems) = scanner.snapshot(&pods([running(containers)]));
    (snapshot.pods.get(UID).copied(), problems)
}

/// Whole mebibytes, which leaves out the directories' own blocks, and inodes.
pub(super) fn rounded(usage: Option<DiskUsage>) -> Option<(u64, u64)> {
    usage.map(|usage| (usage.bytes / MI, usage.inodes))
}

pub(super) fn total(scanner: &mut DiskScanner, containers: &[&str]) -> Option<(u64, u64)> {
    rounded(scan(scanner, containers).0?.disk)
}

pub(super) fn overlay(minor: u32, at: &str, upper: &Path) -> String {
    let upper = upper.display();
    format!("9 1 0:{minor} / {at} rw shared:1 - overlay overlay rw,lowerdir=/l,upperdir={upper}\n")
}

fn unreadable() -> Usage {
    Usage { coverage: crate::model::Coverage::Unreadable, ..Usage::default() }
}

#[test]
fn layers_logs_and_empty_dirs_add_up() {
    let node = FakeNode::new(Version::V2);
    let mut scanner = DiskScanner::new(&node.roots);
    assert_eq!(scan(&mut scanner, &[]), (None, vec![]));
    let [ours, theirs] = ["snapshots/7/fs", "snapshots/8/fs"].map(|at| node.roots.imagefs.join(at));
    let mounts = overlay(50, "/run/k8s.io/app/rootfs", &ours)
        + &overlay(51, "/run/k8s.io/x/rootfs", &theirs);
    node.proc("1/mountinfo", &format!("garbage - overlay \n{mounts}"));
    fill(&ours.join("file"), 1);
    fill(&node.roots.pod_logs.join(format!("shop_web_{UID}/app/0.log")), 2);
    fill(&empty_dirs(&node).join("scratch/file"), 4);
    fill(&theirs.join("file"), 8);
    let (usage, problems) = scan(&mut scanner, &["app"]);
    let Usage { nodefs, imagefs, containerfs, disk, .. } = usage.unwrap();
    assert_eq!([nodefs, imagefs, containerfs, disk].map(rounded), [Some((7, 8)); 4]);
    assert_eq!(problems, [""; 0]);

    node.proc("1/mountinfo", "");
    assert_eq!(total(&mut scanner, &[]), Some((7, 8)), "an exited container's layer still counts");
    fs::remove_dir_all(ours).unwrap();
    assert_eq!(total(&mut scanner, &[]), Some((6, 6)));
}

#[test]
fn a_folder_counts_only_for_the_filesystem_that_it_lies_on() {
    let mut node = FakeNode::new(Version::V2);
    let other = TempDir::new_in("/dev/shm").unwrap();
    let device = |path: &Path| path.metadata().unwrap().dev();
    assert_ne!(device(other.path()), device(node.dir.path()), "TMPDIR must not be /dev/shm");
    node.roots.containerfs = Some(other.path().into());
    node.proc("1/mountinfo", &overlay(50, "/run/app/rootfs", &other.path().join("fs")));
    fill(&other.path().join("fs/file"), 1);
    fill(&empty_dirs(&node).join("file"), 2);
    let usage = scan(&mut DiskScanner::new(&node.roots), &["app"]).0.unwrap();
    assert_eq!(
        [usage.nodefs, usage.imagefs, usage.containerfs, usage.disk].map(rounded),
        [(2, 2), (2, 2), (1, 2), (3, 4)].map(Some)
    );
}

#[test]
fn a_layer_without_the_id_in_its_path_is_found_by_the_device_of_a_process_root() {
    let node = FakeNode::new(Version::V2);
    let [ours, theirs] = ["overlay/a/diff", "overlay/b/diff"].map(|at| node.roots.imagefs.join(at));
    fill(&ours.join("file"), 1);
    fill(&theirs.join("file"), 4);
    node.proc(
        "1/mountinfo",
        &(overlay(50, "/a/merged", &ours) + &overlay(51, "/b/merged", &theirs)),
    );
    let our_cgroup = format!("kubepods-pod{}.slice/crio-app.scope", UID.replace('-', "_"));
    let process = |pid: u32, cgroup: &str, minor: u32| {
        node.proc(&format!("{pid}/cgroup"), &format!("0::{cgroup}\n"));
        node.proc(&format!("{pid}/mountinfo"), &overlay(minor, "/", &theirs));
    };
    // Another pod's process in a cgroup named like ours, and one of ours on an overlay of its own making.
    process(20, &format!("/kubepods.slice/kubepods-podb.slice/crio-b.scope/{our_cgroup}"), 51);
    process(21, &format!("/kubepods.slice/{our_cgroup}"), 99);
    let mut scanner = DiskScanner::new(&node.roots);
    assert_eq!(scan(&mut scanner, &["app"]).0, Some(unreadable()));
    assert!(scanner.unseen(&Pods::new()).layer_of.is_some());

    process(22, &format!("/../../../{our_cgroup}/container"), 50);
    assert_eq!(total(&mut DiskScanner::new(&node.roots), &["app"]), Some((1, 2)));
}

#[test]
fn a_layer_outside_the_runtimes_directory_is_refused() {
    let node = FakeNode::new(Version::V2);
    let outside = node.dir.path().join("outside");
    fill(&outside.join("file"), 1);
    symlink(&outside, node.roots.imagefs.join("link")).unwrap();
    let inside = |name| node.roots.imagefs.join(name);
    for upper in [outside, inside("../outside"), inside("link"), inside("")] {
        node.proc("1/mountinfo", &overlay(50, "/run/app/rootfs", &upper));
        let mut scanner = DiskScanner::new(&node.roots);
        let (usage, problems) = scan(&mut scanner, &["app"]);
        let complaints = problems.len() + scanner.unseen(&Pods::new()).layer_of.iter().count();
        assert_eq!((usage.and_then(|usage| usage.disk), complaints), (None, 1), "{upper:?}");
    }
}

#[test]
fn blocks_count_once_and_symlinks_are_not_followed() {
    let node = FakeNode::new(Version::V2);
    let dir = empty_dirs(&node);
    fs::File::create(dir.join("sparse")).unwrap().set_len(100 * GI).unwrap();
    fill(&dir.join("file"), 2);
    for name in ["second", "third", "fourth"] {
        fs::hard_link(dir.join("file"), dir.join(name)).unwrap();
    }
    fill(&node.dir.path().join("outside/file"), 4);
    symlink(node.dir.path().join("outside"), dir.join("link")).unwrap();
    let mut scanner = DiskScanner::new(&node.roots);
    assert_eq!(total(&mut scanner, &[]), Some((2, 4)));
    scanner.limits.linked_files = 0;
    assert_eq!(total(&mut scanner, &[]), Some((2, 4)));
}

#[test]
fn no_mount_is_crossed() {
    let mut node = FakeNode::new(Version::V2);
    let dir = empty_dirs(&node);
    fill(&node.dir.path().join("outside/file"), 4);
    fill(&dir.join("own"), 1);
    // The mounts live in the child's own namespace, which we see through its /proc entry.
    let script = r#"cd "$1" && mkdir bound memory && touch file && mount --bind "$2" bound &&
        mount --bind "$2/file" file && mount -t tmpfs tmpfs memory && cp own memory && echo ready && cat"#;
    let mut child = Command::new("unshare")
        .args(["--map-root-user", "--mount", "sh", "-c", script, "sh"])
        .args([dir, node.dir.path().join("outside")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let is_ready = BufReader::new(child.stdout.take().unwrap()).lines().next().is_some();
    node.roots.nodefs = format!("/proc/{}/root{}", child.id(), node.roots.nodefs.display()).into();
    let found = total(&mut DiskScanner::new(&node.roots), &[]);
    child.wait().unwrap();
    if is_ready || rustix::process::geteuid().is_root() {
        assert_eq!(found, Some((1, 2)));
    } else {
        // Written past the test harness, which would hide eprintln.
        let notice = "LEFT OUT: no_mount_is_crossed needs root or user namespaces";
        writeln!(std::io::stderr(), "{notice}").unwrap();
    }
}

#[test]
fn a_tree_deeper_than_any_path_is_counted_whole() {
    const DEPTH: u64 = 300;
    let node = FakeNode::new(Version::V2);
    let mut dir = open(empty_dirs(&node), OFlags::DIRECTORY, Mode::empty()).unwrap();
    let long = "d".repeat(100);
    for _ in 0..DEPTH {
        for name in ["before", &long, "after"] {
            mkdirat(&dir, name, Mode::RWXU).unwrap();
        }
        dir = openat(&dir, &long, OFlags::DIRECTORY, Mode::empty()).unwrap();
    }
    let mut scanner = DiskScanner::new(&node.roots);
    scanner.limits.time = Duration::MAX;
    let (usage, problems) = scan(&mut scanner, &[]);
    assert_eq!((usage.unwrap().disk.unwrap().inodes, problems), (1 + 3 * DEPTH, vec![]));

    scanner.limits.depth = 99;
    let (usage, problems) = scan(&mut scanner, &[]);
    let usage = usage.unwrap();
    assert_eq!(
        (usage.disk.unwrap().inodes, usage.coverage),
        (1 + 3 * 100, crate::model::Coverage::TooManyFiles)
    );
    assert_mentions(&problems, "shop/web is a lower bound: its folders are nested too deeply");
}

#[test]
fn a_walk_that_is_cut_off_gives_a_lower_bound() {
    let node = FakeNode::new(Version::V2);
    let dir = empty_dirs(&node);
    (0..50).for_each(|n| write(&dir.join(n.to_string()), ""));
    let mut scanner = DiskScanner::new(&node.roots);
    scanner.limits.entries = 20;
    assert_eq!(total(&mut scanner, &[]), Some((0, 21)));
    assert_mentions(&scan(&mut scanner, &[]).1, "too many files");
    scanner.limits.time = Duration::ZERO;
    assert_eq!(total(&mut scanner, &[]), Some((0, 1)));
}

#[test]
fn a_slow_walk_is_held_against_a_pod_only_if_it_has_many_files() {
    use crate::model::Coverage::{TooManyFiles, Unreadable};
    let node = FakeNode::new(Version::V2);
    empty_dirs(&node);
    let mut scanner = DiskScanner::new(&node.roots);
    scanner.limits.time = Duration::ZERO;
    assert_eq!(scan(&mut scanner, &[]).0.unwrap().coverage, Unreadable);
    scanner.limits.many_entries = 0;
    assert_eq!(scan(&mut scanner, &[]).0.unwrap().coverage, TooManyFiles);
}

#[test]
fn a_pod_whose_folders_cannot_be_read_has_empty_fields() {
    let node = FakeNode::new(Version::V2);
    write(&node.roots.nodefs.join("pods"), "not a directory");
    let (usage, problems) = scan(&mut DiskScanner::new(&node.roots), &["app"]);
    assert_eq!(usage, Some(unreadable()));
    assert_mentions(&problems, "kubernetes.io~empty-dir");
    assert_mentions(&problems, "1/mountinfo");
}

#[test]
fn a_filesystem_that_is_missing_or_counts_nothing_has_no_reading() {
    let mut node = FakeNode::new(Version::V2);
    node.roots.nodefs = "/dev/shm".into();
    node.roots.imagefs = node.dir.path().join("missing");
    node.roots.containerfs = Some("/proc".into());
    let (sample, problems) = filesystems(&node.roots);
    assert_eq!(
        Vec::from_iter(sample.readings.into_keys()),
        [Signal::NodefsBytes, Signal::NodefsInodes]
    );
    assert_eq!(problems.len(), 1);
    assert_mentions(&problems, "no imagefs.available or imagefs.inodesFree");
}
