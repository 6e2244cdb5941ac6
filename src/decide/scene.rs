//! Lays out, for one level, what each pod holds, how it has grown and whether it may be taken.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::guard::{Guard, View};
use super::history::Growth;
use super::ledger::{Ledger, Victim};
use super::{Inputs, State, World};
use crate::api::{Level, Mode, Signal, show_duration};
use crate::model::{Exemption, Moment, Pod, Shield, UsageSnapshot};

/// Why a pod cannot be taken.
#[derive(Clone, Debug, PartialEq)]
pub enum Bar {
    Exempt(Exemption),
    Shielded(Shield),
    BackedOff(Duration),
    Blocked(String),
    Denied(Duration),
    Finished,
    Unmeasured,
}

impl fmt::Display for Bar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exempt(why) => write!(f, "exempt: {why}"),
            Self::Shielded(why) => write!(f, "protected: {why}"),
            Self::BackedOff(left) => {
                let left = show_duration(Duration::from_secs(left.as_secs() + 1));
                write!(f, "backed off for {left}: its workload's replacements keep landing here")
            }
            Self::Blocked(why) => write!(f, "blocked: {why}"),
            Self::Denied(left) => {
                let left = show_duration(Duration::from_secs(left.as_secs() + 1));
                write!(f, "its suggestion was denied; not asked again for {left}")
            }
            Self::Finished => f.write_str("finished"),
            Self::Unmeasured => f.write_str("no reading"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// A weaker order for this resource has named it already, so it goes first.
    Named,
    Open,
    /// At the hard level: may be the culprit, and otherwise ranks last.
    LastResort(Bar),
    Barred(Bar),
    /// What it holds is counted as free.
    Leaving,
    /// Ordered out, but it does not go.
    Stuck,
}

#[derive(Clone, Debug)]
pub struct Candidate<'a> {
    pub pod: &'a Arc<Pod>,
    pub standing: Standing,
    pub usage: u64,
    pub request: u64,
    pub growth: Growth,
    /// What it held when lower-priority pods yielded for it.
    pub yielded_at: Option<u64>,
}

impl Candidate<'_> {
    pub fn excess(&self) -> i128 {
        i128::from(self.usage) - i128::from(self.request)
    }

    pub fn over_request(&self) -> bool {
        self.usage > self.request
    }
}

#[derive(Debug)]
pub struct Scene<'a> {
    /// Its `available` is the real figure, with nothing credited.
    pub view: View,
    pub candidates: Vec<Candidate<'a>>,
    /// What will be available once earlier victims have gone.
    pub expected: u64,
    /// The growth of all that is no pod.
    pub outside: Growth,
    /// What the pods that have left since the node was calm held then.
    pub departed: u64,
    pub crossed_for: Duration,
    pub watched_only: Option<Duration>,
    pub reclaiming: bool,
}

impl<'a> Scene<'a> {
    pub fn new(
        state: &State,
        guard: &Guard,
        inputs: &'a Inputs,
        census: &UsageSnapshot,
        now: Moment,
    ) -> Option<Self> {
        let mut view = *guard.view()?;
        let (gauge, world) = (view.gauge, World::of(view.mode));
        let course = &guard.courses[world];
        let history = course.histories.get(&gauge.figure)?;
        let counted = gauge.available(census)?;
        // Both the latest reading and the one that the pods were read with must call for a victim.
        view.available = view.available.max(counted);

        let add_back =
            if world == World::Dry { state.ledgers[World::Dry].held(gauge, census) } else { 0 };
        let past = history.seen_from(census, counted.saturating_add(add_back), view.threshold);
        let candidates: Vec<_> = (inputs.pods.iter())
            .map(|(uid, pod)| {
                let usage = gauge.usage(census, uid);
                Candidate {
                    pod,
                    standing: standing(state, inputs, &view, pod, usage.is_some(), now),
                    usage: usage.unwrap_or(0),
                    request: pod.request(gauge.signal),
                    growth: past.growth_of(uid),
                    yielded_at: state.ledgers[world]
                        .yielded_for
                        .get(&(Arc::clone(uid), gauge.measures()))
                        .copied(),
                }
            })
            .collect();

        let leaving =
            candidates.iter().filter(|pod| pod.standing == Standing::Leaving).map(|pod| pod.usage);
        let unseen = state.ledgers[World::Real].unseen_releases(gauge, census, now);
        Some(Self {
            expected: leaving.chain([unseen]).fold(view.available, u64::saturating_add),
            outside: past.outside_growth(unseen),
            departed: past.departed(),
            crossed_for: course
                .crossed_since
                .map_or(Duration::ZERO, |since| now.duration_since(since)),
            watched_only: history.watched_only(now),
            reclaiming: course.reclaiming,
            candidates,
            view,
        })
    }

    pub fn gap(&self) -> u64 {
        self.view.target().saturating_sub(self.expected)
    }

    pub fn show(&self, amount: impl Into<i128>) -> String {
        self.view.gauge.signal.unit().show(u64::try_from(amount.into().max(0)).unwrap_or(u64::MAX))
    }

    /// Whether the level may take this pod at all.
    pub fn may_take(&self, pod: &Candidate) -> bool {
        matches!(pod.standing, Standing::Named | Standing::Open | Standing::LastResort(_))
            && pod.usage > 0
            && (self.view.level == Level::Hard || pod.over_request())
    }
}

fn standing(
    state: &State,
    inputs: &Inputs,
    view: &View,
    pod: &Pod,
    measured: bool,
    now: Moment,
) -> Standing {
    let world = World::of(view.mode);
    if world == World::Dry && state.ledgers[World::Dry].victims.contains_key(pod.uid()) {
        return Standing::Leaving;
    }
    let victim = state.ledgers[World::Real].victims.get(pod.uid());
    // Dry run names what enforcing would.
    let mode = if world == World::Dry { Mode::Enforce } else { view.mode };
    if let Some(victim) =
        victim.filter(|victim| !victim.yields_to(mode, view.level, view.policy.method))
    {
        return standing_of_victim(victim, view, now);
    }
    if pod.terminating && view.level == Level::Soft {
        return Standing::Leaving;
    }
    if let Some(why) = pod.exemption(&inputs.policy.protect, &inputs.own_namespace) {
        return Standing::Barred(Bar::Exempt(why));
    }
    if pod.finished || !measured {
        return Standing::Barred(if pod.finished { Bar::Finished } else { Bar::Unmeasured });
    }
    if let Some(left) = state.ledgers[World::Real].denial(pod, view.mode, view.level, now) {
        return Standing::Barred(Bar::Denied(left));
    }
    let same_resource = |victim: &Victim| {
        victim.order.source.signal().map(Signal::resource) == Some(view.gauge.signal.resource())
    };
    match (soft_bar(state, inputs, world, pod, now), view.level) {
        (Some(bar), Level::Soft) => Standing::Barred(bar),
        // Before the back-off, which its own eviction may have begun.
        _ if victim.is_some_and(same_resource) => Standing::Named,
        (Some(bar @ (Bar::Shielded(_) | Bar::BackedOff(_))), Level::Hard) => {
            Standing::LastResort(bar)
        }
        _ => Standing::Open,
    }
}

fn standing_of_victim(victim: &Victim, view: &View, now: Moment) -> Standing {
    match (victim.blocked(), view.level) {
        (Some(why), Level::Soft) => Standing::Barred(Bar::Blocked(why.to_owned())),
        (Some(_), Level::Hard) => Standing::Stuck,
        (None, Level::Hard) if victim.overdue(view.gauge.signal, now) => Standing::Stuck,
        (None, _) => Standing::Leaving,
    }
}

/// What keeps a pod from being a soft victim, whatever it holds.
fn soft_bar(state: &State, inputs: &Inputs, world: World, pod: &Pod, now: Moment) -> Option<Bar> {
    (pod.shield(&inputs.policy.protect).map(Bar::Shielded))
        .or_else(|| ledger_bar(state, &state.ledgers[world], pod, now))
}

/// What earlier evictions say against taking a pod.
pub fn ledger_bar(state: &State, ledger: &Ledger, pod: &Pod, now: Moment) -> Option<Bar> {
    let backoff =
        || ledger.limits.backoff(&pod.workload()?, *state.first_seen.get(pod.uid())?, now);
    (backoff().map(Bar::BackedOff))
        .or_else(|| ledger.passed_over(pod).map(|why| Bar::Blocked(why.to_owned())))
}
