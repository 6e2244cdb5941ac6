//! Keeps one open EvictionSuggestion for each order in Suggest mode, and brings back the answers.
//!
//! The suggestions are its only memory. They stay open when the agent stops, and the next run takes them up.

mod actions;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams, PostParams};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::control::{ControlLoop, Message};
use super::reporter::Reporter;
use crate::api::{EvictionSuggestion, EvictionSuggestionSpec, Mode, Phase};
use crate::cluster::{
    BY_AGENT, CallError, Delta, Suggestion, suggestions_in, timed, untyped, watch_deltas,
};
use crate::decide::Event;
use crate::model::{Order, OrderOutcome, Uid, clipped};
use crate::service::changed;
use actions::{SuggestionAction, actions, asks, matters};

/// Between retries, and between looks at the renewals that are due.
const TICK: Duration = Duration::from_secs(2);
/// A suggestion carries its pod's labels, except those by which a deployment tool would prune it.
const TRACKING_LABELS: [&str; 4] = [
    "app.kubernetes.io/instance",
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/",
    "kapp.k14s.io/",
];

struct Suggester<'a> {
    client: &'a Client,
    control: &'a ControlLoop,
    reporter: &'a Reporter,
    known: BTreeMap<Uid, Suggestion>,
    listed: bool,
    /// Makes names that repeat within this run only, so that a retry cannot file a twin.
    names: RandomState,
    /// For each order, the last suggestion for its pod, however long ago that ended.
    latest: HashMap<u64, Uid>,
    /// By pod. An eviction can end the pressure, and so the order, before the watch tells of it.
    uncounted: HashMap<Uid, Arc<Order>>,
    told: HashSet<u64>,
}

pub async fn suggest(
    client: &Client,
    node_name: &str,
    control: &ControlLoop,
    reporter: &Reporter,
) -> Infallible {
    let (post, inbox) = mpsc::unbounded_channel();
    let on_this_node = Some(format!("spec.nodeName={node_name}"));
    let (known, latest, uncounted, told) = Default::default();
    let suggester = Suggester {
        client,
        control,
        reporter,
        known,
        listed: false,
        names: RandomState::new(),
        latest,
        uncounted,
        told,
    };
    let read = |delta: Delta<DynamicObject>| {
        drop(post.send(delta.map(|object| Suggestion::from(&object))))
    };
    tokio::select! {
        never = watch_deltas(untyped::<EvictionSuggestion>(client), on_this_node, read) => never,
        never = suggester.run(inbox) => never,
    }
}

impl Suggester<'_> {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Delta<Suggestion>>) -> Infallible {
        let (mut standing, mut restored) = (self.control.orders(), false);
        let mut idle = true;
        loop {
            tokio::select! {
                Some(delta) = inbox.recv() => self.take_in(delta),
                () = changed(&mut standing) => {}
                () = sleep(TICK), if !idle => {}
            }
            while let Ok(delta) = inbox.try_recv() {
                self.take_in(delta);
            }
            if !self.listed {
                continue;
            }
            if !std::mem::replace(&mut restored, true) {
                self.restore().await;
            }
            let mut orders = standing.borrow_and_update().clone();
            orders.retain(|order| order.mode == Mode::Suggest);
            self.told.retain(|id| orders.iter().any(|order| order.id == *id));
            self.note_latest(&orders);
            self.count_victims(&orders);
            let now = Timestamp::now();
            self.known.retain(|_, suggestion| matters(suggestion, now));
            let known: Vec<_> = self.known.values().cloned().collect();
            let actions = actions(&orders, &Vec::from_iter(&known), now);
            idle = orders.is_empty() && actions.is_empty();
            for action in actions {
                match self.fulfil(action).await {
                    Ok(written) => {
                        written.into_iter().for_each(|suggestion| self.learn(suggestion))
                    }
                    // The watch is about to show why.
                    Err(error) if error.code() == Some(409) => {}
                    Err(error) => self
                        .reporter
                        .metrics()
                        .error("suggest", format!("cannot write a suggestion: {error}")),
                }
            }
        }
    }

    fn note_latest(&mut self, orders: &[Arc<Order>]) {
        self.latest.retain(|id, _| orders.iter().any(|order| order.id == *id));
        for order in orders {
            let own = self.known.values().filter(|it| it.pod().as_ref() == Some(&order.pod.id));
            let latest = own.max_by_key(|suggestion| (suggestion.created, &suggestion.id.uid));
            self.latest.extend(latest.map(|suggestion| (order.id, suggestion.id.uid.clone())));
        }
    }

    fn count_victims(&mut self, orders: &[Arc<Order>]) {
        let find = |order: &Order, is: fn(Phase) -> bool| {
            (self.known.values())
                .find(|it| it.pod().as_ref() == Some(&order.pod.id) && is(it.phase()))
        };
        let evicted = |order: &Order| find(order, |phase| phase == Phase::Evicted);
        self.uncounted.retain(|_, order| {
            if let Some(suggestion) = evicted(order) {
                self.reporter.evicted_by_controller(order, &suggestion.id);
                return false;
            }
            find(order, |phase| !phase.is_final()).is_some()
        });
        let fresh = orders.iter().filter(|it| !it.pod.terminating && evicted(it).is_none());
        self.uncounted.extend(fresh.map(|order| (order.pod.uid().clone(), Arc::clone(order))));
    }

    /// Hands the control loop what an earlier run asked for, and waits until it has judged that.
    async fn restore(&self) {
        let open = self.known.values().filter(|suggestion| suggestion.by_agent && asks(suggestion));
        let open: Vec<_> = open.filter_map(|suggestion| suggestion.spec.clone().ok()).collect();
        if !open.is_empty() {
            self.control.next_decision().await;
            for spec in open {
                self.control.send(Message::Event(Event::EarlierSuggestion(Box::new(spec))));
            }
            self.control.next_decision().await;
        }
    }

    fn take_in(&mut self, delta: Delta<Suggestion>) {
        match delta {
            Delta::Object(_, Some(suggestion)) => self.learn(suggestion),
            Delta::Object(id, None) => drop(self.known.remove(&id.uid)),
            Delta::Listed => self.listed = true,
            Delta::Unlisted(error) => {
                self.listed = false;
                if let Some(error) = error {
                    self.reporter
                        .metrics()
                        .error("watch", format!("cannot watch suggestions: {error}"));
                }
            }
        }
    }

    fn learn(&mut self, suggestion: Suggestion) {
        if !matters(&suggestion, Timestamp::now()) {
            self.known.remove(&suggestion.id.uid);
        } else if self
            .known
            .get(&suggestion.id.uid)
            .is_none_or(|known| known.version < suggestion.version)
        {
            self.known.insert(suggestion.id.uid.clone(), suggestion);
        }
    }

    async fn fulfil(
        &mut self,
        action: SuggestionAction<'_>,
    ) -> Result<Option<Suggestion>, CallError> {
        Ok(Some(match action {
            SuggestionAction::File(order, spec) => {
                let suggestion = self.file(order, *spec).await?;
                self.announce(order, &suggestion);
                suggestion
            }
            SuggestionAction::Raise(open, order, fields) => {
                let suggestion = self.patch(open, fields).await?;
                self.announce(order, &suggestion);
                suggestion
            }
            SuggestionAction::Renew(open, fields) => self.patch(open, fields).await?,
            SuggestionAction::Withdraw(open) => {
                self.patch(open, json!({"withdrawn": true})).await?
            }
            SuggestionAction::Tell(order, outcome) => {
                if self.told.insert(order.id) {
                    self.control.record_outcome(order, outcome);
                }
                return Ok(None);
            }
        }))
    }

    fn announce(&self, order: &Order, suggestion: &Suggestion) {
        self.reporter.suggested(order, &suggestion.id);
        self.control.record_outcome(
            order,
            OrderOutcome::Suggested(format!("{}/{}", suggestion.id.namespace, suggestion.id.name)),
        );
    }

    async fn file(
        &self,
        order: &Order,
        spec: EvictionSuggestionSpec,
    ) -> Result<Suggestion, CallError> {
        let spec = EvictionSuggestionSpec { due_at: order.due_at(Timestamp::now()), ..spec };
        let pod = &order.pod.id;
        let suffix = self.names.hash_one((order.id, self.latest.get(&order.id))) >> 40;
        let stem = clipped(&pod.name, 240).trim_end_matches(['-', '.']);
        let kind = ApiResource::erase::<EvictionSuggestion>(&());
        let mut suggestion =
            DynamicObject::new(&format!("{stem}-{suffix:06x}"), &kind).data(json!({"spec": spec}));
        let untracked =
            |key: &String| !TRACKING_LABELS.iter().any(|tracking| key.starts_with(tracking));
        suggestion
            .labels_mut()
            .extend(order.pod.labels.clone().into_iter().filter(|(key, _)| untracked(key)));
        suggestion.labels_mut().insert(BY_AGENT.0.into(), BY_AGENT.1.into());
        let api = suggestions_in(self.client, &pod.namespace);
        let created = timed(api.create(&PostParams::default(), &suggestion)).await?;
        Ok(Suggestion::from(&created))
    }

    async fn patch(&self, open: &Suggestion, fields: Value) -> Result<Suggestion, CallError> {
        let (api, patch) = (
            suggestions_in(self.client, &open.id.namespace),
            Patch::Merge(json!({"spec": fields})),
        );
        Ok(Suggestion::from(
            &timed(api.patch(&open.id.name, &PatchParams::default(), &patch)).await?,
        ))
    }
}
