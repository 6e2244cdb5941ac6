//! Process groups in the place of pods, for a machine without Kubernetes.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use procfs::FromRead;
use procfs::process::{Stat, StatFlags};

use super::file::{fields, process_directories, sizes};
use super::{Roots, Sampler, higher_of};
use crate::model::{CRITICAL_PRIORITY, Pod, PodRef, Pods, Usage, UsageSnapshot, one_line};

/// Reads only what every user may read.
pub struct ProcessGroups {
    proc: PathBuf,
    user_names: HashMap<u64, String>,
    /// When the first process of each group started, which tells it from a later group of that number.
    births: HashMap<i32, u64>,
}

impl ProcessGroups {
    pub fn new(roots: &Roots) -> Self {
        let passwd = fs::read_to_string("/etc/passwd").unwrap_or_default();
        let user_names = passwd.lines().rev().filter_map(|line| {
            let mut columns = line.split(':');
            let name = one_line(columns.next()?);
            Some((columns.nth(1)?.parse().ok()?, name))
        });
        Self { proc: roots.proc.clone(), user_names: user_names.collect(), births: HashMap::new() }
    }

    pub fn snapshot(&mut self, sampler: &mut Sampler) -> (Pods, UsageSnapshot) {
        let before = sampler.sample();
        let mut groups: BTreeMap<i32, Vec<Process>> = BTreeMap::new();
        for process in process_directories(&self.proc).filter_map(|dir| Process::read(&dir)) {
            groups.entry(process.group).or_default().push(process);
        }
        let ours = Process::read(&self.proc.join("self")).map(|process| process.group);
        let earlier_births = std::mem::take(&mut self.births);
        let (mut pods, mut usages) = (Pods::new(), HashMap::new());
        for (group, members) in groups {
            let eldest = members.iter().min_by_key(|member| (member.pid != group, member.started));
            let Some(eldest) = eldest else { continue };
            // A group may outlive its leader, and stays the same group.
            let remembered = earlier_births.get(&group).filter(|_| eldest.pid != group);
            let birth = remembered.copied().unwrap_or(eldest.started);
            self.births.insert(group, birth);
            let is_critical = Some(group) == ours || members.iter().any(|member| member.pid == 1);
            let id = PodRef {
                namespace: self.user_name(eldest.user),
                name: format!("{}-{group}", one_line(&eldest.command)),
                uid: format!("{group}-{birth}").into(),
            };
            let priority = if is_critical { CRITICAL_PRIORITY } else { 0 };
            usages.insert(id.uid.clone(), usage(&members));
            let pod = Pod { id, priority, ready: true, ..Pod::default() };
            pods.insert(pod.uid().clone(), Arc::new(pod));
        }
        (pods, UsageSnapshot::new(higher_of(before, &sampler.sample()), usages))
    }

    fn user_name(&self, user: u64) -> String {
        self.user_names.get(&user).cloned().unwrap_or_else(|| user.to_string())
    }
}

fn usage(members: &[Process]) -> Usage {
    let sum = |figure: fn(&Process) -> Option<u64>| {
        members.iter().filter_map(figure).reduce(u64::saturating_add)
    };
    let millis = |ticks: u64| ticks.saturating_mul(1000) / procfs::ticks_per_second().max(1);
    Usage {
        memory: sum(|process| process.anonymous?.checked_add(process.shared?)),
        working_set: sum(|process| process.resident),
        rss: sum(|process| process.anonymous),
        tasks: sum(|process| Some(process.threads)),
        cpu_time: sum(|process| Some(process.cpu_ticks)).map(millis).map(Duration::from_millis),
        ..Usage::default()
    }
}

struct Process {
    pid: i32,
    group: i32,
    command: String,
    user: u64,
    started: u64,
    threads: u64,
    cpu_ticks: u64,
    // A zombie has none of these.
    resident: Option<u64>,
    anonymous: Option<u64>,
    shared: Option<u64>,
}

impl Process {
    /// `None` for a kernel thread, and for a process that has just exited.
    fn read(dir: &Path) -> Option<Self> {
        let text =
            |name| Some(String::from_utf8_lossy(&fs::read(dir.join(name)).ok()?).into_owned());
        let stat = parse_stat(&text("stat")?)?;
        if stat.flags & StatFlags::PF_KTHREAD.bits() != 0 {
            return None;
        }
        let status = text("status")?;
        let [resident, anonymous, shared] = sizes(&status, ["VmRSS:", "RssAnon:", "RssShmem:"]);
        Some(Self {
            pid: stat.pid,
            group: stat.pgrp,
            user: fields(&status, ["Uid:"])[0]?,
            started: stat.starttime,
            threads: stat.num_threads.try_into().ok()?,
            cpu_ticks: stat.utime.saturating_add(stat.stime),
            command: stat.comm,
            resident,
            anonymous,
            shared,
        })
    }
}

/// procfs panics unless the line has the shape `pid (command) rest`.
pub(super) fn parse_stat(line: &str) -> Option<Stat> {
    let (pid, rest) = line.trim().split_once(" (")?;
    let is_whole = pid.parse::<u32>().is_ok() && rest.rsplit_once(')')?.1.starts_with(' ');
    is_whole.then(|| Stat::from_read(line.as_bytes()).ok()).flatten()
}
