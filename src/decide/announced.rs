//! What the engine has last asked for, so that it asks only for changes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::action::{Action, Announcement, NodeMarks, Warning};
use crate::model::{EvictionNotice, MemoryHigh, Order};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Announced {
    marks: Option<NodeMarks>,
    orders: Option<Vec<u64>>,
    eviction_notices: Option<Vec<u64>>,
    throttles: Option<Vec<MemoryHigh>>,
    warnings: Vec<Warning>,
}

impl Announced {
    pub fn marks(
        &mut self,
        marks: NodeMarks,
        announcements: &mut Vec<Announcement>,
    ) -> Option<Action> {
        if self.marks.as_ref() == Some(&marks) {
            return None;
        }
        let before = self.marks.replace(marks.clone()).unwrap_or_default();
        // A taint that is lifted early is no new pressure.
        let began = marks.pressure.iter().filter(|new| {
            !before.pressure.iter().any(|old| {
                (old.signal, old.level, old.cause) == (new.signal, new.level, new.cause)
                    && new.taint <= old.taint
            })
        });
        let ended = (before.pressure.iter()).filter(|old| {
            marks.pressure.iter().all(|new| new.signal.resource() != old.signal.resource())
        });
        let tainted = marks.plugin_taints.iter().filter(|new| !before.plugin_taints.contains(new));
        let news = (began.copied().map(Announcement::PressureBegan))
            .chain(ended.copied().map(Announcement::PressureEnded))
            .chain(tainted.cloned().map(Announcement::PluginTaint));
        announcements.splice(..0, news);
        Some(Action::Mark(marks))
    }

    pub fn orders(&mut self, standing: Vec<Arc<Order>>) -> Option<Action> {
        let ids = Some(standing.iter().map(|order| order.id).collect());
        (std::mem::replace(&mut self.orders, ids) != self.orders)
            .then_some(Action::Remove(standing))
    }

    pub fn eviction_notices(&mut self, standing: Vec<EvictionNotice>) -> Option<Action> {
        let ids = Some(standing.iter().map(|notice| notice.order.id).collect());
        (std::mem::replace(&mut self.eviction_notices, ids) != self.eviction_notices)
            .then_some(Action::Notify(standing))
    }

    pub fn throttles(&mut self, wanted: Vec<MemoryHigh>) -> Option<Action> {
        (self.throttles.as_ref() != Some(&wanted))
            .then(|| Action::Throttle(self.throttles.insert(wanted).clone()))
    }

    pub fn warnings(&mut self, warnings: Vec<Warning>, announcements: &mut Vec<Announcement>) {
        let news = warnings.iter().filter(|warning| !self.warnings.contains(warning));
        announcements.extend(news.cloned().map(Announcement::Warning));
        self.warnings = warnings;
    }
}
