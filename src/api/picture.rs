//! What a node looked like around an EvictionRecord. Amounts are in the signal's unit.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Level, Method, Mode, Signal, Unit};

/// A record's spec, as JSON, is kept within this by shrinking its picture.
pub const MAX_PICTURE_BYTES: usize = 6 * 1024;
pub const MAX_CURVE_POINTS: usize = 40;
pub const MAX_CANDIDATES: usize = 3;
pub const MAX_PROTECTED: usize = 8;
pub const MAX_PAUSES: usize = 3;
/// Of the few words that are said of another pod.
pub const MAX_REMARK: usize = 160;

/// Each curve has a point every stepMillis and ends at `time`, so a young pod's curve is shorter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
// Atomic, so that the API server does not list each of its fields again in managedFields.
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Picture {
    /// When the pod was chosen, or the kill was noticed.
    pub time: MicroTime,
    /// The signal that the amounts are of: bytes, inodes or tasks.
    #[schemars(length(max = 63))]
    pub signal: String,
    /// All that the node has.
    pub capacity: i64,
    /// The time between two points of a curve.
    pub step_millis: i64,
    /// What the node had left: the least of each step.
    #[schemars(length(max = MAX_CURVE_POINTS))]
    pub room: Vec<i64>,
    /// What was in use outside the pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_CURVE_POINTS))]
    pub outside_pods: Vec<i64>,
    /// The record's pod.
    pub victim: PicturedPod,
    /// The pods that would have gone next, the first first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_CANDIDATES))]
    pub candidates: Vec<PicturedPod>,
    /// The pods that could not be evicted, or only as a last resort, the largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_PROTECTED))]
    pub protected: Vec<ProtectedPod>,
    /// How many more were protected than are listed.
    #[serde(default)]
    pub more_protected: i32,
    /// The policy in force.
    pub policy: PicturedPolicy,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PicturedPod {
    /// The pod's namespace.
    #[schemars(length(max = 63))]
    pub namespace: String,
    /// The pod's name.
    #[schemars(length(max = 253))]
    pub name: String,
    /// The pod's priority.
    pub priority: i32,
    /// What the pod had requested.
    pub request: i64,
    /// Where the record is about a memory limit: that limit. The curve is then of what counts against it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<i64>,
    /// What it held: the most of each step.
    #[schemars(length(max = MAX_CURVE_POINTS))]
    pub usage: Vec<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProtectedPod {
    /// The pod's namespace.
    #[schemars(length(max = 63))]
    pub namespace: String,
    /// The pod's name.
    #[schemars(length(max = 253))]
    pub name: String,
    /// What it held.
    pub usage: i64,
    /// Why it could not be evicted.
    #[schemars(length(max = MAX_REMARK))]
    pub why: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PicturedPolicy {
    /// The EvictionPolicy. Absent under the built-in defaults.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub name: Option<String>,
    /// The policy's own mode.
    pub mode: Mode,
    /// The first EvictionPauses that applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_PAUSES), inner(length(max = 253)))]
    pub paused_by: Vec<String>,
    /// The signal's levels on this node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2))]
    pub levels: Vec<PicturedLevel>,
    /// For a plugin or containerLimits: its settings, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_REMARK))]
    pub source: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PicturedLevel {
    /// Soft or Hard.
    pub level: Level,
    /// The level fires below this.
    pub threshold: i64,
    /// DryRun also under a pause, and just after a change of policy.
    pub mode: Mode,
    /// How it removes a pod.
    pub method: Method,
}

/// The node a little later: once the pod had gone, or after a fixed time if it stayed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct After {
    /// When it was read.
    pub time: MicroTime,
    /// What the node had left, in equal steps from the picture's time. The last point is at `time`.
    #[schemars(length(max = MAX_CURVE_POINTS))]
    pub room: Vec<i64>,
    /// What the pod held then. Absent if it had left the node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<i64>,
}

impl Picture {
    pub fn unit(&self) -> Unit {
        Signal::from_name(&self.signal).map_or(Unit::Bytes, Signal::unit)
    }

    /// Without anything of the pods in other namespaces than the victim's.
    pub fn for_owner(self) -> Self {
        // Every field is named, so that a new one cannot reach the owner unseen.
        let Self {
            time,
            signal,
            capacity,
            step_millis,
            room,
            outside_pods: _,
            victim,
            mut candidates,
            mut protected,
            more_protected: _,
            policy,
        } = self;
        candidates.retain(|pod| pod.namespace == victim.namespace);
        protected.retain(|pod| pod.namespace == victim.namespace);
        Self {
            time,
            signal,
            capacity,
            step_millis,
            room,
            outside_pods: Vec::new(),
            victim,
            candidates,
            protected,
            more_protected: 0,
            policy,
        }
    }

    /// Gives up the least telling part. `false` once there is nothing left to give up.
    pub fn shrink(&mut self) -> bool {
        let (protected, candidates) = (self.protected.len(), self.candidates.len());
        if protected > MAX_CANDIDATES {
            self.unlist_protected();
        } else if self.policy.paused_by.len() > 1 {
            self.policy.paused_by.pop();
        } else if self.room.len().max(self.victim.usage.len()) > MAX_CURVE_POINTS / 2 {
            self.halve_curves();
        } else if protected > 1 {
            self.unlist_protected();
        } else if candidates > 1 {
            self.candidates.pop();
        } else {
            return false;
        }
        true
    }

    fn unlist_protected(&mut self) {
        self.protected.pop();
        self.more_protected = self.more_protected.saturating_add(1);
    }

    fn halve_curves(&mut self) {
        let halve = |curve: &mut Vec<i64>, join: fn(i64, i64) -> i64| {
            let pairs = curve.rchunks(2).rev();
            *curve = pairs.filter_map(|pair| pair.iter().copied().reduce(join)).collect();
        };
        // The last point is the figure that was judged, so it stays as it is.
        let judged = self.room.last().copied();
        halve(&mut self.room, i64::min);
        self.room.last_mut().into_iter().zip(judged).for_each(|(last, judged)| *last = judged);
        halve(&mut self.outside_pods, i64::max);
        for pod in self.candidates.iter_mut().chain([&mut self.victim]) {
            halve(&mut pod.usage, i64::max);
        }
        self.step_millis = self.step_millis.saturating_mul(2);
    }
}
