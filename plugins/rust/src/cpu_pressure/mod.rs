//! Sustained contention for the CPU.

mod kernel;
mod ratios;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use bailiff_plugin::{Effect, Node, Plugin, Pod, Result, Threshold, Victim};

use self::kernel::CpuTimes;
use self::ratios::{CoreRatios, RATIO_FLAGS};
use crate::finding::find;
use crate::{SILENCE, number_in};

/// How long PSI's ten-second average takes to forget a pod that has left.
const PSI_COOL_DOWN_SECONDS: u32 = 30;
/// The load's one-minute average takes longer. This is Katalyst's figure.
const RATIO_COOL_DOWN_SECONDS: u32 = 300;

/// Under sustained CPU contention, taints the node and proposes the pod furthest over its request
#[derive(clap::Args)]
pub struct CpuPressure {
    /// The share of time in which some task waits for a CPU (PSI), from which the node is contended
    #[arg(long, default_value = "60", conflicts_with_all = RATIO_FLAGS,
        value_parser = |text: &str| number_in(1.0..=100.0, text))]
    percent: f64,
    /// How long the contention must last. Pods are judged by their mean use in that time
    #[arg(long, default_value_t = 120, value_name = "SECONDS", conflicts_with_all = RATIO_FLAGS)]
    for_seconds: u32,
    /// A pod that is over its request by fewer cores than this is not the cause
    #[arg(long, default_value = "0.5", value_name = "CORES",
        value_parser = |text: &str| number_in(0.001..=4096.0, text))]
    min_excess: f64,
    /// How long no other pod is proposed after a victim has gone [default: 30, or 300 by load or use]
    #[arg(long, value_name = "SECONDS")]
    cool_down_seconds: Option<u32>,
    /// Where procfs is mounted. A container's own shows the whole node's pressure
    #[arg(long, default_value = "/proc", value_name = "DIR")]
    proc_root: PathBuf,
    #[command(flatten, next_help_heading = "By load or use, in place of PSI")]
    ratios: CoreRatios,
    /// The rounds by which pods are judged, oldest first.
    #[arg(skip)]
    history: VecDeque<CpuReading>,
    /// The UID last proposed, and when that pod was last seen.
    #[arg(skip)]
    last_victim: Option<(String, SystemTime)>,
}

#[derive(Clone)]
struct CpuReading {
    at: SystemTime,
    machine: CpuTimes,
    /// CPU seconds so far.
    by_pod: HashMap<String, f64>,
}

/// Who answers for the contention.
enum CpuCause<'a> {
    /// With the cores by which it is over its request.
    Pod(&'a Pod, f64),
    /// With the reason.
    Nobody(String),
}

impl CpuPressure {
    fn remember(&mut self, node: &Node) -> Result<CpuTimes> {
        let machine = kernel::read_times(&self.proc_root)?;
        let used = |pod: &Pod| Some((pod.metadata.uid.clone(), pod.usage.cpu_seconds?));
        let by_pod = node.pods.iter().filter_map(used).collect();
        self.history.push_back(CpuReading { at: node.time, machine, by_pod });
        Ok(machine)
    }

    fn threshold_by_psi(&mut self, node: &Node) -> Result<Option<Threshold>> {
        let waiting = kernel::read_waiting(&self.proc_root)?;
        if waiting < self.percent {
            self.history.clear();
            return Ok(None);
        }
        self.remember(node)?;
        let hold = Duration::from_secs(self.for_seconds.into());
        while self.history.len() > 2 && age(node, self.history[1].at) >= hold {
            self.history.pop_front();
        }
        let met = Threshold::hard("percent of time waiting for a CPU", waiting, self.percent);
        // A taint applies at once, so it is asked for only when the contention has lasted.
        let sustained = self.history.front().is_some_and(|first| age(node, first.at) >= hold);
        let met = if sustained { self.explained(tainting(met), node) } else { met };
        Ok(Some(met.lasting(hold)))
    }

    fn threshold_by_ratios(&mut self, node: &Node) -> Result<Option<Threshold>> {
        let load = kernel::read_load(&self.proc_root)?;
        if self.history.back().is_some_and(|last| age(node, last.at) > SILENCE) {
            self.history.clear();
            self.ratios.forget();
        }
        let before = self.history.back().map(|last| last.machine);
        let now = self.remember(node)?;
        if let Some(before) = before {
            self.ratios.sample(load, before, now)?;
        }
        while self.history.len() > self.ratios.samples_held() + 1 {
            self.history.pop_front();
        }
        Ok(match self.ratios.hard() {
            Some(hard) => Some(self.explained(tainting(hard), node)),
            None => self.ratios.soft().map(tainting),
        })
    }

    fn explained(&self, met: Threshold, node: &Node) -> Threshold {
        match self.cause(node) {
            Some(CpuCause::Nobody(why)) => met.because(why),
            _ => met,
        }
    }

    /// `None` while it is too early to tell.
    fn cause<'a>(&self, node: &'a Node) -> Option<CpuCause<'a>> {
        if self.is_cooling_down(node) {
            return None;
        }
        let unexplained = self.unexplained_cores(node)?;
        if let Some(why) = self.ratios.idle_despite_load() {
            return Some(CpuCause::Nobody(why));
        }
        let excesses =
            node.pods.iter().filter_map(|pod| Some((pod, self.cores(node, pod)? - request(pod))));
        let furthest = excesses.max_by(|a, b| a.1.total_cmp(&b.1));
        // Contention only slows a node. If its cause is beyond reach, no bystander pays for that.
        let enough = self.min_excess.max(unexplained);
        Some(match furthest.filter(|(_, excess)| *excess >= enough) {
            Some((pod, excess)) if pod.usage.protected => CpuCause::Nobody(format!(
                "the pod {pod} is {excess:.2} cores over its request, but it is protected"
            )),
            Some((pod, excess)) => CpuCause::Pod(pod, excess),
            None if unexplained > self.min_excess => CpuCause::Nobody(format!(
                "the host and the exempt pods use {unexplained:.2} cores, \
                 and no other pod is that far over its request"
            )),
            None => CpuCause::Nobody(format!("no pod is {enough} cores over its request")),
        })
    }

    fn is_cooling_down(&self, node: &Node) -> bool {
        let default =
            if self.ratios.are_set() { RATIO_COOL_DOWN_SECONDS } else { PSI_COOL_DOWN_SECONDS };
        let cool_down = Duration::from_secs(self.cool_down_seconds.unwrap_or(default).into());
        let last = self.last_victim.as_ref();
        last.is_some_and(|(uid, seen)| find(node, uid).is_none() && age(node, *seen) < cool_down)
    }

    fn window_seconds(&self, node: &Node) -> Option<f64> {
        Some(age(node, self.history.front()?.at).as_secs_f64()).filter(|seconds| *seconds > 0.0)
    }

    /// Mean cores over the whole window, so that a newcomer's start-up is not blamed for all of it.
    fn cores(&self, node: &Node, pod: &Pod) -> Option<f64> {
        let first = self.history.iter().find_map(|used| used.by_pod.get(&pod.metadata.uid))?;
        Some((pod.usage.cpu_seconds? - first) / self.window_seconds(node)?)
    }

    /// Mean cores of the host and of exempt pods, which a plugin is not shown.
    fn unexplained_cores(&self, node: &Node) -> Option<f64> {
        let (first, last) = (self.history.front()?, self.history.back()?);
        let all = (last.machine.in_tasks - first.machine.in_tasks) / self.window_seconds(node)?;
        Some(all - node.pods.iter().filter_map(|pod| self.cores(node, pod)).sum::<f64>())
    }
}

fn tainting(met: Threshold) -> Threshold {
    met.taint("cpu-pressure", Effect::NoSchedule)
}

fn age(node: &Node, then: SystemTime) -> Duration {
    node.time.duration_since(then).unwrap_or_default()
}

/// In cores.
fn request(pod: &Pod) -> f64 {
    pod.usage.cpu_request_millicores as f64 / 1000.0
}

impl Plugin for CpuPressure {
    fn threshold(&mut self, node: &Node) -> Result<Option<Threshold>> {
        if let Some((uid, seen)) = &mut self.last_victim
            && find(node, uid).is_some()
        {
            *seen = node.time;
        }
        match self.ratios.are_set() {
            true => self.threshold_by_ratios(node),
            false => self.threshold_by_psi(node),
        }
    }

    fn choose(&mut self, node: &Node, _scope: &str) -> Result<Option<Victim>> {
        let Some(CpuCause::Pod(pod, excess)) = self.cause(node) else { return Ok(None) };
        self.last_victim = Some((pod.metadata.uid.clone(), node.time));
        let (used, request) = (excess + request(pod), request(pod));
        let reason = format!("uses {used:.2} cores and requests {request}, the furthest over");
        Ok(Some(Victim::new(pod, reason)))
    }
}
