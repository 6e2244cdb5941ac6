//! A NIC that stays near its capacity, or has lost its address.

mod host_connections;
mod judge;
mod nics;
mod reading;
#[cfg(test)]
mod tests;
mod traffic;

use std::path::PathBuf;
use std::time::SystemTime;

use bailiff_plugin::{Node, Plugin, Result, Threshold, Victim};

use crate::finding::{follows_silence, most_urgent, victim_for};
use reading::NetworkReading;

/// When a NIC stays near its capacity or has lost its address, proposes the pod that uses it most
#[derive(clap::Args)]
pub struct Network {
    #[command(flatten)]
    choice: nics::NicChoice,
    #[command(flatten)]
    judge: judge::NicJudge,
    /// The least length of a sample. A sample ends with a round of the agent
    #[arg(long, default_value_t = 20, value_name = "SECONDS",
        value_parser = clap::value_parser!(u32).range(1..))]
    sample_seconds: u32,
    /// Where the node's procfs is mounted
    #[arg(long, default_value = "/proc", value_name = "DIR")]
    proc_root: PathBuf,
    #[arg(skip)]
    last_reading: Option<NetworkReading>,
    #[arg(skip)]
    last_round: Option<SystemTime>,
}

impl Network {
    fn sample(&mut self, node: &Node) -> Result<()> {
        // Rounds come a little early or late, and that must not add a whole round to a sample.
        let length = f64::from(self.sample_seconds) * 0.95;
        if self.last_reading.as_ref().is_some_and(|last| last.at.elapsed().as_secs_f64() < length) {
            return Ok(());
        }
        let has_pods = node.pods.iter().any(|pod| pod.usage.tasks > Some(0));
        let earlier = self.last_reading.take();
        let reading = reading::read(&self.proc_root, &self.choice, has_pods, earlier.as_ref())?;
        self.judge.observe(earlier.as_ref(), &reading, node);
        self.last_reading = Some(reading);
        Ok(())
    }
}

impl Plugin for Network {
    fn threshold(&mut self, node: &Node) -> Result<Option<Threshold>> {
        if follows_silence(&mut self.last_round, node) {
            self.last_reading = None;
        }
        self.sample(node)?;
        let problem = self.last_reading.as_ref().and_then(|it| self.choice.problem(&it.nics));
        match (most_urgent(&self.judge.findings, node), problem) {
            (None, Some(problem)) => Err(problem.into()),
            (met, _) => Ok(met),
        }
    }

    fn choose(&mut self, node: &Node, scope: &str) -> Result<Option<Victim>> {
        Ok(victim_for(&self.judge.findings, node, scope))
    }
}
