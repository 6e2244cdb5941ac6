//! What a pod reads.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use crate::model::{EvictionNotice, Reader};

/// One line of JSON. The deadline is rounded down, so the pod never has less time than it says.
pub fn details(EvictionNotice { order, deadline }: &EvictionNotice) -> String {
    let deadline = deadline.by_clock(Timestamp::now());
    json!({
        "uid": order.pod.uid(),
        "deadline": deadline.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "source": order.source.to_string(),
        "method": order.method,
        "reason": order.reason_for(Reader::Owner),
    })
    .to_string()
}

/// As Go prints `time.Now()`, in a process that has run for `uptime`.
pub fn go_time(now: Timestamp, uptime: Duration) -> String {
    let (seconds, nanos) = (uptime.as_secs(), uptime.subsec_nanos());
    format!("{} +0000 UTC m=+{seconds}.{nanos:09}", now.strftime("%Y-%m-%d %H:%M:%S%.f"))
}
