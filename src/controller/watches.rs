//! Feeds the `ClusterCache` from the API server. Every reconciler reads the same copy.

use std::convert::Infallible;

use futures::future::{BoxFuture, select_all};
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Namespace, Node, PersistentVolume};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::storage::v1::VolumeAttachment;
use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;
use tokio::sync::watch::Sender;

use super::cache::{ClusterCache, Kind, LeaseView, NodeView, Request, Rulebook};
use crate::api::{
    APPROVAL_POLICY_NAME, ApprovalPolicy, EvictionPause, EvictionPolicy, EvictionSuggestion,
    NodeMaintenance,
};
use crate::cluster::{
    CallError, Delta, ObjectId, PodScope, PodUpdate, Suggestion, read_budget, untyped,
    watch_deltas, watch_pods,
};

const NODE_LEASES: &str = "kube-node-lease";

#[derive(Clone, Copy)]
pub struct Watches<'a> {
    pub client: &'a Client,
    pub cache: &'a Sender<ClusterCache>,
    pub on_fault: &'a (dyn Fn(String) + Sync),
    /// The cache keeps only what is in flight, so whoever wants the suggestions whole gets them here.
    pub on_suggestion: &'a (dyn Fn(ObjectId, Option<Suggestion>) + Sync),
}

type Watch<'a> = BoxFuture<'a, Infallible>;

impl<'a> Watches<'a> {
    pub async fn run(self, kinds: &[Kind]) -> Infallible {
        select_all(kinds.iter().map(|kind| self.watch(*kind))).await.0
    }

    fn watch(self, kind: Kind) -> Watch<'a> {
        let raw = |object: Option<DynamicObject>| object.map(|object| json!(object));
        match kind {
            Kind::Pods => self.pods(),
            Kind::Leases => self.leases(),
            Kind::Nodes => self.all::<Node>(kind, |cache, id, node| {
                cache.set_node(&id.name, node.as_ref().map(NodeView::from));
            }),
            Kind::Namespaces => self.all::<Namespace>(kind, |cache, id, namespace| {
                match namespace {
                    Some(it) => cache.namespaces.insert(id.name, it.labels().clone()),
                    None => cache.namespaces.remove(&id.name),
                };
            }),
            Kind::Budgets => self.all::<PodDisruptionBudget>(kind, |cache, id, object| {
                let budget = object.and_then(|it| read_budget(it.try_parse().ok()?));
                cache.set_budget(&id.namespace, &id.name, budget);
            }),
            Kind::Policies => self.all::<EvictionPolicy>(kind, move |cache, id, policy| {
                cache.set_policy(&id.name, raw(policy));
            }),
            Kind::Pauses => self.all::<EvictionPause>(kind, move |cache, id, pause| {
                cache.set_pause(&id.name, raw(pause));
            }),
            Kind::ApprovalPolicies => self.all::<ApprovalPolicy>(kind, |cache, id, policy| {
                if id.name == APPROVAL_POLICY_NAME {
                    let read = policy.map(|it| Rulebook::read(&it.data["spec"]));
                    cache.rulebook = Rulebook { uid: id.uid, ..read.unwrap_or_default() };
                }
            }),
            Kind::Maintenances => self.all::<NodeMaintenance>(kind, |cache, id, object| {
                cache.set_maintenance(&id.name, object.as_ref().map(Request::from));
            }),
            Kind::Suggestions => self.all::<EvictionSuggestion>(kind, move |cache, id, object| {
                let suggestion = object.as_ref().map(Suggestion::from);
                cache.set_suggestion(&id, suggestion.as_ref());
                (self.on_suggestion)(id, suggestion);
            }),
            Kind::DaemonSets => {
                self.all::<DaemonSet>(kind, |cache, id, it| cache.workloads.set_daemon_set(id, it))
            }
            Kind::Deployments => {
                self.all::<Deployment>(kind, |cache, id, it| cache.workloads.set_deployment(id, it))
            }
            Kind::Autoscalers => self.all::<HorizontalPodAutoscaler>(kind, |cache, id, it| {
                cache.workloads.set_autoscaler(id, it);
            }),
            Kind::Attachments => self.all::<VolumeAttachment>(kind, |cache, id, it| {
                cache.workloads.set_attachment(id, it);
            }),
            Kind::Volumes => self.all::<PersistentVolume>(kind, |cache, id, it| {
                cache.workloads.set_volume(id, it);
            }),
        }
    }

    fn all<K: Resource<DynamicType = ()>>(
        self,
        kind: Kind,
        set: impl Fn(&mut ClusterCache, ObjectId, Option<DynamicObject>) + Send + 'a,
    ) -> Watch<'a> {
        // One type for all kinds, so that the loop is compiled once.
        let on_delta: Box<dyn FnMut(Delta<DynamicObject>) + Send> =
            Box::new(move |delta| match delta {
                Delta::Object(id, object) => self.cache.send_modify(|cache| set(cache, id, object)),
                Delta::Listed => self.set_current(kind),
                Delta::Unlisted(error) => self.set_stale(kind, error),
            });
        Box::pin(watch_deltas(untyped::<K>(self.client), None, on_delta))
    }

    fn leases(self) -> Watch<'a> {
        let leases = Api::<Lease>::namespaced(self.client.clone(), NODE_LEASES);
        Box::pin(watch_deltas(leases, None, move |delta| match delta {
            // Thousands of renewals a minute wake nobody: the planners' own ticks find them.
            Delta::Object(id, lease) => drop(self.cache.send_if_modified(|cache| {
                cache.set_lease(&id.name, lease.and_then(LeaseView::read), Timestamp::now());
                false
            })),
            Delta::Listed => self.set_current(Kind::Leases),
            Delta::Unlisted(error) => self.set_stale(Kind::Leases, error),
        }))
    }

    fn pods(self) -> Watch<'a> {
        let (cache, scope) = (self.cache, PodScope { node: None, keep_bytes: false });
        Box::pin(watch_pods(self.client.clone(), scope, move |update| match update {
            PodUpdate::Listed(pods) => {
                cache.send_modify(|cache| cache.replace_pods(pods));
                self.set_current(Kind::Pods);
            }
            PodUpdate::Applied(pod) => {
                cache.send_modify(|cache| cache.set_pod(&pod.uid().clone(), Some(pod)));
            }
            PodUpdate::Deleted(pod) => cache.send_modify(|cache| cache.set_pod(pod.uid(), None)),
            PodUpdate::Stale(error) => self.set_stale(Kind::Pods, error),
            PodUpdate::Resumed => self.set_current(Kind::Pods),
        }))
    }

    fn set_current(self, kind: Kind) {
        self.cache.send_modify(|cache| cache.set_current(kind, Timestamp::now()));
    }

    fn set_stale(self, kind: Kind, error: Option<CallError>) {
        let error = error.map(|error| error.to_string());
        if let Some(error) = &error {
            (self.on_fault)(format!("cannot watch {}: {error}", kind.plural()));
        }
        self.cache.send_modify(|cache| cache.set_stale(kind, error, Timestamp::now()));
    }
}
