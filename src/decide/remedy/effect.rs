//! What each method does to a pod. None of them can be undone.

use std::time::Duration;

use crate::api::{LEAST_GRACE, Method};
use crate::model::grace_within;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effect {
    /// The agent sends SIGKILL, which frees the processes' memory and PIDs at once.
    pub kills: bool,
    /// The pod is removed through the API, which frees all that it holds after its grace.
    pub removes: bool,
    /// An order gives way to a stronger one.
    pub strength: u8,
}

impl Effect {
    pub fn of(method: Method) -> Self {
        let (removes, strength) = match method {
            Method::Terminate => (false, 0),
            Method::Evict => (true, 0),
            Method::Delete => (true, 1),
            Method::Restart => (false, 2),
            Method::Kill => (true, 2),
        };
        Self { kills: method.kills(), removes, strength }
    }
}

pub fn grace(asked: Duration, method: Method, cap: Option<Duration>) -> Duration {
    if Effect::of(method).kills { LEAST_GRACE } else { grace_within(asked, cap) }
}
