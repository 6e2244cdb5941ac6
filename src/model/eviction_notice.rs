//! Telling a pod that it is the next victim.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Moment, Order, Pod};

/// With the value `true`, a pod asks for its notice in the annotation [`NOTICE_KEY`].
pub const WANTS_NOTICE_KEY: &str = "bailiff.dev/wants-eviction-notice";
/// The chart's admission policy lets an agent write this annotation and no other.
pub const NOTICE_KEY: &str = "bailiff.dev/eviction-notice";
/// With the value `true` in any case, a pod asks for its notice in Katalyst's file.
pub const KATALYST_NOTICE_KEY: &str = "katalyst.kubewharf.io/pod_soft_evict_notify";

/// The order is carried out at the deadline, if it still has its ground.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EvictionNotice {
    pub order: Arc<Order>,
    pub deadline: Moment,
}

/// The ways to tell a pod: those that it asks for, or those that an agent has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct NoticeChannels {
    pub file: bool,
    pub annotation: bool,
}

impl NoticeChannels {
    pub fn any(self) -> bool {
        self.file || self.annotation
    }

    pub fn overlap(self, other: Self) -> bool {
        (self.file && other.file) || (self.annotation && other.annotation)
    }
}

impl Pod {
    pub fn notice_channels(&self) -> NoticeChannels {
        let is_on =
            |key| self.annotations.get(key).is_some_and(|it| it.eq_ignore_ascii_case("true"));
        NoticeChannels { file: is_on(KATALYST_NOTICE_KEY), annotation: is_on(WANTS_NOTICE_KEY) }
    }
}
