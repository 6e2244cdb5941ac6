//! Decides from the scans which tables are too full, and who is to blame. No I/O.

use std::collections::BTreeMap;
use std::time::SystemTime;

use bailiff_plugin::Node;

use super::scan::{Table, TableScan, TableUse};
use crate::finding::{Blame, Finding, Share};
use crate::number_in;

#[derive(clap::Args)]
pub struct TableJudge {
    /// The share of its limit from which a table is too full
    #[arg(long, default_value = "90", value_parser = |text: &str| number_in(1.0..=100.0, text))]
    pub percent: f64,
    /// How long a table must stay that full
    #[arg(long, default_value_t = 60, value_name = "SECONDS")]
    for_seconds: u32,
    /// A pod that holds less than this share of the limit is not the cause
    #[arg(long, default_value = "25", value_name = "PERCENT",
        value_parser = |text: &str| number_in(1.0..=100.0, text))]
    min_share: f64,
    /// For each table that is too full: since when, and the pod that the last scan blamed.
    #[arg(skip)]
    full: BTreeMap<Table, (SystemTime, Option<String>)>,
    #[arg(skip)]
    pub findings: Vec<Finding>,
}

impl TableJudge {
    pub fn forget(&mut self) {
        self.full.clear();
        self.findings.clear();
    }

    pub fn observe(&mut self, scan: &TableScan, node: &Node) {
        let before = std::mem::take(&mut self.full);
        self.findings.clear();
        for (&table, usage) in scan.tables.iter().filter(|it| it.1.percent() >= self.percent) {
            let least = usage.limit as f64 * self.min_share / 100.0;
            let blame = Blame::largest(&shares(scan, table, usage), least, node);
            let earlier = before.get(&table);
            let since = earlier.map_or(node.time, |(since, _)| *since);
            let lasted = node.time.duration_since(since).unwrap_or_default().as_secs();
            // A scan is no instant, so one alone never costs a pod.
            let agrees = earlier.is_some_and(|(_, pod)| pod.as_deref() == blame.uid());
            self.full.insert(table, (since, blame.uid().map(String::from)));
            self.findings.push(Finding {
                scope: format!("the percentage in use of the {table}"),
                observed: usage.percent(),
                threshold: self.percent,
                confirmed: agrees && lasted >= self.for_seconds.into(),
                blame,
            });
        }
    }
}

/// One share for each pod, one for the whole host, and one for what may be held out of sight.
fn shares(scan: &TableScan, table: Table, usage: &TableUse) -> Vec<Share> {
    let mut owners = BTreeMap::<_, BTreeMap<&str, Vec<(u32, u64)>>>::new();
    for (pid, &count) in usage.by_pid.iter().filter(|(_, count)| **count > 0) {
        let Some(process) = scan.processes.get(pid) else { continue };
        let by_name = owners.entry(&process.pod).or_default();
        by_name.entry(process.name.as_str()).or_default().push((*pid, count));
    }
    let sum = |held: &[(u32, u64)]| held.iter().map(|(_, count)| count).sum::<u64>();
    let of_limit = |count: u64| format!("{count} of the {} {table}", usage.limit);
    let owned = owners.into_iter().filter_map(|(pod, by_name)| {
        let all: u64 = by_name.values().map(|held| sum(held)).sum();
        let (name, most) = by_name.iter().max_by_key(|(_, held)| sum(held))?;
        let holder = match most[..] {
            [(pid, _)] => format!("{name} (pid {pid})"),
            _ => format!("{} processes named {name}", most.len()),
        };
        let subject = if pod.is_none() { "the host " } else { "" };
        let text = format!("{subject}holds {}, {} of them in {holder}", of_limit(all), sum(most));
        Some(Share { pod: pod.clone(), amount: all as f64, text })
    });
    // The kernel gives no total for inotify, so a process that cannot be read may hold all the rest.
    let unread = scan.unreadable.values().next();
    let total = if unread.is_some() && table != Table::Files { usage.limit } else { usage.used };
    let rest = total.saturating_sub(usage.by_pid.values().sum());
    let text = match unread {
        Some(process) => {
            format!("{} may be in processes that cannot be read, such as {process}", of_limit(rest))
        }
        None => format!("{} have no descriptor, as files that are only mapped", of_limit(rest)),
    };
    owned.chain([Share { pod: None, amount: rest as f64, text }]).collect()
}
