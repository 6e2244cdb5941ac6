//! One pod's disk I/O that makes other pods, or the system, wait.

mod blame;
mod kernel;
mod rates;
#[cfg(test)]
mod tests;

use std::time::Duration;

use bailiff_plugin::{Node, Plugin, Result, Threshold, Victim};

use self::blame::{Contention, ContentionRules};
use self::kernel::{CgroupOwner, IoReading, IoRoots};
use self::rates::IoRates;
use crate::SILENCE;
use crate::finding::find;

/// The kernel writes back in bursts, so a pod that waits for a minute may not wait in each part of it.
/// Rates are therefore means over half of `--for-seconds`, within these bounds.
const WINDOW_SECONDS: (f64, f64) = (10.0, 60.0);

/// When pods or the system wait for a congested disk, proposes the pod that moves the most on it
#[derive(clap::Args)]
pub struct IoPressure {
    #[command(flatten)]
    rules: ContentionRules,
    /// How long the waiting must last, with the same pod as its cause
    #[arg(long, default_value_t = 120, value_name = "SECONDS")]
    for_seconds: u32,
    #[command(flatten)]
    roots: IoRoots,
    /// Oldest first.
    #[arg(skip)]
    readings: Vec<IoReading>,
    /// Those that moved the most on each congested disk, in the last round.
    #[arg(skip)]
    main_cgroups: Vec<CgroupOwner>,
    #[arg(skip)]
    verdict: Option<IoVerdict>,
}

/// What the latest rounds have agreed on.
struct IoVerdict {
    /// The UID of the pod that should go. `None` if nobody should.
    pod: Option<String>,
    reason: String,
    /// In seconds since boot.
    since: f64,
    is_due: bool,
}

impl IoPressure {
    fn remember(&mut self, reading: IoReading) {
        let now = reading.uptime;
        let after_gap =
            self.readings.last().is_some_and(|last| now - last.uptime > SILENCE.as_secs_f64());
        // The I/O of a cgroup that has gone would look like the kernel's own.
        let has_gone = self.main_cgroups.iter().any(|it| !reading.cgroups.contains_key(it));
        if after_gap || has_gone {
            self.readings.clear();
        }
        self.readings.push(reading);
        let window = (f64::from(self.for_seconds) / 2.0).clamp(WINDOW_SECONDS.0, WINDOW_SECONDS.1);
        let outdated = self.readings.len() - self.latest(window).len();
        self.readings.drain(..outdated);
    }

    /// The fewest readings that cover the last `seconds`, or else all.
    fn latest(&self, seconds: f64) -> &[IoReading] {
        let now = self.readings.last().map_or(0.0, |last| last.uptime);
        let start = self.readings.iter().rposition(|it| now - it.uptime >= seconds);
        &self.readings[start.unwrap_or(0)..]
    }
}

impl Plugin for IoPressure {
    fn threshold(&mut self, node: &Node) -> Result<Option<Threshold>> {
        let reading =
            self.roots.read(!node.pods.is_empty()).inspect_err(|_| self.verdict = None)?;
        let now = reading.uptime;
        self.remember(reading);
        let earlier = self.verdict.take();
        let rates = IoRates::over(&self.readings);
        self.main_cgroups = rates.iter().flat_map(|it| self.rules.main_cgroups(it, node)).collect();
        let Some(Contention { disk, stall_percent, pod, reason }) =
            rates.and_then(|rates| self.rules.worst_contention(&rates, node))
        else {
            return Ok(None);
        };
        // Each pod answers only for its own time at the top, and not for an earlier one's.
        let since = earlier.filter(|earlier| earlier.pod == pod).map_or(now, |it| it.since);
        let has_lasted = now - since >= self.for_seconds.into();
        let scope = format!("percent of time that others wait for the disk {disk}");
        let mut met = Threshold::hard(scope, stall_percent.round(), self.rules.percent)
            .lasting(Duration::from_secs(self.for_seconds.into()));
        if has_lasted && pod.is_none() {
            met = met.because(&reason);
        }
        // A long mean still shows a flood that has ended.
        let lately = IoRates::over(self.latest(WINDOW_SECONDS.0));
        let goes_on = lately.is_some_and(|it| self.rules.main_pod_on(&disk, &it, node) == pod);
        self.verdict = Some(IoVerdict { pod, reason, since, is_due: has_lasted && goes_on });
        Ok(Some(met))
    }

    fn choose(&mut self, node: &Node, _scope: &str) -> Result<Option<Victim>> {
        Ok(self.verdict.as_ref().filter(|verdict| verdict.is_due).and_then(|verdict| {
            let uid = verdict.pod.as_ref()?;
            let pod = find(node, uid)?;
            Some(Victim::new(pod, &verdict.reason))
        }))
    }
}
