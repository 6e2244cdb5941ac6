//! Where a NodeMaintenance stands: the reasons of its Drained condition.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, Time};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use crate::api::{MAX_TEXT, MaintenancePhase, NodeMaintenanceStatus, PodProgress};
use crate::model::{clipped, one_line};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Stage {
    Queued,
    Paused,
    /// An interruption that the node's policy does not enforce.
    DryRun,
    LeftToKarpenter,
    Cordoning,
    /// Admission or RBAC refuses the cordon. It is tried again.
    CordonRefused,
    /// No drain was asked for.
    Cordoned,
    /// A pod needs an option, so none is evicted.
    Refused,
    Blocked,
    Draining,
    Detaching,
    Drained,
    /// Drained, but for terminating pods that are no longer waited for.
    Unconfirmed,
    TimedOut,
    DetachTimedOut,
    NodeNotFound,
    Invalid,
}

impl Stage {
    pub fn of(status: &NodeMaintenanceStatus) -> Option<Self> {
        serde_json::from_value(status.conditions.first()?.reason.as_str().into()).ok()
    }

    pub fn message(status: &NodeMaintenanceStatus) -> &str {
        status.conditions.first().map_or("", |condition| &condition.message)
    }

    pub fn is_drained(self) -> bool {
        matches!(self, Self::Drained | Self::Unconfirmed)
    }

    /// Whether a NodeMaintenance that holds the cordon gets here only once the node is cordoned.
    pub fn implies_cordon(self) -> bool {
        use Stage::*;
        self.is_drained()
            || matches!(
                self,
                Cordoned | Paused | Refused | Blocked | Draining | Detaching | DetachTimedOut
            )
    }

    pub fn phase(self) -> MaintenancePhase {
        use Stage::*;
        match self {
            Queued | Paused | DryRun | LeftToKarpenter => MaintenancePhase::Pending,
            Cordoning | CordonRefused | Refused | Blocked | Draining | Detaching => {
                MaintenancePhase::Running
            }
            Cordoned | Drained | Unconfirmed => MaintenancePhase::Succeeded,
            TimedOut | DetachTimedOut | NodeNotFound | Invalid => MaintenancePhase::Failed,
        }
    }

    /// The condition's time is that of the last change of stage.
    pub fn enter(self, status: &mut NodeMaintenanceStatus, message: &str, now: Timestamp) {
        let same = status.conditions.first().filter(|_| Self::of(status) == Some(self));
        let since = same.map_or_else(|| stored(now), |it| it.last_transition_time.clone());
        status.phase = self.phase();
        status.conditions = vec![Condition {
            type_: "Drained".into(),
            status: if self.is_drained() { "True" } else { "False" }.into(),
            reason: format!("{self:?}"),
            message: bounded(message),
            last_transition_time: since,
            observed_generation: status.observed_generation,
        }];
    }
}

/// A time as it comes back from the API server, which keeps whole seconds.
pub fn stored(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

pub fn stored_micros(time: Timestamp) -> MicroTime {
    MicroTime(Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time))
}

/// Other people's text, made fit for a status.
pub fn bounded(text: &str) -> String {
    clipped(&one_line(text), MAX_TEXT / 2).into()
}

/// The pods of which `new` says something that `old` did not.
pub fn changed_pods<'a>(
    old: &'a NodeMaintenanceStatus,
    new: &'a NodeMaintenanceStatus,
) -> impl Iterator<Item = &'a PodProgress> {
    new.pods.iter().filter(|pod| !old.pods.contains(pod))
}
