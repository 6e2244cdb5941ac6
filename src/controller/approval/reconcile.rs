//! The loop around the planner: takes in changes, runs passes, and keeps their calls going.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};
use tracing::{info, warn};

use super::calls;
use super::docket::{Docket, Report};
use super::halt::{self, Halts};
use super::plan::{Inputs, plan};
use super::rulebook::Rulebook;
use crate::api::{APPROVAL_POLICY_NAME, ApprovalPolicy, EvictionSuggestion, Phase};
use crate::cluster::{Delta, ObjectId, Suggestion, untyped, watch_deltas};
use crate::controller::Context;
use crate::controller::world::{PolicyName, World};
use crate::model::{Uid, one_line};

/// Windows, timeouts and expiry are noticed within this.
const TICK: Duration = Duration::from_secs(1);
/// A pass costs in proportion to the active suggestions, and so does the rest after it. That keeps
/// the cost of a burst linear, and a lone suggestion waits for nothing.
const REST_PER_CASE: Duration = Duration::from_micros(50);
const LONGEST_REST: Duration = Duration::from_millis(500);
const PRUNES_AT_ONCE: usize = 2;
/// Outlasts the agents' hold, so that a `resume` is not undone for the same policy change.
const ONE_HALT_IN: Duration = Duration::from_secs(60);

enum Done {
    Step(Uid, Box<Report>),
    Prune(ObjectId, bool),
    Pause(PolicyName, bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Feed {
    Suggestions,
    Policy,
}

impl Feed {
    fn name(self) -> &'static str {
        match self {
            Self::Suggestions => "evictionsuggestions",
            Self::Policy => "approvalpolicies",
        }
    }
}

struct Reconciler<'a> {
    context: &'a Context,
    docket: Docket,
    rulebook: Rulebook,
    policy: ObjectId,
    unlisted: HashSet<Feed>,
    calls: FuturesUnordered<LocalBoxFuture<'a, Done>>,
    pruning: usize,
    halts: Halts,
    /// The policy epoch for which a pause was last created, and until when that settles it.
    paused: HashMap<PolicyName, (u64, Instant)>,
}

pub async fn reconcile(context: &Context, world: watch::Receiver<World>) -> Infallible {
    let (post, inbox) = mpsc::unbounded_channel();
    let (post, client) = (&post, &context.client);
    let into = |feed| move |delta| drop(post.send((feed, delta)));
    let named = Some(format!("metadata.name={APPROVAL_POLICY_NAME}"));
    let reconciler = Reconciler {
        context,
        docket: Docket::default(),
        rulebook: Rulebook::default(),
        policy: ObjectId {
            namespace: String::new(),
            name: APPROVAL_POLICY_NAME.into(),
            uid: "".into(),
        },
        unlisted: [Feed::Suggestions, Feed::Policy].into(),
        calls: FuturesUnordered::new(),
        pruning: 0,
        halts: Halts::new(),
        paused: HashMap::new(),
    };
    tokio::select! {
        never = watch_deltas(untyped::<EvictionSuggestion>(client), None, into(Feed::Suggestions)) => never,
        never = watch_deltas(untyped::<ApprovalPolicy>(client), named, into(Feed::Policy)) => never,
        never = reconciler.run(inbox, world) => never,
    }
}

impl Reconciler<'_> {
    async fn run(
        mut self,
        mut inbox: mpsc::UnboundedReceiver<(Feed, Delta<DynamicObject>)>,
        mut world: watch::Receiver<World>,
    ) -> Infallible {
        let (mut rested, mut changed) = (Instant::now(), false);
        loop {
            tokio::select! {
                biased;
                Some((feed, delta)) = inbox.recv() => self.take_in(feed, delta),
                Some(done) = self.calls.next() => self.finish(done),
                Ok(()) = world.changed(), if !changed => {}
                () = sleep_until(if changed { rested } else { rested + TICK }) => {
                    self.pass(&world.borrow_and_update());
                    let cases = self.docket.active.len().try_into().unwrap_or(u32::MAX);
                    (rested, changed) = (Instant::now() + (REST_PER_CASE * cases).min(LONGEST_REST), false);
                    continue;
                }
            }
            changed = true;
        }
    }

    fn take_in(&mut self, feed: Feed, delta: Delta<DynamicObject>) {
        match (feed, delta) {
            (_, Delta::Listed) => drop(self.unlisted.remove(&feed)),
            (_, Delta::Unlisted(error)) => {
                self.context.watch_ended(feed.name(), error);
                self.unlisted.insert(feed);
            }
            (Feed::Suggestions, Delta::Object(_, Some(object))) => {
                self.docket.observe(Suggestion::from(&object))
            }
            (Feed::Suggestions, Delta::Object(id, None)) => self.docket.forget(&id.uid),
            (Feed::Policy, Delta::Object(id, policy)) => {
                let rulebook =
                    policy.map(|policy| Rulebook::read(&policy.data["spec"])).unwrap_or_default();
                self.policy = id;
                if let Err(error) = &rulebook.rules
                    && self.rulebook.rules.as_ref().err() != Some(error)
                {
                    self.announce(
                        true,
                        "InvalidPolicy",
                        &format!("the ApprovalPolicy decides nothing: {error}"),
                    );
                }
                self.rulebook = rulebook;
            }
        }
    }

    fn finish(&mut self, done: Done) {
        match done {
            Done::Step(uid, report) => self.docket.report(&uid, *report, Timestamp::now()),
            Done::Prune(id, gone) => {
                self.pruning -= 1;
                if !gone {
                    self.docket.shelve(id, Timestamp::now());
                }
            }
            Done::Pause(policy, false) => {
                self.paused.entry(policy).and_modify(|(_, until)| *until = Instant::now() + TICK);
            }
            Done::Pause(_, true) => {}
        }
    }

    fn pass(&mut self, world: &World) {
        let context = self.context;
        let waiting_for = world
            .unlisted
            .iter()
            .map(String::as_str)
            .chain(self.unlisted.iter().map(|feed| feed.name()));
        let waiting_for = waiting_for.min().map(|kind| format!("has not listed {kind}"));
        let current = waiting_for.is_none();
        context.health.beat(waiting_for);
        if !current {
            return;
        }
        self.pause_bad_policies(world);
        let now = Timestamp::now();
        let inputs = Inputs { world, rulebook: &self.rulebook, me: &context.user };
        let plan = plan(&mut self.docket, &inputs, now);
        for step in plan.steps {
            self.calls.push(
                calls::take(context, step)
                    .map(|(uid, report)| Done::Step(uid, report.into()))
                    .boxed_local(),
            );
        }
        // The retention of a policy that cannot be read may be longer than the default.
        while self.pruning < PRUNES_AT_ONCE
            && self.rulebook.rules.is_ok()
            && let Some(id) = self.docket.next_to_prune(self.rulebook.limits.retention, now)
        {
            self.pruning += 1;
            self.calls.push(Box::pin(async move {
                let gone = calls::prune(context, &id).await;
                Done::Prune(id, gone)
            }));
        }
        self.note_halts(plan.halts);
        self.publish();
    }

    fn pause_bad_policies(&mut self, world: &World) {
        let (context, now) = (self.context, Instant::now());
        self.paused.retain(|_, (epoch, until)| *epoch == world.policy_epoch && now < *until);
        for (policy, why) in halt::by_policy_change(world, self.rulebook.limits.halt_share) {
            if !self.paused.contains_key(&policy) {
                self.paused.insert(policy.clone(), (world.policy_epoch, now + ONE_HALT_IN));
                self.calls.push(Box::pin(async move {
                    let paused = calls::pause(context, &policy, &why).await;
                    Done::Pause(policy, paused)
                }));
            }
        }
    }

    fn note_halts(&mut self, halts: Halts) {
        for (_, why) in halts.iter().filter(|(policy, _)| !self.halts.contains_key(*policy)) {
            self.announce(true, "ApprovalHalted", why);
        }
        if halts.is_empty() && !self.halts.is_empty() {
            self.announce(false, "ApprovalResumed", "automatic approval is no longer halted");
        }
        self.halts = halts;
    }

    fn announce(&self, warning: bool, reason: &'static str, message: &str) {
        if warning {
            warn!("{}", one_line(message));
        } else {
            info!("{}", one_line(message));
        }
        self.context.note::<ApprovalPolicy>(&self.policy, warning, reason, message);
    }

    fn publish(&self) {
        let metrics = &self.context.metrics;
        let suggestion = || self.docket.active.values().map(|case| &case.suggestion);
        for phase in Phase::OPEN {
            let count = suggestion().filter(|suggestion| suggestion.phase() == phase).count();
            metrics.open.with_label_values(&[format!("{phase:?}")]).set(count as f64);
        }
        metrics
            .in_flight
            .set(suggestion().filter(|suggestion| suggestion.status.in_flight.is_some()).count()
                as f64);
        metrics.halted.set(self.halts.len() as f64);
        metrics.policy_invalid.set(f64::from(self.rulebook.rules.is_err()));
    }
}
