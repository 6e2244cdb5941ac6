//! What a drain would do to each pod.

use serde::Serialize;

use super::filters::{
    ClassifiedPod, DISABLE_EVICTION, DrainContext, FORCE, Filter, PodDisposition, Tier,
};
use super::pacing::replicated;
use super::{DrainSettings, surge};
use crate::controller::availability::Availability;
use crate::controller::cache::ClusterCache;
use crate::model::{Pod, PodRef};

const LOST: &str = "nothing replaces it, so it is lost for good";

/// What a drain does about a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum Outcome {
    /// No pod leaves the node until an option allows this one to.
    Refuses,
    /// The other pods leave, and the drain waits for this one.
    Blocks,
    /// It is evicted, or ends by itself.
    Leaves,
    /// The drain ends without it.
    Stays,
}

/// One pod's part in a drain.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Forecast {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub name: String,
    /// The pod's UID.
    pub uid: String,
    /// What becomes of it.
    pub outcome: Outcome,
    /// Why, for a person to read.
    pub reason: String,
    /// The fields of a NodeMaintenance that would let it leave, such as `drain.force`.
    pub cleared_by: Vec<&'static str>,
    /// The workload that would have no Ready pod: for a while, or for good if the pod is `lost`.
    pub outage: Option<String>,
    /// Whether nothing would replace it, so that it is lost for good.
    pub lost: bool,
    /// Why its replacement would stay Pending. Only the command and the console look into that.
    pub no_room: Option<String>,
    /// The options that make a difference to it, whether or not they are given.
    #[serde(skip)]
    pub(crate) options: Vec<&'static str>,
    /// Whether the API server should allow its eviction as things are.
    #[serde(skip)]
    pub(crate) evicted_now: bool,
}

impl Forecast {
    pub(crate) fn pod(&self) -> PodRef {
        PodRef {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            uid: self.uid.as_str().into(),
        }
    }
}

/// Every pod on the node, those in the way first.
pub fn preview(
    cache: &ClusterCache,
    node: &str,
    settings: &DrainSettings,
    filters: &[Filter],
    now: k8s_openapi::jiff::Timestamp,
) -> Vec<Forecast> {
    preview_with(cache, node, settings, filters, now, |_| None)
}

/// `no_room` is asked once about each pod that needs a replacement on another node.
pub(super) fn preview_with(
    cache: &ClusterCache,
    node: &str,
    settings: &DrainSettings,
    filters: &[Filter],
    now: k8s_openapi::jiff::Timestamp,
    mut no_room: impl FnMut(&Pod) -> Option<String>,
) -> Vec<Forecast> {
    let availability = &Availability::new(cache, [], now);
    let drain = DrainContext { cache, availability, node, settings, filters, now };
    let pods = drain.classify_all();
    let foresee = |it| forecast(&drain, it, &pods, moves(it).then(|| no_room(it.pod)).flatten());
    let mut all: Vec<_> = pods.iter().map(foresee).collect();
    all.sort_by(|a, b| (a.outcome, &a.namespace, &a.name).cmp(&(b.outcome, &b.namespace, &b.name)));
    all
}

/// Whether the drain is to end a pod that still runs.
fn is_removed(classified: &ClassifiedPod) -> bool {
    classified.counts()
        && classified.pod.is_staying()
        && !matches!(classified.disposition, PodDisposition::Awaited(_))
}

fn moves(classified: &ClassifiedPod) -> bool {
    let pod = classified.pod;
    let is_daemon = pod.owner.as_ref().is_some_and(|owner| owner.kind == "DaemonSet");
    is_removed(classified) && pod.owner.is_some() && !is_daemon && !pod.tolerates_cordon
}

fn forecast(
    drain: &DrainContext,
    classified: &ClassifiedPod,
    all: &[ClassifiedPod],
    no_room: Option<String>,
) -> Forecast {
    let pod = classified.pod;
    let mut options = classified.needs();
    if is_removed(classified) && drain.cache.budgets_of(pod).next().is_some() {
        options.push(DISABLE_EVICTION);
    }
    let surge = surge::candidate(drain, pod);
    // A surge is made only where the second replica satisfies the budget.
    let surged = matches!(surge, Some(Ok(_)));
    let budget = drain.budget_obstacle(pod).filter(|_| !surged);
    let (mut outcome, mut obstacles, mut reason) = match (&classified.disposition, budget) {
        (PodDisposition::Stays(why), _) => (Outcome::Stays, vec![], why.clone()),
        (PodDisposition::Unconfirmed(why), _) => {
            (Outcome::Stays, vec![], format!("not waited for: {why}"))
        }
        (PodDisposition::Awaited(why), _) => (Outcome::Leaves, vec![], why.clone()),
        (PodDisposition::Refused(obstacles), _) => {
            (Outcome::Refuses, obstacles.clone(), String::new())
        }
        (PodDisposition::OptedOut(obstacle) | PodDisposition::Stuck(obstacle), _) => {
            (Outcome::Blocks, vec![obstacle.clone()], String::new())
        }
        (PodDisposition::Leaves, Some(obstacle)) => {
            (Outcome::Blocks, vec![obstacle], String::new())
        }
        (PodDisposition::Leaves, None) => {
            (Outcome::Leaves, vec![], how_it_leaves(drain, classified, surged, no_room.is_none()))
        }
    };
    let evicted_now = classified.disposition == PodDisposition::Leaves
        && outcome == Outcome::Leaves
        && !(surged && drain.budgeted(pod));
    let is_stuck = matches!(classified.disposition, PodDisposition::Stuck(_));
    // A refusal holds up the other pods until then, so it stays one.
    if outcome == Outcome::Refuses && !drain.is_out_of_time(pod) {
        reason.extend(drain.settings.deadline.map(|_| "the deadline will override that"));
    } else if outcome < Outcome::Leaves && drain.settings.deadline.is_some() && !is_stuck {
        outcome = Outcome::Leaves;
        obstacles.iter_mut().for_each(|it| it.option = None);
        reason = "the deadline overrides that".into();
    }
    let notes = obstacles
        .iter()
        .map(|it| it.why.clone())
        .chain([reason])
        .chain(no_room.clone())
        .chain(surge.and_then(Result::err));
    let PodRef { namespace, name, uid } = pod.id.clone();
    Forecast {
        namespace,
        name,
        uid: uid.to_string(),
        outcome,
        reason: notes.filter(|it| !it.is_empty()).collect::<Vec<_>>().join("; "),
        cleared_by: obstacles.iter().filter_map(|it| it.option).collect(),
        outage: outage(drain, pod, all).filter(|_| {
            classified.counts()
                && !surged
                && !matches!(classified.disposition, PodDisposition::Awaited(_))
        }),
        lost: is_removed(classified) && options.contains(&FORCE),
        no_room,
        options,
        evicted_now,
    }
}

fn how_it_leaves(
    drain: &DrainContext,
    classified: &ClassifiedPod,
    surged: bool,
    fits: bool,
) -> String {
    let pod = classified.pod;
    let is_of_apps = pod.owner.as_ref().is_some_and(|owner| owner.api_version == "apps/v1");
    let mut parts = vec![match pod.workload() {
        _ if pod.terminating => "it is terminating already".to_owned(),
        _ if pod.finished => "it has finished".into(),
        Some(it) if it.kind == "DaemonSet" && is_of_apps => LOST.into(),
        Some(it) if pod.tolerates_cordon => format!(
            "{} {} replaces it, perhaps on this node, since it tolerates the cordon",
            it.kind, it.name
        ),
        Some(it) if !fits => {
            format!("{} {} makes a new pod, which stays Pending", it.kind, it.name)
        }
        Some(it) => format!("{} {} replaces it on another node", it.kind, it.name),
        None => LOST.into(),
    }];
    let several = replicated(pod).is_some_and(|it| drain.availability.serving(&it) > 1);
    let is_budgeted = drain.cache.budgets_of(pod).next().is_some();
    let notes = [
        (is_budgeted && pod.is_staying() && !drain.budgeted(pod), "its PDB is ignored"),
        (surged, "after a second replica is Ready"),
        (several && drain.budgeted(pod), "as its PDB allows"),
        (several && !drain.budgeted(pod), "one replica at a time"),
        (pod.empty_dir && !pod.finished, "its emptyDir data is lost"),
        (classified.wave.0 != Tier::Ordinary, "it leaves last"),
    ];
    parts.extend(notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()));
    parts.extend(pod.finalizers.iter().map(|name| format!("the finalizer {name} must let it go")));
    parts.join("; ")
}

/// A workload is down if its only Ready pod leaves, or if a budget lets all of them leave at once.
fn outage(drain: &DrainContext, pod: &Pod, all: &[ClassifiedPod]) -> Option<String> {
    let serves = |pod: &Pod| pod.ready && !pod.terminating && !pod.finished;
    let Some(workload) = replicated(pod) else {
        return (serves(pod) && pod.owner.is_none()).then(|| format!("Pod {}", pod.id));
    };
    let ready = drain.availability.serving(&workload);
    let here = all.iter().filter(|it| {
        it.counts() && serves(it.pod) && replicated(it.pod).as_ref() == Some(&workload)
    });
    let at_once = drain.budgeted(pod)
        && drain
            .cache
            .budgets_of(pod)
            .all(|it| it.budget.disruptions_allowed >= ready.cast_signed());
    (serves(pod) && here.count() == ready as usize && (ready == 1 || at_once)).then_some(workload)
}
