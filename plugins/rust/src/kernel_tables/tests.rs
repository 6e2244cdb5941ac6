use std::cmp::Ordering;
use std::fs;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::distinct::{Descriptor, distinct};
use super::judge::TableJudge;
use super::scan::{Table, TableScan, scan};
use crate::finding::{Finding, victim_for};
use crate::processes::made_up::{process, uid};
use crate::testing::{node, parse, pod};

const INOTIFY: &str = "anon_inode:inotify";
const CLOSED: u32 = 9999;

/// In the made-up procfs, descriptors with the same number are the same file.
fn by_number(a: Descriptor, b: Descriptor) -> std::io::Result<Option<Ordering>> {
    Ok((a.number != CLOSED && b.number != CLOSED).then(|| a.number.cmp(&b.number)))
}

/// Allows 100 instances, 1,000 watches and 200 files.
struct MadeUpProc(tempfile::TempDir);

impl MadeUpProc {
    fn new(open_files: u32) -> Self {
        let root = tempfile::tempdir().unwrap();
        let limits = root.path().join("sys/fs");
        fs::create_dir_all(limits.join("inotify")).unwrap();
        fs::write(limits.join("inotify/max_user_instances"), "100\n").unwrap();
        fs::write(limits.join("inotify/max_user_watches"), "1000\n").unwrap();
        fs::write(limits.join("file-nr"), format!("{open_files}\t0\t200\n")).unwrap();
        Self(root)
    }

    /// A process of user 0, named `shim` on the host and `app` in a pod.
    fn holds(&self, pid: u32, pod: Option<u32>, target: &str, numbers: Range<u32>) -> PathBuf {
        let folder = process(self.0.path(), pid, if pod.is_some() { "app" } else { "shim" }, pod);
        fs::write(folder.join("status"), b"Name:\t\xff\nUid:\t7\t0\t7\t7\n").unwrap();
        fs::create_dir(folder.join("fd")).unwrap();
        fs::create_dir(folder.join("fdinfo")).unwrap();
        for number in numbers {
            symlink(target, folder.join(format!("fd/{number}"))).unwrap();
            fs::write(folder.join(format!("fdinfo/{number}")), "pos:\t0\ninotify wd:1 ino:2\n")
                .unwrap();
        }
        folder
    }

    fn scan(&self) -> TableScan {
        scan(self.0.path(), false, 90.0, by_number).unwrap()
    }

    fn finding(&self, flags: &[&str]) -> Finding {
        let mut judge: TableJudge = parse(flags).unwrap();
        judge.observe(&self.scan(), &pods_at(0));
        assert_eq!(judge.findings.len(), 1, "{:?}", judge.findings);
        judge.findings.remove(0)
    }
}

fn pods_at(second: u64) -> bailiff_plugin::Node {
    let numbered = |number: u32| pod(&format!("p{number}"), |pod| pod.metadata.uid = uid(number));
    node(second, &(1..=10).map(numbered).collect::<Vec<_>>())
}

#[test]
fn an_instance_that_many_processes_share_counts_once() {
    let proc = MadeUpProc::new(0);
    proc.holds(10, Some(1), INOTIFY, 0..80);
    for pid in 20..40 {
        proc.holds(pid, Some(2), INOTIFY, 100..110);
    }
    let blame = proc.finding(&[]).blame;
    assert_eq!(blame.uid(), Some(&*uid(1)));
    assert_eq!(
        blame.because,
        "/p1 holds 80 of the 100 inotify instances of user 0, 80 of them in app (pid 10)"
    );
    assert_eq!(proc.scan().tables[&Table::Watches { user: 0 }].used, 90);
}

#[test]
fn each_user_has_a_limit_of_its_own() {
    let proc = MadeUpProc::new(0);
    proc.holds(10, Some(1), INOTIFY, 0..80);
    let other = proc.holds(11, Some(2), INOTIFY, 100..111);
    fs::write(other.join("status"), "Uid:\t0\t1000\t0\t0\n").unwrap();
    fs::write(other.join("fdinfo/100"), "inotify wd:1\n".repeat(890)).unwrap();
    let Finding { scope, observed, blame, .. } = proc.finding(&[]);
    assert_eq!(
        (&*scope, observed),
        ("the percentage in use of the inotify watches of user 1000", 90.0)
    );
    assert_eq!(blame.uid(), Some(&*uid(2)));
}

#[test]
fn the_shims_together_are_the_host_and_cost_no_pod() {
    let proc = MadeUpProc::new(0);
    proc.holds(10, Some(1), INOTIFY, 0..40);
    for pid in 100..155 {
        proc.holds(pid, None, INOTIFY, pid..pid + 1);
    }
    let blame = proc.finding(&[]).blame;
    assert_eq!(blame.uid(), None);
    assert_eq!(
        blame.because,
        "the host holds 55 of the 100 inotify instances of user 0, 55 of them in 55 processes named shim"
    );
}

#[test]
fn many_pods_that_each_hold_a_little_cost_nobody() {
    let proc = MadeUpProc::new(0);
    for pod in 1..=10 {
        proc.holds(pod, Some(pod), INOTIFY, pod * 10..pod * 10 + 10);
    }
    assert!(proc.finding(&[]).blame.because.starts_with("no pod reaches --min-share"));
}

#[test]
fn a_process_that_cannot_be_read_may_hold_all_that_is_left() {
    let proc = MadeUpProc::new(0);
    proc.holds(10, Some(1), INOTIFY, 0..45);
    fs::remove_dir_all(proc.holds(11, Some(2), INOTIFY, 0..0).join("fd")).unwrap();
    assert_eq!(proc.scan().problem(), None, "it has ended");
    assert_eq!(proc.finding(&["--percent=40"]).blame.uid(), Some(&*uid(1)));

    fs::write(proc.0.path().join("11/fd"), "").unwrap();
    assert!(
        proc.scan()
            .problem()
            .unwrap()
            .starts_with("cannot read 1 of 2 processes, such as app (pid 11)")
    );
    let blame = proc.finding(&["--percent=40"]).blame;
    assert!(blame.uid().is_none() && blame.because.contains("55 of the 100"), "{blame:?}");
}

#[test]
fn open_files_are_blamed_only_on_a_pod_that_outweighs_what_no_descriptor_explains() {
    for (held, victim) in [(120, Some(uid(1))), (80, None)] {
        let proc = MadeUpProc::new(190);
        proc.holds(10, Some(1), "/dev/null", 0..held);
        proc.holds(11, Some(1), "/dev/null", 0..held);
        assert_eq!(proc.finding(&[]).blame.uid(), victim.as_deref());
    }
}

#[test]
fn a_pod_goes_once_the_table_has_stayed_full_and_two_scans_agree() {
    let [first, second, calm] = [(1, 95), (2, 95), (2, 89)].map(|(pod, count)| {
        let proc = MadeUpProc::new(0);
        proc.holds(10, Some(pod), INOTIFY, 0..count);
        proc.scan()
    });
    let mut judge: TableJudge = parse(&[]).unwrap();
    let scans =
        [(0, &first), (30, &calm), (45, &first), (104, &first), (105, &second), (120, &second)];
    let chosen = scans.map(|(time, scan)| {
        let node = pods_at(time);
        judge.observe(scan, &node);
        victim_for(
            &judge.findings,
            &node,
            "the percentage in use of the inotify instances of user 0",
        )
        .is_some()
    });
    assert_eq!(chosen, [false, false, false, false, false, true]);
}

#[test]
fn a_kernel_without_inotify_or_kcmp_is_an_error() {
    let proc = MadeUpProc::new(0);
    proc.holds(10, Some(1), INOTIFY, 0..2);
    let failure = |compare| scan(proc.0.path(), false, 90.0, compare).unwrap_err().to_string();
    assert!(failure(|_, _| Err(std::io::ErrorKind::Unsupported.into())).contains("kcmp"));
    fs::remove_dir_all(proc.0.path().join("sys/fs/inotify")).unwrap();
    assert!(failure(by_number).contains("max_user_instances"));
}

#[test]
fn a_closed_descriptor_hides_no_other_and_a_file_shared_with_the_host_is_the_hosts() {
    let of = |pid, number| Descriptor { pid, number, on_host: pid == 1 };
    let all = [of(2, CLOSED), of(2, 5), of(2, 3), of(3, CLOSED), of(3, 3), of(1, 5), of(3, 4)];
    assert_eq!(distinct(&all, by_number).unwrap(), [of(2, 3), of(3, 4), of(1, 5)]);
}

#[test]
fn the_kernel_tells_a_duplicate_from_a_second_opening() {
    let [first, second] = [(); 2].map(|()| fs::File::open("/dev/null").unwrap());
    let duplicate = first.try_clone().unwrap();
    let numbers = [first.as_raw_fd(), second.as_raw_fd(), duplicate.as_raw_fd(), i32::MAX];
    let all =
        numbers.map(|it| Descriptor { pid: std::process::id(), number: it as u32, on_host: true });
    assert_eq!(distinct(&all, super::syscalls::compare).unwrap().len(), 2);
}
