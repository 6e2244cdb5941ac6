//! Gives a single-replica Deployment a second replica while its pod moves.
//!
//! Evicting the old pod would make its ReplicaSet start a third. So the old pod is marked as the
//! one to remove first, and it leaves when the Deployment is scaled back.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::filters::{DrainContext, DrainObstacle};
use crate::api::Surge;
use crate::controller::after;
use crate::controller::cache::{ClusterCache, DeploymentView, PodHealth, WatchedKind};
use crate::model::{Pod, PodRef, Uid, Workload};

/// How long a call that got no answer may still take effect.
const UNANSWERED: Duration = Duration::from_secs(15);
const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// On a marked pod: the deletion cost that it had, or nothing.
const OWN_DELETION_COST: &str = "bailiff.dev/own-deletion-cost";

/// By UID: the last call about each Deployment, and when it was made.
pub type Scaled = HashMap<String, (Scaling, Timestamp)>;

/// Sets the deletion cost of a surge's old pod to the lowest, or restores its own.
#[derive(Clone, Debug, PartialEq)]
pub struct DeletionCostPatch {
    pub pod: PodRef,
    /// `None` removes one.
    pub annotations: [(&'static str, Option<String>); 2],
}

impl DeletionCostPatch {
    pub fn is_on(annotations: &BTreeMap<String, String>) -> bool {
        annotations.contains_key(OWN_DELETION_COST)
    }

    fn own_cost(annotations: &BTreeMap<String, String>) -> Option<String> {
        let cost = annotations.get(OWN_DELETION_COST).or(annotations.get(DELETION_COST));
        cost.filter(|cost| !cost.is_empty()).cloned()
    }

    fn set(pod: &Pod) -> Self {
        let own = Self::own_cost(&pod.annotations).unwrap_or_default();
        let annotations =
            [(DELETION_COST, Some(i32::MIN.to_string())), (OWN_DELETION_COST, Some(own))];
        Self { pod: pod.id.clone(), annotations }
    }

    pub fn clear(pod: PodRef, annotations: &BTreeMap<String, String>) -> Self {
        let own = Self::own_cost(annotations);
        Self { pod, annotations: [(DELETION_COST, own), (OWN_DELETION_COST, None)] }
    }
}

/// The pod's deletion cost is changed first, and then the Deployment's replicas.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    pub surge: Surge,
    pub cost_patch: Option<DeletionCostPatch>,
    pub replicas: Option<u32>,
    /// The count is not written if the Deployment has changed since.
    pub version: String,
}

pub enum SurgeStep {
    NotNeeded,
    /// Why it cannot be done. The pod leaves as it would without `surge`.
    Declined(String),
    Waiting(String),
    Blocked(DrainObstacle),
    /// The second replica is Ready. Without a scaling that would remove the pod, it is evicted.
    Covered(Option<Box<Scaling>>),
}

fn siblings<'a>(cache: &'a ClusterCache, pod: &'a Pod) -> impl Iterator<Item = &'a Pod> {
    let all = pod.workload().into_iter().flat_map(|it| cache.pods.of_workload(&it.to_string()));
    all.map(|it| &**it).filter(|it| it.is_staying() && it.uid() != pod.uid())
}

fn deployment_of<'a>(cache: &'a ClusterCache, surge: &Surge) -> Option<&'a DeploymentView> {
    cache.workloads.deployment(&surge.namespace, &surge.name).filter(|it| it.uid == surge.uid)
}

/// The old pod, if its Deployment has been scaled back and the ReplicaSet has yet to remove a pod.
pub fn surplus_pod<'a>(cache: &'a ClusterCache, surge: &Surge) -> Option<&'a Uid> {
    let deployment = deployment_of(cache, surge)?;
    let pod = cache.pods.get(&surge.pod_uid).filter(|pod| pod.is_staying())?;
    let is_scaled_back = deployment.generation >= surge.generation + 2 && deployment.replicas == 1;
    (is_scaled_back && siblings(cache, pod).next().is_some()).then(|| pod.uid())
}

/// The Deployment, if a surge would spare it an outage; or why it gets none.
pub fn candidate<'a>(
    drain: &DrainContext<'a>,
    pod: &Pod,
) -> Option<Result<(Workload, &'a DeploymentView), String>> {
    let (cache, options) = (drain.cache, &drain.settings.options);
    let workload = pod.workload().filter(|it| options.surge && it.kind == "Deployment")?;
    if let Some(stale_kind) =
        cache.freshness.stale_kind(&[WatchedKind::Deployments, WatchedKind::Autoscalers])
    {
        return Some(Err(format!("{workload} cannot be surged yet: {stale_kind}")));
    }
    let deployment = cache.workloads.deployment(&workload.namespace, &workload.name)?;
    let budgets: Vec<_> = cache.budgets_of(pod).filter(|_| drain.budgeted(pod)).collect();
    let could_leave = budgets.len() <= 1 && budgets.iter().all(|it| it.budget.tolerates_surge);
    let serves = cache.health(pod, drain.now) != PodHealth::Down;
    (deployment.replicas == 1 && serves && could_leave).then(|| {
        match cache.workloads.autoscaler(&workload.namespace, &workload.name) {
            Some(name) => {
                Err(format!("{workload} is not surged: HorizontalPodAutoscaler {name} scales it"))
            }
            None if deployment.recreates => {
                Err(format!("{workload} is not surged: its strategy is Recreate"))
            }
            None => Ok((workload, deployment)),
        }
    })
}

/// One drain's surges during one pass.
pub struct Surges<'a> {
    cache: &'a ClusterCache,
    now: Timestamp,
    stored: &'a [Surge],
    scaled: &'a Scaled,
    /// Those that nobody has asked for yet in this pass.
    idle: Vec<Surge>,
    kept: Vec<Surge>,
    scalings: Vec<Scaling>,
}

impl<'a> Surges<'a> {
    pub fn new(
        cache: &'a ClusterCache,
        now: Timestamp,
        open: Vec<Surge>,
        stored: &'a [Surge],
        scaled: &'a Scaled,
    ) -> Self {
        Self { cache, now, stored, scaled, idle: open, kept: Vec::new(), scalings: Vec::new() }
    }

    /// The call against this version of the Deployment that may still take effect.
    fn unsettled(&self, deployment: &DeploymentView) -> Option<&Scaling> {
        let (call, at) = self.scaled.get(&deployment.uid)?;
        (call.version == deployment.version && self.now < after(*at, UNANSWERED)).then_some(call)
    }

    fn scale(
        &mut self,
        surge: &Surge,
        of: &DeploymentView,
        cost_patch: Option<DeletionCostPatch>,
        replicas: Option<u32>,
    ) {
        if self.unsettled(of).is_none() {
            let (surge, version) = (surge.clone(), of.version.clone());
            self.scalings.push(Scaling { surge, cost_patch, replicas, version });
        }
    }

    /// Keeps a pod's surge as it is, and says whether it has one. For an evicted pod that lasts until
    /// it is gone: a ReplicaSet that has not seen the eviction would remove the new pod instead.
    pub fn keep(&mut self, pod: &Pod) -> bool {
        let before = self.kept.len();
        self.kept.extend(self.idle.extract_if(.., |surge| surge.pod_uid == **pod.uid()));
        self.kept.len() > before
    }

    pub fn ask(&mut self, drain: &DrainContext, pod: &Pod) -> SurgeStep {
        let (cache, wanted) = (self.cache, drain.settings.options.surge);
        let Some(workload) = pod.workload().filter(|it| wanted && it.kind == "Deployment") else {
            return SurgeStep::NotNeeded;
        };
        if let Some(stale_kind) =
            cache.freshness.stale_kind(&[WatchedKind::Deployments, WatchedKind::Autoscalers])
        {
            self.keep(pod);
            return SurgeStep::Waiting(stale_kind.to_string());
        }
        let waiting =
            || SurgeStep::Waiting(format!("waits for a second Ready replica of {workload}"));
        let is_covered =
            siblings(cache, pod).any(|it| drain.availability.health(it) == PodHealth::Serving);
        let open = self.idle.iter().find(|surge| surge.pod_uid == **pod.uid()).cloned();
        if let Some((deployment, surge)) =
            open.and_then(|it| Some((deployment_of(cache, &it)?, it)))
        {
            let step = match (deployment.generation - surge.generation, deployment.replicas) {
                (..=0, _) => {
                    if self.stored.contains(&surge) {
                        self.scale(&surge, deployment, Some(DeletionCostPatch::set(pod)), Some(2));
                    }
                    Some(waiting())
                }
                // By then the ReplicaSet, too, has seen the deletion cost and the Ready replica.
                (_, 2) if is_covered && deployment.available > u32::from(pod.ready) => {
                    let one_replica_set = siblings(cache, pod).all(|it| it.owner == pod.owner);
                    let version = deployment.version.clone();
                    let back = Scaling { surge, cost_patch: None, replicas: Some(1), version };
                    Some(SurgeStep::Covered(
                        (DeletionCostPatch::is_on(&pod.annotations) && one_replica_set)
                            .then(|| back.into()),
                    ))
                }
                (_, 2) => Some(waiting()),
                (2.., 1) if surplus_pod(cache, &surge).is_some() => {
                    Some(SurgeStep::Waiting(format!("waits for {workload} to scale back")))
                }
                // Our scale-down took the new pod, which had failed at that moment. So the surge starts again.
                (2.., 1) if self.was_scaled_back(&surge) => None,
                (2.., 1) if cache.health(pod, self.now) != PodHealth::Down => {
                    if DeletionCostPatch::is_on(&pod.annotations) {
                        let cost_patch = DeletionCostPatch::clear(pod.id.clone(), &pod.annotations);
                        self.scale(&surge, deployment, Some(cost_patch), None);
                    }
                    let why =
                        format!("{workload} was scaled back to one replica and kept this pod");
                    Some(SurgeStep::Blocked(DrainObstacle { why, option: None }))
                }
                // It changed before we could scale it, or its count is someone else's now.
                _ => None,
            };
            if let Some(step) = step {
                self.keep(pod);
                return step;
            }
        }
        match candidate(drain, pod) {
            None => SurgeStep::NotNeeded,
            Some(Err(why)) => SurgeStep::Declined(why),
            // A rollout has made a second pod already.
            Some(Ok(_)) if is_covered => SurgeStep::NotNeeded,
            Some(Ok(_)) if siblings(cache, pod).next().is_some() => waiting(),
            // The end of that surge would undo this one.
            Some(Ok((_, deployment))) if self.is_surged_for_another(deployment, pod) => waiting(),
            Some(Ok((Workload { namespace, name, .. }, deployment))) => {
                let (uid, generation) = (deployment.uid.clone(), deployment.generation);
                let pod_uid = pod.uid().to_string();
                self.idle.retain(|surge| surge.pod_uid != pod_uid);
                self.kept.push(Surge { namespace, name, uid, generation, pod_uid });
                waiting()
            }
        }
    }

    fn was_scaled_back(&self, surge: &Surge) -> bool {
        let last = self.scaled.get(&surge.uid);
        last.is_some_and(|(call, _)| call.surge == *surge && call.replicas == Some(1))
    }

    fn is_surged_for_another(&self, deployment: &DeploymentView, pod: &Pod) -> bool {
        let of_any_drain = self.cache.maintenances.values().flat_map(|it| &it.status.surges);
        let mut all = self.idle.iter().chain(&self.kept).chain(of_any_drain);
        all.any(|surge| surge.uid == deployment.uid && surge.pod_uid != **pod.uid())
    }

    /// Undoes the surges that nobody asked for: the deletion cost, and the count if it is still ours.
    pub fn finish(mut self) -> (Vec<Surge>, Vec<Scaling>) {
        if self.cache.freshness.stale_kind(&[WatchedKind::Deployments, WatchedKind::Pods]).is_some()
        {
            self.kept.append(&mut self.idle);
        }
        for surge in std::mem::take(&mut self.idle) {
            let Some(deployment) = deployment_of(self.cache, &surge) else { continue };
            let is_ours = surge.is_in_force(deployment.generation, deployment.replicas.into());
            let pod = self.cache.pods.get(&surge.pod_uid).filter(|pod| pod.is_staying());
            // The watch may not show the deletion cost yet, so it is restored whenever the count is.
            let marked = pod.filter(|pod| is_ours || DeletionCostPatch::is_on(&pod.annotations));
            let cost_patch =
                marked.map(|pod| DeletionCostPatch::clear(pod.id.clone(), &pod.annotations));
            if is_ours || cost_patch.is_some() {
                self.scale(&surge, deployment, cost_patch, is_ours.then_some(1));
            } else if self.unsettled(deployment).is_none_or(|call| call.replicas.is_none()) {
                continue;
            }
            self.kept.push(surge);
        }
        self.kept.sort_by(|a, b| a.pod_uid.cmp(&b.pod_uid));
        (self.kept, self.scalings)
    }
}
