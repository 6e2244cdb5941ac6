//! Keeps the picture of each named pod until it is recorded, and looks at the node again afterwards.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::agent::control::{ControlLoop, Message, Recount};
use crate::api::{After, Picture, Resource};
use crate::decide::{Baseline, EngineCopy, Subject};
use crate::model::{Order, Pods};

/// An order that has lost its picture gets one of the time of its record.
const REMEMBERED: usize = 64;
/// A kill is told of just before its order is.
const NAMED_WITHIN: Duration = Duration::from_millis(200);
/// How long after its record the node is read again, if the pod stays.
pub const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(15);
pub const LONGEST_WAIT: Duration = Duration::from_mins(10);
/// For the node's figure to show what a pod has let go of. The kubelet deletes files later.
const RELEASE_OF_MEMORY: Duration = Duration::from_secs(2);
const RELEASE_OF_DISK: Duration = Duration::from_secs(20);
const RECOUNTED_WITHIN: Duration = Duration::from_secs(2);

pub type Pictured = (Picture, Baseline);

#[derive(Default)]
pub struct Pictures {
    pub control: OnceLock<ControlLoop>,
    pub pods: watch::Sender<Arc<Pods>>,
    /// By order, the latest first.
    named: watch::Sender<VecDeque<(u64, Pictured)>>,
}

fn picture(engine: &EngineCopy, subject: Subject) -> Option<Pictured> {
    engine.picture(subject, engine.taken().by_clock(Timestamp::now()))
}

impl Pictures {
    pub fn named(&self, order: &Order, engine: &EngineCopy) {
        if let Some(pictured) = picture(engine, Subject::Order(order)) {
            self.named.send_modify(|named| {
                named.truncate(REMEMBERED - 1);
                named.push_front((order.id, pictured));
            });
        }
    }

    pub async fn of_order(&self, order: &Order) -> Option<Pictured> {
        let (mut named, mut found) = (self.named.subscribe(), None);
        let has_it = |all: &VecDeque<(u64, Pictured)>| {
            found = all.iter().find(|(id, _)| *id == order.id).map(|(_, it)| it.clone());
            found.is_some()
        };
        drop(timeout(NAMED_WITHIN, named.wait_for(has_it)).await);
        match found {
            Some(pictured) => Some(pictured),
            None => self.now().of(Subject::Order(order)).await,
        }
    }

    /// Asks at once, before the engine hears of a restart and begins the pod's history anew.
    pub fn now(&self) -> PendingPicture<impl Future<Output = Option<EngineCopy>> + use<>> {
        PendingPicture(self.control.get().map(ControlLoop::copy_engine))
    }

    /// The node once the pod has gone, or after `patience`.
    pub async fn after(&self, baseline: &Baseline, patience: Duration) -> Option<After> {
        let is_disk = baseline.resource() == Resource::Disk;
        let is_gone =
            |pods: &Arc<Pods>| pods.get(&baseline.pod).is_none_or(|pod| pod.finished && !is_disk);
        if timeout(patience, self.pods.subscribe().wait_for(is_gone)).await.is_ok() {
            sleep(if is_disk { RELEASE_OF_DISK } else { RELEASE_OF_MEMORY }).await;
        }
        let control = self.control.get()?;
        control.send(Message::Recount(Recount::Cgroups));
        let _ = timeout(RECOUNTED_WITHIN, control.next_decision()).await;
        let engine = control.copy_engine().await?;
        engine.after(baseline, engine.taken().by_clock(Timestamp::now()))
    }
}

/// A copy of the engine that is on its way.
pub struct PendingPicture<F>(Option<F>);

impl<F: Future<Output = Option<EngineCopy>>> PendingPicture<F> {
    pub async fn of(self, subject: Subject<'_>) -> Option<Pictured> {
        picture(&self.0?.await?, subject)
    }
}
