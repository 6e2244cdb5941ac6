//! The files in a temporary folder, and which annotations are to change.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use rustix::fs::{CWD, FileType, Mode as FileMode, mknodat};
use serde_json::Value;
use tempfile::TempDir;

use super::annotation::{WrittenDeadlines, changes};
use super::folder::{DETAILS_FILE, NEW_FILE, TIME_FILE, UNUSED_FOR};
use super::*;
use crate::api::{Level, Method, Mode, Signal};
use crate::model::*;

const FOLDER: &str = "web-0@@__@@shop";
const NO_FILES: [&str; 0] = [];

fn pod_with(uid: &str, keys: &[&str]) -> Pod {
    Pod {
        id: PodRef { namespace: "shop".into(), name: "web-0".into(), uid: uid.into() },
        annotations: keys.iter().map(|key| ((*key).into(), "true".into())).collect(),
        ..Pod::default()
    }
}

fn pod(uid: &str) -> Pod {
    pod_with(uid, &[KATALYST_NOTICE_KEY, WANTS_NOTICE_KEY])
}

fn standing(told: &[Pod], on_node: &[Pod]) -> StandingNotices {
    let notice = |pod: &Pod| EvictionNotice {
        order: Arc::new(Order {
            id: 1,
            pod: Arc::new(pod.clone()),
            source: Source::Signal(Signal::Memory),
            level: Level::Soft,
            mode: Mode::Enforce,
            method: Method::Evict,
            grace: Duration::from_secs(5),
            evidence: None,
            near_limit: None,
            reason: "The next candidate is bank/vault".into(),
            owner_reason: Some("It grew".into()),
        }),
        deadline: Moment::now() + Duration::from_hours(1),
    };
    let pods = on_node.iter().map(|pod| (pod.uid().clone(), Arc::new(pod.clone())));
    StandingNotices {
        notices: Some(told.iter().map(notice).collect()),
        pods: Some(Arc::new(pods.collect())),
    }
}

fn told() -> StandingNotices {
    standing(&[pod("first")], &[pod("first")])
}

fn calm() -> StandingNotices {
    standing(&[], &[pod("first")])
}

struct TestNode {
    dir: TempDir,
    writer: NoticeFolder,
}

impl TestNode {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { writer: NoticeFolder::new(dir.path().join("katalyst")), dir }
    }

    fn folder(&self) -> PathBuf {
        self.dir.path().join("katalyst").join(FOLDER)
    }

    #[track_caller]
    fn sync(&mut self, standing: &StandingNotices) -> Vec<String> {
        let faults = self.writer.sync(standing, Instant::now());
        assert!(faults.is_empty(), "{faults:?}");
        names_in(&self.folder())
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder().join(file)).unwrap()
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn the_time_is_written_as_go_writes_it() {
    for (time, expected) in [
        ("2026-03-04T05:06:07.12Z", "2026-03-04 05:06:07.12 +0000 UTC m=+61.005000000"),
        ("2026-03-04T05:06:07Z", "2026-03-04 05:06:07 +0000 UTC m=+61.005000000"),
    ] {
        assert_eq!(text::go_time(time.parse().unwrap(), Duration::from_millis(61_005)), expected);
    }
}

#[test]
fn the_first_write_makes_its_folders_and_names_no_other_pod() {
    let (mut node, before) = (TestNode::new(), Timestamp::now());
    assert_eq!(node.sync(&told()), [DETAILS_FILE, TIME_FILE]);
    let mode = |path: PathBuf| fs::metadata(path).unwrap().mode() & 0o777;
    assert_eq!([mode(node.folder()), mode(node.folder().join(TIME_FILE))], [0o755, 0o644]);

    let details: Value = serde_json::from_str(&node.read(DETAILS_FILE)).unwrap();
    let fields = ["uid", "source", "method", "reason"].map(|field| &details[field]);
    assert_eq!(fields, ["first", "memory.available", "Evict", "It grew"]);
    let deadline: Timestamp = details["deadline"].as_str().unwrap().parse().unwrap();
    assert!((3598..=3700).contains(&deadline.duration_since(before).as_secs()), "{deadline}");
}

#[test]
fn the_time_is_refreshed_in_the_folder_that_the_pod_has_mounted() {
    let mut node = TestNode::new();
    assert_eq!(node.sync(&calm()), NO_FILES);
    let mounted = fs::File::open(node.folder()).unwrap();
    node.sync(&told());
    let first = node.read(TIME_FILE);
    node.sync(&told());
    assert_ne!(node.read(TIME_FILE), first);
    assert_eq!(fs::metadata(node.folder()).unwrap().ino(), mounted.metadata().unwrap().ino());
}

#[test]
fn the_files_go_when_the_pressure_ends_and_the_pods_own_stay() {
    let mut node = TestNode::new();
    node.sync(&told());
    fs::write(node.folder().join("heap.hprof"), "").unwrap();
    assert_eq!(node.sync(&calm()), ["heap.hprof"]);
}

#[test]
fn a_new_agent_removes_what_a_crash_has_left_before_it_knows_any_pod() {
    let mut node = TestNode::new();
    node.sync(&told());
    node.writer = NoticeFolder::new(node.dir.path().join("katalyst"));
    assert_eq!(node.sync(&StandingNotices::default()), NO_FILES);
}

#[test]
fn an_agent_that_stops_leaves_no_notice() {
    let mut node = TestNode::new();
    node.sync(&calm());
    let ((updates, inbox), folder) = (mpsc::channel(), node.folder());
    let thread = std::thread::spawn(move || keep_files(node.writer, &inbox, |it| panic!("{it}")));
    updates.send(told()).unwrap();
    while !folder.join(TIME_FILE).exists() {
        assert!(!thread.is_finished());
        std::thread::yield_now();
    }
    drop(updates);
    thread.join().unwrap();
    assert_eq!(names_in(&folder), NO_FILES);
}

#[test]
fn a_namesake_inherits_no_notice_even_before_the_next_decision() {
    for now_on_node in [Pod { terminating: true, ..pod("first") }, pod("second")] {
        let mut node = TestNode::new();
        node.sync(&told());
        assert_eq!(node.sync(&standing(&[pod("first")], &[now_on_node])), NO_FILES);
    }
}

#[test]
fn a_pod_gets_no_file_that_it_has_not_asked_for() {
    let (mut node, pods) = (TestNode::new(), [pod_with("first", &[WANTS_NOTICE_KEY])]);
    assert!(node.writer.sync(&standing(&pods, &pods), Instant::now()).is_empty());
    assert_eq!(names_in(&node.dir.path().join("katalyst")), NO_FILES);
}

#[test]
fn nothing_that_a_pod_puts_in_a_files_place_is_followed_or_opened() {
    type Trick = fn(&Path, &Path);
    let tricks: [Trick; 5] = [
        |secret, at| symlink(secret, at).unwrap(),
        |secret, at| symlink(secret.with_file_name("missing"), at).unwrap(),
        |secret, at| fs::hard_link(secret, at).unwrap(),
        |_, at| mknodat(CWD, at, FileType::Fifo, FileMode::RWXU, 0).unwrap(),
        |_, at| fs::create_dir(at).unwrap(),
    ];
    for trick in tricks {
        for (next, expected) in [(told(), &[DETAILS_FILE, TIME_FILE][..]), (calm(), &[])] {
            let mut node = TestNode::new();
            let secret = node.dir.path().join("secret");
            fs::write(&secret, "kept").unwrap();
            node.sync(&calm());
            for file in [TIME_FILE, DETAILS_FILE, NEW_FILE] {
                trick(&secret, &node.folder().join(file));
            }
            assert_eq!(node.sync(&next), expected);
            for file in expected {
                assert!(node.folder().join(file).symlink_metadata().unwrap().is_file());
            }
            assert_eq!(fs::read_to_string(&secret).unwrap(), "kept");
            assert_eq!(names_in(node.dir.path()), ["katalyst", "secret"]);
        }
    }
}

#[test]
fn a_link_or_a_fifo_in_the_folders_place_is_not_entered() {
    let mut node = TestNode::new();
    let elsewhere = node.dir.path().join("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    fs::write(elsewhere.join(TIME_FILE), "kept").unwrap();
    fs::create_dir(node.dir.path().join("katalyst")).unwrap();

    symlink(&elsewhere, node.folder()).unwrap();
    assert!(node.writer.sync(&standing(&[], &[]), Instant::now()).is_empty());
    assert_eq!(node.sync(&told()), [DETAILS_FILE, TIME_FILE]);
    assert_eq!(names_in(&elsewhere), [TIME_FILE]);
    assert_eq!(fs::read_to_string(elsewhere.join(TIME_FILE)).unwrap(), "kept");

    fs::remove_dir_all(node.folder()).unwrap();
    mknodat(CWD, node.folder(), FileType::Fifo, FileMode::RWXU, 0).unwrap();
    assert_eq!(node.sync(&told()), [DETAILS_FILE, TIME_FILE]);
}

#[test]
fn a_pod_that_blocks_its_file_is_reported_once_and_costs_no_other_pod_its_notice() {
    let mut node = TestNode::new();
    fs::create_dir_all(node.folder().join(TIME_FILE).join("full")).unwrap();
    let mut other = pod("other");
    other.id.name = "web-1".into();
    let pods = [pod("first"), other];
    let both = standing(&pods, &pods);

    let faults = node.writer.sync(&both, Instant::now());
    let failed = faults.iter().map(|it| it.order.as_ref().map(|order| &*order.pod.id.uid));
    assert_eq!(Vec::from_iter(failed), [Some("first")]);
    assert!(node.folder().with_file_name("web-1@@__@@shop").join(TIME_FILE).is_file());
    assert!(node.writer.sync(&both, Instant::now()).is_empty());
}

#[test]
fn a_folder_goes_only_once_it_has_long_been_empty_and_unused() {
    let (mut node, start) = (TestNode::new(), Instant::now());
    let root = node.dir.path().join("katalyst");
    node.sync(&calm());
    fs::create_dir_all(root.join("dumped@@__@@shop/heap")).unwrap();
    fs::create_dir(root.join("someone-elses")).unwrap();
    let mut count_after = |standing: &StandingNotices, periods: u32| {
        assert!(node.writer.sync(standing, start + UNUSED_FOR * periods).is_empty());
        names_in(&root).len()
    };
    let (nobody, unknown) = (standing(&[], &[]), StandingNotices::default());
    let namesake = standing(&[], &[pod_with("second", &[])]);
    let steps = [(&nobody, 0), (&unknown, 1), (&namesake, 2), (&nobody, 3), (&nobody, 4)];
    assert_eq!(steps.map(|(standing, at)| count_after(standing, at)), [3, 3, 3, 3, 2]);
    assert!(!root.join(FOLDER).exists());
}

#[test]
fn an_annotation_is_written_once_and_removed_also_if_another_run_wrote_it() {
    let sets = |standing: &StandingNotices, written: &WrittenDeadlines| {
        Vec::from_iter(changes(standing, written).iter().map(|(_, notice)| notice.is_some()))
    };
    let (told, nothing) = (told(), WrittenDeadlines::new());
    let deadline = told.notices.as_ref().unwrap()[0].deadline;
    let written = WrittenDeadlines::from([("first".into(), deadline)]);
    assert_eq!([sets(&told, &nothing), sets(&told, &written)], [vec![true], vec![]]);
    assert_eq!([sets(&calm(), &written), sets(&calm(), &nothing)], [vec![false], vec![]]);

    let left = standing(&[], &[pod_with("first", &[NOTICE_KEY])]);
    assert_eq!(sets(&left, &nothing), [false]);
    assert!(sets(&StandingNotices { notices: None, ..left }, &nothing).is_empty());
}
