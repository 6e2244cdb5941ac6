//! Finds in a pod's status what the kubelet or the kernel has done to it.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::eviction_records::Recorder;
use super::metrics::Metrics;
use super::oom_kills::OomKills;
use crate::api::{EvictionRecordSpec, RecordedAction};
use crate::cluster::NewRecord;
use crate::model::{ExternalCause, ExternalKill, Moment, Pod, record};

/// An older kill in a pod's status is not news; an earlier run has had its chance to record it.
const NEWS_FOR: Duration = Duration::from_secs(600);
/// How long after the node was out of memory an OOM kill is put down to that.
const BLAME_FOR: SignedDuration = SignedDuration::from_secs(30);

/// `exhausted` is when the node was last all but out of memory.
pub fn record_new(
    before: Option<&Pod>,
    pod: &Arc<Pod>,
    exhausted: Option<Moment>,
    recorder: &Arc<Recorder>,
    metrics: &Metrics,
    oom_kills: &mut OomKills,
) {
    let now = Timestamp::now();
    let exhausted = exhausted.map(|at| at.by_clock(now));
    for kill in news(before, pod, now) {
        if let ExternalCause::Kubelet(resource, message) = &kill.cause {
            let record = record(RecordedAction::KubeletEvicted, pod, "kubelet", message, kill.time);
            metrics.external_kill(&record.source);
            let record = EvictionRecordSpec { resource: Some(*resource), ..record };
            recorder.external_kill(pod, NewRecord::of_one_pod(record));
        } else {
            // By when it happened, since the status of a node in trouble comes late.
            let was_exhausted =
                exhausted.is_some_and(|at| kill.time.duration_since(at) < BLAME_FOR);
            oom_kills.in_status(pod, kill, was_exhausted);
        }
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
