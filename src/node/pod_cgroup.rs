//! One pod's share of the memory and PID signals.

use std::collections::BTreeMap;
use std::time::Duration;

use super::cgroup::{Cgroup, Hierarchy, Kernel, LimitCounters, Memory};
use super::file::Problems;
use super::host::HostMemory;
use super::kernel_memory::{KernelMemoryLedger, Split};
use super::lately::{LimitHits, Refaults};
use super::layout;
use super::limits::LimitGauge;
use crate::model::{Container, ContainerUsage, LimitReading, Moment, Pod, Usage};

/// Less hot page cache than this cannot change a decision by cooling unseen.
const LITTLE_CACHE: u64 = 1 << 20;

/// A container may be replaced while the API server is away and cannot say so.
const RELIST_AFTER: Duration = Duration::from_secs(60);

/// What all pods of one snapshot are read against.
pub struct Surroundings<'a> {
    pub hierarchy: &'a Hierarchy,
    pub host: Option<HostMemory>,
    pub pods_kernel: Split,
    /// Whether the kubelet sets `memory.min` on this node.
    pub has_floors: bool,
    pub is_hurried: bool,
    pub now: Moment,
}

/// What a pod adds to and takes from the memory that can be had, beside its charge.
#[derive(Clone, Copy, Default)]
pub struct Leeway {
    /// Cache that `memory.min` keeps from reclaim.
    pub protected_cache: u64,
    /// Anonymous memory that may still go to swap.
    pub swappable: u64,
}

pub struct PodCgroup {
    pub cgroup: Cgroup,
    /// As of the last reading.
    pub leeway: Leeway,
    hits: LimitHits,
    refaults: Refaults,
    refault_count: Option<u64>,
    ledger: Option<KernelMemoryLedger>,
    kernel: Split,
    children: Option<Children>,
    /// By container id, which is empty for the pod's own limit.
    limit_gauges: BTreeMap<String, LimitGauge>,
    /// The last reading, with the charge and the CPU time just before it, if it holds while they do.
    settled: Option<((u64, Duration), Usage)>,
}

/// What is found by listing the pod's cgroup, which costs more than all of its reads.
struct Children {
    listed_for: Vec<Container>,
    listed_at: Moment,
    limit_counters: LimitCounters,
    /// By container name. Made when first needed.
    cgroups: Option<Vec<(String, Cgroup)>>,
    /// Good until the pod is next read in full.
    usage: Option<Vec<ContainerUsage>>,
}

impl PodCgroup {
    pub fn new(cgroup: Cgroup) -> Self {
        Self {
            cgroup,
            leeway: Leeway::default(),
            hits: LimitHits::default(),
            refaults: Refaults::default(),
            refault_count: None,
            ledger: None,
            kernel: Split::default(),
            children: None,
            limit_gauges: BTreeMap::new(),
            settled: None,
        }
    }

    /// `None` once the cgroup has been removed.
    pub fn usage(
        &mut self,
        pod: &Pod,
        around: &Surroundings<'_>,
        problems: &mut Problems,
    ) -> Option<Usage> {
        let cpu_time = self.cgroup.cpu_time();
        // A pod that has neither run nor lost a page is as it was, which spares most of the reads.
        let activity = self.cgroup.usage().ok().flatten().zip(cpu_time);
        self.children.take_if(|children| children.listed_for != pod.containers);
        if let Some((_, usage)) = self.settled.filter(|(then, _)| Some(*then) == activity) {
            // What the machine did meanwhile must not be held against the pod's next change.
            if let (Some(ledger), Some(host)) = (&mut self.ledger, around.host) {
                ledger.split(self.kernel.total, host.kernel);
            }
            let refaulting = self.refaults.are_recent(self.refault_count, around.now);
            return Some(Usage { refaulting, ..usage });
        }
        let (memory, tasks) = (self.cgroup.memory(), self.cgroup.tasks());
        if memory.is_err() && !self.cgroup.dir.exists() {
            return None;
        }
        let memory = problems.check("no memory figure for a pod", memory);
        let stall = self.cgroup.stall();
        self.refault_count = memory.and_then(|memory| memory.refaults);
        self.children.take_if(|it| !around.is_hurried && around.now >= it.listed_at + RELIST_AFTER);
        let children = self.children(pod);
        children.usage = None;
        let limit_hits = children.limit_counters.read();
        let (held, swapped) = memory.map(|memory| self.held(&memory, pod, around)).unzip();
        let usage = Usage {
            memory: held,
            swapped: swapped.unwrap_or(0),
            working_set: memory.map(|memory| memory.working_set.saturating_sub(memory.hugepages)),
            rss: memory.map(|memory| memory.anonymous),
            // v1's trees are made and removed one by one; a missing controller is reported for kubepods.
            tasks: match tasks {
                Err(error) if error.is_gone() => None,
                tasks => problems.check("no task count for a pod", tasks),
            },
            cpu_time,
            stall,
            at_limit: self.hits.are_recent(limit_hits, around.now),
            refaulting: self.refaults.are_recent(self.refault_count, around.now),
            ..Usage::default()
        };
        let is_cold = memory.is_some_and(|memory| memory.active_file < LITTLE_CACHE);
        self.settled =
            activity.filter(|_| is_cold && changes_only_by_activity(&usage)).zip(Some(usage));
        Some(usage)
    }

    /// What each running container holds. Call it after `usage`.
    pub fn containers(&mut self, pod: &Pod, around: &Surroundings<'_>) -> Vec<ContainerUsage> {
        if let Some(usage) = &self.children(pod).usage {
            return usage.clone();
        }
        let kernel = self.kernel;
        let read = |(name, cgroup): &mut (String, Cgroup)| {
            let memory = cgroup.memory().ok()?;
            let resident = memory.held(|total| kernel.held_of(total));
            let swapped = has_swap(around).then(|| cgroup.swap()).flatten().map_or(0, |it| it.0);
            let swapped = swapped.saturating_sub(memory.swap_cache);
            let memory = resident.saturating_sub(memory.hugepages).saturating_add(swapped);
            Some(ContainerUsage { name: name.clone(), memory })
        };
        let usage: Vec<_> =
            self.container_cgroups(pod, around).iter_mut().filter_map(read).collect();
        self.children(pod).usage = Some(usage.clone());
        usage
    }

    /// Adds a reading for each limit that the pod's spec has.
    pub fn read_limits(
        &mut self,
        pod: &Pod,
        around: &Surroundings<'_>,
        all: &mut Vec<LimitReading>,
    ) {
        self.children.take_if(|children| children.listed_for != pod.containers);
        let (kernel, mut gauges) = (self.kernel, std::mem::take(&mut self.limit_gauges));
        gauges.retain(|id, _| id.is_empty() || pod.containers.iter().any(|it| it.id == *id));
        let mut read = |container: Option<&Container>, cgroup: &mut Cgroup| {
            let gauge =
                gauges.entry(container.map(|it| it.id.clone()).unwrap_or_default()).or_default();
            if let Some((limit, held)) = gauge.read(cgroup, kernel, has_swap(around), around.now) {
                let container = container.map(|it| it.name.clone());
                all.push(LimitReading { pod: pod.uid().clone(), container, limit, held });
            }
        };
        if pod.has_pod_limit {
            read(None, &mut self.cgroup);
        }
        for (name, cgroup) in self.container_cgroups(pod, around) {
            let container = pod.containers_under(Some(name)).find(|it| it.memory_limit.is_some());
            if container.is_some() {
                read(container, cgroup);
            }
        }
        self.limit_gauges = gauges;
    }

    /// What the pod holds, and how much of that is in swap alone.
    fn held(&mut self, memory: &Memory, pod: &Pod, around: &Surroundings<'_>) -> (u64, u64) {
        if let Kernel::Total(total) = memory.kernel {
            self.kernel = around.host.map_or(Split { total, held: 0 }, |host| {
                let first = || KernelMemoryLedger::for_pod(total, host.kernel, around.pods_kernel);
                self.ledger.get_or_insert_with(first).split(total, host.kernel)
            });
        }
        let resident = memory.held(|_| self.kernel.held);
        let floor = if around.has_floors { self.cgroup.floor() } else { 0 };
        let protected_cache = floor.min(memory.usage).saturating_sub(resident);
        let (swapped, swappable) = if has_swap(around) { self.swap(pod, around) } else { (0, 0) };
        let swapped = swapped.saturating_sub(memory.swap_cache);
        let above_floor = memory.usage.saturating_sub(floor);
        self.leeway = Leeway { protected_cache, swappable: swappable.min(above_floor) };
        // A leak that goes to swap is a leak still. Hugepages go back to their pool, not to the node.
        let in_memory = (resident + protected_cache).saturating_sub(memory.hugepages);
        (in_memory.saturating_add(swapped), swapped)
    }

    /// What is in swap, and what may follow. The kubelet grants swap to containers, not to pods.
    fn swap(&mut self, pod: &Pod, around: &Surroundings<'_>) -> (u64, u64) {
        let Some((swapped, pod_room)) = self.cgroup.swap() else { return (0, 0) };
        let rooms = self.container_cgroups(pod, around).iter_mut().filter_map(|(_, cgroup)| {
            let (_, room) = cgroup.swap().filter(|(_, room)| *room > 0)?;
            Some(room.min(cgroup.memory().ok()?.anonymous))
        });
        (swapped, rooms.fold(0, u64::saturating_add).min(pod_room))
    }

    fn children(&mut self, pod: &Pod) -> &mut Children {
        self.children.get_or_insert_with(|| Children {
            listed_for: pod.containers.clone(),
            listed_at: Moment::now(),
            limit_counters: self.cgroup.limit_counters(),
            cgroups: None,
            usage: None,
        })
    }

    fn container_cgroups(
        &mut self,
        pod: &Pod,
        around: &Surroundings<'_>,
    ) -> &mut [(String, Cgroup)] {
        let cgroups = self.children(pod).cgroups.take().unwrap_or_else(|| {
            let named = self.cgroup.children().filter_map(|child| {
                let id = layout::container_id(&child)?;
                let container = pod.containers.iter().find(|container| container.id == id)?;
                Some((
                    container.name.clone(),
                    around.hierarchy.cgroup(&self.cgroup.path.join(child)),
                ))
            });
            named.collect()
        });
        self.children(pod).cgroups.insert(cgroups)
    }
}

fn has_swap(around: &Surroundings<'_>) -> bool {
    around.host.is_some_and(|host| host.free_swap.is_some())
}

/// Stalls, refaults and limit hits fade while a pod sleeps.
fn changes_only_by_activity(usage: &Usage) -> bool {
    usage.tasks.is_some()
        && usage.stall.is_none_or(|stall| stall.avg10 == 0.0)
        && usage.refaulting != Some(true)
        && !usage.at_limit
}
