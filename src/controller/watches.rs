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

use super::cache::{
    ClusterCache, EffectiveApprovalPolicy, MaintenanceRequest, NodeLeaseView, NodeView, WatchedKind,
};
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

type WatchFuture<'a> = BoxFuture<'a, Infallible>;

impl<'a> Watches<'a> {
    pub async fn run(self, kinds: &[WatchedKind]) -> Infallible {
        select_all(kinds.iter().map(|kind| self.watch(*kind))).await.0
    }

    fn watch(self, kind: WatchedKind) -> WatchFuture<'a> {
        let raw = |object: Option<DynamicObject>| object.map(|object| json!(object));
        match kind {
            WatchedKind::Pods => self.pods(),
            WatchedKind::Leases => self.leases(),
            WatchedKind::Nodes => self.all::<Node>(kind, |cache, id, node| {
                cache.set_node(&id.name, node.as_ref().map(NodeView::from));
            }),
            WatchedKind::Namespaces => self.all::<Namespace>(kind, |cache, id, namespace| {
                match namespace {
                    Some(it) => cache.namespaces.insert(id.name, it.labels().clone()),
                    None => cache.namespaces.remove(&id.name),
                };
            }),
            WatchedKind::Budgets => self.all::<PodDisruptionBudget>(kind, |cache, id, object| {
                let budget = object.and_then(|it| read_budget(it.try_parse().ok()?));
                cache.set_budget(&id.namespace, &id.name, budget);
            }),
            WatchedKind::Policies => self.all::<EvictionPolicy>(kind, move |cache, id, policy| {
                cache.set_policy(&id.name, raw(policy));
            }),
            WatchedKind::Pauses => self.all::<EvictionPause>(kind, move |cache, id, pause| {
                cache.set_pause(&id.name, raw(pause));
            }),
            WatchedKind::ApprovalPolicies => {
                self.all::<ApprovalPolicy>(kind, |cache, id, policy| {
                    if id.name == APPROVAL_POLICY_NAME {
                        let read = policy.map(|it| EffectiveApprovalPolicy::read(&it.data["spec"]));
                        cache.approval_policy =
                            EffectiveApprovalPolicy { uid: id.uid, ..read.unwrap_or_default() };
                    }
                })
            }
            WatchedKind::Maintenances => self.all::<NodeMaintenance>(kind, |cache, id, object| {
                cache.set_maintenance(&id.name, object.as_ref().map(MaintenanceRequest::from));
            }),
            WatchedKind::Suggestions => {
                self.all::<EvictionSuggestion>(kind, move |cache, id, object| {
                    let suggestion = object.as_ref().map(Suggestion::from);
                    cache.set_suggestion(&id, suggestion.as_ref());
                    (self.on_suggestion)(id, suggestion);
                })
            }
            WatchedKind::DaemonSets => {
                self.all::<DaemonSet>(kind, |cache, id, it| cache.workloads.set_daemon_set(id, it))
            }
            WatchedKind::Deployments => {
                self.all::<Deployment>(kind, |cache, id, it| cache.workloads.set_deployment(id, it))
            }
            WatchedKind::Autoscalers => {
                self.all::<HorizontalPodAutoscaler>(kind, |cache, id, it| {
                    cache.workloads.set_autoscaler(id, it);
                })
            }
            WatchedKind::Attachments => self.all::<VolumeAttachment>(kind, |cache, id, it| {
                cache.workloads.set_attachment(id, it);
            }),
            WatchedKind::Volumes => self.all::<PersistentVolume>(kind, |cache, id, it| {
                cache.workloads.set_volume(id, it);
            }),
        }
    }

    fn all<K: Resource<DynamicType = ()>>(
        self,
        kind: WatchedKind,
        set: impl Fn(&mut ClusterCache, ObjectId, Option<DynamicObject>) + Send + 'a,
    ) -> WatchFuture<'a> {
        // One type for all kinds, so that the loop is compiled once.
        let on_delta: Box<dyn FnMut(Delta<DynamicObject>) + Send> =
            Box::new(move |delta| match delta {
                Delta::Object(id, object) => self.cache.send_modify(|cache| set(cache, id, object)),
                Delta::Listed => self.set_current(kind),
                Delta::Unlisted(error) => self.set_stale(kind, error),
            });
        Box::pin(watch_deltas(untyped::<K>(self.client), None, on_delta))
    }

    fn leases(self) -> WatchFuture<'a> {
        let leases = Api::<Lease>::namespaced(self.client.clone(), NODE_LEASES);
        Box::pin(watch_deltas(leases, None, move |delta| match delta {
            // Thousands of renewals a minute wake nobody: the planners' own ticks find them.
            Delta::Object(id, lease) => drop(self.cache.send_if_modified(|cache| {
                cache.set_lease(&id.name, lease.and_then(NodeLeaseView::read), Timestamp::now());
                false
            })),
            Delta::Listed => self.set_current(WatchedKind::Leases),
            Delta::Unlisted(error) => self.set_stale(WatchedKind::Leases, error),
        }))
    }

    fn pods(self) -> WatchFuture<'a> {
        let (cache, scope) = (self.cache, PodScope { node: None, keep_bytes: false });
        Box::pin(watch_pods(self.client.clone(), scope, move |update| match update {
            PodUpdate::Listed(pods) => {
                cache.send_modify(|cache| cache.replace_pods(pods));
                self.set_current(WatchedKind::Pods);
            }
            PodUpdate::Applied(pod) => {
                cache.send_modify(|cache| cache.set_pod(&pod.uid().clone(), Some(pod)));
            }
            PodUpdate::Deleted(pod) => cache.send_modify(|cache| cache.set_pod(pod.uid(), None)),
            PodUpdate::Stale(error) => self.set_stale(WatchedKind::Pods, error),
            PodUpdate::Resumed => self.set_current(WatchedKind::Pods),
        }))
    }

    fn set_current(self, kind: WatchedKind) {
        self.cache.send_modify(|cache| cache.set_current(kind, Timestamp::now()));
    }

    fn set_stale(self, kind: WatchedKind, error: Option<CallError>) {
        let error = error.map(|error| error.to_string());
        if let Some(error) = &error {
            (self.on_fault)(format!("cannot watch {}: {error}", kind.plural()));
        }
        self.cache.send_modify(|cache| cache.set_stale(kind, error, Timestamp::now()));
    }
}
