//! Tests against made-up kernel files in a temporary directory, and against this machine's own.

mod deleted;
mod disk;
mod fuzz;
mod kernel_memory;
mod kill;
mod layers;
mod limits;
mod machine;
mod platforms;
mod processes;
mod signals;
mod usage;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use tempfile::TempDir;

use super::{Roots, SampleDetail};
use crate::model::{Container, Pod, PodRef, Pods};

const MI: u64 = 1 << 20;
const GI: u64 = 1 << 30;
const UID: &str = "0a1b2c3d-1111-2222-3333-444455556666";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Version {
    V1,
    V2,
}

const VERSIONS: [Version; 2] = [Version::V1, Version::V2];

/// What a cgroup is charged for.
#[derive(Clone, Copy, Default)]
struct Charge {
    anon: u64,
    shmem: u64,
    active_file: u64,
    inactive_file: u64,
    /// The part of the page cache that is not yet on disk.
    dirty: u64,
    kernel: u64,
    kernel_cache: u64,
}

fn anon(anon: u64) -> Charge {
    Charge { anon, ..Charge::default() }
}

/// A 16Gi machine with 10Gi available and no kubepods.
struct FakeNode {
    dir: TempDir,
    roots: Roots,
    version: Version,
}

impl FakeNode {
    fn new(version: Version) -> Self {
        let dir = TempDir::new().unwrap();
        let made = |name| {
            let path = dir.path().join(name);
            fs::create_dir(&path).unwrap();
            path
        };
        let roots = Roots {
            proc: made("proc"),
            cgroup: made("cgroup"),
            nodefs: made("kubelet"),
            imagefs: made("containerd"),
            containerfs: None,
            pod_logs: made("logs"),
        };
        let node = Self { dir, roots, version };
        node.meminfo(&[("MemTotal", 16 * GI), ("MemAvailable", 10 * GI)]);
        node.proc("pressure/memory", &pressure(1.5));
        node.proc("loadavg", "0.10 0.20 0.30 2/700 4242\n");
        node.proc("sys/kernel/pid_max", "32768\n");
        node.proc("sys/kernel/threads-max", "120000\n");
        node.charge("", anon(5 * GI));
        if version == Version::V2 {
            write(&node.roots.cgroup.join("cgroup.controllers"), "cpu memory pids\n");
            fs::remove_file(node.roots.cgroup.join("memory.current")).unwrap();
        }
        node
    }

    /// With a kubepods of 8Gi that holds 1Gi.
    fn with_kubepods(version: Version) -> Self {
        let node = Self::new(version);
        node.charge("kubepods", anon(GI));
        node.limit("kubepods", 8 * GI);
        node
    }

    fn proc(&self, name: &str, text: &str) {
        write(&self.roots.proc.join(name), text);
    }

    fn meminfo(&self, sizes: &[(&str, u64)]) {
        let lines = sizes.iter().map(|(key, bytes)| format!("{key}:  {:>9} kB\n", bytes >> 10));
        self.proc("meminfo", &lines.collect::<String>());
    }

    /// The path of a cgroup's file, in the tree that its name implies.
    fn path(&self, cgroup: &str, file: &str) -> PathBuf {
        let tree = match (self.version, file.split('.').next()) {
            (Version::V2, _) => "",
            (_, Some(tree @ ("pids" | "cpuacct"))) => tree,
            _ => "memory",
        };
        self.roots.cgroup.join(tree).join(cgroup).join(file)
    }

    fn set(&self, cgroup: &str, file: &str, value: impl std::fmt::Display) {
        write(&self.path(cgroup, file), &format!("{value}\n"));
    }

    fn add_stat(&self, cgroup: &str, key: &str, value: u64) {
        let stat = fs::read_to_string(self.path(cgroup, "memory.stat")).unwrap();
        self.set(cgroup, "memory.stat", format!("{stat}{key} {value}"));
    }

    fn pick(&self, v1: &'static str, v2: &'static str) -> &'static str {
        if self.version == Version::V1 { v1 } else { v2 }
    }

    fn limit(&self, cgroup: &str, limit: impl std::fmt::Display) {
        self.set(cgroup, self.pick("memory.limit_in_bytes", "memory.max"), limit);
    }

    /// Makes the cgroup, without limits and with one task.
    fn charge(&self, cgroup: &str, charge: Charge) {
        let Charge { anon, shmem, active_file, inactive_file, dirty, kernel, kernel_cache } =
            charge;
        let file = shmem + active_file + inactive_file;
        let usage = anon + file + kernel + kernel_cache;
        let stat = match self.version {
            Version::V1 => {
                self.set(cgroup, "memory.kmem.usage_in_bytes", kernel + kernel_cache);
                format!(
                    "cache 0\nrss 0\ninactive_file 0\nactive_file 0\ntotal_cache {file}\n\
                     total_rss {anon}\ntotal_rss_huge 0\ntotal_shmem {shmem}\ntotal_dirty {dirty}\n\
                     total_inactive_file {inactive_file}\ntotal_active_file {active_file}"
                )
            }
            Version::V2 => format!(
                "anon {anon}\nfile {file}\nshmem {shmem}\nfile_dirty {dirty}\nanon_thp 0\n\
                 inactive_file {inactive_file}\nactive_file {active_file}\n\
                 slab_reclaimable {kernel_cache}\nslab_unreclaimable {kernel}"
            ),
        };
        self.set(cgroup, "memory.stat", stat);
        self.set(cgroup, self.pick("memory.usage_in_bytes", "memory.current"), usage);
        self.limit(cgroup, self.pick("9223372036854771712", "max"));
        self.set(cgroup, "pids.max", "max");
        self.set(cgroup, "pids.current", 1);
    }
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn pressure(full_avg10: f32) -> String {
    format!(
        "some avg10=99.00 avg60=9.00 avg300=9.00 total=9000000\n\
         full avg10={full_avg10:.2} avg60=0.50 avg300=0.10 total=2000000\n"
    )
}

fn pod(uid: &str) -> Pod {
    Pod {
        id: PodRef { namespace: "shop".into(), name: "web".into(), uid: uid.into() },
        ..Pod::default()
    }
}

/// The pod `UID` with containers that are named as their ids.
fn running(ids: &[&str]) -> Pod {
    let container =
        |id: &&str| Container { name: id.to_string(), id: id.to_string(), ..Container::default() };
    Pod { containers: ids.iter().map(container).collect(), ..pod(UID) }
}

fn pods(pods: impl IntoIterator<Item = Pod>) -> Pods {
    pods.into_iter().map(|pod| (pod.uid().clone(), Arc::new(pod))).collect()
}

/// A process of the test's own, which lives until its input is closed.
fn idle() -> Command {
    let mut command = Command::new("cat");
    command.stdin(Stdio::piped());
    command
}

/// Lets the child end, and tells whether SIGKILL got to it first.
fn was_killed(mut child: Child) -> bool {
    std::os::unix::process::ExitStatusExt::signal(&child.wait().unwrap()) == Some(9)
}

#[track_caller]
fn assert_mentions(problems: &[String], text: &str) {
    assert!(problems.iter().any(|line| line.contains(text)), "no {text:?} in {problems:#?}");
}
