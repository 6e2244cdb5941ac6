//! Keeps the annotation `bailiff.dev/eviction-notice`, which a pod reads through the downward API.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::sleep;

use super::text;
use crate::agent::control::StandingNotices;
use crate::agent::reporter::Reporter;
use crate::cluster::{CallError, timed};
use crate::model::{EvictionNotice, Moment, NOTICE_KEY, PodRef, Uid};
use crate::service::changed;

/// After any call, so that whoever keeps putting the annotation back cannot make the agent spin.
const REST: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_secs(3);

/// The deadline that each pod's annotation was last given.
pub type WrittenDeadlines = BTreeMap<Uid, Moment>;

/// The pods whose annotation is to be set or, with `None`, removed.
pub fn changes<'a>(
    standing: &'a StandingNotices,
    written: &WrittenDeadlines,
) -> Vec<(&'a PodRef, Option<&'a EvictionNotice>)> {
    // Before the first decision, an earlier run's notices may still stand.
    let Some(pods) = standing.pods.as_ref().filter(|_| standing.notices.is_some()) else {
        return Vec::new();
    };
    let notices = standing.for_channel(|it| it.annotation);
    let changes = pods.values().filter_map(|pod| {
        let (uid, has_one) = (pod.uid(), pod.annotations.contains_key(NOTICE_KEY));
        let notice = notices.iter().find(|it| it.order.pod.uid() == uid).copied();
        let differs = notice.map(|it| &it.deadline) != written.get(uid);
        (differs || (notice.is_none() && has_one)).then_some((&pod.id, notice))
    });
    changes.collect()
}

pub async fn follow(
    client: &Client,
    reporter: &Reporter,
    mut updates: watch::Receiver<StandingNotices>,
) -> Infallible {
    let (mut written, mut failing) = (WrittenDeadlines::new(), BTreeSet::new());
    loop {
        let standing = updates.borrow_and_update().clone();
        written.retain(|uid, _| standing.pods.as_ref().is_some_and(|it| it.contains_key(uid)));
        let changes = changes(&standing, &written);
        let calls =
            changes.iter().map(|(pod, notice)| annotate(client, pod, notice.map(text::details)));
        let results = futures::future::join_all(calls).await;

        let reported = std::mem::take(&mut failing);
        for (&(pod, notice), result) in changes.iter().zip(results) {
            match (result.err().filter(|error| !error.is_outdated()), notice) {
                (None, Some(notice)) => drop(written.insert(pod.uid.clone(), notice.deadline)),
                (None, None) => drop(written.remove(&pod.uid)),
                (Some(error), _) => {
                    let fault = (pod.uid.clone(), notice.is_some());
                    if !reported.contains(&fault) {
                        report(reporter, pod, notice, &error);
                    }
                    failing.insert(fault);
                }
            }
        }
        if !failing.is_empty() {
            let _ = tokio::time::timeout(RETRY_AFTER, changed(&mut updates)).await;
            sleep(REST).await;
            continue;
        } else if !changes.is_empty() {
            sleep(REST).await;
        }
        changed(&mut updates).await;
    }
}

fn report(reporter: &Reporter, pod: &PodRef, notice: Option<&EvictionNotice>, error: &CallError) {
    match notice {
        Some(notice) => reporter.notice_failed(&notice.order, error),
        None => reporter.metrics().error(
            "eviction_notice",
            format!("cannot remove the eviction notice of {pod}: {error}"),
        ),
    }
}

/// Through the status, which the agent may patch already. A right to patch pods would cover their images.
async fn annotate(client: &Client, pod: &PodRef, text: Option<String>) -> Result<(), CallError> {
    // A UID cannot change, so this fails on a namesake.
    let patch =
        Patch::Merge(json!({"metadata": {"uid": pod.uid, "annotations": {NOTICE_KEY: text}}}));
    let pods = Api::<Pod>::namespaced(client.clone(), &pod.namespace);
    timed(pods.patch_status(&pod.name, &PatchParams::default(), &patch)).await.map(drop)
}
