//! Deleted files, held by real processes that a made-up procfs puts in a pod.

use std::os::unix::fs::symlink;
use std::time::Duration;

use super::disk::{empty_dirs, fill, total};
use super::*;
use crate::model::Coverage::{self, Unreadable, Whole};
use crate::node::DiskScanner;

/// It sorts after `UID`.
const OTHER: &str = "ffffffff-1111-2222-3333-444455556666";

fn adopt(node: &FakeNode, child: &Child, uid: &str) {
    node.proc(&format!("{}/cgroup", child.id()), &format!("0::/kubepods/pod{uid}/app\n"));
    for name in ["fd", "fdinfo", "mountinfo"] {
        let path = format!("{}/{name}", child.id());
        symlink(Path::new("/proc").join(&path), node.roots.proc.join(path)).unwrap();
    }
}

fn holding(path: &Path) -> Child {
    let open = || fs::File::open(path).unwrap();
    idle().stdout(open()).stderr(open()).spawn().unwrap()
}

#[test]
fn a_deleted_file_counts_once_and_only_on_the_nodes_disks() {
    let node = FakeNode::new(Version::V2);
    let (dir, elsewhere) = (empty_dirs(&node), TempDir::new_in("/dev/shm").unwrap());
    let paths = [dir.join("log"), dir.join("linked"), elsewhere.path().join("file")];
    for (path, mib) in paths.iter().zip([1, 2, 4]) {
        fill(path, mib);
    }
    fs::hard_link(&paths[1], dir.join("other name")).unwrap();
    let children = [0, 0, 1, 2].map(|index| holding(&paths[index]));
    children.iter().for_each(|child| adopt(&node, child, UID));
    paths.iter().for_each(|path| fs::remove_file(path).unwrap());
    let mut scanner = DiskScanner::new(&node.roots);
    assert_eq!(total(&mut scanner, &[]), Some((3, 3)));
    assert!(!scanner.snapshot(&pods([running(&["app"])])).0.has_unseen_use);
    assert_eq!(children.map(was_killed), [false; 4]);
    assert_eq!(total(&mut scanner, &[]), Some((2, 2)));
}

/// Two pods with a process each, which share a deleted file of 2 MiB. Only `OTHER` can write to it.
fn reader_and_writer(node: &FakeNode) -> [Child; 2] {
    let path = empty_dirs(node).join("shared");
    fs::create_dir_all(empty_dirs(node).to_str().unwrap().replace(UID, OTHER)).unwrap();
    fill(&path, 2);
    let writable = fs::File::options().append(true).open(&path).unwrap();
    let children = [holding(&path), idle().stdout(writable).spawn().unwrap()];
    adopt(node, &children[0], UID);
    adopt(node, &children[1], OTHER);
    fs::remove_file(path).unwrap();
    children
}

fn both(scanner: &mut DiskScanner) -> [(u64, Coverage); 2] {
    let usages = scanner.snapshot(&pods([pod(UID), pod(OTHER)])).0.pods;
    [UID, OTHER].map(|uid| (usages[uid].disk.unwrap().bytes / MI, usages[uid].coverage))
}

#[test]
fn a_shared_file_is_the_writers_even_when_time_allows_only_one_pod_a_search() {
    let node = FakeNode::new(Version::V2);
    let children = reader_and_writer(&node);
    let mut scanner = DiskScanner::new(&node.roots);
    assert_eq!(both(&mut scanner), [(0, Whole), (2, Whole)]);
    scanner.searcher.time = Duration::ZERO;
    for _ in 0..2 {
        assert_eq!(both(&mut scanner), [(0, Whole), (2, Unreadable)]);
        assert_eq!(both(&mut scanner), [(0, Unreadable), (2, Whole)]);
    }
    assert_eq!(children.map(was_killed), [false; 2]);
}

#[test]
fn a_stuck_read_costs_only_its_own_pod() {
    let node = FakeNode::new(Version::V2);
    let children = reader_and_writer(&node);
    node.proc("9/cgroup", &format!("0::/kubepods/pod{OTHER}/app\n"));
    let [link, pipe] = ["9/fd/3", "9/fdinfo/3"].map(|name| node.roots.proc.join(name));
    [&link, &pipe].iter().for_each(|path| fs::create_dir(path.parent().unwrap()).unwrap());
    symlink("file (deleted)", link).unwrap();
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut scanner = DiskScanner::new(&node.roots);
    for _ in 0..2 {
        assert_eq!(both(&mut scanner).map(|(_, coverage)| coverage), [Whole, Unreadable]);
    }
    // Lets the stuck thread go.
    fs::File::options().read(true).write(true).open(pipe).unwrap();
    assert_eq!(children.map(was_killed), [false; 2]);
}

#[test]
fn an_agent_that_cannot_look_says_so() {
    let node = FakeNode::new(Version::V2);
    let is_blind = |pod| DiskScanner::new(&node.roots).snapshot(&pods([pod])).0.has_unseen_use;
    assert!(!is_blind(pod(UID)));
    assert!(is_blind(running(&["app"])), "it sees no process of a running pod");
    node.proc("9/cgroup", &format!("0::/kubepods/pod{UID}/app\n"));
    assert!(!is_blind(running(&["app"])));
    node.proc("9/fd/3", "a link that cannot be read");
    assert!(is_blind(running(&["app"])));
}
