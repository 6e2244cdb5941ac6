//! Files that have no name any more, but keep their blocks because a pod has them open.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::open_files::{Disks, FileId, PodFiles, SearchedProcess};
use super::{mounts, sum};
use crate::model::{DiskUsage, Pods, Uid};
use crate::node::file::process_directories;

const TIME_PER_POD: Duration = Duration::from_millis(500);
/// A pod whose search takes longer than this is stuck.
const PATIENCE: Duration = Duration::from_millis(1500);
const MAX_STUCK_THREADS: usize = 4;
const MAX_REMEMBERED_FILES: usize = 100_000;

/// Pods are named by `Pod::uid_on_node`.
#[derive(Default)]
pub struct Deleted {
    /// By pod and device.
    pub held: HashMap<Uid, HashMap<u64, DiskUsage>>,
    /// The pods in which another search may find more.
    pub unfinished: HashSet<Uid>,
    /// Whether any pod's process was found.
    pub saw_pods: bool,
    /// Some container may not be searched. That lasts, so it cannot pass for growth later.
    pub was_refused: bool,
}

/// Searches on a thread of its own, since a process that is stuck can block a read of its files.
pub struct Searcher {
    /// No pod but the first is begun later than this.
    pub time: Duration,
    /// The next search begins after this pod, so that slow pods cannot hide the same others each time.
    last: Option<Uid>,
    stuck: Vec<(Uid, JoinHandle<()>)>,
    owners: HashMap<FileId, Uid>,
}

impl Default for Searcher {
    fn default() -> Self {
        Self {
            time: Duration::from_millis(2500),
            last: None,
            stuck: Vec::new(),
            owners: HashMap::new(),
        }
    }
}

impl Searcher {
    pub fn search(&mut self, proc: &Path, pods: &Pods, disks: Disks) -> Deleted {
        let mut queue = Vec::from_iter(processes_by_pod(proc, pods));
        let mut deleted = Deleted {
            saw_pods: !queue.is_empty(),
            unfinished: queue.iter().map(|(pod, _)| pod.clone()).collect(),
            ..Deleted::default()
        };
        self.stuck.retain(|(_, thread)| !thread.is_finished());
        queue.retain(|(pod, _)| self.stuck.iter().all(|(stuck, _)| stuck != pod));
        let first = queue.partition_point(|(pod, _)| Some(pod) <= self.last.as_ref());
        queue.rotate_left(first);
        let found = self.search_in_turn(queue, disks);
        for (pod, files) in &found {
            deleted.was_refused |= files.was_refused;
            if !files.is_unfinished {
                deleted.unfinished.remove(pod);
            }
        }
        self.share_out(found, &mut deleted);
        deleted
    }

    fn search_in_turn(
        &mut self,
        queue: Vec<(Uid, Vec<SearchedProcess>)>,
        disks: Disks,
    ) -> Vec<(Uid, PodFiles)> {
        let mut found = Vec::new();
        if queue.is_empty() || self.stuck.len() >= MAX_STUCK_THREADS {
            return found;
        }
        let (pods, processes): (Vec<_>, Vec<_>) = queue.into_iter().unzip();
        let ((sender, results), end) = (mpsc::channel(), Instant::now() + self.time);
        let search = move || {
            for own in processes {
                let files = PodFiles::search(&own, &disks, Instant::now() + TIME_PER_POD);
                if sender.send(files).is_err() || Instant::now() >= end {
                    break;
                }
            }
        };
        let Ok(thread) = thread::Builder::new().name("deleted-files".into()).spawn(search) else {
            return found;
        };
        for pod in pods {
            match results.recv_timeout(PATIENCE) {
                Ok(files) => {
                    self.last = Some(pod.clone());
                    found.push((pod, files));
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    self.last = Some(pod.clone());
                    self.stuck.push((pod, thread));
                    break;
                }
            }
        }
        found
    }

    /// A file goes to a pod that can write to it, and then to the lowest UID, whatever the search's order.
    fn share_out(&mut self, found: Vec<(Uid, PodFiles)>, deleted: &mut Deleted) {
        let mut claims = Vec::new();
        for (pod, own) in &found {
            claims.extend(own.files.iter().map(|(id, file)| (*id, pod, file)));
        }
        claims.sort_by_key(|&(id, pod, file)| (id, Reverse(file.is_writable), pod));
        claims.dedup_by_key(|(id, ..)| *id);
        // An owner that was not searched to the end keeps its files, or another holder would seem to grow.
        self.owners.retain(|_, pod| deleted.unfinished.contains(pod));
        if self.owners.len() > MAX_REMEMBERED_FILES {
            self.owners.clear();
        }
        for (id, pod, file) in claims {
            let owner = self.owners.entry(id).or_insert_with(|| pod.clone());
            let held = deleted.held.entry(owner.clone()).or_default().entry(id.device).or_default();
            *held = sum(*held, DiskUsage { bytes: file.bytes, inodes: 1 });
        }
    }
}

fn processes_by_pod(proc: &Path, pods: &Pods) -> BTreeMap<Uid, Vec<SearchedProcess>> {
    let containers = pods.values().flat_map(|pod| &pod.containers);
    let containers: HashSet<_> = containers.map(|container| container.id.as_str()).collect();
    let mut by_pod: BTreeMap<Uid, Vec<SearchedProcess>> = BTreeMap::new();
    for dir in process_directories(proc) {
        if let Some((uid, id)) = mounts::container_of(&dir) {
            let is_sandbox = !containers.contains(id.as_str());
            by_pod.entry(Arc::from(uid)).or_default().push(SearchedProcess { dir, is_sandbox });
        }
    }
    by_pod
}
