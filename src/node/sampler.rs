//! The memory and PID signals, and each pod's share of them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::cgroup::{Cgroup, Hierarchy};
use super::file::{Problems, ReadError};
use super::host::{Host, HostMemory};
use super::kernel_memory::{KernelMemoryLedger, Split};
use super::kill::{KillError, KillScope, Killer};
use super::kill_check::{KillObstacle, check_kills, signal_harmlessly};
use super::pod_cgroup::{Leeway, PodCgroup, Surroundings};
use super::terminate::terminate;
use super::{CgroupHigh, Roots, higher_of, layout};
use crate::api::Signal;
use crate::model::{
    LimitReadings, MemoryHigh, Moment, Pod, Pods, QuickSample, Reading, Sample, Stall, Uid,
    UsageSnapshot,
};

/// How often `sample` looks for a kubepods cgroup that is not there.
pub(super) const SEARCH_INTERVAL: Duration = Duration::from_secs(1);

/// From this minor version the kubelet takes the hugepage pools off `memory.available`.
const HUGEPAGE_AWARE_KUBELET: u32 = 37;

/// How far down a snapshot goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleDetail {
    /// For when a victim must be named at once.
    Pods,
    Containers,
}

/// Touches only procfs and cgroupfs, so a hung disk cannot stall it.
pub struct Sampler {
    cgroup_root: PathBuf,
    proc_root: PathBuf,
    host: Host,
    hierarchy: Hierarchy,
    root: Cgroup,
    kubepods: Option<Cgroup>,
    expects_kubelet: bool,
    searched_at: Moment,
    /// By `Pod::uid_on_node`.
    pods: HashMap<String, PodCgroup>,
    host_memory: Option<HostMemory>,
    pods_memory_limit: Option<u64>,
    ledger: Option<KernelMemoryLedger>,
    pods_kernel: Split,
    /// Of all pods at the last snapshot, and how much swap was free then.
    leeway: Leeway,
    free_swap_then: u64,
    kubelet_minor: Option<u32>,
    killer: Killer,
    sample_problems: Problems,
    snapshot_problems: Problems,
}

impl Sampler {
    pub fn new(roots: &Roots) -> Self {
        let hierarchy = Hierarchy::detect(&roots.cgroup);
        let mut sampler = Self {
            cgroup_root: roots.cgroup.clone(),
            proc_root: roots.proc.clone(),
            host: Host::new(&roots.proc),
            root: hierarchy.cgroup(Path::new("")),
            hierarchy,
            kubepods: None,
            expects_kubelet: true,
            searched_at: Moment::now(),
            pods: HashMap::new(),
            host_memory: None,
            pods_memory_limit: None,
            ledger: None,
            pods_kernel: Split::default(),
            leeway: Leeway::default(),
            free_swap_then: 0,
            kubelet_minor: None,
            killer: Killer::default(),
            sample_problems: Problems::default(),
            snapshot_problems: Problems::default(),
        };
        sampler.search(&Pods::new());
        sampler.sample();
        sampler
    }

    /// `memory.available`, `allocatableMemory.available` and `pid.available`.
    pub fn sample(&mut self) -> Sample {
        self.sample_at(Moment::now())
    }

    pub(super) fn sample_at(&mut self, at: Moment) -> Sample {
        if self.kubepods.is_none() && at >= self.searched_at + SEARCH_INTERVAL {
            self.search(&Pods::new());
        }
        let mut problems = Problems::default();
        self.host_memory = problems.check("no memory.available", self.host.memory());
        if let Some(memory) = self.host_memory.as_mut().filter(|_| self.ledger.is_some()) {
            memory.kernel.scanned = self.host.slabs_scanned();
        }
        let stall = problems.check("no PSI, so thrashing cannot be detected", self.host.stall());
        let readings = [
            (Signal::Memory, self.node_memory(stall, &mut problems)),
            (Signal::AllocatableMemory, self.pods_memory(stall, &mut problems)),
            (Signal::Pids, self.pids(&mut problems)),
        ];
        self.sample_problems = problems;
        let read = readings.into_iter().filter_map(|(signal, reading)| Some((signal, reading?)));
        Sample { at, readings: BTreeMap::from_iter(read) }
    }

    pub fn quick_sample(&mut self) -> QuickSample {
        QuickSample {
            machine_memory: self.host.available_memory(),
            pods_memory: self.kubepods.as_mut().and_then(|kubepods| kubepods.usage().ok()?),
            tasks: self.host.tasks().ok(),
        }
    }

    /// The cgroup fields of each pod's usage.
    pub fn snapshot(&mut self, pods: &Pods, detail: SampleDetail) -> UsageSnapshot {
        self.locate(pods);
        if detail == SampleDetail::Containers {
            self.host.look_for_zfs();
        }
        let before = self.sample();
        let around = Surroundings {
            hierarchy: &self.hierarchy,
            host: self.host_memory,
            pods_kernel: self.pods_kernel,
            has_floors: self.kubepods.as_mut().is_some_and(|kubepods| kubepods.floor() > 0),
            is_hurried: detail == SampleDetail::Pods,
            now: before.at,
        };
        let mut problems = Problems::default();
        let (mut usages, mut containers) = (HashMap::with_capacity(pods.len()), HashMap::new());
        let mut all = Leeway::default();
        for pod in pods.values() {
            let Some(cgroup) = self.pods.get_mut(pod.uid_on_node()) else { continue };
            let Some(usage) = cgroup.usage(pod, &around, &mut problems) else {
                self.pods.remove(pod.uid_on_node());
                continue;
            };
            usages.insert(pod.uid().clone(), usage);
            all.protected_cache = all.protected_cache.saturating_add(cgroup.leeway.protected_cache);
            all.swappable = all.swappable.saturating_add(cgroup.leeway.swappable);
            if detail == SampleDetail::Containers && pod.containers.len() > 1 {
                containers.insert(pod.uid().clone(), cgroup.containers(pod, &around));
            }
        }
        (self.leeway, self.snapshot_problems) = (all, problems);
        self.free_swap_then = self.host_memory.and_then(|host| host.free_swap).unwrap_or(0);
        UsageSnapshot {
            containers,
            ..UsageSnapshot::new(higher_of(before, &self.sample()), usages)
        }
    }

    /// Each container, and each pod, that has a memory limit in its spec.
    pub fn limits(&mut self, pods: &Pods) -> LimitReadings {
        self.locate(pods);
        let around = Surroundings {
            hierarchy: &self.hierarchy,
            host: self.host_memory,
            pods_kernel: self.pods_kernel,
            has_floors: false,
            is_hurried: false,
            now: Moment::now(),
        };
        let mut all = Vec::new();
        for pod in pods.values().filter(|pod| pod.has_memory_limit()) {
            if let Some(cgroup) = self.pods.get_mut(pod.uid_on_node()) {
                cgroup.read_limits(pod, &around, &mut all);
            }
        }
        LimitReadings { at: around.now, all }
    }

    /// Sends SIGTERM to the container of this name, or to all of the pod's.
    pub fn terminate(&self, pod: &Pod, container: Option<&str>) -> Result<(), KillError> {
        let cgroup = &self.pods.get(pod.uid_on_node()).ok_or(KillError::Gone)?.cgroup;
        let is_meant = |child: &String| {
            pod.containers_under(container).any(|it| layout::container_id(child) == Some(&it.id))
        };
        let children = cgroup.children().filter(is_meant);
        let results = children.map(|child| {
            terminate(self.hierarchy.cgroup(&cgroup.path.join(child)), &self.proc_root)
        });
        results.reduce(Result::and).unwrap_or(Err(KillError::NoContainers))
    }

    /// 37 for a kubelet of version 1.37. Its figure for `memory.available` depends on that.
    pub fn set_kubelet_minor(&mut self, minor: Option<u32>) {
        self.kubelet_minor = minor;
    }

    /// The free memory that the kernel keeps for itself, which `memory.available` leaves out.
    /// It reads a long file, and changes only with a sysctl, so ask seldom.
    pub fn kernel_watermarks(&self) -> Option<u64> {
        self.host.watermarks()
    }

    /// For a machine that need not be a node, where a missing kubepods cgroup is no problem.
    pub fn without_kubelet(roots: &Roots) -> Self {
        Self { expects_kubelet: false, ..Self::new(roots) }
    }

    /// Each pod's memory cgroup, as of the last snapshot.
    pub fn cgroup_dirs(&self, pods: &Pods) -> Vec<(Uid, PathBuf)> {
        let dir = |pod: &Pod| Some(self.pods.get(pod.uid_on_node())?.cgroup.dir.clone());
        pods.iter().filter_map(|(uid, pod)| Some((uid.clone(), dir(pod)?))).collect()
    }

    /// `None` if the pod had no cgroup at the last snapshot.
    pub fn locate_high(&self, high: MemoryHigh, pods: &Pods) -> Option<CgroupHigh> {
        let pod_dir = self.pods.get(pods.get(&high.pod)?.uid_on_node())?.cgroup.dir.clone();
        Some(CgroupHigh { pod_dir, high })
    }

    pub fn has_cgroup_v2(&self) -> bool {
        self.hierarchy.is_v2()
    }

    /// The kubepods cgroup's limit at the last sample; `None` if unlimited or unknown.
    pub fn pods_memory_limit(&self) -> Option<u64> {
        self.pods_memory_limit
    }

    /// Sends SIGKILL, and returns the processes that it saw without waiting for them to exit.
    pub fn kill(&mut self, pod: &Pod, scope: KillScope) -> Result<Vec<u32>, KillError> {
        let path = match self.pods.get(pod.uid_on_node()) {
            Some(known) => Some(known.cgroup.path.clone()),
            None => self.list_pods().remove(pod.uid_on_node()),
        };
        self.killer.kill(&self.hierarchy, &path.ok_or(KillError::Gone)?, pod, scope)
    }

    /// Whether the pods of the last snapshot could be killed.
    pub fn check_kills(&self, pods: &Pods) -> Option<KillObstacle> {
        let paths = pods.values().filter_map(|pod| {
            Some((&pod.id, self.pods.get(pod.uid_on_node())?.cgroup.path.as_path()))
        });
        check_kills(&self.hierarchy, paths, signal_harmlessly)
    }

    /// The size of the machine's free swap, if it has any.
    pub fn free_swap(&self) -> Option<u64> {
        self.host_memory?.free_swap
    }

    /// What the last sample and the last snapshot could not read, and why.
    pub fn problems(&self) -> Vec<String> {
        [self.sample_problems.lines(), self.snapshot_problems.lines()].concat()
    }

    fn node_memory(&mut self, stall: Option<Stall>, problems: &mut Problems) -> Option<Reading> {
        let host = self.host_memory?;
        let root = self.root.memory();
        let root = problems.check("no Kubelet figure for memory.available", root);
        let knows_pools = self.kubelet_minor >= Some(HUGEPAGE_AWARE_KUBELET);
        let kubelet_total = host.total.saturating_sub(if knows_pools { host.hugepages } else { 0 });
        Some(Reading {
            kubelet_available: root.map(|root| kubelet_total.saturating_sub(root.working_set)),
            stall,
            ..self.with_leeway(host.total, host.available)
        })
    }

    fn pods_memory(&mut self, stall: Option<Stall>, problems: &mut Problems) -> Option<Reading> {
        const LOST: &str = "no allocatableMemory.available";
        self.pods_memory_limit = None;
        let Some(kubepods) = &mut self.kubepods else {
            if self.expects_kubelet {
                problems
                    .add(format!("{LOST}: no kubepods cgroup in {}", self.cgroup_root.display()));
            }
            return None;
        };
        let limit = kubepods.memory_limit();
        if limit.as_ref().is_err_and(ReadError::is_gone) && !kubepods.dir.exists() {
            self.kubepods = None;
            return self.pods_memory(stall, problems);
        }
        self.pods_memory_limit = problems.check(LOST, limit)?;
        let machine = self.host_memory.map(|host| host.total);
        let capacity = self.pods_memory_limit.into_iter().chain(machine).min()?;
        let memory = problems.check(LOST, kubepods.memory())?;
        let stall = kubepods.stall().or(stall);
        let held = memory.held(|total| {
            let Some(HostMemory { kernel, .. }) = self.host_memory else { return 0 };
            let ledger =
                self.ledger.get_or_insert_with(|| KernelMemoryLedger::for_all_pods(total, kernel));
            self.pods_kernel = ledger.split(total, kernel);
            self.pods_kernel.held
        });
        Some(Reading {
            kubelet_available: Some(capacity.saturating_sub(memory.working_set)),
            stall,
            pods_only: true,
            ..self.with_leeway(capacity, capacity.saturating_sub(held))
        })
    }

    /// Swap that has filled since the last snapshot is taken to have been the pods'.
    fn with_leeway(&self, capacity: u64, available: u64) -> Reading {
        let free_swap = self.host_memory.and_then(|host| host.free_swap).unwrap_or(0);
        let filled = self.free_swap_then.saturating_sub(free_swap);
        let swap = self.leeway.swappable.saturating_sub(filled).min(free_swap);
        let in_memory = available.saturating_sub(self.leeway.protected_cache).min(capacity);
        let swappable = swap.min(capacity - in_memory);
        Reading { capacity, available: in_memory + swappable, swappable, ..Reading::default() }
    }

    fn pids(&mut self, problems: &mut Problems) -> Option<Reading> {
        let kernel = problems.check("pid.available lacks the kernel's limit", self.host.pids());
        let cap = self.kubepods.as_mut().and_then(|kubepods| {
            const LOST: &str = "pid.available lacks the kubepods cap";
            let capacity = problems.check(LOST, kubepods.task_limit())??;
            let available = capacity.saturating_sub(problems.check(LOST, kubepods.tasks())?);
            Some(Reading { capacity, available, pods_only: true, ..Reading::default() })
        });
        kernel.into_iter().chain(cap).min_by_key(|reading| reading.available)
    }

    fn search(&mut self, pods: &Pods) {
        self.searched_at = Moment::now();
        self.hierarchy = Hierarchy::detect(&self.cgroup_root);
        self.root = self.hierarchy.cgroup(Path::new(""));
        let path = layout::find_kubepods(&self.hierarchy.top(), pods);
        if path.as_ref() != self.kubepods.as_ref().map(|kubepods| &kubepods.path) {
            self.ledger = None;
        }
        self.kubepods = path.map(|path| self.hierarchy.cgroup(&path));
    }

    fn list_pods(&self) -> HashMap<String, PathBuf> {
        let list = |kubepods: &Cgroup| layout::pod_cgroups(&self.hierarchy.top(), &kubepods.path);
        self.kubepods.as_ref().map(list).unwrap_or_default()
    }

    /// Leaves `self.pods` with the cgroups of `pods` and no others.
    fn locate(&mut self, pods: &Pods) {
        let (found, missing): (Vec<_>, Vec<_>) =
            pods.values().partition(|pod| self.pods.contains_key(pod.uid_on_node()));
        if found.len() != self.pods.len() {
            let wanted: HashSet<_> = found.iter().map(|pod| pod.uid_on_node()).collect();
            self.pods.retain(|uid, _| wanted.contains(uid.as_str()));
        }
        // A finished pod has no cgroup, and looking for it would list them all on every snapshot.
        let missing = missing.into_iter().filter(|pod| !pod.finished);
        let missing: Vec<_> = missing.map(|pod| pod.uid_on_node()).collect();
        if missing.is_empty() {
            return;
        }
        let mut listed = self.list_pods();
        if self.pods.is_empty() && !missing.iter().any(|uid| listed.contains_key(*uid)) {
            self.search(pods);
            listed = self.list_pods();
        }
        for (uid, path) in missing.into_iter().filter_map(|uid| listed.remove_entry(uid)) {
            let cgroup = self.hierarchy.cgroup(&path);
            self.pods.insert(uid, PodCgroup::new(cgroup));
        }
    }
}
