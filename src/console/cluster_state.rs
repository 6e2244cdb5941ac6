//! All that the console knows of the cluster. It lasts for as long as a page is open.

use std::sync::Mutex;

use kube::ResourceExt;
use serde_json::Value;

use super::agent_poll::PolledAgents;
use super::object_store::ObjectStore;
use super::rights::Rights;
use super::snapshot::ClusterSnapshot;
use super::views::{self, LeaseChange, SuggestionView};
use crate::cluster::{Agent, RecordStore};
use crate::model::Record;

pub struct ClusterState {
    pub user: Mutex<Option<String>>,
    pub rights: Rights,
    pub nodes: ObjectStore<Value>,
    /// Each with its pod's creation time.
    pub agents: ObjectStore<(i64, Agent)>,
    pub polled: PolledAgents,
    pub suggestions: ObjectStore<SuggestionView>,
    pub maintenances: ObjectStore<Value>,
    pub pauses: ObjectStore<Value>,
    pub records: ObjectStore<Record>,
    pub lease: ObjectStore<LeaseChange>,
    /// Read only for a user whose rights are by namespace.
    pub namespaces: ObjectStore<String>,
    /// Those that the user has named in the page.
    pub added_namespaces: Mutex<Vec<String>>,
    pub snapshot: tokio::sync::Mutex<Option<ClusterSnapshot>>,
}

impl ClusterState {
    pub fn new() -> Self {
        Self {
            user: Mutex::default(),
            rights: Rights::default(),
            nodes: ObjectStore::new(views::node),
            agents: ObjectStore::new(views::agent),
            polled: PolledAgents::default(),
            suggestions: ObjectStore::new(views::suggestion),
            maintenances: ObjectStore::new(views::maintenance),
            pauses: ObjectStore::new(views::pause),
            records: ObjectStore::new(RecordStore::read_whole),
            lease: ObjectStore::new(views::lease),
            namespaces: ObjectStore::new(|it| Some(it.name_any())),
            added_namespaces: Mutex::default(),
            snapshot: tokio::sync::Mutex::default(),
        }
    }

    /// Sorted by node. Where a node has two agents, as during a rollout, only the newer is returned.
    pub fn agents(&self) -> Vec<Agent> {
        self.agents.read(|mut all| {
            all.sort_by(|(a_made, a), (b_made, b)| a.node.cmp(&b.node).then(b_made.cmp(a_made)));
            all.dedup_by(|(_, a), (_, b)| a.node == b.node);
            all.into_iter().map(|(_, agent)| agent.clone()).collect()
        })
    }
}
