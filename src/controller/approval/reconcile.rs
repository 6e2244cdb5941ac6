//! The loop around the planner: takes in changes, runs passes, and keeps their calls going.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::convert::Infallible;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use k8s_openapi::jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};
use tracing::{info, warn};

use super::calls;
use super::entry::EvictionResult;
use super::halt::{self, Halts};
use super::plan::{ApprovalInputs, plan, stale_kind};
use super::records::RecordedEnds;
use super::store::{ApprovalResult, SuggestionStore};
use crate::api::{APPROVAL_POLICY_NAME, ApprovalPolicy, Phase, PolicyError};
use crate::cluster::{ObjectId, Suggestion};
use crate::controller::ControllerContext;
use crate::controller::availability::Departures;
use crate::controller::cache::{ClusterCache, PolicyName};
use crate::model::{Uid, one_line};

/// Windows, timeouts and expiry are noticed within this.
const TICK: Duration = Duration::from_secs(1);
/// A pass costs in proportion to the active suggestions, and so does the sleep after it. That keeps
/// the cost of a burst linear, and a lone suggestion waits for nothing.
const SLEEP_PER_SUGGESTION: Duration = Duration::from_micros(50);
const LONGEST_SLEEP: Duration = Duration::from_millis(500);
/// Between attempts to give one pod back to its ReplicaSet.
const REATTACH_EVERY: Duration = Duration::from_secs(15);
const PRUNES_AT_ONCE: usize = 2;
/// Longer than the agents' policy-change delay, so that a `resume` is not undone for the same policy change.
const ONE_HALT_IN: Duration = Duration::from_secs(60);

enum Finished {
    Call(Uid, Box<ApprovalResult>),
    Prune(ObjectId, bool),
    Pause(PolicyName, bool),
    Reattach,
}

struct Reconciler<'a> {
    context: &'a ControllerContext,
    departures: &'a RefCell<Departures>,
    store: SuggestionStore,
    ends: RecordedEnds,
    calls: FuturesUnordered<LocalBoxFuture<'a, Finished>>,
    pruning: usize,
    /// By pod: when it was last tried.
    reattached: HashMap<Uid, Instant>,
    /// What has been announced.
    halts: Halts,
    policy_fault: Option<PolicyError>,
    /// The policy epoch for which a pause was last created, and until when that settles it.
    paused: HashMap<PolicyName, (u64, Instant)>,
}

pub async fn reconcile(
    context: &ControllerContext,
    mut cache: watch::Receiver<ClusterCache>,
    mut suggestions: mpsc::UnboundedReceiver<(ObjectId, Option<Suggestion>)>,
    departures: &RefCell<Departures>,
) -> Infallible {
    let mut reconciler = Reconciler {
        context,
        departures,
        store: SuggestionStore::default(),
        ends: RecordedEnds::default(),
        calls: FuturesUnordered::new(),
        pruning: 0,
        reattached: HashMap::new(),
        halts: Halts::new(),
        policy_fault: None,
        paused: HashMap::new(),
    };
    let (mut next_pass, mut changed) = (Instant::now(), false);
    loop {
        tokio::select! {
            biased;
            Some(done) = reconciler.calls.next() => reconciler.finish(done),
            Ok(()) = cache.changed(), if !changed => {}
            () = sleep_until(if changed { next_pass } else { next_pass + TICK }) => {
                // All of them, so that the store is as current as the cache says.
                while let Ok((id, suggestion)) = suggestions.try_recv() {
                    reconciler.take_in(&id, suggestion, &cache.borrow());
                }
                reconciler.pass(&cache.borrow_and_update());
                let active = reconciler.store.active.len().try_into().unwrap_or(u32::MAX);
                next_pass = Instant::now() + (SLEEP_PER_SUGGESTION * active).min(LONGEST_SLEEP);
                changed = false;
                continue;
            }
        }
        changed = true;
    }
}

impl Reconciler<'_> {
    fn take_in(&mut self, id: &ObjectId, suggestion: Option<Suggestion>, cache: &ClusterCache) {
        let now = Timestamp::now();
        let ending = match suggestion {
            Some(suggestion) => {
                let ending = self.ends.seen(&suggestion, cache, now);
                self.store.observe(suggestion);
                ending
            }
            None => {
                let open = self.store.active.get(&id.uid).map(|entry| &entry.suggestion);
                let ending = self.ends.deleted(&id.uid, open, cache, now);
                self.store.forget(&id.uid);
                ending
            }
        };
        ending.into_iter().for_each(|ending| self.context.records.keep_ending(ending));
    }

    fn finish(&mut self, done: Finished) {
        match done {
            Finished::Call(uid, report) => {
                if matches!(*report, ApprovalResult::Tried(_, EvictionResult::Accepted)) {
                    self.ends.note_recorded(&uid);
                }
                self.store.report(&uid, *report, Timestamp::now());
            }
            Finished::Prune(id, gone) => {
                self.pruning -= 1;
                if !gone {
                    self.store.archive(id, Timestamp::now());
                }
            }
            Finished::Pause(policy, false) => {
                self.paused.entry(policy).and_modify(|(_, until)| *until = Instant::now() + TICK);
            }
            Finished::Pause(_, true) | Finished::Reattach => {}
        }
    }

    fn pass(&mut self, cache: &ClusterCache) {
        let context = self.context;
        let stale_kind = stale_kind(cache);
        context.probes.report_progress(
            stale_kind.map(|stale_kind| format!("has not listed {}", stale_kind.kind.plural())),
        );
        if stale_kind.is_some() {
            return;
        }
        self.pause_bad_policies(cache);
        let (now, mut departures) = (Timestamp::now(), self.departures.borrow_mut());
        let inputs = ApprovalInputs { cache, drains: &departures.by_drains, me: &context.user };
        let plan = plan(&mut self.store, &inputs, now);
        departures.by_approvals = plan.departures;
        for call in plan.calls {
            self.calls.push(
                calls::make(context, call)
                    .map(|(uid, report)| Finished::Call(uid, report.into()))
                    .boxed_local(),
            );
        }
        self.reattached.retain(|_, tried| tried.elapsed() < REATTACH_EVERY);
        for pod in plan.abandoned {
            if let Entry::Vacant(untried) = self.reattached.entry(pod.uid().clone()) {
                untried.insert(Instant::now());
                self.calls.push(Box::pin(async move {
                    calls::abandon_surge(context, &pod).await;
                    Finished::Reattach
                }));
            }
        }
        // The retention of a policy that cannot be read may be longer than the default.
        while self.pruning < PRUNES_AT_ONCE
            && cache.approval_policy.rules.is_ok()
            && let Some(id) = self.store.next_to_prune(cache.approval_policy.limits.retention, now)
        {
            self.pruning += 1;
            self.calls.push(Box::pin(async move {
                let gone = calls::prune(context, &id).await;
                Finished::Prune(id, gone)
            }));
        }
        self.announce_changes(cache, plan.halts);
        self.publish(cache);
    }

    fn pause_bad_policies(&mut self, cache: &ClusterCache) {
        let (context, now) = (self.context, Instant::now());
        self.paused.retain(|_, (epoch, until)| *epoch == cache.policies.epoch && now < *until);
        for (policy, why) in halt::by_policy_change(cache, cache.approval_policy.limits.halt_share)
        {
            if !self.paused.contains_key(&policy) {
                self.paused.insert(policy.clone(), (cache.policies.epoch, now + ONE_HALT_IN));
                self.calls.push(Box::pin(async move {
                    let paused = calls::pause(context, &policy, &why).await;
                    Finished::Pause(policy, paused)
                }));
            }
        }
    }

    fn announce_changes(&mut self, cache: &ClusterCache, halts: Halts) {
        let fault = cache.approval_policy.rules.as_ref().err();
        if let Some(error) = fault.filter(|_| fault != self.policy_fault.as_ref()) {
            let message = format!("the ApprovalPolicy decides nothing: {error}");
            self.announce(cache, true, "InvalidPolicy", &message);
        }
        self.policy_fault = fault.cloned();
        for (_, why) in halts.iter().filter(|(policy, _)| !self.halts.contains_key(*policy)) {
            self.announce(cache, true, "ApprovalHalted", why);
        }
        if halts.is_empty() && !self.halts.is_empty() {
            self.announce(
                cache,
                false,
                "ApprovalResumed",
                "automatic approval is no longer halted",
            );
        }
        self.halts = halts;
    }

    fn announce(&self, cache: &ClusterCache, warning: bool, reason: &'static str, message: &str) {
        if warning {
            warn!("{}", one_line(message));
        } else {
            info!("{}", one_line(message));
        }
        let (name, uid) = (APPROVAL_POLICY_NAME.into(), cache.approval_policy.uid.clone());
        let policy = ObjectId { namespace: String::new(), name, uid };
        self.context.note::<ApprovalPolicy>(&policy, warning, reason, message);
    }

    fn publish(&self, cache: &ClusterCache) {
        let metrics = &self.context.metrics;
        let suggestions = || self.store.active.values().map(|entry| &entry.suggestion);
        for phase in Phase::OPEN {
            let count = suggestions().filter(|suggestion| suggestion.phase() == phase).count();
            metrics.open.with_label_values(&[format!("{phase:?}")]).set(count as f64);
        }
        let open = suggestions().filter(|suggestion| !suggestion.phase().is_final());
        metrics.set_suggested(open.filter_map(|it| Some(&**cache.pods.get(&it.pod()?.uid)?)));
        metrics
            .in_flight
            .set(suggestions().filter(|suggestion| suggestion.status.in_flight.is_some()).count()
                as f64);
        metrics.halted.set(self.halts.len() as f64);
        metrics.policy_invalid.set(f64::from(cache.approval_policy.rules.is_err()));
    }
}
