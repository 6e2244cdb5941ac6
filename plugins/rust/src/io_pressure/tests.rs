//! The plugin on made-up kernel files.

use std::fs;
use std::path::PathBuf;

use super::*;
use crate::MIB;
use crate::testing::{names, node, parse, pod};

/// A cgroup that does the same in every second.
#[derive(Clone, Default)]
struct MadeUpCgroup {
    /// A path is a part of the host. `exempt` is not offered, and `protected` is protected.
    name: &'static str,
    /// For each disk's minor number: MiB and operations.
    moves: Vec<(u32, u64, u64)>,
    stall_percent: u64,
    /// Its stalls so far, in place of a steady share.
    stalled_seconds: Option<u64>,
    /// The second from which it moves nothing.
    ended_at: Option<u64>,
    /// Further files, in which `{}` stands for a counter that grows by this much.
    files: Vec<(&'static str, &'static str, u64)>,
}

fn user(name: &'static str, mib: u64, operations: u64, stall_percent: u64) -> MadeUpCgroup {
    MadeUpCgroup { name, moves: vec![(0, mib, operations)], stall_percent, ..Default::default() }
}

impl MadeUpCgroup {
    fn with(mut self, file: &'static str, text: &'static str, step: u64) -> Self {
        self.files.push((file, text, step));
        self
    }

    fn also_on(mut self, minor: u32, mib: u64, operations: u64) -> Self {
        self.moves.push((minor, mib, operations));
        self
    }

    fn only_on(mut self, minors: &[u32]) -> Self {
        let (_, mib, operations) = self.moves[0];
        self.moves = minors.iter().map(|&minor| (minor, mib, operations)).collect();
        self
    }

    fn uid(&self) -> String {
        let hex: String = self.name.bytes().map(|byte| format!("{byte:02x}")).collect();
        format!("00000000-{hex:0>27}")
    }

    fn path(&self) -> String {
        let slice = format!("kubepods-burstable-pod{}.slice", self.uid().replace('-', "_"));
        match self.name.contains('/') {
            true => self.name.into(),
            false => format!("kubepods.slice/kubepods-burstable.slice/{slice}"),
        }
    }
}

/// It stalls less than `web`, which it starves.
fn hog(name: &'static str) -> MadeUpCgroup {
    user(name, 100, 400, 50)
}

fn web() -> MadeUpCgroup {
    user("web", 1, 20, 90)
}

struct MadeUpDisks {
    root: tempfile::TempDir,
    plugin: IoPressure,
    second: u64,
    /// By minor number.
    latency_millis: [u64; 3],
    /// MiB a second on the first disk that no cgroup is charged for.
    uncharged_mib: u64,
    /// Their cgroups are gone, and the disks still count what they moved.
    departed: Vec<MadeUpCgroup>,
}

impl MadeUpDisks {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let flags = ["cgroup", "proc", "sys"]
            .map(|name| format!("--{name}-root={}", root.path().join(name).display()));
        let plugin = parse(&flags.each_ref().map(String::as_str)).unwrap();
        let (latency_millis, departed) = ([50; 3], Vec::new());
        let made = Self { root, plugin, second: 0, latency_millis, uncharged_mib: 0, departed };
        made.write("cgroup/cgroup.controllers", "io memory");
        made.write("proc/pressure/io", "");
        for minor in 0..3 {
            made.write(&format!("sys/dev/block/8:{minor}/dev"), &format!("8:{minor}\n"));
        }
        made
    }

    fn path(&self, file: &str) -> PathBuf {
        self.root.path().join(file)
    }

    fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    /// Builds the disk `upper` on a partition of the first disk.
    fn stack(&self, upper: u32) {
        self.write("sys/dev/block/8:0/part/partition", "1");
        let slaves = self.path(&format!("sys/dev/block/8:{upper}/slaves"));
        fs::create_dir(&slaves).unwrap();
        std::os::unix::fs::symlink("../../8:0/part", slaves.join("part")).unwrap();
    }

    fn write_counters(&self, cgroups: &[MadeUpCgroup]) {
        let seconds = self.second;
        self.write("proc/uptime", &format!("{seconds}.00 0.00\n"));
        let disk = |minor: u32| {
            let so_far = |it: &MadeUpCgroup| {
                let seconds = it.ended_at.unwrap_or(seconds);
                let moves = it.moves.iter().filter(|it| it.0 == minor);
                Vec::from_iter(moves.map(|it| (it.1 * seconds, it.2 * seconds)))
            };
            let moves = cgroups.iter().chain(&self.departed).flat_map(so_far);
            let uncharged = if minor == 0 { self.uncharged_mib * seconds } else { 0 };
            let (mib, requests) =
                moves.fold((uncharged, uncharged), |sum, it| (sum.0 + it.0, sum.1 + it.1));
            let sectors = mib * 2048;
            let millis = requests * self.latency_millis[minor as usize];
            format!("8 {minor} disk{minor} {requests} 0 {sectors} {millis} 0 0 0 0 0 0 0\n")
        };
        self.write("proc/diskstats", &(0..3).map(disk).collect::<String>());
        for cgroup in cgroups {
            let (path, seconds) = (cgroup.path(), cgroup.ended_at.unwrap_or(seconds));
            for (end, _) in path.match_indices('/') {
                self.write(&format!("cgroup/{}/cgroup.subtree_control", &path[..end]), "cpu io\n");
            }
            let write = |file, text: &str| self.write(&format!("cgroup/{path}/{file}"), text);
            let line = |&(minor, mib, operations): &(u32, u64, u64)| {
                let (bytes, operations) = (mib * MIB * seconds, operations * seconds);
                format!("7:9 8:{minor} rbytes={bytes} wbytes=0 rios={operations} wios=0 dios=0\n")
            };
            write("io.stat", &cgroup.moves.iter().map(line).collect::<String>());
            let steady = cgroup.stall_percent * 10_000 * seconds;
            let stall = cgroup.stalled_seconds.map_or(steady, |it| it * 1_000_000);
            write("io.pressure", &PSI.replace("{}", &stall.to_string()));
            for (file, text, step) in &cgroup.files {
                write(file, &text.replace("{}", &(step * seconds).to_string()));
            }
        }
    }

    /// Rounds ten seconds apart. Returns the last one's threshold and victim.
    fn run(&mut self, seconds: u64, cgroups: &[MadeUpCgroup]) -> (Option<Threshold>, Vec<String>) {
        let offered = cgroups.iter().filter(|it| !it.name.contains('/') && it.name != "exempt");
        let pods = offered.map(|it| {
            pod(it.name, |pod| {
                (pod.metadata.namespace, pod.metadata.uid) = ("shop".into(), it.uid());
                pod.usage.protected = it.name == "protected";
            })
        });
        let node = node(0, &pods.collect::<Vec<_>>());
        let mut met = None;
        for _ in 0..seconds / 10 {
            self.second += 10;
            self.write_counters(cgroups);
            met = self.plugin.threshold(&node).unwrap();
        }
        (met, names(&node, self.plugin.choose(&node, "").unwrap()))
    }

    #[track_caller]
    fn assert_blames(mut self, name: &str, cgroups: &[MadeUpCgroup]) {
        assert_eq!(self.run(140, cgroups).1, [name]);
    }

    #[track_caller]
    fn assert_calm(mut self, cgroups: &[MadeUpCgroup]) {
        assert_eq!(self.run(140, cgroups), (None, Vec::new()));
    }

    #[track_caller]
    fn assert_only_says(mut self, words: &str, cgroups: &[MadeUpCgroup]) {
        let (met, chosen) = self.run(140, cgroups);
        assert!(format!("{met:?}").contains(words) && chosen.is_empty(), "{met:?} {chosen:?}");
    }
}

const PSI: &str = "some avg10=0.00 avg60=0.00 avg300=0.00 total={}\n";
/// In each second, more than the hog reads.
const REFAULTS: (&str, u64) = ("anon 1\nworkingset_refault_file {}\n", 30_000);

#[test]
fn the_pod_that_moves_the_most_goes_once_it_has_done_so_for_long_enough() {
    let (mut disks, cgroups) = (MadeUpDisks::new(), [hog("hog"), web()]);
    let met = Threshold::hard("percent of time that others wait for the disk disk0", 90.0, 30.0)
        .lasting(Duration::from_secs(120));
    assert_eq!(disks.run(130, &cgroups), (Some(met.clone()), Vec::new()));
    assert_eq!(disks.run(10, &cgroups), (Some(met), vec!["hog".into()]));
    assert_eq!(
        disks.plugin.verdict.unwrap().reason,
        "moves 100.0Mi in 400 operations a second, 99% of the disk's traffic"
    );
}

#[test]
fn the_next_pod_does_not_inherit_the_time_of_one_that_has_gone() {
    let mut disks = MadeUpDisks::new();
    let (first, second) = (user("first", 500, 400, 50), hog("second"));
    assert_eq!(disks.run(140, &[first.clone(), second.clone(), web()]).1, ["first"]);
    fs::remove_dir_all(disks.path(&format!("cgroup/{}", first.path()))).unwrap();
    assert!(disks.run(130, &[second.clone(), web()]).1.is_empty());
    assert_eq!(disks.run(10, &[second, web()]).1, ["second"]);
}

#[test]
fn the_traffic_of_a_cgroup_that_has_gone_is_not_taken_for_the_kernels() {
    for name in ["hog", "protected", "exempt", "system.slice/earlier.service"] {
        let mut disks = MadeUpDisks::new();
        let gone = user(name, 900, 400, 50);
        let others = [hog("system.slice/backup.service"), web()];
        disks.run(140, &[gone.clone(), others[0].clone(), web()]);
        fs::remove_dir_all(disks.path(&format!("cgroup/{}", gone.path()))).unwrap();
        disks.departed.push(MadeUpCgroup { ended_at: Some(disks.second), ..gone });
        for _ in 0..14 {
            disks.run(10, &others);
            let reason = disks.plugin.verdict.as_ref().map(|it| &it.reason);
            assert!(reason.is_none_or(|it| it.contains("backup.service")), "{name}: {reason:?}");
        }
        disks.assert_only_says("backup.service moves", &others);
    }
}

/// As beside a pod that writes through the page cache: `web` waits for 8 s of every 20.
#[test]
fn a_wait_that_comes_in_bursts_adds_up() {
    let mut disks = MadeUpDisks::new();
    let round = |round: u64| {
        let web = MadeUpCgroup { stalled_seconds: Some(round / 2 * 8), ..web() };
        disks.run(10, &[hog("hog"), web]).1
    };
    assert_eq!(Vec::from_iter((1..=18).map(round))[17], ["hog"]);
}

#[test]
fn a_flood_that_has_just_ended_costs_no_pod() {
    let mut disks = MadeUpDisks::new();
    assert!(disks.run(130, &[hog("hog"), web()]).1.is_empty());
    let (met, chosen) = disks.run(10, &[MadeUpCgroup { ended_at: Some(130), ..hog("hog") }, web()]);
    assert!(met.is_some() && chosen.is_empty(), "{met:?} {chosen:?}");
}

#[test]
fn many_small_operations_outweigh_a_few_large_ones() {
    let cgroups = [user("small", 12, 3000, 50), user("large", 30, 30, 50), web()];
    MadeUpDisks::new().assert_blames("small", &cgroups);
}

#[test]
fn a_system_service_that_waits_counts_and_a_login_session_does_not() {
    let waiter = |name| MadeUpCgroup { name, ..web() };
    MadeUpDisks::new().assert_blames("hog", &[hog("hog"), waiter("system.slice/kubelet.service")]);
    MadeUpDisks::new().assert_calm(&[hog("hog"), waiter("user.slice/session-1.scope")]);
}

#[test]
fn a_pod_that_only_stalls_itself_costs_nothing() {
    MadeUpDisks::new().assert_calm(&[hog("hog"), user("idle", 1, 20, 5)]);
    MadeUpDisks::new().assert_calm(&[hog("one"), user("equal", 70, 300, 90)]);
    let limited = |file, text| [hog("hog"), web().with(file, text, 0)];
    for file in ["io.max", "container/io.max"] {
        MadeUpDisks::new().assert_calm(&limited(file, "8:0 rbps=max wbps=max riops=20 wiops=max"));
    }
    MadeUpDisks::new().assert_blames("hog", &limited("io.max", "8:0 rbps=max riops=500"));
}

#[test]
fn a_disk_that_answers_quickly_is_not_congested() {
    let disks = MadeUpDisks { latency_millis: [1; 3], ..MadeUpDisks::new() };
    disks.assert_calm(&[user("stream", 900, 2000, 50), user("reader", 4, 900, 90)]);
}

#[test]
fn a_stall_on_one_disk_does_not_cost_the_user_of_another() {
    MadeUpDisks::new().assert_calm(&[hog("hog").only_on(&[1]), web()]);
    MadeUpDisks::new().assert_calm(&[hog("hog"), web().also_on(1, 1, 30)]);
    // It waits for something else, such as NFS: one operation a second explains 5%.
    MadeUpDisks::new().assert_calm(&[hog("hog"), user("web", 0, 1, 90)]);
    let elsewhere = user("elsewhere", 900, 900, 99).only_on(&[1]);
    MadeUpDisks::new().assert_blames("hog", &[hog("hog"), web(), elsewhere]);
}

#[test]
fn volumes_on_one_disk_are_judged_on_that_disk() {
    let stacked = || {
        let disks = MadeUpDisks { latency_millis: [50, 60, 60], ..MadeUpDisks::new() };
        disks.stack(1);
        disks.stack(2);
        disks
    };
    let neighbour = user("neighbour", 20, 80, 10).only_on(&[0, 2]);
    let cgroups = [hog("hog").only_on(&[0, 1]), neighbour, web().only_on(&[0, 2])];
    stacked().assert_blames("hog", &cgroups);
    // As with multipath, where no cgroup is charged on the paths.
    stacked().assert_blames("hog", &[hog("hog").only_on(&[1]), web().only_on(&[1])]);
}

#[test]
fn a_loop_device_is_judged_on_the_disk_that_holds_its_file() {
    let disks = MadeUpDisks { latency_millis: [50, 60, 60], ..MadeUpDisks::new() };
    disks.write("sys/dev/block/8:1/loop/backing_file", "/image");
    let neighbour = user("neighbour", 20, 80, 10).only_on(&[0, 1]);
    disks.assert_blames("hog", &[hog("hog"), neighbour, web().only_on(&[0, 1])]);
}

#[test]
fn thrashing_is_left_to_the_memory_signals_unless_it_is_at_the_pods_own_limit() {
    let by_refaults = |it: MadeUpCgroup| it.with("memory.stat", REFAULTS.0, REFAULTS.1);
    let by_stall = |it: MadeUpCgroup| it.with("memory.pressure", PSI, 200_000);
    let by_swap = |it: MadeUpCgroup| it.with("memory.swap.current", "{}\n", 90 * MIB);
    for thrashing in [by_refaults, by_stall, by_swap] {
        MadeUpDisks::new().assert_calm(&[hog("hog"), thrashing(web())]);
        MadeUpDisks::new().assert_only_says("short of memory", &[thrashing(hog("hog")), web()]);
        let confined = thrashing(hog("hog")).with("memory.events", "low 0\nmax {}\n", 9);
        MadeUpDisks::new().assert_blames("hog", &[confined, web()]);
    }
}

#[test]
fn nobody_goes_in_place_of_a_cause_that_cannot_be_evicted() {
    let beside = |name| [hog(name), user("second", 60, 100, 10), web()];
    for (name, words) in [
        ("system.slice/backup.service", "system.slice/backup.service moves 100.0Mi"),
        ("protected", "but it is protected; the pod shop/web waits"),
        ("exempt", "the exempt pod with the UID 00000000-"),
    ] {
        MadeUpDisks::new().assert_only_says(words, &beside(name));
    }
    let disks = MadeUpDisks { uncharged_mib: 200, ..MadeUpDisks::new() };
    disks.assert_only_says("the kernel, or a process", &[hog("hog"), web()]);
    let services = ["system.slice/a.service", "system.slice/b.service"];
    let [a, b] = services.map(|name| user(name, 60, 300, 0));
    MadeUpDisks::new().assert_only_says("b.service moves", &[a, b, hog("hog"), web()]);
    MadeUpDisks::new().assert_only_says("--min-share", &[hog("a"), hog("b"), hog("c"), web()]);
}

#[test]
fn a_node_that_cannot_give_the_figures_says_why() {
    for (missing, words) in [
        ("cgroup/cgroup.controllers", "is not cgroup v2"),
        ("proc/pressure/io", "is the kernel's PSI on?"),
        ("proc/diskstats", "diskstats"),
        ("cgroup/kubepods.slice/cgroup.subtree_control", "is the io controller on?"),
    ] {
        let mut disks = MadeUpDisks::new();
        assert_eq!(disks.run(140, &[hog("hog"), web()]).1, ["hog"]);
        fs::remove_file(disks.path(missing)).unwrap();
        let node = node(0, &[pod("hog", |pod| pod.metadata.uid = hog("hog").uid())]);
        let error = disks.plugin.threshold(&node).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
        assert_eq!(disks.plugin.choose(&node, "").unwrap(), None);
    }
}
