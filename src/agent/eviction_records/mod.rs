//! Keeps a record of each victim, and of what the kubelet and the kernel do to the node's pods.

mod pictures;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use pictures::{LONGEST_WAIT, LOOK_AGAIN_AFTER, Pictured, Pictures};

use super::control::ControlLoop;
use super::metrics::Metrics;
use crate::api::{
    BudgetVerdict, EvictionRecordSpec, Method, OomLimit, RecordedAction, RecordedSuggestion,
};
use crate::cluster::{NewRecord, ObjectId, RecordId, RecordStore, Records, list_budgets};
use crate::decide::{Baseline, EngineCopy, Subject};
use crate::model::{Budget, Order, Pod, Pods, Reader, Uid, is_worth_recording};

const REMEMBERED_ORDERS: usize = 256;

type PendingVerdict = Shared<BoxFuture<'static, Option<BudgetVerdict>>>;

pub struct Recorder {
    client: Client,
    records: Records,
    /// By order.
    verdicts: Mutex<VecDeque<(u64, PendingVerdict)>>,
    /// By pod, the latest first.
    warned: Mutex<VecDeque<(Uid, u32)>>,
    pictures: Pictures,
    /// By suggestion, the latest first: what its picture was of.
    suggested: Mutex<VecDeque<(Uid, Baseline)>>,
}

impl Recorder {
    pub fn new(client: &Client, namespace: &str, metrics: Arc<Metrics>) -> Self {
        let records = Records::of_own_node(RecordStore::new(client, namespace), move |error| {
            metrics.error("record", error)
        });
        Self {
            client: client.clone(),
            records,
            verdicts: Mutex::default(),
            warned: Mutex::default(),
            pictures: Pictures::default(),
            suggested: Mutex::default(),
        }
    }

    /// The control loop starts later, since it reports here.
    pub fn attach(&self, control: ControlLoop) {
        self.pictures.control.get_or_init(|| control);
    }

    pub fn follow(&self, pods: Arc<Pods>) {
        self.pictures.pods.send_replace(pods);
    }

    pub fn named(&self, order: &Order, engine: &EngineCopy) {
        self.pictures.named(order, engine);
    }

    /// Asks what the pod's budget says as soon as the pod is named, since its removal changes that.
    pub fn budget_verdict(&self, order: &Order) -> PendingVerdict {
        let mut verdicts = self.verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, verdict)) = verdicts.iter().find(|(id, _)| *id == order.id) {
            return verdict.clone();
        }
        let (client, pod) = (self.client.clone(), Arc::clone(&order.pod));
        let asking = tokio::spawn(async move {
            Some(Budget::verdict(&list_budgets(&client, &pod.id.namespace).await.ok()?, &pod))
        });
        let verdict = asking.map(|answer| answer.ok().flatten()).boxed().shared();
        verdicts.truncate(REMEMBERED_ORDERS - 1);
        verdicts.push_front((order.id, verdict.clone()));
        verdict
    }

    pub fn victim(self: &Arc<Self>, order: &Order, action: RecordedAction) {
        let is_warning = action == RecordedAction::WouldEvict && order.near_limit.is_some();
        if is_warning && !is_worth_recording(self.count_warning(order.pod.uid())) {
            return;
        }
        let spec = order.record(action, Timestamp::now());
        self.keep_order(order, spec.time.0.as_second().to_string(), spec);
    }

    pub fn suggested(self: &Arc<Self>, order: &Order, suggestion: &ObjectId) {
        let (name, uid) = (suggestion.name.clone(), suggestion.uid.to_string());
        let key = RecordId::key_of_suggestion(&uid, Some(order.level));
        let spec = EvictionRecordSpec {
            suggestion: Some(RecordedSuggestion { name, uid, ..RecordedSuggestion::default() }),
            ..order.record(RecordedAction::Suggested, Timestamp::now())
        };
        self.keep_order(order, key, spec);
    }

    /// The controller writes that record, but only the agent can see the room afterwards.
    pub fn evicted_by_controller(self: &Arc<Self>, order: &Order, suggestion: &ObjectId) {
        let suggested = self.suggested.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((_, baseline)) = suggested.iter().find(|(uid, _)| *uid == suggestion.uid) else {
            return;
        };
        let (pod, key) = (&order.pod.id, RecordId::key_of_suggestion(&suggestion.uid, None));
        let id = RecordId::new(RecordedAction::Evicted, &key, &pod.namespace, &pod.uid);
        self.look_again(id, baseline.clone(), time_to_go(order));
    }

    fn keep_order(self: &Arc<Self>, order: &Order, key: String, spec: EvictionRecordSpec) {
        let (recorder, verdict, order) =
            (Arc::clone(self), self.budget_verdict(order), order.clone());
        tokio::spawn(async move {
            let (verdict, pictured) = tokio::join!(verdict, recorder.pictures.of_order(&order));
            if let Some((suggestion, (_, baseline))) =
                spec.suggestion.as_ref().zip(pictured.as_ref())
            {
                let mut all = recorder.suggested.lock().unwrap_or_else(PoisonError::into_inner);
                all.truncate(REMEMBERED_ORDERS - 1);
                all.push_front((suggestion.uid.as_str().into(), baseline.clone()));
            }
            let is_done = spec.action == RecordedAction::Evicted;
            let patience = if is_done { time_to_go(&order) } else { LOOK_AGAIN_AFTER };
            let spec = EvictionRecordSpec { disruption_budget: verdict, ..spec };
            let owner_reason = order.reason_for(Reader::Owner);
            recorder.keep(NewRecord { key, spec, owner_reason }, pictured, patience);
        });
    }

    /// Records what the kubelet or the kernel did to the pod.
    pub fn external_kill(self: &Arc<Self>, pod: &Arc<Pod>, record: NewRecord) {
        let (recorder, pod, asked) = (Arc::clone(self), Arc::clone(pod), self.pictures.now());
        tokio::spawn(async move {
            let kill = record.spec.oom_kill.as_ref().filter(|it| it.limit == OomLimit::Container);
            let subject = match record.spec.resource {
                Some(resource) => Subject::Shortage(&pod, resource),
                None => Subject::OwnLimit(&pod, kill.and_then(|it| it.container.as_deref())),
            };
            let pictured = asked.of(subject).await;
            recorder.keep(record, pictured, LOOK_AGAIN_AFTER);
        });
    }

    /// Writes the record now, and adds the room after when that is known.
    fn keep(
        self: &Arc<Self>,
        mut record: NewRecord,
        pictured: Option<Pictured>,
        patience: Duration,
    ) {
        let (picture, baseline) = pictured.unzip();
        record.spec.picture = picture;
        if let Some(baseline) = baseline {
            self.look_again(record.id(), baseline, patience);
        }
        self.records.keep(record);
    }

    fn look_again(self: &Arc<Self>, id: RecordId, baseline: Baseline, patience: Duration) {
        let recorder = Arc::clone(self);
        tokio::spawn(async move {
            if let Some(after) = recorder.pictures.after(&baseline, patience).await {
                recorder.records.add_after(id, after);
            }
        });
    }

    /// How often the pod has been warned of its limit, this time included.
    fn count_warning(&self, pod: &Uid) -> u32 {
        let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
        let known = warned.iter().position(|(uid, _)| uid == pod).and_then(|at| warned.remove(at));
        let count = known.map_or(1, |(_, count)| count.saturating_add(1));
        warned.truncate(REMEMBERED_ORDERS - 1);
        warned.push_front((Arc::clone(pod), count));
        count
    }
}

/// How long to wait for a victim to leave the node, or to end and start again.
fn time_to_go(order: &Order) -> Duration {
    let grace = if order.method == Method::Restart { Duration::ZERO } else { order.grace };
    grace.saturating_add(LOOK_AGAIN_AFTER).min(LONGEST_WAIT)
}
