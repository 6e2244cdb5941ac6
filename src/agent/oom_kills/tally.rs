//! Joins the two accounts of an OOM kill, the kernel's log and the pod's status, into one. Pure.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::api::{EvictionRecordSpec, OomKill, OomLimit, RecordedAction, Resource, Unit};
use crate::model::{ExternalCause, ExternalKill, LoggedKill, Pod, Pods, clipped, one_line, record};

/// How long a logged kill waits for the pod's status to name its container.
const NAMED_WITHIN: SignedDuration = SignedDuration::from_secs(30);
/// Of each pod. Its status names two runs of each container at the most.
const REMEMBERED_CONTAINERS: usize = 32;

pub struct FoundOomKill {
    pub pod: Arc<Pod>,
    pub time: Timestamp,
    /// The same for the same kill, whichever account and whichever run of the agent finds it.
    pub key: String,
    pub kill: OomKill,
}

#[derive(Default)]
struct PodTally {
    count: u32,
    /// The kills in each run of a container, by its id, the newest first.
    containers: VecDeque<(String, u32)>,
}

pub struct OomTally {
    /// From before the agent started. They only add detail to what a status tells.
    earlier: Vec<LoggedKill>,
    waiting: Vec<(Timestamp, LoggedKill)>,
    /// By `Pod::uid_on_node`.
    pods: HashMap<String, PodTally>,
}

impl OomTally {
    pub fn new(earlier: Vec<LoggedKill>) -> Self {
        Self { earlier, waiting: Vec::new(), pods: HashMap::new() }
    }

    pub fn in_log(&mut self, kills: Vec<LoggedKill>, now: Timestamp) {
        self.waiting.extend(kills.into_iter().map(|kill| (now, kill)));
    }

    /// The logged kills whose container is known by now, or never will be.
    pub fn settle(&mut self, pods: &Pods, now: Timestamp) -> Vec<FoundOomKill> {
        let pod_of = |uid: &str| pods.values().find(|pod| pod.uid_on_node() == uid);
        self.pods.retain(|uid, _| pod_of(uid).is_some());
        let mut found = Vec::new();
        for (time, kill) in std::mem::take(&mut self.waiting) {
            let pod = pod_of(&kill.uid_on_node);
            let container =
                pod.and_then(|pod| pod.containers.iter().find(|it| it.id == kill.container_id));
            if container.is_none() && now.duration_since(time) < NAMED_WITHIN {
                self.waiting.push((time, kill));
            } else if let Some(pod) = pod {
                found.push(self.logged(pod, container.map(|it| it.name.as_str()), kill, time));
            }
        }
        found
    }

    /// Gives nothing if the log has told of that container already.
    pub fn in_status(
        &mut self,
        pod: &Arc<Pod>,
        kill: &ExternalKill,
        was_exhausted: bool,
    ) -> Vec<FoundOomKill> {
        let ExternalCause::OutOfMemory { container, container_id, limited } = &kill.cause else {
            return Vec::new();
        };
        let is_its = |logged: &LoggedKill| logged.container_id == *container_id;
        let tally = self.pods.get(pod.uid_on_node());
        let is_told =
            tally.is_some_and(|it| it.containers.iter().any(|(id, _)| id == container_id));
        let mut logged: Vec<_> = self.waiting.extract_if(.., |(_, it)| is_its(it)).collect();
        if logged.is_empty() && !is_told {
            let earlier = self.earlier.iter().rposition(is_its).map(|at| self.earlier.remove(at));
            let Some(earlier) = earlier else {
                let limit =
                    if *limited && !was_exhausted { own_limit(pod) } else { OomLimit::Node };
                let container = Some(container.clone());
                let bare = OomKill { container, process: None, limit, memory: None, count: 0 };
                return vec![self.count(pod, container_id, bare, kill.time)];
            };
            logged.push((kill.time, earlier));
        }
        logged.into_iter().map(|(time, it)| self.logged(pod, Some(container), it, time)).collect()
    }

    fn logged(
        &mut self,
        pod: &Arc<Pod>,
        container: Option<&str>,
        logged: LoggedKill,
        time: Timestamp,
    ) -> FoundOomKill {
        let limit = match logged.limit {
            // The kubelet gives the pod's cgroup the sum of the containers' limits, and the sandbox
            // counts there too. So that of an only container is reached there first.
            OomLimit::Pod if pod.containers.len() <= 1 => own_limit(pod),
            limit => limit,
        };
        let process = Some(clipped(&one_line(&logged.process), 253).into());
        let container = container.map(Into::into);
        let kill = OomKill { container, process, limit, memory: logged.memory, count: 0 };
        self.count(pod, &logged.container_id, kill, time)
    }

    fn count(
        &mut self,
        pod: &Arc<Pod>,
        container_id: &str,
        kill: OomKill,
        time: Timestamp,
    ) -> FoundOomKill {
        let earlier = self.earlier.iter().filter(|it| it.container_id == container_id).count();
        let tally = self.pods.entry(pod.uid_on_node().into()).or_default();
        let known = tally.containers.iter().position(|(id, _)| id == container_id);
        let before = known.and_then(|at| tally.containers.remove(at)).map(|(_, count)| count);
        let ordinal = before.unwrap_or(earlier as u32).saturating_add(1);
        tally.containers.truncate(REMEMBERED_CONTAINERS - 1);
        tally.containers.push_front((container_id.into(), ordinal));
        tally.count = tally.count.saturating_add(1);
        let key = format!("{ordinal}-{}", clipped(container_id, 32));
        FoundOomKill {
            pod: Arc::clone(pod),
            time,
            key,
            kill: OomKill { count: tally.count, ..kill },
        }
    }
}

fn own_limit(pod: &Pod) -> OomLimit {
    if pod.has_pod_limit { OomLimit::Pod } else { OomLimit::Container }
}

impl FoundOomKill {
    pub fn record(&self) -> EvictionRecordSpec {
        EvictionRecordSpec {
            resource: (!self.kill.limit.is_own()).then_some(Resource::Memory),
            oom_kill: Some(self.kill.clone()),
            ..record(RecordedAction::OomKilled, &self.pod, "kernel", &self.story(), self.time)
        }
    }

    fn story(&self) -> String {
        let OomKill { container, process, limit, memory, .. } = &self.kill;
        let cause = match limit {
            OomLimit::Container => "The container reached its memory limit",
            OomLimit::Pod => "The pod reached its memory limit",
            OomLimit::AllPods => "The pods together reached the node's allocatable memory",
            OomLimit::Node => "The node ran out of memory",
        };
        let process = process.iter().map(|name| format!("the process {name} in "));
        let container =
            container.as_ref().map_or("a container".into(), |it| format!("the container {it}"));
        let memory = memory.iter().map(|it| {
            let [anonymous, shared, cache, kernel] = [it.anonymous, it.shared, it.page_cache, it.kernel]
                .map(|bytes| Unit::Bytes.show(bytes.unsigned_abs()));
            let whose = if *limit == OomLimit::Node { "The process held" } else { "The memory was" };
            format!(". {whose} {anonymous} anonymous, {shared} shared, {cache} page cache and {kernel} kernel")
        });
        let (process, memory) = (String::from_iter(process), String::from_iter(memory));
        format!("{cause}, and the kernel killed {process}{container} of {}{memory}", self.pod.id)
    }
}
