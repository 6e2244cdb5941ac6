//! Deleted files, held by real processes that a made-up procfs puts in a pod.

use std::os::unix::fs::symlink;

use super::disk::{empty_dirs, fill, total};
use super::*;
use crate::node::DiskScanner;

fn adopt(node: &FakeNode, child: &Child) {
    node.proc(&format!("{}/cgroup", child.id()), &format!("0::/kubepods/pod{UID}/app\n"));
    for name in ["fd", "fdinfo", "maps", "map_files", "mountinfo"] {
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
    children.iter().for_each(|child| adopt(&node, child));
    paths.iter().for_each(|path| fs::remove_file(path).unwrap());
    let mut scanner = DiskScanner::new(&node.roots);
    assert_eq!(total(&mut scanner, &[]), Some((3, 3)));
    assert!(!scanner.snapshot(&pods([running(&["app"])])).0.has_unseen_use);
    assert_eq!(children.map(was_killed), [false; 4]);
    assert_eq!(total(&mut scanner, &[]), Some((2, 2)));
}

#[test]
fn a_deleted_file_that_is_only_mapped_counts() {
    let node = FakeNode::new(Version::V2);
    let program = empty_dirs(&node).join("cat");
    // Copied by a child: a descriptor of ours could leak into another test's fork and make it busy.
    assert!(Command::new("cp").arg("/bin/cat").arg(&program).status().unwrap().success());
    let mut child =
        Command::new(&program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    std::io::Write::write_all(child.stdin.as_mut().unwrap(), b"x").unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    adopt(&node, &child);
    fs::remove_file(program).unwrap();
    let mut links = fs::read_dir(format!("/proc/{}/map_files", child.id())).unwrap();
    let may_follow = links.next().unwrap().unwrap().path().metadata().is_ok();
    let (_, inodes) = total(&mut DiskScanner::new(&node.roots), &[]).unwrap();
    assert_eq!((inodes, was_killed(child)), (1 + u64::from(may_follow), false));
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
