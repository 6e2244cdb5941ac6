//! What the agent tells a plugin.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use prost::Message;

use crate::proto;

/// The node in one round.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// Its name in the cluster.
    pub name: String,
    /// When the figures were read.
    pub time: SystemTime,
    /// By name, such as `memory.available`. A signal that could not be read is absent.
    pub signals: BTreeMap<String, proto::Signal>,
    /// The running and starting pods, without the exempt ones.
    pub pods: Vec<Pod>,
}

/// One pod, and what it holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pod {
    /// Its name, labels, annotations and owners.
    pub metadata: proto::ObjectMeta,
    /// Its containers, its priority, and whether it uses the host's network.
    pub spec: proto::PodSpec,
    /// Its phase, start, QoS class, IP addresses and container ids.
    pub status: proto::PodStatus,
    /// What it uses and requests. A figure that could not be read is `None`.
    pub usage: proto::PodUsage,
    /// Its disruption budget and recent evictions. Only in [`Plugin::choose`](crate::Plugin::choose).
    pub record: Option<proto::EvictionRecord>,
    /// The whole Pod as the API server sent it, to decode with `k8s-pb` for any other field.
    pub bytes: Bytes,
}

impl Default for Node {
    /// An empty node, for a plugin's tests to fill in.
    fn default() -> Self {
        let (name, signals, pods) = Default::default();
        Self { name, time: SystemTime::UNIX_EPOCH, signals, pods }
    }
}

impl Node {
    pub(crate) fn decode(
        pods: Vec<Bytes>,
        measurements: Option<proto::Measurements>,
        records: Vec<proto::EvictionRecord>,
    ) -> Self {
        let mut measured = measurements.unwrap_or_default();
        let mut records: BTreeMap<_, _> =
            records.into_iter().map(|record| (record.uid.clone(), record)).collect();
        // One tenant's unreadable pod must not blind the plugin to the others.
        let pods = pods.into_iter().filter_map(|bytes| {
            let pod = proto::Pod::decode(bytes.clone())
                .inspect_err(|error| eprintln!("passing over a pod: {error}"))
                .ok()?;
            let metadata = pod.metadata.unwrap_or_default();
            Some(Pod {
                usage: measured.pods.remove(&metadata.uid).unwrap_or_default(),
                record: records.remove(&metadata.uid),
                spec: pod.spec.unwrap_or_default(),
                status: pod.status.unwrap_or_default(),
                metadata,
                bytes,
            })
        });
        let pods = pods.collect();
        let since_epoch = Duration::from_millis(measured.time_unix_millis.try_into().unwrap_or(0));
        let time = SystemTime::UNIX_EPOCH + since_epoch;
        Self { name: measured.node_name, time, signals: measured.signals, pods }
    }
}

impl Pod {
    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key).map(String::as_str)
    }

    /// The least that names this pod to the agent.
    pub(crate) fn reference(&self) -> Bytes {
        let proto::ObjectMeta { name, namespace, uid, .. } = &self.metadata;
        let metadata = proto::ObjectMeta {
            name: name.clone(),
            namespace: namespace.clone(),
            uid: uid.clone(),
            ..Default::default()
        };
        proto::Pod { metadata: Some(metadata), ..Default::default() }.encode_to_vec().into()
    }
}

/// `namespace/name`.
impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.metadata.namespace, self.metadata.name)
    }
}
