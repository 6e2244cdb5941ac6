//! From the options that are ticked to the spec that would be filed, and all that it would do. Pure.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::api::{MaintenancePhase, NodeMaintenance, NodeMaintenanceSpec, PodOptions, PolicyError};
use crate::controller::maintenance::{
    ClusterCache, ClusterPreview, DELETE_EMPTY_DIR_DATA, DISABLE_EVICTION, DrainSettings, FORCE,
    Forecast, Outcome, Placements, preview_in_cluster,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TickedOptions {
    force: bool,
    delete_empty_dir_data: bool,
    disable_eviction: bool,
    surge: bool,
}

/// The gravest first. The page has the words for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum EffectKind {
    Lost,
    DataLost,
    BudgetIgnored,
    NoRoom,
    Outage,
    Leaves,
    Waits,
    StartsAtOnce,
    /// The drain is for this node, and not for a later one of the same name.
    Node,
    /// The change is to this version of the NodeMaintenance.
    Maintenance,
}

/// One thing that the drain would do. It starts only if the user has seen every one.
#[derive(Debug, Serialize)]
pub struct DrainEffect {
    pub key: String,
    kind: EffectKind,
    /// The name of a pod, a workload or the node.
    subject: String,
}

impl DrainEffect {
    /// `version` tells the subject from another of the same name.
    fn new(kind: EffectKind, subject: String, version: &str) -> Self {
        Self { key: format!("{kind:?} {subject} {version}"), kind, subject }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DrainProposal {
    pub spec: NodeMaintenanceSpec,
    options: TickedOptions,
    pub pods: Vec<Forecast>,
    pub effects: Vec<DrainEffect>,
    delay: Option<String>,
    doubt: Option<String>,
}

pub struct ProposalInputs<'a> {
    pub cache: &'a ClusterCache,
    pub placements: &'a Placements,
    pub node: &'a str,
    /// The NodeMaintenance that is to be changed.
    pub existing: Option<&'a NodeMaintenance>,
    pub now: Timestamp,
}

impl ProposalInputs<'_> {
    fn preview_in_cluster(
        &self,
        spec: &NodeMaintenanceSpec,
    ) -> Result<ClusterPreview, PolicyError> {
        Ok(preview_in_cluster(
            self.cache,
            self.node,
            &DrainSettings::new(spec)?,
            self.placements,
            self.now,
        ))
    }

    /// Every option that would make a difference to each pod.
    fn needs(&self, spec: &NodeMaintenanceSpec) -> Result<Vec<PodOptions>, PolicyError> {
        let blockers = self.existing.iter().flat_map(|it| &it.status).flat_map(|it| &it.blockers);
        let of_pod = |it: &Forecast| {
            let pod = it.pod().to_string();
            // Only the controller knows that admission has refused an eviction.
            let is_refused = (blockers.clone())
                .any(|it| it.pod == pod && it.cleared_by.as_deref() == Some(DISABLE_EVICTION));
            PodOptions {
                uid: it.uid.clone(),
                force: it.options.contains(&FORCE),
                delete_empty_dir_data: it.options.contains(&DELETE_EMPTY_DIR_DATA),
                disable_eviction: it.options.contains(&DISABLE_EVICTION) || is_refused,
                pod,
            }
        };
        Ok(self.preview_in_cluster(spec)?.pods.iter().map(of_pod).collect())
    }

    /// With no choice, the options are those that the NodeMaintenance has now.
    pub fn propose(&self, choice: Option<TickedOptions>) -> Result<DrainProposal, PolicyError> {
        let fresh = || NodeMaintenanceSpec { node_name: self.node.into(), ..Default::default() };
        let mut spec = self.existing.map_or_else(fresh, |it| it.spec.clone());
        let needs = self.needs(&spec)?;
        let options = choice.unwrap_or_else(|| in_force(&spec, &needs));
        let status = self.existing.and_then(|it| it.status.as_ref());
        let drain = spec.drain.get_or_insert_default();
        // The page can take back an option for all pods, and never gives one.
        drain.force &= options.force;
        drain.delete_empty_dir_data &= options.delete_empty_dir_data;
        drain.disable_eviction &= options.disable_eviction;
        (drain.surge, drain.enabled) = (options.surge, None);
        if status.is_some_and(|it| it.phase == MaintenancePhase::Failed) {
            drain.attempt = Some(drain.attempt.unwrap_or(0).saturating_add(1));
        }
        let grant = |need: PodOptions| PodOptions {
            force: need.force && options.force,
            delete_empty_dir_data: need.delete_empty_dir_data && options.delete_empty_dir_data,
            disable_eviction: need.disable_eviction && options.disable_eviction,
            ..need
        };
        spec.pod_options = needs.into_iter().map(grant).collect();
        spec.pod_options.retain(|it| it.force || it.delete_empty_dir_data || it.disable_eviction);
        let ClusterPreview { pods, delay, doubt } = self.preview_in_cluster(&spec)?;
        let mut effects = effects(&spec, &pods);
        effects.extend(self.circumstances(delay.is_some()));
        Ok(DrainProposal { spec, options, pods, effects, delay, doubt })
    }

    fn circumstances(&self, waits: bool) -> Vec<DrainEffect> {
        let effect = |kind, version: &str| DrainEffect::new(kind, self.node.into(), version);
        let mut all = vec![
            effect(if waits { EffectKind::Waits } else { EffectKind::StartsAtOnce }, ""),
            effect(EffectKind::Node, self.cache.node(self.node).map_or("", |node| &node.uid)),
        ];
        let version = |it: &NodeMaintenance| format!("{:?} {:?}", it.uid(), it.metadata.generation);
        all.extend(self.existing.map(|it| effect(EffectKind::Maintenance, &version(it))));
        all
    }
}

/// An option shows as ticked only if it covers every pod that needs it.
fn in_force(spec: &NodeMaintenanceSpec, needs: &[PodOptions]) -> TickedOptions {
    let covers = |has: fn(&PodOptions) -> bool| {
        let is_given =
            |need: &PodOptions| spec.pod_options.iter().any(|it| it.uid == need.uid && has(it));
        needs.iter().any(has) && needs.iter().filter(|it| has(it)).all(is_given)
    };
    let all = spec.drain.clone().unwrap_or_default();
    TickedOptions {
        force: all.force || covers(|it| it.force),
        delete_empty_dir_data: all.delete_empty_dir_data || covers(|it| it.delete_empty_dir_data),
        disable_eviction: all.disable_eviction || covers(|it| it.disable_eviction),
        surge: all.surge,
    }
}

fn effects(spec: &NodeMaintenanceSpec, pods: &[Forecast]) -> Vec<DrainEffect> {
    let mut all = BTreeSet::new();
    for it in pods.iter().filter(|it| it.outcome != Outcome::Stays) {
        let is_allowed = it.outcome != Outcome::Refuses || spec.deadline.is_some();
        let is_deleted =
            spec.pod_options.iter().any(|own| own.uid == it.uid && own.disable_eviction);
        let of_pod = [
            (EffectKind::Lost, is_allowed && it.lost),
            (EffectKind::DataLost, is_allowed && it.options.contains(&DELETE_EMPTY_DIR_DATA)),
            (EffectKind::BudgetIgnored, is_deleted),
            (EffectKind::NoRoom, it.no_room.is_some()),
            (EffectKind::Leaves, true),
        ];
        let kinds = of_pod.into_iter().filter(|(_, applies)| *applies);
        all.extend(kinds.map(|(kind, _)| (kind, it.pod().to_string(), it.uid.as_str())));
        let outage = it.outage.clone().filter(|_| !it.lost && it.outcome == Outcome::Leaves);
        all.extend(outage.map(|workload| (EffectKind::Outage, workload, "")));
    }
    all.into_iter().map(|(kind, subject, uid)| DrainEffect::new(kind, subject, uid)).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::api::DrainOptions;
    use crate::model::{Pod, PodRef};

    fn with_bare_pods(names: &[&str]) -> ClusterCache {
        let mut cache = ClusterCache::default();
        for &name in names {
            let id = PodRef { namespace: "shop".into(), name: name.into(), uid: name.into() };
            let pod = Pod { id, node_name: "a".into(), ready: true, ..Pod::default() };
            cache.set_pod(&name.into(), Some(Arc::new(pod)));
        }
        cache
    }

    fn propose(
        pods: &[&str],
        spec: Option<NodeMaintenanceSpec>,
        choice: Option<TickedOptions>,
    ) -> DrainProposal {
        let (cache, placements) = (&with_bare_pods(pods), &Placements::new());
        let existing = spec.map(|spec| NodeMaintenance::new("a", spec));
        let now = Timestamp::UNIX_EPOCH;
        ProposalInputs { cache, placements, node: "a", existing: existing.as_ref(), now }
            .propose(choice)
            .unwrap()
    }

    const ALL: TickedOptions = TickedOptions {
        force: true,
        delete_empty_dir_data: true,
        disable_eviction: true,
        surge: false,
    };

    #[test]
    fn a_tick_allows_only_what_the_listed_pods_need() {
        let DrainProposal { spec, effects, .. } = propose(&["one"], None, Some(ALL));
        let only = PodOptions {
            uid: "one".into(),
            pod: "shop/one".into(),
            force: true,
            ..Default::default()
        };
        assert_eq!((spec.drain, spec.pod_options), (Some(DrainOptions::default()), vec![only]));
        let kinds: Vec<_> = effects.iter().map(|it| it.kind).collect();
        assert_eq!(
            kinds,
            [EffectKind::Lost, EffectKind::Leaves, EffectKind::StartsAtOnce, EffectKind::Node]
        );
    }

    #[test]
    fn an_option_is_not_ticked_already_for_a_pod_that_came_later() {
        let filed = propose(&["one"], None, Some(ALL)).spec;
        assert!(propose(&["one"], Some(filed.clone()), None).options.force);
        assert!(!propose(&["one", "two"], Some(filed), None).options.force);
    }

    #[test]
    fn an_option_for_all_pods_stays_until_it_is_taken_back() {
        let drain =
            Some(DrainOptions { force: true, grace_period_seconds: Some(5), ..Default::default() });
        let filed = NodeMaintenanceSpec { drain: drain.clone(), ..Default::default() };
        assert_eq!(propose(&["one"], Some(filed.clone()), None).spec.drain, drain);
        let taken_back = propose(&["one"], Some(filed), Some(TickedOptions::default()));
        assert_eq!(taken_back.pods[0].outcome, Outcome::Refuses);
        assert_eq!(taken_back.spec.drain.unwrap().grace_period_seconds, Some(5));
    }
}
