//! Finds the host process to name when pods are not the cause.

use std::collections::HashMap;
use std::path::Path;

use crate::api::{Resource, Unit};

/// The processes outside every pod.
pub struct HostProcesses(Vec<HostProcess>);

struct HostProcess {
    pid: i32,
    name: String,
    /// The systemd service or scope that it runs in.
    unit: Option<String>,
    resident: u64,
    threads: u64,
}

impl HostProcesses {
    pub fn read(proc_root: &Path) -> Self {
        let page = procfs::page_size();
        let all =
            procfs::process::all_processes_with_root(proc_root).into_iter().flatten().flatten();
        let outside = all.filter_map(|process| {
            let text = |name| {
                let bytes =
                    std::fs::read(proc_root.join(process.pid.to_string()).join(name)).ok()?;
                Some(String::from_utf8_lossy(&bytes).into_owned())
            };
            let unit = systemd_unit(&text("cgroup").filter(|cgroups| !names_a_pod(cgroups))?);
            let stat = super::processes::parse_stat(&text("stat")?)?;
            let (resident, threads) =
                (stat.rss.saturating_mul(page), stat.num_threads.unsigned_abs());
            Some(HostProcess { pid: stat.pid, name: stat.comm, unit, resident, threads })
        });
        Self(outside.collect())
    }

    /// Names what grew most since `before`, or else the largest. Tasks are summed by command, since a
    /// fork bomb is many small processes.
    pub fn suspect(&self, before: &Self, resource: Resource) -> Option<String> {
        let (then, unit) = (
            before.totals(resource),
            if resource == Resource::Pid { Unit::Tasks } else { Unit::Bytes },
        );
        let noise = if resource == Resource::Pid { 2 } else { 128 << 10 };
        let growth = |name: &str, now: u64| {
            Some(now.saturating_sub(then.get(name).copied().unwrap_or(0))).filter(|&by| by > noise)
        };
        let (name, amount) = self
            .totals(resource)
            .into_iter()
            .max_by_key(|(name, now)| (growth(name, *now), *now))?;
        let which = if growth(&name, amount).is_some() { "fastest growing" } else { "largest" };
        Some(format!("the {which} host process is {name}, with {}", unit.show(amount)))
    }

    fn totals(&self, resource: Resource) -> HashMap<String, u64> {
        let mut totals = HashMap::new();
        for HostProcess { pid, name, unit, resident, threads } in &self.0 {
            let unit = unit.as_ref().map(|unit| format!(" in {unit}")).unwrap_or_default();
            let (name, amount) = if resource == Resource::Pid {
                (format!("{name}{unit}"), threads)
            } else {
                (format!("{name} (PID {pid}){unit}"), resident)
            };
            *totals.entry(name).or_default() += amount;
        }
        totals
    }
}

/// The innermost one, since a user's services lie inside `user@<id>.service`.
fn systemd_unit(cgroups: &str) -> Option<String> {
    let is_unit = |name: &&str| name.ends_with(".service") || name.ends_with(".scope");
    let units = cgroups.lines().filter_map(|line| {
        let names = line.split('/').enumerate();
        names.filter(|(_, name)| is_unit(name)).last()
    });
    units.max_by_key(|(depth, _)| *depth).map(|(_, name)| crate::model::one_line(name))
}

/// From inside a cgroup namespace the path may lack `kubepods`, but it keeps the pod's own folder.
fn names_a_pod(cgroups: &str) -> bool {
    let uid_length = |rest: &str| {
        rest.chars().take_while(|c| c.is_ascii_hexdigit() || matches!(c, '-' | '_')).count()
    };
    cgroups.split("pod").skip(1).any(|rest| uid_length(rest) >= 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(processes: &[(i32, &str, u64)]) -> HostProcesses {
        let process = |&(pid, name, mib): &(i32, &str, u64)| HostProcess {
            pid,
            name: name.into(),
            unit: None,
            resident: mib << 20,
            threads: 1,
        };
        HostProcesses(processes.iter().map(process).collect())
    }

    #[test]
    fn the_grower_is_named_before_the_largest() {
        let (before, after) =
            (host(&[(1, "db", 900), (2, "leak", 10)]), host(&[(1, "db", 900), (2, "leak", 20)]));
        assert_eq!(
            after.suspect(&before, Resource::Memory).unwrap(),
            "the fastest growing host process is leak (PID 2), with 20Mi"
        );
        assert_eq!(
            after.suspect(&after, Resource::Memory).unwrap(),
            "the largest host process is db (PID 1), with 900Mi"
        );
    }

    #[test]
    fn the_unit_is_named_with_the_process() {
        let proc = tempfile::TempDir::new().unwrap();
        let dir = proc.path().join("7");
        std::fs::create_dir(&dir).unwrap();
        std::fs::write(dir.join("stat"), std::fs::read("/proc/self/stat").unwrap()).unwrap();
        for (cgroups, unit) in [
            ("0::/../../system.slice/backup.service/worker\n", " in backup.service, "),
            ("4:memory:/user@1.service\n1:name=systemd:/user@1.service/a.scope\n", " in a.scope, "),
            ("0::/\n", "), with"),
        ] {
            std::fs::write(dir.join("cgroup"), cgroups).unwrap();
            let host = HostProcesses::read(proc.path());
            let named = host.suspect(&host, Resource::Memory).unwrap();
            assert!(named.contains(unit), "{named}");
        }
    }

    #[test]
    fn a_fork_bomb_is_named_by_its_command() {
        let after = host(&[(1, "db", 900), (2, "bomb", 1), (3, "bomb", 1), (4, "bomb", 1)]);
        assert_eq!(
            after.suspect(&host(&[(1, "db", 900)]), Resource::Pid).unwrap(),
            "the fastest growing host process is bomb, with 3 tasks"
        );
    }

    #[test]
    fn pods_are_told_from_the_host_in_any_cgroup_namespace() {
        assert!(names_a_pod("0::/../../pod0d1f6a52-7a3e-4f0b-9a55-3c1d2e4f5a6b/abc\n"));
        assert!(names_a_pod(
            "0::/kubepods.slice/kubepods-pod0d1f6a52_7a3e_4f0b_9a55_3c1d2e4f5a6b.slice/x.scope\n"
        ));
        assert!(!names_a_pod("0::/../../../system.slice/podman.service\n"));
    }
}
