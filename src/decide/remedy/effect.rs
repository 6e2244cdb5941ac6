//! What each method does to a pod. None of them can be undone.

use std::time::Duration;

use crate::api::{LEAST_GRACE, Method};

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
        match method {
            Method::Evict => Self { kills: false, removes: true, strength: 0 },
            Method::Delete => Self { kills: false, removes: true, strength: 1 },
            Method::Restart => Self { kills: true, removes: false, strength: 2 },
            Method::Kill => Self { kills: true, removes: true, strength: 2 },
        }
    }
}

pub fn grace(asked: Duration, method: Method, cap: Option<Duration>) -> Duration {
    if Effect::of(method).kills {
        LEAST_GRACE
    } else {
        asked.min(cap.unwrap_or(Duration::MAX)).max(LEAST_GRACE)
    }
}
