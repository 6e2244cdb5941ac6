//! The disk signals, and each pod's share of them. Everything here can block on a disk.

mod bolt;
mod containerd;
mod deleted;
mod layers;
mod mounts;
mod open_files;
pub(super) mod walk;
mod watch;

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use self::deleted::{Deleted, Searcher};
use self::layers::Layers;
use self::open_files::{Disks, parse_device};
use self::walk::{Shortfall, Walk, WalkLimits};
use self::watch::LayerWatch;
use super::file::{Problems, ReadError};
use super::{Roots, higher_of};
use crate::api::Signal;
use crate::model::{
    Component, Coverage, DiskUsage, Moment, NodePart, Pod, PodRef, Pods, Reading, Sample, Usage,
    UsageSnapshot, one_line,
};

/// Once a snapshot has taken this long, each pod that is left gets only a moment. A slower one would
/// be too old to choose a victim by when it arrives.
const LEISURE: Duration = Duration::from_secs(90);
const HURRIED: Duration = Duration::from_millis(100);

/// The six disk signals, and what could not be read.
pub fn filesystems(roots: &Roots) -> (Sample, Vec<String>) {
    let mut problems = Problems::default();
    (sample(roots, &mut problems), problems.lines())
}

fn sample(roots: &Roots, problems: &mut Problems) -> Sample {
    let mut sample = Sample { at: Moment::now(), readings: BTreeMap::new() };
    for (path, bytes, inodes) in [
        (&*roots.nodefs, Signal::NodefsBytes, Signal::NodefsInodes),
        (&*roots.imagefs, Signal::ImagefsBytes, Signal::ImagefsInodes),
        (roots.containerfs(), Signal::ContainerfsBytes, Signal::ContainerfsInodes),
    ] {
        let stats = match rustix::fs::statvfs(path) {
            Ok(stats) => stats,
            Err(errno) => {
                problems.add(format!("no {bytes} or {inodes}: {}", ReadError::new(path, errno)));
                continue;
            }
        };
        let size = |blocks: u64| blocks.saturating_mul(stats.f_frsize);
        for (signal, capacity, available) in [
            (bytes, size(stats.f_blocks), size(stats.f_bavail)),
            (inodes, stats.f_files, stats.f_ffree),
        ] {
            // btrfs, for one, has no fixed number of inodes and reports 0 of 0.
            if capacity > 0 {
                sample
                    .readings
                    .insert(signal, Reading { capacity, available, ..Reading::default() });
            }
        }
    }
    sample
}

/// A folder of a pod. Symlinks are followed in `root`, which the operator chose, but not in `below`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct PodFolder {
    pub root: PathBuf,
    pub below: PathBuf,
}

impl PodFolder {
    fn path(&self) -> PathBuf {
        self.root.join(&self.below)
    }
}

/// What all pods of one snapshot are measured with.
struct WalkFindings {
    /// Of nodefs, imagefs and containerfs.
    devices: [Option<u64>; 3],
    layers: Layers,
    deleted: Deleted,
}

pub struct DiskScanner {
    roots: Roots,
    layers: Arc<Mutex<Layers>>,
    pub(super) searcher: Searcher,
    pub(super) limits: WalkLimits,
    lacking_layer: Option<PodRef>,
}

/// What the last snapshot looked for and did not find.
#[derive(Default)]
pub struct Unseen {
    /// It shows nothing of any running pod, so it is the wrong one.
    pub folder: Option<NodePart>,
    /// A running pod whose writable layer is not among the host's mounts.
    pub layer_of: Option<PodRef>,
}

impl DiskScanner {
    pub fn new(roots: &Roots) -> Self {
        Self {
            roots: roots.clone(),
            layers: Arc::default(),
            searcher: Searcher::default(),
            limits: WalkLimits::default(),
            lacking_layer: None,
        }
    }

    /// To be run on a thread of its own.
    pub fn layer_watch(&self) -> LayerWatch {
        LayerWatch { roots: self.roots.clone(), layers: Arc::clone(&self.layers) }
    }

    /// The disk fields of each pod's usage, and what could not be read.
    pub fn snapshot(&mut self, pods: &Pods) -> (UsageSnapshot, Vec<String>) {
        let mut problems = Problems::default();
        let before = sample(&self.roots, &mut problems);
        if pods.is_empty() {
            self.lacking_layer = None;
            return (UsageSnapshot::new(before, HashMap::new()), problems.lines());
        }
        problems.check("pods' logs are not counted", device(&self.roots.pod_logs));
        let findings = self.find(pods, &mut problems);
        let any_runs = pods.values().any(|pod| !pod.containers.is_empty());
        let Deleted { unfinished, saw_pods, was_refused, .. } = &findings.deleted;
        let has_unseen_use = *was_refused || !unfinished.is_empty() || (any_runs && !saw_pods);
        let usage = |pod: &Arc<Pod>| {
            let hurried = before.at.elapsed() > LEISURE;
            let limits =
                if hurried { WalkLimits { time: HURRIED, ..self.limits } } else { self.limits };
            Some((pod.uid().clone(), self.usage(pod, limits, &findings, &mut problems)?))
        };
        let usages = pods.values().filter_map(usage).collect();
        let sample = higher_of(before, &sample(&self.roots, &mut problems));
        (UsageSnapshot { has_unseen_use, ..UsageSnapshot::new(sample, usages) }, problems.lines())
    }

    fn find(&mut self, pods: &Pods, problems: &mut Problems) -> WalkFindings {
        let roots = &self.roots;
        let mut shared = self.layers.lock().unwrap_or_else(PoisonError::into_inner);
        let noted = shared.note_mounts(roots, pods);
        shared.note_containerds_records(roots);
        let layers = shared.clone();
        drop(shared);
        // The agent's own pod is exempt, and cannot always be told from its cgroup.
        let lacking = pods
            .values()
            .filter(|pod| layers.lacks_one_of(pod) && !pod.is_labelled_as(Component::Agent));
        self.lacking_layer = lacking.map(|pod| &pod.id).min().cloned();
        if self.lacking_layer.is_some() {
            problems.check("writable layers are not counted", noted);
        }
        let devices =
            [&roots.nodefs, &roots.imagefs, roots.containerfs()].map(|it| device(it).ok());
        let overlays = layers.mounted().filter_map(|(overlay, upper)| {
            Some((parse_device(overlay)?, device(&upper.path()).ok()?))
        });
        let disks = Disks {
            devices: devices.into_iter().flatten().collect(),
            overlays: overlays.collect(),
        };
        WalkFindings { devices, deleted: self.searcher.search(&roots.proc, pods, disks), layers }
    }

    pub fn unseen(&self, pods: &Pods) -> Unseen {
        Unseen { folder: self.unseen_folder(pods), layer_of: self.lacking_layer.clone() }
    }

    fn unseen_folder(&self, pods: &Pods) -> Option<NodePart> {
        let running = || pods.values().filter(|pod| !pod.containers.is_empty());
        // A folder that we may not enter is there all the same.
        let is_in =
            |root: &Path, below: String| !matches!(root.join(below).try_exists(), Ok(false));
        let Roots { nodefs, pod_logs, .. } = &self.roots;
        running().next()?;
        if !running().any(|pod| is_in(nodefs, format!("pods/{}", pod.uid_on_node()))) {
            Some(NodePart::Volumes)
        } else if !running().any(|pod| is_in(pod_logs, log_folder(pod))) {
            Some(NodePart::Logs)
        } else {
            None
        }
    }

    /// The logs come first, as the one folder that the pod cannot fill with files to use up the walk.
    fn folders(&self, pod: &Pod, layers: &Layers) -> impl Iterator<Item = PodFolder> {
        let uid = pod.uid_on_node();
        let logs = log_folder(pod);
        let empty_dirs = format!("pods/{uid}/volumes/kubernetes.io~empty-dir");
        let is_one_name = !logs.contains('/');
        [(&self.roots.pod_logs, logs), (&self.roots.nodefs, empty_dirs)]
            .into_iter()
            .filter(move |_| is_one_name)
            .map(|(root, below)| PodFolder { root: root.clone(), below: below.into() })
            .chain(layers.of(pod).cloned())
    }

    /// `None` if the pod has no folder.
    fn usage(
        &self,
        pod: &Pod,
        limits: WalkLimits,
        findings: &WalkFindings,
        problems: &mut Problems,
    ) -> Option<Usage> {
        let mut walk = Walk::new(limits);
        let WalkFindings { devices, layers, deleted } = findings;
        let mut by_device = deleted.held.get(pod.uid_on_node()).cloned().unwrap_or_default();
        let mut is_unreadable = layers.lacks_one_of(pod);
        let partial = format!("disk usage of {} is a lower bound", one_line(&pod.id.to_string()));
        if deleted.unfinished.contains(pod.uid_on_node()) {
            is_unreadable = true;
            problems.add(format!("{partial}: not all of its open files were searched"));
        }
        for folder in self.folders(pod, layers) {
            match walk.measure(&folder).map_err(|errno| ReadError::new(&folder.path(), errno)) {
                Ok((device, usage)) => {
                    let total = by_device.entry(device).or_default();
                    *total = sum(*total, usage);
                }
                Err(error) if error.is_gone() => {}
                Err(error) => {
                    is_unreadable = true;
                    problems.add(format!("{partial}: {error}"));
                }
            }
        }
        if let Some(shortfall) = walk.shortfall() {
            problems.add(format!("{partial}: {shortfall}"));
        }
        let Some(disk) = by_device.values().copied().reduce(sum) else {
            return is_unreadable
                .then(|| Usage { coverage: Coverage::Unreadable, ..Usage::default() });
        };
        // It has left logs, so it ran, and the runtime keeps its last container.
        is_unreadable |= pod.finished && layers.of(pod).next().is_none();
        let [nodefs, imagefs, containerfs] =
            devices.map(|device| Some(by_device.get(&device?).copied().unwrap_or_default()));
        let coverage = match walk.shortfall() {
            Some(Shortfall::TooMany | Shortfall::TooDeep) => Coverage::TooManyFiles,
            None if !is_unreadable => Coverage::Whole,
            _ => Coverage::Unreadable,
        };
        Some(Usage { nodefs, imagefs, containerfs, disk: Some(disk), coverage, ..Usage::default() })
    }
}

fn log_folder(pod: &Pod) -> String {
    format!("{}_{}_{}", pod.id.namespace, pod.id.name, pod.uid_on_node())
}

fn device(path: &Path) -> Result<u64, ReadError> {
    path.metadata().map(|metadata| metadata.dev()).map_err(|cause| ReadError::new(path, cause))
}

fn sum(a: DiskUsage, b: DiskUsage) -> DiskUsage {
    DiskUsage { bytes: a.bytes.saturating_add(b.bytes), inodes: a.inodes.saturating_add(b.inodes) }
}
