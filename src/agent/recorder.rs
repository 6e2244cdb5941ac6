//! Keeps a record of each victim, and of what the kubelet and the kernel do to the node's pods.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::Client;

use super::metrics::Metrics;
use crate::api::{BudgetVerdict, EvictionRecordSpec, RecordedAction};
use crate::cluster::{RecordStore, Records, list_budgets};
use crate::model::{Budget, ExternalCause, ExternalKill, Moment, Order, Pod};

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
}

impl Recorder {
    pub fn new(client: &Client, namespace: &str, metrics: Arc<Metrics>) -> Self {
        let records = Records::of_own_node(RecordStore::new(client, namespace), {
            let metrics = Arc::clone(&metrics);
            move |error| metrics.error("record", error)
        });
        Self { client: client.clone(), records, metrics, verdicts: Mutex::default() }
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
        let (record, verdict) = (order.record(action, Timestamp::now()), self.weigh(order));
        let records = self.records.clone();
        tokio::spawn(async move {
            records.keep(EvictionRecordSpec { disruption_budget: verdict.await, ..record });
        });
    }

    /// `exhausted` is when the node was last all but out of memory.
    pub fn witness(&self, before: Option<&Pod>, pod: &Pod, exhausted: Option<Moment>) {
        let now = Timestamp::now();
        let exhausted = exhausted.and_then(|at| now.checked_sub(at.elapsed()).ok());
        for kill in news(before, pod, exhausted, now) {
            let record = kill.record(pod);
            self.metrics.harm(&record.source);
            self.records.keep(record);
        }
    }
}

fn news<'a>(
    before: Option<&Pod>,
    pod: &'a Pod,
    exhausted: Option<Timestamp>,
    now: Timestamp,
) -> Vec<&'a ExternalKill> {
    let is_news = |kill: &&ExternalKill| {
        // By when it happened, since the status of a node in trouble comes late.
        let was_exhausted = exhausted.is_some_and(|at| kill.time.duration_since(at) < BLAME_FOR);
        before.is_none_or(|before| !before.external_kills.contains(kill))
            && now.duration_since(kill.time).unsigned_abs() < NEWS_FOR
            && (was_exhausted
                || !matches!(kill.cause, ExternalCause::OutOfMemory { limited: true, .. }))
    };
    let mut news: Vec<_> = pod.external_kills.iter().filter(is_news).collect();
    news.dedup();
    news
}

#[cfg(test)]
mod tests {
    use super::*;

    fn killed(second: i64, limited: bool) -> Pod {
        let cause = ExternalCause::OutOfMemory { container: "app".into(), limited };
        let external_kills =
            vec![ExternalKill { time: Timestamp::from_second(second).unwrap(), cause }];
        Pod { external_kills, ..Pod::default() }
    }

    #[test]
    fn an_oom_kill_is_news_once_and_only_if_the_node_is_to_blame() {
        let now = Timestamp::from_second(1000).unwrap();
        let count = |before, pod, exhausted: bool| {
            news(before, pod, Timestamp::from_second(if exhausted { 890 } else { 800 }).ok(), now)
                .len()
        };
        let (old, unlimited, limited) = (killed(1, false), killed(999, false), killed(900, true));
        assert_eq!([count(None, &unlimited, false), count(Some(&old), &unlimited, false)], [1, 1]);
        assert_eq!([count(Some(&unlimited), &unlimited, true), count(None, &old, true)], [0, 0]);
        assert_eq!([count(None, &limited, false), count(None, &limited, true)], [0, 1]);
    }
}
