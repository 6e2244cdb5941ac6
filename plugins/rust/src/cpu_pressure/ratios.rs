//! Pressure by the node's load or CPU use, as ratios of its number of cores. Pure.

use std::collections::VecDeque;

use bailiff_plugin::{Result, Threshold};

use super::kernel::{CpuTimes, hundredths};
use crate::number_in;

pub const RATIO_FLAGS: [&str; 4] = ["load_soft", "load_hard", "use_soft", "use_hard"];

/// Below this use, a task that wants a CPU gets one, whatever the load.
const SATURATED: f64 = 0.9;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("ratio").multiple(true).args(RATIO_FLAGS)))]
pub struct CoreRatios {
    /// Taint the node from this one-minute load for each core, such as 1.5
    #[arg(long, value_name = "RATIO", value_parser = parse_load)]
    load_soft: Option<f64>,
    /// Also propose a pod from this load for each core, if the CPUs are really busy
    #[arg(long, value_name = "RATIO", value_parser = parse_load)]
    load_hard: Option<f64>,
    /// Taint the node when this share of its cores is in use, such as 0.8
    #[arg(long, value_name = "RATIO", value_parser = parse_use)]
    use_soft: Option<f64>,
    /// Also propose a pod when this share of the cores is in use
    #[arg(long, value_name = "RATIO", value_parser = parse_use)]
    use_hard: Option<f64>,
    /// How many rounds are looked at. Pods are judged by their mean use in that time
    #[arg(long, default_value_t = 10, value_name = "COUNT", requires = "ratio",
        value_parser = clap::value_parser!(u16).range(1..=1000))]
    samples: u16,
    /// In what share of those rounds a ratio must be reached
    #[arg(long, default_value_t = 80, value_name = "PERCENT", requires = "ratio",
        value_parser = clap::value_parser!(u8).range(1..=100))]
    samples_percent: u8,
    /// Oldest first.
    #[arg(skip)]
    recent: VecDeque<RatioSample>,
}

fn parse_load(text: &str) -> std::result::Result<f64, String> {
    number_in(0.01..=1000.0, text)
}

fn parse_use(text: &str) -> std::result::Result<f64, String> {
    number_in(0.01..=1.0, text)
}

#[derive(Clone, Copy)]
struct RatioSample {
    load: f64,
    used: f64,
}

impl CoreRatios {
    pub fn are_set(&self) -> bool {
        [self.load_soft, self.load_hard, self.use_soft, self.use_hard].iter().any(Option::is_some)
    }

    pub fn samples_held(&self) -> usize {
        self.recent.len()
    }

    pub fn forget(&mut self) {
        self.recent.clear();
    }

    pub fn sample(&mut self, load: f64, before: CpuTimes, now: CpuTimes) -> Result<()> {
        if now.cores == 0 {
            return Err("procfs's stat lists no CPU".into());
        }
        let busy = now.in_tasks + now.in_interrupts - before.in_tasks - before.in_interrupts;
        let all = busy + now.unused - before.unused;
        if all > 0.0 {
            self.recent.push_back(RatioSample { load: load / now.cores as f64, used: busy / all });
        }
        if self.recent.len() > self.samples.into() {
            self.recent.pop_front();
        }
        Ok(())
    }

    pub fn hard(&self) -> Option<Threshold> {
        let (scope, observed, ratio) = self.reached(self.use_hard, self.load_hard)?;
        Some(Threshold::hard(scope, observed, ratio))
    }

    pub fn soft(&self) -> Option<Threshold> {
        let (scope, observed, ratio) = self.reached(self.use_soft, self.load_soft)?;
        Some(Threshold::soft(scope, observed, ratio))
    }

    /// Why no pod should go, if only the load is too high and the CPUs have time to spare.
    pub fn idle_despite_load(&self) -> Option<String> {
        let busy = self.use_hard.map_or(SATURATED, |ratio| ratio.min(SATURATED));
        let used = self.mostly(|it| it.used).filter(|used| *used < busy)?;
        Some(format!(
            "the CPUs are only {:.0}% busy, so the load comes from tasks that wait for a disk \
             or for their own CPU limit",
            used * 100.0
        ))
    }

    fn reached(&self, used: Option<f64>, load: Option<f64>) -> Option<(&'static str, f64, f64)> {
        let figures = [
            ("the share of the cores in use", self.mostly(|it| it.used)?, used),
            ("the load for each core", self.mostly(|it| it.load)?, load),
        ];
        figures.into_iter().find_map(|(scope, observed, ratio)| {
            Some((scope, hundredths(observed), ratio.filter(|ratio| observed >= *ratio)?))
        })
    }

    /// The highest value that enough of the samples reach. `None` until all have been taken.
    fn mostly(&self, figure: fn(&RatioSample) -> f64) -> Option<f64> {
        let count = usize::from(self.samples);
        let enough = (count * usize::from(self.samples_percent)).div_ceil(100);
        let mut values: Vec<_> = self.recent.iter().map(figure).collect();
        values.sort_by(|a, b| b.total_cmp(a));
        values.get(enough - 1).copied().filter(|_| values.len() == count)
    }
}
