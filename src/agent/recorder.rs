//! Keeps a record of each victim, and of what the kubelet and the kernel do to the node's pods.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::Client;

use super::metrics::Metrics;
use super::oom_kills::OomKills;
use crate::api::{BudgetVerdict, EvictionRecordSpec, RecordedAction};
use crate::cluster::{RecordStore, Records, list_budgets};
use crate::model::{
    Budget, ExternalCause, ExternalKill, Moment, Order, Pod, Uid, is_worth_recording, record,
};

/// An older kill in a pod's status is not news; an earlier run has had its chance to record it.
const NEWS_FOR: Duration = Duration::from_secs(600);
/// How long after the node was out of memory an OOM kill is put down to that.
const BLAME_FOR: SignedDuration = SignedDuration::from_secs(30);
const REMEMBERED_ORDERS: usize = 256;

type Verdict = Shared<BoxFuture<'static, Option<BudgetVerdict>>>;

pub struct Recorder {
    client: Client,
    records: Records,
    metrics: Arc<Metrics>,
    /// By order.
    verdicts: Mutex<VecDeque<(u64, Verdict)>>,
    /// By pod, the latest first.
    warned: Mutex<VecDeque<(Uid, u32)>>,
}

impl Recorder {
    pub fn new(client: &Client, namespace: &str, metrics: Arc<Metrics>) -> Self {
        let records = Records::of_own_node(RecordStore::new(client, namespace), {
            let metrics = Arc::clone(&metrics);
            move |error| metrics.error("record", error)
        });
        Self {
            client: client.clone(),
            records,
            metrics,
            verdicts: Mutex::default(),
            warned: Mutex::default(),
        }
    }

    /// Asks what the pod's budget says as soon as the pod is named, since its removal changes that.
    pub fn weigh(&self, order: &Order) -> Verdict {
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

    pub fn victim(&self, order: &Order, action: RecordedAction) {
        let is_warning = action == RecordedAction::WouldEvict && order.near_limit.is_some();
        if is_warning && !is_worth_recording(self.count_warning(order.pod.uid())) {
            return;
        }
        let (record, verdict) = (order.record(action, Timestamp::now()), self.weigh(order));
        let records = self.records.clone();
        tokio::spawn(async move {
            records.keep(EvictionRecordSpec { disruption_budget: verdict.await, ..record });
        });
    }

    /// `key` is the same whenever the same thing is recorded.
    pub fn keep_as(&self, key: &str, record: EvictionRecordSpec) {
        self.records.keep_as(key, record);
    }

    /// Takes in what a pod's status tells. `exhausted` is when the node was last all but out of memory.
    pub fn witness(
        &self,
        before: Option<&Pod>,
        pod: &Arc<Pod>,
        exhausted: Option<Moment>,
        oom_kills: &mut OomKills,
    ) {
        let now = Timestamp::now();
        let exhausted = exhausted.map(|at| at.by_clock(now));
        for kill in news(before, pod, now) {
            if let ExternalCause::Kubelet(resource, message) = &kill.cause {
                let record =
                    record(RecordedAction::KubeletEvicted, pod, "kubelet", message, kill.time);
                self.metrics.harm(&record.source);
                self.records.keep(EvictionRecordSpec { resource: Some(*resource), ..record });
            } else {
                // By when it happened, since the status of a node in trouble comes late.
                let was_exhausted =
                    exhausted.is_some_and(|at| kill.time.duration_since(at) < BLAME_FOR);
                oom_kills.in_status(pod, kill, was_exhausted);
            }
        }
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

fn news<'a>(before: Option<&Pod>, pod: &'a Pod, now: Timestamp) -> Vec<&'a ExternalKill> {
    let is_news = |kill: &&ExternalKill| {
        before.is_none_or(|before| !before.external_kills.contains(kill))
            && now.duration_since(kill.time).unsigned_abs() < NEWS_FOR
    };
    let mut news: Vec<_> = pod.external_kills.iter().filter(is_news).collect();
    news.dedup();
    news
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evicted(second: i64) -> Pod {
        let cause = ExternalCause::Kubelet(crate::api::Resource::Memory, String::new());
        let external_kills =
            vec![ExternalKill { time: Timestamp::from_second(second).unwrap(), cause }];
        Pod { external_kills, ..Pod::default() }
    }

    #[test]
    fn a_kill_is_news_once_and_only_while_it_is_recent() {
        let count = |before, pod| news(before, pod, Timestamp::from_second(1000).unwrap()).len();
        let (old, recent) = (evicted(1), evicted(999));
        assert_eq!([count(None, &recent), count(Some(&old), &recent)], [1, 1]);
        assert_eq!([count(Some(&recent), &recent), count(None, &old)], [0, 0]);
    }
}
