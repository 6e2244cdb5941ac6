//! inotify instances, inotify watches and open files, near their limits.

mod distinct;
mod judge;
mod scan;
mod syscalls;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant, SystemTime};

use bailiff_plugin::{Node, Plugin, Result, Threshold, Victim};
use rustix::time::{ClockId, clock_gettime};

use crate::finding::{follows_silence, most_urgent, victim_for};
use crate::number_in;

/// How long a round waits for a scan. A longer scan goes on, and a later round takes its result.
const WAIT: Duration = Duration::from_secs(2);
const STUCK_AFTER: Duration = Duration::from_secs(300);

/// When inotify instances or watches, or open files, are near their limit, proposes the pod that
/// holds them
#[derive(clap::Args)]
pub struct KernelTables {
    #[command(flatten)]
    judge: judge::TableJudge,
    /// The least time from one scan of the node's processes to the next
    #[arg(long, default_value_t = 15, value_name = "SECONDS")]
    scan_seconds: u32,
    /// The share of one core that scans may take. Slow scans are spaced out to keep to it
    #[arg(long, default_value = "5", value_name = "PERCENT",
        value_parser = |text: &str| number_in(1.0..=100.0, text))]
    scan_cpu: f64,
    #[arg(skip)]
    running: Option<RunningScan>,
    #[arg(skip)]
    next_scan: Option<Instant>,
    /// Why the last scan failed, or is not whole.
    #[arg(skip)]
    problem: Option<String>,
    #[arg(skip)]
    last_round: Option<SystemTime>,
}

struct RunningScan {
    began: Instant,
    result: Receiver<(Result<scan::TableScan>, Duration)>,
}

impl KernelTables {
    fn start_scan(&self, node: &Node) -> Result<RunningScan> {
        let has_pods = node.pods.iter().any(|pod| pod.usage.tasks > Some(0));
        let (began, percent) = (Instant::now(), self.judge.percent);
        let (done, result) = channel();
        std::thread::Builder::new().spawn(move || {
            // kcmp takes the PIDs of the caller's namespace, so no other procfs will do.
            let scan = scan::scan(Path::new("/proc"), has_pods, percent, syscalls::compare);
            // Not the wall clock, by which a busy node would get the fewest scans.
            let cost = clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default();
            done.send((scan, cost)).ok();
        })?;
        Ok(RunningScan { began, result })
    }

    /// The result of a scan, if one has ended since the last round.
    fn poll_scan(&mut self, node: &Node) -> Result<Option<scan::TableScan>> {
        let running = match self.running.take() {
            Some(running) => running,
            None if self.next_scan.is_some_and(|due| Instant::now() < due) => return Ok(None),
            None => self.start_scan(node)?,
        };
        match running.result.recv_timeout(WAIT) {
            Ok((scan, cost)) => {
                let least = Duration::from_secs(self.scan_seconds.into());
                self.next_scan =
                    Some(running.began + least.max(cost.mul_f64(100.0 / self.scan_cpu)));
                scan.map(Some)
            }
            Err(RecvTimeoutError::Disconnected) => Err("the scan ended without a result".into()),
            Err(RecvTimeoutError::Timeout) => {
                let took = self.running.insert(running).began.elapsed();
                if took > STUCK_AFTER {
                    return Err("a scan of the processes has not ended in 5 minutes".into());
                }
                Ok(None)
            }
        }
    }
}

impl Plugin for KernelTables {
    fn threshold(&mut self, node: &Node) -> Result<Option<Threshold>> {
        if follows_silence(&mut self.last_round, node) {
            self.judge.forget();
        }
        match self.poll_scan(node) {
            Ok(None) => {}
            Ok(Some(scan)) => {
                self.judge.observe(&scan, node);
                self.problem = scan.problem();
            }
            Err(error) => {
                self.judge.forget();
                self.problem = Some(error.to_string());
            }
        }
        match (most_urgent(&self.judge.findings, node), &self.problem) {
            (None, Some(problem)) => Err(problem.as_str().into()),
            (met, _) => Ok(met),
        }
    }

    fn choose(&mut self, node: &Node, scope: &str) -> Result<Option<Victim>> {
        Ok(victim_for(&self.judge.findings, node, scope))
    }
}
