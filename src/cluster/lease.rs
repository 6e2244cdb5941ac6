//! Leader election on a Lease. Every write is a compare-and-swap, and no wall clocks are compared.

use std::pin::pin;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::warn;

use super::CallError;

/// How long others wait for a lease that has stopped changing.
const DURATION: Duration = Duration::from_secs(15);
/// How long the holder acts after it began its last good renewal. The rest of `DURATION` is for
/// calls under way to land.
const TENURE: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
pub enum LeaseError {
    #[error(transparent)]
    Api(#[from] CallError),
    #[error("no answer within {CALL_TIMEOUT:?}")]
    Timeout,
}

/// What a candidate reads from the Lease.
#[derive(Clone, Debug, PartialEq)]
struct LeaseState {
    version: String,
    holder: Option<String>,
    duration: Duration,
}

impl From<&Lease> for LeaseState {
    fn from(lease: &Lease) -> Self {
        let spec = lease.spec.clone().unwrap_or_default();
        let seconds = spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
        Self {
            version: lease.metadata.resource_version.clone().unwrap_or_default(),
            holder: spec.holder_identity.filter(|holder| !holder.is_empty()),
            duration: seconds.map_or(DURATION, Duration::from_secs).max(DURATION),
        }
    }
}

/// The last record seen, and since when it has stood unchanged.
#[derive(Default)]
struct Observer(Option<(LeaseState, Instant)>);

impl Observer {
    fn may_take(&mut self, me: &str, record: Option<LeaseState>, now: Instant) -> bool {
        // The holder of a deleted Lease goes on acting until it notices.
        let deleted =
            |(last, _): &(LeaseState, _)| LeaseState { version: String::new(), ..last.clone() };
        let Some(record) = record.or_else(|| self.0.as_ref().map(deleted)) else { return true };
        let since = match &self.0 {
            Some((last, since)) if *last == record => *since,
            _ => now,
        };
        let free = record.holder.as_ref().is_none_or(|holder| holder == me)
            || now.duration_since(since) >= record.duration;
        self.0 = Some((record, since));
        free
    }
}

/// One process's part in the election.
pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    observer: Observer,
}

/// The right to act until this moment.
pub struct Tenure(Instant);

impl Election {
    /// `identity` must be unique to this run of this process.
    pub fn new(client: Client, namespace: &str, name: &str, identity: String) -> Self {
        let leases = Api::namespaced(client, namespace);
        Self { leases, name: name.into(), identity, observer: Observer::default() }
    }

    /// Waits until the lease is ours. `on_try` is told whether each try reached the Lease.
    pub async fn campaign(&mut self, mut on_try: impl FnMut(Result<(), &LeaseError>)) -> Tenure {
        loop {
            let outcome = self.try_hold(false).await;
            on_try(outcome.as_ref().map(drop));
            if let Ok(Some(tenure)) = outcome {
                return tenure;
            }
            sleep(PERIOD).await;
        }
    }

    /// Runs `work` and renews the lease. Once the lease is lost or in doubt, `work` is dropped
    /// without another poll, so it must not spawn anything that acts.
    pub async fn lead<T>(&mut self, tenure: Tenure, work: impl Future<Output = T>) -> Option<T> {
        let (extend, ends) = watch::channel(tenure.0);
        let renew = async {
            loop {
                sleep(PERIOD).await;
                match self.try_hold(true).await {
                    Ok(Some(tenure)) => drop(extend.send_replace(tenure.0)),
                    Ok(None) => return,
                    Err(error) => warn!(%error, "cannot renew the lease"),
                }
            }
        };
        tokio::select! {
            outcome = until(ends, work) => outcome,
            () = renew => None,
        }
    }

    /// Hands the lease over at once. Call it only after the work has stopped.
    pub async fn resign(&self) -> Result<(), LeaseError> {
        let resign = async {
            if let Some(mut lease) = self.leases.get_opt(&self.name).await?
                && LeaseState::from(&lease).holder.as_ref() == Some(&self.identity)
            {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.leases.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            Ok::<_, CallError>(())
        };
        Ok(timeout(CALL_TIMEOUT, resign).await.map_err(|_| LeaseError::Timeout)??)
    }

    async fn try_hold(&mut self, renewing: bool) -> Result<Option<Tenure>, LeaseError> {
        let began = Instant::now();
        match timeout(CALL_TIMEOUT, self.swap(renewing)).await {
            Ok(Ok(held)) => Ok(held.then(|| Tenure(began + TENURE))),
            Ok(Err(error)) if error.code() == Some(409) && !renewing => Ok(None),
            Ok(Err(error)) => Err(error.into()),
            Err(_) => Err(LeaseError::Timeout),
        }
    }

    async fn swap(&mut self, renewing: bool) -> Result<bool, CallError> {
        let found = self.leases.get_opt(&self.name).await?;
        let record = found.as_ref().map(LeaseState::from);
        let ours =
            record.as_ref().is_some_and(|record| record.holder.as_ref() == Some(&self.identity));
        if !self.observer.may_take(&self.identity, record, Instant::now()) || renewing && !ours {
            return Ok(false);
        }
        let exists = found.is_some();
        let mut lease = found.unwrap_or_default();
        lease.metadata.name = Some(self.name.clone());
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(Timestamp::now()));
        if !ours {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = DURATION.as_secs().try_into().ok();
        if exists {
            self.leases.replace(&self.name, &PostParams::default(), &lease).await?;
        } else {
            self.leases.create(&PostParams::default(), &lease).await?;
        }
        Ok(true)
    }
}

/// Polls `work` only while the moment in `ends` lies ahead. The clock is read before each poll,
/// because a process that was frozen may run before its timers have fired.
async fn until<T>(ends: watch::Receiver<Instant>, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    let mut alarm = pin!(sleep_until(*ends.borrow()));
    std::future::poll_fn(|context| {
        let end = *ends.borrow();
        if alarm.deadline() != end {
            alarm.as_mut().reset(end);
        }
        if Instant::now() >= end || alarm.as_mut().poll(context).is_ready() {
            return None.into();
        }
        work.as_mut().poll(context).map(Some)
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held_by(holder: &str, version: u32) -> Option<LeaseState> {
        let holder = Some(holder.to_owned()).filter(|holder| !holder.is_empty());
        Some(LeaseState { version: version.to_string(), holder, duration: DURATION })
    }

    #[test]
    fn a_free_absent_or_own_lease_is_taken_at_once() {
        for record in [None, held_by("", 1), held_by("me", 1)] {
            assert!(Observer::default().may_take("me", record, Instant::now()));
        }
    }

    #[test]
    fn a_held_lease_is_taken_only_after_standing_still_for_its_duration() {
        let (mut observer, start) = (Observer::default(), Instant::now());
        let mut free = |version, second| {
            observer.may_take("me", held_by("other", version), start + Duration::from_secs(second))
        };
        assert!(!free(1, 0));
        assert!(!free(2, 20), "a renewal starts the wait again");
        assert!(!free(2, 34));
        assert!(free(2, 35));
    }

    #[test]
    fn deleting_the_lease_does_not_make_a_second_leader() {
        let (mut observer, start) = (Observer::default(), Instant::now());
        assert!(!observer.may_take("me", held_by("other", 1), start));
        assert!(!observer.may_take("me", None, start + TENURE));
        assert!(!observer.may_take("me", None, start + DURATION));
        assert!(observer.may_take("me", None, start + TENURE + DURATION));
    }

    #[tokio::test]
    async fn work_is_not_polled_past_the_tenure() {
        let (extend, ends) = watch::channel(Instant::now() + Duration::from_secs(3600));
        assert_eq!(until(ends.clone(), async { 1 }).await, Some(1));
        let work = async {
            extend.send_replace(Instant::now());
            tokio::task::yield_now().await;
        };
        assert_eq!(until(ends, work).await, None);
    }
}
