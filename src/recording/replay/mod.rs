//! Runs a recording through the engine, under the policy that was in force and under one on trial.

mod ahead;
mod player;
mod terms;
mod trial;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use player::Player;
use serde::Serialize;
use trial::Trial;

use super::{Detail, Recording, Remedy};
use crate::api::EffectivePolicy;
use crate::model::SelectedNamespaces;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    pub node: String,
    pub agent_version: String,
    pub from: Timestamp,
    pub until: Timestamp,
    pub full_detail_seconds: u64,
    /// What the agent did.
    pub in_force: Vec<Taken>,
    /// What the policy on trial does. Without one, what the policies that were in force do in this replay.
    pub replayed: Vec<Taken>,
    /// When the two first act differently. All that follows is an estimate.
    pub first_difference: Option<Difference>,
    /// Whether this engine repeats what the agent did wherever there is full detail.
    pub repeats_the_agent: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Taken {
    pub time: Timestamp,
    #[serde(flatten)]
    pub remedy: Remedy,
    pub estimate: bool,
    /// How far apart the recorded figures of the pods are at that time.
    pub seconds_between_readings: f64,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    pub time: Timestamp,
    pub seconds_between_readings: f64,
}

impl Replay {
    /// `namespaces` are those that the policy's `namespaceSelector` matches, if they are known.
    pub fn of(
        recording: &Recording,
        policy: Option<Arc<EffectivePolicy>>,
        namespaces: Option<SelectedNamespaces>,
    ) -> Self {
        let knows_namespaces = namespaces.is_some();
        let own_namespace = recording.header().own_namespace.clone();
        let trial = policy.map(|it| Trial::new(it, namespaces.map(Arc::new), own_namespace));
        let full = recording.spans(Detail::Full);
        let mut replay = Self {
            node: recording.header().node.clone(),
            agent_version: recording.header().version.clone(),
            from: recording.time_of(recording.start()),
            until: recording.time_of(recording.end()),
            full_detail_seconds: full
                .iter()
                .map(|(from, to)| to.duration_since(*from).as_secs())
                .sum(),
            in_force: Vec::new(),
            replayed: Vec::new(),
            first_difference: None,
            repeats_the_agent: true,
            warnings: Vec::new(),
        };
        let entries = recording.entries(recording.start());
        Player::new(recording, entries, trial, knows_namespaces, &mut replay).play();
        replay.warnings.extend(recording.damage());
        replay
    }
}
