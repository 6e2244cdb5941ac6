//! Containers and pods beside their own memory limits.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::core::Selector;
use serde::{Deserialize, Serialize};

use super::{Container, Moment, Pod, Uid};

/// One limit, and what counts against it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LimitReading {
    pub pod: Uid,
    /// `None` for the pod's own limit.
    pub container: Option<String>,
    /// With the swap that it may use.
    pub limit: u64,
    /// What reclaim cannot take, so no page cache.
    pub held: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LimitReadings {
    pub at: Moment,
    pub all: Vec<LimitReading>,
}

/// The limit that an order is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NearLimit {
    /// `None` for the pod's own limit.
    pub container: Option<String>,
    pub limit: u64,
    /// When it is expected to be reached.
    pub due: Moment,
}

/// A container's limit that is to be raised in place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resize {
    pub pod: Arc<Pod>,
    pub container: Container,
    /// In bytes.
    pub to: u64,
    pub reason: String,
}

/// The namespaces that a selector matches. It holds only while the policy has that selector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SelectedNamespaces {
    pub selector: Selector,
    pub names: BTreeSet<String>,
}

impl Pod {
    pub fn has_memory_limit(&self) -> bool {
        self.has_pod_limit || self.containers.iter().any(|it| it.memory_limit.is_some())
    }

    /// The running containers that share a limit: the one named, or all for the pod's own.
    pub fn containers_under(&self, container: Option<&str>) -> impl Iterator<Item = &Container> {
        self.containers.iter().filter(move |it| container.is_none_or(|name| name == it.name))
    }
}
