//! What processes held before they ended. Only leaks are judged by it: for blame, a restart begins anew.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::series::Series;
use crate::api::Signal;
use crate::decide::tuning::{
    HISTORY_SPAN, LEAST_READINGS, MAX_LIVES, MAX_LIVES_OF_A_KIND, least_leak,
};
use crate::model::{Moment, Uid, Workload};

/// One signal of a pod or container, from its start to its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Life {
    pub workload: Option<Workload>,
    pub pod: Uid,
    /// `None` for the whole pod.
    pub container: Option<String>,
    pub signal: Signal,
    pub limit: Option<u64>,
    pub series: Series,
}

impl Life {
    fn ended(&self) -> Moment {
        self.series.latest().map(|point| point.at()).unwrap_or_default()
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.signal, &self.container, &self.workload)
            == (other.signal, &other.container, &other.workload)
            && (self.workload.is_some() || self.pod == other.pod)
    }

    /// A long life tells more than a short one, and a recent one more than an old one.
    fn worth(&self, now: Moment) -> f64 {
        let age = now.duration_since(self.ended()) + Duration::from_secs(1);
        self.series.watched_until(self.ended()).div_duration_f64(age)
    }
}

/// In the order in which they were added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lives(Vec<Arc<Life>>);

impl Lives {
    pub fn iter(&self) -> impl Iterator<Item = &Life> {
        self.0.iter().map(Arc::as_ref)
    }

    pub(super) fn add(&mut self, life: Life, now: Moment) {
        let least = least_leak(life.signal);
        if life.series.points().len() < LEAST_READINGS
            || life.series.peak_until(now).is_none_or(|peak| peak < least)
        {
            return;
        }
        self.make_room(MAX_LIVES_OF_A_KIND, |other| other.is_like(&life), now);
        self.make_room(MAX_LIVES, |_| true, now);
        self.0.push(Arc::new(life));
    }

    fn make_room(&mut self, most: usize, is_among: impl Fn(&Life) -> bool, now: Moment) {
        let among = || self.iter().enumerate().filter(|(_, life)| is_among(life));
        let least = among().min_by(|(_, a), (_, b)| a.worth(now).total_cmp(&b.worth(now)));
        if let Some((index, _)) = least.filter(|_| among().count() >= most) {
            self.0.remove(index);
        }
    }

    pub(super) fn forget_old(&mut self, now: Moment) {
        self.0.retain(|life| now.duration_since(life.ended()) < HISTORY_SPAN);
    }
}
