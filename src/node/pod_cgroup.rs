//! One pod's share of the memory and PID signals.

use std::time::Duration;

use super::cgroup::Cgroup;
use super::file::Problems;
use super::host::HostMemory;
use crate::model::{Moment, Usage};

/// Less hot page cache than this cannot change a decision by cooling unseen.
const LITTLE_CACHE: u64 = 1 << 20;

pub struct PodCgroup {
    pub cgroup: Cgroup,
    hits: LimitHits,
    /// The last reading, with the charge and the CPU time just before it, if it holds while they do.
    settled: Option<((u64, Duration), Usage)>,
}

impl PodCgroup {
    pub fn new(cgroup: Cgroup) -> Self {
        Self { cgroup, hits: LimitHits::default(), settled: None }
    }

    /// `None` once the cgroup has been removed.
    pub fn usage(
        &mut self,
        host: Option<HostMemory>,
        now: Moment,
        problems: &mut Problems,
    ) -> Option<Usage> {
        let cpu_time = self.cgroup.cpu_time();
        // A pod that has neither run nor lost a page is as it was, which spares most of the reads.
        let activity = self.cgroup.usage().ok().flatten().zip(cpu_time);
        if let Some((_, usage)) = self.settled.filter(|(then, _)| Some(*then) == activity) {
            return Some(usage);
        }
        let usage = Usage { cpu_time, ..self.read(host, now, problems)? };
        self.settled = activity.filter(|_| changes_only_by_activity(&usage)).zip(Some(usage));
        Some(usage)
    }

    fn read(
        &mut self,
        host: Option<HostMemory>,
        now: Moment,
        problems: &mut Problems,
    ) -> Option<Usage> {
        let (memory, tasks) = (self.cgroup.memory(host), self.cgroup.tasks());
        if memory.is_err() && !self.cgroup.dir.exists() {
            return None;
        }
        let memory = problems.check("no memory figure for a pod", memory);
        Some(Usage {
            memory: memory.map(|memory| memory.held),
            working_set: memory.map(|memory| memory.working_set),
            rss: memory.map(|memory| memory.anonymous),
            // v1's trees are made and removed one by one; a missing controller is reported for kubepods.
            tasks: match tasks {
                Err(error) if error.is_gone() => None,
                tasks => problems.check("no task count for a pod", tasks),
            },
            stall: self.cgroup.stall(),
            at_limit: self.hits.are_recent(self.cgroup.limit_hits(), now),
            ..Usage::default()
        })
    }
}

/// Stalls and limit hits fade, and page cache cools, while a pod sleeps.
fn changes_only_by_activity(usage: &Usage) -> bool {
    let hot_cache = usage.working_set.zip(usage.memory).map(|(set, held)| set.saturating_sub(held));
    hot_cache.is_some_and(|cache| cache < LITTLE_CACHE)
        && usage.tasks.is_some()
        && usage.stall.is_none_or(|stall| stall.avg10 == 0.0)
        && !usage.at_limit
}

/// Turns a counter of limit hits into "lately".
#[derive(Default)]
pub(super) struct LimitHits {
    count: Option<u64>,
    recent_until: Option<Moment>,
}

impl LimitHits {
    const RECENT: Duration = Duration::from_secs(15);
    /// Hits from before our first look may be days old or still coming. They count until a second
    /// look can tell, so that a pod's own stall is not taken for the node's just after a start.
    const UNDATED: Duration = Duration::from_secs(2);

    pub(super) fn are_recent(&mut self, count: Option<u64>, now: Moment) -> bool {
        if count > Some(self.count.unwrap_or(0)) {
            let lasts = if self.count.is_some() { Self::RECENT } else { Self::UNDATED };
            self.recent_until = Some(now + lasts);
        }
        self.count = count.or(self.count);
        self.recent_until.is_some_and(|until| now < until)
    }
}
