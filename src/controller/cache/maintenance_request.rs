//! A NodeMaintenance, read leniently and validated.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::core::{Selector, SelectorExt};

use super::Labels;
use crate::api::{
    DrainBehavior, DrainOptions, GoDuration, LabelSelector, MAINTENANCE_FINALIZER,
    NodeMaintenanceSpec, NodeMaintenanceStatus, PodOptions, PolicyError, is_for_interruption,
    read_strictly,
};
use crate::cluster::ObjectId;
use crate::model::Pod;

/// A NodeMaintenance at one resourceVersion.
#[derive(Clone, Debug)]
pub struct MaintenanceRequest {
    pub id: ObjectId,
    pub version: u64,
    pub generation: i64,
    pub created: Timestamp,
    pub deleting: bool,
    pub finalizers: Vec<String>,
    pub node: String,
    /// Whether an agent created it for an interruption notice.
    pub interruption: bool,
    pub settings: Result<DrainSettings, PolicyError>,
    /// As stored.
    pub status: NodeMaintenanceStatus,
}

impl From<&DynamicObject> for MaintenanceRequest {
    fn from(object: &DynamicObject) -> Self {
        let interruption = is_for_interruption(object);
        let settings =
            read_strictly(&object.data["spec"]).and_then(|mut spec: NodeMaintenanceSpec| {
                if interruption {
                    // The node goes either way, so neither data nor an unmanaged pod is saved by waiting.
                    let lose_all = DrainOptions {
                        force: true,
                        delete_empty_dir_data: true,
                        ..Default::default()
                    };
                    spec.drain = Some(lose_all);
                }
                DrainSettings::new(&spec)
            });
        Self {
            id: ObjectId::of(object),
            version: object.resource_version().and_then(|text| text.parse().ok()).unwrap_or(0),
            generation: object.metadata.generation.unwrap_or(0),
            created: object.creation_timestamp().map_or(Timestamp::MAX, |time| time.0),
            deleting: object.metadata.deletion_timestamp.is_some(),
            finalizers: object.finalizers().to_vec(),
            node: object.data["spec"]["nodeName"].as_str().unwrap_or_default().into(),
            interruption,
            settings: settings.map_err(|error| error.under("spec")),
            status: read_strictly(&object.data["status"]).unwrap_or_default(),
        }
    }
}

impl MaintenanceRequest {
    /// Whether a cloud takes the node at a known time, so that no pod waits for another.
    pub fn is_urgent(&self) -> bool {
        self.interruption && self.settings.as_ref().is_ok_and(|it| it.deadline.is_some())
    }

    /// Our finalizer makes its deletion wait until the node is uncordoned.
    pub fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|name| name == MAINTENANCE_FINALIZER)
    }
}

#[derive(Clone, Debug)]
pub struct DrainSettings {
    pub options: DrainOptions,
    pub deadline: Option<Timestamp>,
    pub pods: Selector,
    rules: Vec<(Selector, Selector)>,
    /// By UID.
    pod_options: HashMap<String, PodOptions>,
}

/// What one pod may lose, from `spec.drain` and `spec.podOptions` together.
#[derive(Clone, Copy)]
pub struct Allowed {
    pub force: bool,
    pub delete_empty_dir_data: bool,
    pub disable_eviction: bool,
}

/// What the first matching rule says, and its place in the list.
pub struct MatchedRule {
    pub index: usize,
    pub behavior: DrainBehavior,
    pub order: i32,
}

impl DrainSettings {
    pub fn new(spec: &NodeMaintenanceSpec) -> Result<Self, PolicyError> {
        let options = spec.drain.clone().unwrap_or_default();
        let compile = |selector: &Option<LabelSelector>, path: String| {
            let compiled = selector.as_ref().map(LabelSelector::compile).transpose();
            compiled.map(Option::unwrap_or_default).map_err(|error| error.under(&path))
        };
        let rules = options.rules.iter().enumerate().map(|(index, rule)| {
            let path = |field| format!("drain.rules[{index}].{field}");
            Ok((
                compile(&rule.pod_selector, path("podSelector"))?,
                compile(&rule.namespace_selector, path("namespaceSelector"))?,
            ))
        });
        Ok(Self {
            deadline: spec.deadline.as_ref().map(|time| time.0),
            pods: compile(&options.pod_selector, "drain.podSelector".into())?,
            rules: rules.collect::<Result<_, PolicyError>>()?,
            pod_options: spec.pod_options.iter().map(|it| (it.uid.clone(), it.clone())).collect(),
            options,
        })
    }

    pub fn allowed(&self, pod: &Pod) -> Allowed {
        let (all, own) = (&self.options, self.pod_options.get(&**pod.uid()));
        Allowed {
            force: all.force || own.is_some_and(|it| it.force),
            delete_empty_dir_data: all.delete_empty_dir_data
                || own.is_some_and(|it| it.delete_empty_dir_data),
            disable_eviction: all.disable_eviction || own.is_some_and(|it| it.disable_eviction),
        }
    }

    pub fn rule_for(&self, pod: &Labels, namespace: &Labels) -> Option<MatchedRule> {
        let index = (self.rules.iter())
            .position(|(pods, namespaces)| pods.matches(pod) && namespaces.matches(namespace))?;
        let rule = self.options.rules.get(index)?;
        Some(MatchedRule { index, behavior: rule.behavior, order: rule.order.unwrap_or(0) })
    }

    pub fn grace(&self, pod: &Pod) -> Duration {
        (self.options.grace_period_seconds)
            .map_or(pod.grace, |seconds| Duration::from_secs(seconds.into()))
    }

    pub fn timeout(&self) -> Option<Duration> {
        unless_zero(self.options.timeout)
    }

    pub fn skip_wait(&self) -> Option<Duration> {
        unless_zero(self.options.skip_wait_for_delete_timeout)
    }
}

fn unless_zero(duration: Option<GoDuration>) -> Option<Duration> {
    duration.map(|duration| duration.0).filter(|duration| !duration.is_zero())
}
