//! The node in one round, and the requests that are made of it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use prost::Message;

use super::wire;
use crate::api::{EffectivePolicy, Signal};
use crate::model::{Exemption, Moment, Pod, Pods, Reading, Uid, Usage, Workload};

#[derive(Clone, Debug)]
pub struct NodeSnapshot {
    /// When the figures were read.
    pub at: Moment,
    pub time: SystemTime,
    /// What a plugin concludes from it is stale after this.
    pub valid_until: Moment,
    pub node_name: String,
    pub own_namespace: String,
    pub policy: Arc<EffectivePolicy>,
    /// The pods bound to this node, and no others.
    pub pods: Arc<Pods>,
    pub readings: BTreeMap<Signal, Reading>,
    /// With both the cgroup and the disk fields.
    pub usage: HashMap<Uid, Usage>,
    /// Anonymous memory by NUMA node.
    pub numa: HashMap<Uid, BTreeMap<u32, u64>>,
    /// What this agent has lately evicted.
    pub evictions: Vec<(Workload, Moment)>,
}

impl NodeSnapshot {
    /// An empty node, read now and valid for `lifetime`.
    pub fn new(node_name: &str, lifetime: Duration) -> Self {
        let at = Moment::now();
        Self {
            at,
            time: SystemTime::now(),
            valid_until: at + lifetime,
            node_name: node_name.into(),
            own_namespace: String::new(),
            policy: Arc::default(),
            pods: Arc::default(),
            readings: BTreeMap::new(),
            usage: HashMap::new(),
            numa: HashMap::new(),
            evictions: Vec::new(),
        }
    }

    /// As in Katalyst, a terminating pod counts for as long as it runs.
    pub(super) fn is_active(&self, pod: &Pod) -> bool {
        !(pod.finished || pod.terminating && pod.containers.is_empty())
    }

    pub(super) fn exemption(&self, pod: &Pod) -> Option<Exemption> {
        pod.exemption(&self.policy.protect, &self.own_namespace)
    }

    /// The pods that a plugin is shown: all that it may name, or those of them in `among`.
    pub(super) fn offer(&self, among: Option<&[Uid]>) -> Vec<&Pod> {
        let pods = self.pods.values().map(|pod| &**pod);
        pods.filter(|pod| self.is_active(pod) && self.exemption(pod).is_none())
            .filter(|pod| among.is_none_or(|among| among.contains(pod.uid())))
            .collect()
    }

    pub(super) fn evict_request(&self) -> wire::GetEvictPodsRequest {
        let (active_pods, measurements) = self.encode(&self.offer(None));
        wire::GetEvictPodsRequest { active_pods, measurements }
    }

    pub(super) fn threshold_request(&self) -> wire::GetThresholdMetRequest {
        let (active_pods, measurements) = self.encode(&self.offer(None));
        wire::GetThresholdMetRequest { active_pods, measurements }
    }

    pub(super) fn top_request(
        &self,
        pods: &[&Pod],
        threshold: &wire::ThresholdMetResponse,
        records: Vec<wire::EvictionRecord>,
    ) -> wire::GetTopEvictionPodsRequest {
        let (active_pods, measurements) = self.encode(pods);
        wire::GetTopEvictionPodsRequest {
            active_pods,
            top_n: (threshold.met_type() == wire::ThresholdMetType::HardMet).into(),
            eviction_scope: threshold.eviction_scope.clone(),
            candidate_eviction_records: records,
            measurements,
        }
    }

    pub(super) fn since_epoch(&self) -> Duration {
        self.time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }

    fn encode(&self, pods: &[&Pod]) -> (Vec<Bytes>, Option<wire::Measurements>) {
        let signal = |reading: &Reading| wire::Signal {
            capacity: reading.capacity,
            available: reading.available,
            kubelet_available: reading.kubelet_available,
            stall_percent: reading.stall.map(|stall| stall.avg10.into()),
        };
        let measurements = wire::Measurements {
            node_name: self.node_name.clone(),
            time_unix_millis: self.since_epoch().as_millis().try_into().unwrap_or(0),
            signals: self.readings.iter().map(|(name, r)| (name.to_string(), signal(r))).collect(),
            pods: pods.iter().map(|pod| (pod.uid().to_string(), self.pod_usage(pod))).collect(),
        };
        (pods.iter().map(|pod| self.pod_bytes(pod)).collect(), Some(measurements))
    }

    fn pod_usage(&self, pod: &Pod) -> wire::PodUsage {
        let usage = self.usage.get(pod.uid()).copied().unwrap_or_default();
        wire::PodUsage {
            memory_bytes: usage.memory,
            working_set_bytes: usage.working_set,
            rss_bytes: usage.rss,
            tasks: usage.tasks,
            cpu_seconds: usage.cpu_time.map(|time| time.as_secs_f64()),
            disk_bytes: usage.disk.map(|disk| disk.bytes),
            disk_inodes: usage.disk.map(|disk| disk.inodes),
            numa_rss_bytes: self.numa.get(pod.uid()).cloned().unwrap_or_default(),
            memory_request_bytes: pod.requests.memory,
            cpu_request_millicores: pod.requests.milli_cpu,
            disk_request_bytes: pod.requests.ephemeral_storage,
            protected: pod.protection(&self.policy.protect).is_some(),
        }
    }

    /// The API server's own bytes; made up for a pod that came from none.
    fn pod_bytes(&self, pod: &Pod) -> Bytes {
        if !pod.wire.is_empty() {
            return pod.wire.clone();
        }
        let made_up = wire::Pod {
            metadata: Some(wire::ObjectMeta {
                name: pod.id.name.clone(),
                namespace: pod.id.namespace.clone(),
                uid: pod.uid().to_string(),
                labels: pod.labels.clone(),
                annotations: pod.annotations.clone(),
                ..Default::default()
            }),
            spec: Some(wire::PodSpec {
                node_name: self.node_name.clone(),
                priority: pod.priority,
                ..Default::default()
            }),
            status: Some(wire::PodStatus { phase: "Running".into(), ..Default::default() }),
        };
        made_up.encode_to_vec().into()
    }
}
