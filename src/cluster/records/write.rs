//! Writes each record and its copy from a bounded queue.

use std::time::Duration;

use backon::Retryable;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{DynamicObject, ListParams, Patch, PatchParams};
use serde_json::json;

use super::prune::MOST_RECORDS;
use super::{RecordStore, kind, pod_incidents_in};
use crate::api::{
    After, EvictionRecord, EvictionRecordSpec, EvictionRecordStatus, Level, MAX_TEXT, Phase,
    PodIncident, PodIncidentSpec, RecordedAction,
};
use crate::cluster::write_queue::WriteQueue;
use crate::cluster::{CallError, OUTAGE_RETRIES, create_with_retries, each_listed, timed};
use crate::model::{clipped, one_line};

/// Each waiting record holds a picture, and an agent has little memory.
const AGENTS_QUEUE: usize = 256;
/// A rule can decide a suggestion before its agent has recorded it.
const RECORDED_WITHIN: SignedDuration = SignedDuration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// Names a record and its copy. One event always gets the same name, so that a retry or a
/// restart writes no duplicate, and the agent and the controller find each other's records.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordId {
    name: String,
    pod_namespace: String,
}

impl RecordId {
    /// `key` tells it from the pod's other records of that action.
    pub fn new(action: RecordedAction, key: &str, pod_namespace: &str, pod_uid: &str) -> Self {
        let plain =
            |text: &str| String::from_iter(text.chars().filter(char::is_ascii_alphanumeric));
        let key: Vec<_> = key.split('-').map(plain).collect();
        let name = format!("{}-{}-{}", action.name(), key.join("-"), plain(pod_uid));
        Self { name: name.to_ascii_lowercase(), pod_namespace: pod_namespace.into() }
    }

    /// The key of a suggestion's records. If its urgency is raised, it has a record for each `level`.
    pub fn key_of_suggestion(uid: &str, level: Option<Level>) -> String {
        let uid = String::from_iter(uid.chars().filter(char::is_ascii_alphanumeric).take(12));
        level.map_or(uid.clone(), |level| format!("{uid}-{}", level.name()))
    }
}

pub struct NewRecord {
    pub key: String,
    pub spec: EvictionRecordSpec,
    /// The reason in the copy.
    pub owner_reason: String,
}

impl NewRecord {
    /// For what is seen only once, and whose reason names no other pod.
    pub fn of_one_pod(spec: EvictionRecordSpec) -> Self {
        Self { key: spec.time.0.as_second().to_string(), owner_reason: spec.reason.clone(), spec }
    }

    pub fn id(&self) -> RecordId {
        let pod = &self.spec.pod;
        RecordId::new(self.spec.action, &self.key, &pod.namespace, &pod.uid)
    }
}

/// The end of a suggestion. Its record takes the picture and the whole reason from the agent's.
pub struct Ending {
    /// Its reason is the suggestion's, which the pod's owner may read.
    pub spec: EvictionRecordSpec,
    /// What the reason begins with.
    pub preface: String,
    pub phase: Phase,
    /// When the suggestion was created, if an agent created it.
    pub filed: Option<Timestamp>,
    /// Another leader ended it, and may have recorded the eviction under another name.
    pub is_inherited: bool,
}

enum RecordWrite {
    Record(Box<NewRecord>),
    After(RecordId, After),
    Ending(Box<Ending>),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {0}: {1}")]
struct RecordWriteError(&'static str, CallError);

#[derive(Clone)]
pub struct Records(WriteQueue<RecordWrite>);

impl Records {
    /// For an agent, which may have no controller to prune after it. It writes in order.
    pub fn of_own_node(
        store: RecordStore,
        on_error: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        Self::start(store, AGENTS_QUEUE, 1, on_error)
    }

    /// For the controller. It does not prune: a list after each write would make a burst quadratic.
    pub fn of_all_nodes(
        store: RecordStore,
        writers: usize,
        on_error: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        Self::start(store, MOST_RECORDS, writers, on_error)
    }

    fn start(
        store: RecordStore,
        capacity: usize,
        writers: usize,
        on_error: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let write = move |write| {
            let store = store.clone();
            async move { store.write(write).await.map_err(|error| error.to_string()) }
        };
        Self(WriteQueue::holding(capacity, "an EvictionRecord", writers, write, on_error))
    }

    pub fn keep(&self, record: NewRecord) {
        self.0.post(RecordWrite::Record(record.into()));
    }

    pub fn add_after(&self, id: RecordId, after: After) {
        self.0.post(RecordWrite::After(id, after));
    }

    pub fn keep_ending(&self, ending: Ending) {
        self.0.post(RecordWrite::Ending(ending.into()));
    }
}

impl RecordStore {
    async fn write(&self, write: RecordWrite) -> Result<(), RecordWriteError> {
        match write {
            RecordWrite::Record(record) => {
                let node = record.spec.node_name.clone();
                let created = self.create(*record).await;
                let pruned = self.prune(Some(&node), Timestamp::MIN).await;
                created
                    .and(pruned.map_err(|error| RecordWriteError("prune an EvictionRecord", error)))
            }
            RecordWrite::After(id, after) => {
                self.add(&id, EvictionRecordStatus { after: Some(after), outcome: None }).await
            }
            RecordWrite::Ending(ending) => self.end(*ending).await,
        }
    }

    async fn create(&self, record: NewRecord) -> Result<(), RecordWriteError> {
        let (id, text) = (record.id(), |it: &str| clipped(&one_line(it), MAX_TEXT).to_owned());
        let spec = EvictionRecordSpec { reason: text(&record.spec.reason), ..record.spec };
        let copy = PodIncidentSpec::of(&spec, text(&record.owner_reason));
        let object = DynamicObject::new(&id.name, &kind::<EvictionRecord>());
        let kept =
            create_with_retries(&self.api(), &object.data(json!({"spec": spec.fitted()}))).await;
        kept.map_err(|error| RecordWriteError("keep an EvictionRecord", error))?;
        let object = DynamicObject::new(&id.name, &kind::<PodIncident>());
        let copies = pod_incidents_in(&self.client, &id.pod_namespace);
        match create_with_retries(&copies, &object.data(json!({"spec": copy}))).await {
            Err(error) if !is_namespace_gone(&error) => {
                Err(RecordWriteError("keep a PodIncident", error))
            }
            _ => Ok(()),
        }
    }

    async fn add(
        &self,
        id: &RecordId,
        status: EvictionRecordStatus,
    ) -> Result<(), RecordWriteError> {
        let (patch, params) = (Patch::Merge(json!({"status": status})), PatchParams::default());
        for api in [self.api(), pod_incidents_in(&self.client, &id.pod_namespace)] {
            let send = || timed(api.patch_status(&id.name, &params, &patch));
            match send.retry(OUTAGE_RETRIES).when(CallError::is_transient).await {
                // It has been pruned, or the failure to write it has been reported already.
                Err(error) if error.code() == Some(404) => {}
                Err(error) => return Err(RecordWriteError("add to an EvictionRecord", error)),
                Ok(_) => {}
            }
        }
        Ok(())
    }

    async fn end(&self, ending: Ending) -> Result<(), RecordWriteError> {
        let Ending { mut spec, preface, phase, filed, is_inherited } = ending;
        let uid = spec.suggestion.as_ref().map(|it| it.uid.clone()).unwrap_or_default();
        let levels = Level::ALL.into_iter().filter(|it| filed.is_some() && Some(*it) <= spec.level);
        let suggested: Vec<_> = levels
            .map(|level| {
                let key = RecordId::key_of_suggestion(&uid, Some(level));
                RecordId::new(RecordedAction::Suggested, &key, &spec.pod.namespace, &spec.pod.uid)
            })
            .collect();
        let owner_reason = format!("{preface}{}", spec.reason);
        if let Some((last, filed)) = suggested.last().zip(filed)
            && let Some(asked) = self.await_record(last, filed).await
        {
            (spec.reason, spec.picture) = (asked.reason, asked.picture);
            spec.pod.workload = spec.pod.workload.or(asked.pod.workload);
        }
        spec.reason.insert_str(0, &preface);
        let mut result = Ok(());
        if !(is_inherited && self.has_unlinked_eviction(&spec).await) {
            let key = RecordId::key_of_suggestion(&uid, None);
            result = self.create(NewRecord { key, spec, owner_reason }).await;
        }
        // A namespace may refuse the copies, and the records must still get their outcome.
        for id in suggested {
            let status = EvictionRecordStatus { after: None, outcome: Some(phase) };
            result = result.and(self.add(&id, status).await);
        }
        result
    }

    /// `None` if the agent's record cannot be read. The record of the end is then written without it.
    async fn await_record(&self, id: &RecordId, filed: Timestamp) -> Option<EvictionRecordSpec> {
        let api = self.api();
        loop {
            let get = || timed(api.get_opt(&id.name));
            match get.retry(OUTAGE_RETRIES).when(CallError::is_transient).await.ok()? {
                Some(record) => return Self::read(&record),
                None if Timestamp::now().duration_since(filed).abs() > RECORDED_WITHIN => {
                    return None;
                }
                None => tokio::time::sleep(LOOK_EVERY).await,
            }
        }
    }

    /// Whether an earlier version, whose records name no suggestion, has recorded this eviction.
    async fn has_unlinked_eviction(&self, spec: &EvictionRecordSpec) -> bool {
        if spec.action != RecordedAction::Evicted {
            return false;
        }
        let on_node = ListParams::default().fields(&format!("spec.nodeName={}", spec.node_name));
        let mut found = false;
        let listed = each_listed(&self.api(), on_node, |record| {
            found |= Self::read(&record).is_some_and(|it| {
                it.action == spec.action && it.pod.uid == spec.pod.uid && it.suggestion.is_none()
            });
        })
        .await;
        listed.is_ok() && found
    }
}

/// Nobody is left there to read a copy.
fn is_namespace_gone(error: &CallError) -> bool {
    let CallError::Refused(status) = error else { return false };
    status.details.as_ref().is_some_and(|details| {
        (status.code == 404 && details.kind == "namespaces")
            || details.causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
    })
}
