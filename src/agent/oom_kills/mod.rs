//! Gives each OOM kill in a pod one record, one Event and one count.

mod tally;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tally::{FoundOomKill, OomTally};

use super::eviction_records::Recorder;
use super::reporter::Reporter;
use crate::cluster::NewRecord;
use crate::model::{ExternalKill, Pod, Pods, is_worth_recording};
use crate::node::OomLog;

pub const POLL_EVERY: Duration = Duration::from_secs(2);

pub struct OomKills<'a> {
    /// `None` if the agent may not read it.
    log: Option<OomLog>,
    tally: OomTally,
    recorder: &'a Arc<Recorder>,
    reporter: &'a Reporter,
}

impl<'a> OomKills<'a> {
    pub fn new(proc_root: &Path, recorder: &'a Arc<Recorder>, reporter: &'a Reporter) -> Self {
        let opened = OomLog::open(proc_root).inspect_err(|error| {
            tracing::info!("cannot read the kernel's log ({error}), so only OOM kills that end a container are recorded");
        });
        let (log, earlier) = opened.ok().unzip();
        Self { log, tally: OomTally::new(earlier.unwrap_or_default()), recorder, reporter }
    }

    pub fn poll(&mut self, pods: &Pods) {
        self.read_log();
        let found = self.tally.settle(pods, Timestamp::now());
        found.into_iter().for_each(|found| self.tell(found));
    }

    /// Takes in a kill from a pod's status. `was_exhausted` if the node was out of memory then.
    pub fn in_status(&mut self, pod: &Arc<Pod>, kill: &ExternalKill, was_exhausted: bool) {
        self.read_log();
        let found = self.tally.in_status(pod, kill, was_exhausted);
        found.into_iter().for_each(|found| self.tell(found));
    }

    fn read_log(&mut self) {
        match self.log.as_mut().map(OomLog::news) {
            Some(Ok(kills)) => self.tally.in_log(kills, Timestamp::now()),
            Some(Err(error)) => self
                .reporter
                .metrics()
                .error("read", format!("cannot read the kernel's log: {error}")),
            None => {}
        }
    }

    fn tell(&self, found: FoundOomKill) {
        let (metrics, record) = (self.reporter.metrics(), found.record());
        metrics.oom_kill(&found.pod, found.kill.limit);
        if !found.kill.limit.is_own() {
            metrics.external_kill(&record.source);
        }
        if is_worth_recording(found.kill.count) {
            self.reporter.about_workload(&found.pod, "OOMKilled", record.reason.clone());
            let record = NewRecord { key: found.key, ..NewRecord::of_one_pod(record) };
            self.recorder.external_kill(&found.pod, record);
        }
    }
}
