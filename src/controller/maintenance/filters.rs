//! Says of each pod whether a drain removes it: kubectl's filters, the rules and the opt-out markers.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::core::SelectorExt;

use super::{DrainSettings, opt_outs};
use crate::api::DrainBehavior;
use crate::controller::after;
use crate::controller::availability::Availability;
use crate::controller::cache::{ClusterCache, KubeletContact, Labels, WatchedKind};
use crate::model::{CRITICAL_PRIORITY, Component, Pod};

/// Time for a kubelet to end a pod whose grace has run out, and for a quick finalizer.
const TIME_TO_END: Duration = Duration::from_secs(3);

/// Unlike the other warnings, it can cease to be true.
pub const CONTROLLER_STAYS: &str = "leaving the controller, which has no other node, in pod";

/// A custom filter's reason not to evict a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Objection {
    /// The pod stays, and the drain ends without it.
    Skip(String),
    /// The pod stays for now, and the drain waits for it.
    Wait(String),
    /// No pod is evicted.
    Refuse(String),
}

pub type Filter<'a> = Box<dyn Fn(&Pod) -> Option<Objection> + Send + Sync + 'a>;

#[derive(Clone, Debug, PartialEq)]
pub struct DrainObstacle {
    pub why: String,
    /// The field of the spec that lifts it.
    pub option: Option<&'static str>,
}

impl DrainObstacle {
    pub fn new(why: impl Into<String>, option: &'static str) -> Self {
        Self { why: why.into(), option: Some(option) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum PodDisposition {
    Leaves,
    Stays(String),
    /// It is terminating, and is no longer waited for.
    Unconfirmed(String),
    /// It is waited for, and not evicted.
    Awaited(String),
    /// It holds the drain open, but other pods leave.
    OptedOut(DrainObstacle),
    /// Like `OptedOut`, but no deadline helps: a finalizer holds it, or it would only come back.
    Stuck(DrainObstacle),
    /// As under kubectl, no pod leaves the node while there is one of these.
    Refused(Vec<DrainObstacle>),
}

/// A wave is gone before the next one leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wave(pub Tier, pub i32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Ordinary,
    Critical,
    Controller,
}

pub struct ClassifiedPod<'a> {
    pub pod: &'a Arc<Pod>,
    pub disposition: PodDisposition,
    pub wave: Wave,
    /// What is lost or left behind, each to be followed by the pod's name.
    pub warnings: Vec<&'static str>,
}

impl ClassifiedPod<'_> {
    /// Whether the drain lasts until the pod is gone.
    pub fn counts(&self) -> bool {
        !matches!(self.disposition, PodDisposition::Stays(_) | PodDisposition::Unconfirmed(_))
    }

    /// The options without which the pod refuses the drain, whether or not they are given.
    pub fn needs(&self) -> Vec<&'static str> {
        let applies = |loss: &Loss| match &self.disposition {
            PodDisposition::Refused(obstacles) => obstacles.iter().any(|it| it.why == loss.why),
            _ => self.warnings.contains(&loss.warning),
        };
        [ORPHAN, UNMANAGED, EMPTY_DIR].into_iter().filter(applies).map(|it| it.option).collect()
    }
}

/// One node, and all that a drain of it is decided from.
#[derive(Clone, Copy)]
pub struct DrainContext<'a> {
    pub cache: &'a ClusterCache,
    pub availability: &'a Availability<'a>,
    pub node: &'a str,
    pub settings: &'a DrainSettings,
    pub filters: &'a [Filter<'a>],
    pub now: Timestamp,
}

impl<'a> DrainContext<'a> {
    /// Pods that are not Ready come first, since their leaving costs nothing; then by name.
    pub fn classify_all(&self) -> Vec<ClassifiedPod<'a>> {
        let mut pods: Vec<_> = self.cache.pods.on_node(self.node).collect();
        pods.sort_by_key(|pod| (pod.ready, &pod.id.namespace, &pod.id.name));
        pods.into_iter().map(|pod| self.classify(pod)).collect()
    }

    fn classify(&self, pod: &'a Arc<Pod>) -> ClassifiedPod<'a> {
        let unknown = Labels::new();
        let namespace = self.cache.namespaces.get(&pod.id.namespace).unwrap_or(&unknown);
        let rule = self.settings.rule_for(&pod.labels, namespace);
        let asked = (opt_outs::behavior(pod))
            .map(|behavior| (behavior, format!("its label {}", opt_outs::CLUSTER_API)))
            .or_else(|| {
                rule.as_ref().map(|it| (it.behavior, format!("drain.rules[{}]", it.index)))
            });
        let tier = match pod.priority {
            _ if self.is_controller(pod) => Tier::Controller,
            CRITICAL_PRIORITY.. => Tier::Critical,
            _ => Tier::Ordinary,
        };
        let mut warnings = Vec::new();
        let disposition = self.disposition(pod, asked, &mut warnings);
        ClassifiedPod {
            pod,
            disposition,
            wave: Wave(tier, rule.map_or(0, |rule| rule.order)),
            warnings,
        }
    }

    fn disposition(
        &self,
        pod: &Pod,
        asked: Option<(DrainBehavior, String)>,
        warnings: &mut Vec<&'static str>,
    ) -> PodDisposition {
        let options = &self.settings.options;
        if !self.settings.pods.matches(&pod.labels) {
            return PodDisposition::Stays("the pod selector does not select it".into());
        }
        if pod.static_uid.is_some() {
            return PodDisposition::Stays("static pod: the kubelet runs it from a file".into());
        }
        if let Some(why) = self.given_up(pod) {
            return PodDisposition::Unconfirmed(why.into());
        }
        let daemon_set = (pod.owner.as_ref())
            .filter(|owner| owner.kind == "DaemonSet" && owner.api_version == "apps/v1")
            .filter(|_| !pod.finished)
            .map(|owner| (pod.id.namespace.clone(), owner.name.clone()));
        // Where that cannot be seen, a DaemonSet is taken to exist, which leaves its pod alone.
        let unseen = !self.cache.freshness.is_current(WatchedKind::DaemonSets);
        let live = daemon_set.map(|key| unseen || self.cache.workloads.daemon_sets.contains(&key));
        // A deadline lifts the refusal, but evicting such a pod would only bring it back.
        if live == Some(true)
            && (options.ignore_daemon_sets != Some(false) || self.is_out_of_time(pod))
        {
            warnings.push("ignoring DaemonSet-managed pod");
            return PodDisposition::Stays("DaemonSet pod: it would come straight back".into());
        }
        let mut refusals = Vec::new();
        let mut awaited = None;
        match asked {
            Some((DrainBehavior::Skip, by)) => {
                return PodDisposition::Stays(format!("skipped by {by}"));
            }
            Some((DrainBehavior::WaitForCompletion, by)) if !pod.finished => {
                awaited = Some(format!("left to complete by {by}"));
            }
            _ => {}
        }
        match self.filters.iter().find_map(|filter| filter(pod)) {
            Some(Objection::Skip(why)) => return PodDisposition::Stays(why),
            Some(Objection::Wait(why)) => awaited = Some(why),
            Some(Objection::Refuse(why)) => refusals.push(DrainObstacle { why, option: None }),
            None => {}
        }
        if self.is_controller(pod) && !pod.terminating && !self.controller_can_move() {
            warnings.push(CONTROLLER_STAYS);
            return PodDisposition::Stays(
                "bailiff's controller: it has no other node to run on".into(),
            );
        }
        if live == Some(true) {
            return PodDisposition::Refused(vec![DrainObstacle::new(
                "DaemonSet pod",
                IGNORE_DAEMON_SETS,
            )]);
        }
        if awaited.is_none() && !pod.finished {
            let allowed = self.settings.allowed(pod);
            let losses = [
                (live == Some(false), allowed.force, &ORPHAN),
                (pod.empty_dir, allowed.delete_empty_dir_data, &EMPTY_DIR),
                (pod.owner.is_none(), allowed.force, &UNMANAGED),
            ];
            for (_, allowed, loss) in losses.into_iter().filter(|(applies, ..)| *applies) {
                match allowed {
                    true => warnings.push(loss.warning),
                    false => refusals.push(DrainObstacle::new(loss.why, loss.option)),
                }
            }
        }
        if !refusals.is_empty() {
            warnings.clear();
            return PodDisposition::Refused(refusals);
        }
        if !pod.finalizers.is_empty() && self.is_overdue(pod, TIME_TO_END) {
            let names = pod.finalizers.join(", ");
            let why = format!("its grace has run out, and it still has the finalizer {names}");
            return PodDisposition::Stuck(DrainObstacle::new(
                why,
                "drain.skipWaitForDeleteTimeout",
            ));
        }
        let marker = opt_outs::opt_out(pod, self.now).filter(|_| !pod.finished && !pod.terminating);
        match (awaited, marker) {
            (Some(why), _) => PodDisposition::Awaited(why),
            (None, Some(marker)) => {
                PodDisposition::OptedOut(DrainObstacle::new(marker, "deadline"))
            }
            (None, None) => PodDisposition::Leaves,
        }
    }

    /// Whether a terminating pod has had its grace and `extra`, while its kubelet could be heard.
    fn is_overdue(&self, pod: &Pod, extra: Duration) -> bool {
        let length = self.settings.grace(pod).saturating_add(extra);
        let has_passed = |due| self.cache.freshness.has_passed(after(due, extra), length, self.now);
        pod.deletes_at.is_some_and(has_passed)
            && self.cache.contact(self.node, self.now) != KubeletContact::InDoubt
    }

    fn given_up(&self, pod: &Pod) -> Option<&'static str> {
        let overdue = |extra| self.is_overdue(pod, extra);
        if overdue(Duration::from_secs(1)) && self.cache.is_unreachable(self.node, self.now) {
            return Some("the node is unreachable, so the pod may still be running");
        }
        self.settings.skip_wait().is_some_and(overdue).then_some("it has been terminating too long")
    }

    fn is_controller(&self, pod: &Pod) -> bool {
        pod.id.namespace == self.cache.own_namespace && pod.is_labelled_as(Component::Controller)
    }

    /// Without a successor, nobody would finish the drain or hand the node back.
    fn controller_can_move(&self) -> bool {
        self.cache.nodes().filter(|(name, _)| *name != self.node).any(|(name, node)| {
            let open = node.taints.iter().all(|taint| taint.effect == "PreferNoSchedule");
            let hosts_one =
                || self.cache.pods.on_node(name).any(|pod| pod.ready && self.is_controller(pod));
            node.ready && !node.cordoned && (open || hosts_one())
        })
    }
}

pub const FORCE: &str = "drain.force";
pub const DELETE_EMPTY_DIR_DATA: &str = "drain.deleteEmptyDirData";
pub const DISABLE_EVICTION: &str = "drain.disableEviction";
const IGNORE_DAEMON_SETS: &str = "drain.ignoreDaemonSets";

/// Something that a drain destroys only if an option allows it.
struct Loss {
    why: &'static str,
    option: &'static str,
    warning: &'static str,
}

const ORPHAN: Loss = Loss {
    why: "its DaemonSet is gone, so nothing will replace it",
    option: FORCE,
    warning: "deleting orphaned DaemonSet pod",
};
const EMPTY_DIR: Loss = Loss {
    why: "its emptyDir data would be lost",
    option: DELETE_EMPTY_DIR_DATA,
    warning: "deleting the emptyDir data of pod",
};
const UNMANAGED: Loss =
    Loss { why: "no controller will replace it", option: FORCE, warning: "deleting unmanaged pod" };
