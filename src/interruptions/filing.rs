//! Keeps the node's NodeMaintenance in line with the plan. It outlives the agent: an agent that
//! stops on a doomed node must not give the node back.

use std::convert::Infallible;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions,
};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;
use tokio::sync::watch;

use super::known::KnownNotices;
use super::notice::parse_time;
use super::plan::{MaintenanceChange, WantedDrain, next_change};
use super::{InterruptionObserver, RulesWatch};
use crate::api::{INTERRUPTION_LABEL, NodeMaintenance};
use crate::cluster::{CallError, WatchUpdate, timed, untyped, watch_objects};
use crate::service::changed;

/// The annotation that holds the key of the notice.
const CAUSE: &str = "bailiff.dev/notice";
/// Version 0.1.0 wrote no annotation, and the key's parts after these words in the reason.
const OLD_CAUSE_PREFIX: &str = "Cloud notice: ";
const RETRY: Duration = Duration::from_secs(1);

struct Filer<'a> {
    api: Api<DynamicObject>,
    name: String,
    node_name: &'a str,
    node: watch::Receiver<Option<Node>>,
    observer: &'a dyn InterruptionObserver,
    /// Also `None` before the watch has listed: a notice cannot wait, and a second create is harmless.
    filed: watch::Sender<Option<DynamicObject>>,
}

pub async fn follow(
    client: &Client,
    node_name: &str,
    node: watch::Receiver<Option<Node>>,
    observer: &dyn InterruptionObserver,
    rules: RulesWatch,
    known: watch::Receiver<Option<KnownNotices>>,
) -> Infallible {
    let filer = Filer {
        api: untyped::<NodeMaintenance>(client),
        name: format!("interruption-{node_name}"),
        node_name,
        node,
        observer,
        filed: watch::Sender::new(None),
    };
    let watch = watch_objects(filer.api.clone(), Some(&filer.name), |update| match update {
        WatchUpdate::Changed(all) => drop(filer.filed.send_replace(all.get(&filer.name).cloned())),
        WatchUpdate::Failed(error) => {
            observer.failed("watch", Some(format!("cannot watch nodemaintenances: {error}")))
        }
    });
    tokio::select! {
        never = watch => never,
        never = filer.follow(rules, known) => never,
    }
}

impl Filer<'_> {
    async fn follow(
        &self,
        mut rules: RulesWatch,
        mut updates: watch::Receiver<Option<KnownNotices>>,
    ) -> Infallible {
        let mut objects = self.filed.subscribe();
        loop {
            let object = objects.borrow_and_update().clone();
            let leaving = object.as_ref().is_some_and(|it| it.meta().deletion_timestamp.is_some());
            let step = {
                let (rules, known) = (rules.borrow_and_update(), updates.borrow_and_update());
                let filed = object.as_ref().map(request_in);
                // The controller would only delete what is filed for a Node that is gone.
                let rules = rules.as_ref().filter(|_| !leaving && self.node.borrow().is_some());
                rules.and_then(|rules| next_change(rules, known.as_ref(), filed.as_ref()))
            };
            let Some(step) = step else {
                tokio::select! {
                    () = changed(&mut objects) => {}
                    () = changed(&mut rules) => {}
                    () = changed(&mut updates) => {}
                }
                continue;
            };
            match self.take(&step, object.and_then(|object| object.uid())).await {
                Ok(()) => self.announce(&step),
                // The watch is behind.
                Err(error) if error.code() == Some(409) => {}
                Err(error)
                    if error.code() == Some(404) && !matches!(step, MaintenanceChange::File(_)) => {
                }
                Err(error) => self.observer.failed(
                    "maintenance",
                    Some(format!("cannot write the NodeMaintenance {}: {error}", self.name)),
                ),
            }
            // Gives the watch time to show the write, and bounds the rate of failures.
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn take(&self, step: &MaintenanceChange, uid: Option<String>) -> Result<(), CallError> {
        let spec = |request: &WantedDrain| {
            let deadline = request.deadline.map(Time);
            json!({"nodeName": self.node_name, "reason": request.reason, "deadline": deadline})
        };
        match step {
            MaintenanceChange::File(request) => {
                let kind = ApiResource::erase::<NodeMaintenance>(&());
                let mut object =
                    DynamicObject::new(&self.name, &kind).data(json!({"spec": spec(request)}));
                object.annotations_mut().extend(request.cause.clone().map(|it| (CAUSE.into(), it)));
                object.labels_mut().insert(INTERRUPTION_LABEL.into(), "true".into());
                timed(self.api.create(&PostParams::default(), &object)).await.map(drop)
            }
            MaintenanceChange::AdvanceDeadline(request) => {
                let metadata = json!({"uid": uid, "annotations": {CAUSE: request.cause}});
                let patch = Patch::Merge(json!({"metadata": metadata, "spec": spec(request)}));
                timed(self.api.patch(&self.name, &PatchParams::default(), &patch)).await.map(drop)
            }
            MaintenanceChange::Withdraw(_) => {
                let only_this = Preconditions { uid, resource_version: None };
                let params = DeleteParams::default().preconditions(only_this);
                timed(self.api.delete(&self.name, &params)).await.map(drop)
            }
        }
    }

    fn announce(&self, step: &MaintenanceChange) {
        let name = &self.name;
        match step {
            MaintenanceChange::File(request) | MaintenanceChange::AdvanceDeadline(request) => {
                let by = request.deadline.map(|time| format!(" by {time}")).unwrap_or_default();
                let message =
                    format!("NodeMaintenance {name} asks for a drain{by}. {}", request.reason);
                self.observer.warn("DrainRequested", message);
            }
            MaintenanceChange::Withdraw(why) => self
                .observer
                .warn("DrainWithdrawn", format!("Deleted NodeMaintenance {name}: {why}")),
        }
    }
}

pub fn request_in(object: &DynamicObject) -> WantedDrain {
    let spec = &object.data["spec"];
    let reason = spec["reason"].as_str().unwrap_or_default();
    let old_cause = || Some(reason.strip_prefix(OLD_CAUSE_PREFIX)?.replace(' ', "/"));
    WantedDrain {
        cause: object.annotations().get(CAUSE).cloned().or_else(old_cause),
        reason: reason.into(),
        deadline: parse_time(&spec["deadline"]),
    }
}
