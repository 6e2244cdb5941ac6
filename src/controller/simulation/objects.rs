//! The model's objects, as its API server shows them. Times are seconds, and names are indexes.

use std::rc::Rc;

use k8s_openapi::jiff::Timestamp;

use crate::api::{EvictionSuggestionStatus, NodeMaintenanceStatus};

pub const NODES: usize = 4;
pub const GRACE: i64 = 5;
pub const REPLACEMENT_TIMEOUT: i64 = 60;

pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + seconds).unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    /// A Deployment that tolerates the cordon and runs on one node only.
    Returning(usize),
    /// A DaemonSet whose pod on one node fails at once.
    Failing(usize),
    /// Its pods are bound to a node by name, at any time.
    Job,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WorkloadObject {
    pub index: usize,
    pub kind: WorkloadKind,
    pub version: u64,
    pub generation: i64,
    pub replicas: u32,
    pub available: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BudgetObject {
    pub workload: usize,
    pub needed: i32,
    pub healthy: i32,
    pub allowed: i32,
    pub expected: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PodObject {
    pub index: usize,
    pub workload: usize,
    pub kind: WorkloadKind,
    pub node: Option<usize>,
    pub created: i64,
    pub pending: bool,
    pub failed: bool,
    pub ready: bool,
    pub marked_unready: Option<i64>,
    pub deletes_at: Option<i64>,
    pub goes_first: bool,
    pub is_gone: bool,
}

impl PodObject {
    pub fn is_staying(&self) -> bool {
        !self.is_gone && !self.failed && self.deletes_at.is_none()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NodeObject {
    pub index: usize,
    pub version: u64,
    pub cordoned: bool,
    pub unknown_since: Option<i64>,
    pub conditions: [Option<bool>; 4],
}

#[derive(Clone, Debug)]
pub struct MaintenanceObject {
    pub index: usize,
    pub version: u64,
    pub node: usize,
    pub created: i64,
    /// With one, it stands for a cloud's notice.
    pub deadline: Option<i64>,
    pub surge: bool,
    pub guarded: bool,
    pub deleting: bool,
    pub is_gone: bool,
    pub status: Rc<NodeMaintenanceStatus>,
}

impl MaintenanceObject {
    pub fn reason(&self) -> &str {
        self.status.conditions.first().map_or("", |condition| &condition.reason)
    }
}

#[derive(Clone, Debug)]
pub struct SuggestionObject {
    pub index: usize,
    pub version: u64,
    pub created: i64,
    pub pod: PodObject,
    pub status: Rc<EvictionSuggestionStatus>,
}

#[derive(Clone, Debug)]
pub enum Object {
    Pod(PodObject),
    Node(NodeObject),
    /// A node, and when its kubelet renewed it.
    Lease(usize, i64),
    Budget(BudgetObject),
    Workload(WorkloadObject),
    Maintenance(MaintenanceObject),
    Suggestion(SuggestionObject),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    Pods,
    Nodes,
    Leases,
    Budgets,
    Workloads,
    Maintenances,
    Suggestions,
    /// A kind with no objects, which no drain here needs.
    Volumes,
}

impl Watch {
    pub const ALL: [Self; 8] = [
        Self::Pods,
        Self::Nodes,
        Self::Leases,
        Self::Budgets,
        Self::Workloads,
        Self::Maintenances,
        Self::Suggestions,
        Self::Volumes,
    ];
}

impl Object {
    pub fn watch(&self) -> Watch {
        match self {
            Self::Pod(_) => Watch::Pods,
            Self::Node(_) => Watch::Nodes,
            Self::Lease(..) => Watch::Leases,
            Self::Budget(_) => Watch::Budgets,
            Self::Workload(_) => Watch::Workloads,
            Self::Maintenance(_) => Watch::Maintenances,
            Self::Suggestion(_) => Watch::Suggestions,
        }
    }
}
