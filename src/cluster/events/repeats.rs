//! When an Event repeats an earlier one exactly, raises that one's count instead of creating another.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use backon::Retryable;
use k8s_openapi::api::core::v1::Event;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::sync::Mutex;

use crate::cluster::{CallError, OUTAGE_RETRIES, create_with_retries, timed};

pub const REMEMBERED: usize = 512;

struct StoredEvent {
    name: String,
    count: i32,
}

/// Locked for the whole of a write, so that a repeat cannot overtake the Event that it repeats.
type EventSeries = Arc<Mutex<Option<StoredEvent>>>;

#[derive(Default)]
pub struct Repeats {
    hasher: RandomState,
    /// By a hash of what they say, with the most recently used last.
    recent: Mutex<VecDeque<(u64, EventSeries)>>,
}

impl Repeats {
    pub async fn count_or_create(&self, api: &Api<Event>, event: &Event) -> Result<(), CallError> {
        let mut series = self.series_of(event).await.lock_owned().await;
        if let Some(StoredEvent { name, count }) = &mut *series {
            *count = count.saturating_add(1);
            // The whole count is sent, which makes it safe to send again.
            let patch =
                Patch::Merge(json!({"count": count, "lastTimestamp": event.last_timestamp}));
            let (name, params) = (name.as_str(), PatchParams::default());
            let send = || timed(api.patch(name, &params, &patch));
            match send.retry(OUTAGE_RETRIES).when(CallError::is_transient).await {
                // It has expired, or this account may only create Events.
                Err(error) if !error.is_transient() => *series = None,
                outcome => return outcome.map(drop),
            }
        }
        create_with_retries(api, event).await?;
        *series = Some(StoredEvent { name: event.name_any(), count: 1 });
        Ok(())
    }

    async fn series_of(&self, event: &Event) -> EventSeries {
        let about = &event.involved_object;
        let object = (&about.kind, &about.namespace, &about.name, &about.uid);
        let key = self.hasher.hash_one((object, &event.type_, &event.reason, &event.message));
        let mut recent = self.recent.lock().await;
        let known = recent.iter().position(|(known, _)| *known == key);
        let (_, series) = known.and_then(|index| recent.remove(index)).unwrap_or_default();
        if recent.len() == REMEMBERED {
            recent.pop_front();
        }
        recent.push_back((key, Arc::clone(&series)));
        series
    }
}
