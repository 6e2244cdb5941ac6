//! Writes Events from a bounded queue, so that nobody waits for them.
//!
//! kube's `Recorder` does not fit. It merges messages that differ, and gives each attempt a new name
//! and time, so an Event that waits out an outage would be doubled or misdated.

mod repeats;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::{Api, Client};

use super::write_queue::WriteQueue;
use super::{CallError, timed};
use crate::model::{Pod, PodRef, Reader, clipped, one_line};
use repeats::Repeats;

const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_INSTANCE_BYTES: usize = 128;
/// For the Events of nodes and other objects without a namespace, which name the pods of any. The
/// API server allows only this and `default`, where tenants work.
const OPERATORS_NAMESPACE: &str = "kube-system";

/// The object that an Event is attached to.
#[derive(Clone, Debug)]
pub enum About {
    Object(Box<ObjectReference>),
    /// The pod's Deployment, or else its controller, if it has one.
    WorkloadOf(Arc<Pod>),
}

impl About {
    pub fn object(
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
        uid: &str,
    ) -> Self {
        Self::Object(Box::new(reference(api_version, kind, namespace, name, uid)))
    }

    pub fn pod(pod: &PodRef) -> Self {
        Self::object("v1", "Pod", Some(&pod.namespace), &pod.name, &pod.uid)
    }

    /// Who can read an Event about it.
    pub fn reader(&self) -> Reader {
        match self {
            Self::Object(object) if object.namespace.is_none() => Reader::Operator,
            Self::Object(_) | Self::WorkloadOf(_) => Reader::Owner,
        }
    }

    /// The UID is the node's name, as in the kubelet's Events. `kubectl describe` looks for that.
    pub fn node(name: &str) -> Self {
        Self::object("v1", "Node", None, name, name)
    }
}

fn reference(
    api_version: &str,
    kind: &str,
    namespace: Option<&str>,
    name: &str,
    uid: &str,
) -> ObjectReference {
    ObjectReference {
        api_version: Some(api_version.into()),
        kind: Some(kind.into()),
        namespace: namespace.map(Into::into),
        name: Some(name.into()),
        uid: Some(uid.into()),
        ..ObjectReference::default()
    }
}

#[derive(Clone, Debug)]
pub struct Note {
    pub about: About,
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
}

#[derive(Clone)]
pub struct Events(WriteQueue<(Note, Timestamp)>);

impl Events {
    /// `on_error` is called for each Event that is lost.
    pub fn start(
        client: Client,
        source: EventSource,
        writers: usize,
        on_error: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let (mut serial, repeats) = (0u16, Arc::new(Repeats::default()));
        let write = move |(note, at): (Note, Timestamp)| {
            serial = serial.wrapping_add(1);
            let (client, source, repeats) = (client.clone(), source.clone(), Arc::clone(&repeats));
            async move {
                let written = write(&client, &repeats, &source, &note, at, serial).await;
                written.map_err(|error| format!("cannot write the Event {}: {error}", note.reason))
            }
        };
        Self(WriteQueue::start("an Event", writers, write, on_error))
    }

    pub fn record(&self, note: Note) {
        self.0.post((note, Timestamp::now()));
    }
}

async fn write(
    client: &Client,
    repeats: &Repeats,
    source: &EventSource,
    note: &Note,
    at: Timestamp,
    serial: u16,
) -> Result<(), CallError> {
    let object = match &note.about {
        About::Object(object) => (**object).clone(),
        About::WorkloadOf(pod) => match workload(client, pod).await {
            Some(object) => object,
            None => return Ok(()),
        },
    };
    let namespace = object.namespace.as_deref().unwrap_or(OPERATORS_NAMESPACE);
    let api = Api::<Event>::namespaced(client.clone(), namespace);
    // Only an Event with a time and an action may be kept in that namespace.
    let (event_time, action) =
        object.namespace.is_none().then(|| (MicroTime(at), note.reason.into())).unzip();
    let name = format!("bailiff.{:x}{serial:04x}", at.as_nanosecond());
    let event = Event {
        metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
        involved_object: object,
        type_: Some(if note.warning { "Warning" } else { "Normal" }.into()),
        reason: Some(note.reason.into()),
        message: Some(clipped(&one_line(&note.message), MAX_MESSAGE_BYTES).into()),
        source: Some(source.clone()),
        reporting_component: source.component.clone(),
        reporting_instance: (source.host.as_deref())
            .map(|host| clipped(host, MAX_INSTANCE_BYTES).into()),
        event_time,
        action,
        first_timestamp: Some(Time(at)),
        last_timestamp: Some(Time(at)),
        count: Some(1),
        ..Event::default()
    };
    repeats.count_or_create(&api, &event).await
}

async fn workload(client: &Client, pod: &Pod) -> Option<ObjectReference> {
    let (owner, namespace) = (pod.owner.as_ref()?, pod.id.namespace.as_str());
    if owner.kind == "ReplicaSet" {
        let replica_set = timed(
            Api::<ReplicaSet>::namespaced(client.clone(), namespace).get_metadata(&owner.name),
        )
        .await;
        let owners =
            replica_set.ok().and_then(|set| set.metadata.owner_references).unwrap_or_default();
        if let Some(top) = owners.iter().find(|owner| owner.controller == Some(true)) {
            return Some(reference(
                &top.api_version,
                &top.kind,
                Some(namespace),
                &top.name,
                &top.uid,
            ));
        }
    }
    Some(reference(&owner.api_version, &owner.kind, Some(namespace), &owner.name, &owner.uid))
}
