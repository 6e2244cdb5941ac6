//! The plugin on made-up kernel files.

use super::*;
use crate::testing::{names, node, parse, pod};

struct MadeUpCpus {
    proc: tempfile::TempDir,
    plugin: CpuPressure,
}

impl MadeUpCpus {
    fn new() -> Self {
        Self::with(&[])
    }

    fn with(flags: &[&str]) -> Self {
        let proc = tempfile::tempdir().unwrap();
        std::fs::create_dir(proc.path().join("pressure")).unwrap();
        let plugin =
            parse(&[&["--proc-root", proc.path().to_str().unwrap()], flags].concat()).unwrap();
        Self { proc, plugin }
    }

    /// One round with pods of (name, cores used, millicores requested).
    fn round(&mut self, second: u64, waiting: f64, pods: &[(&str, f64, u64)]) -> CpuRound {
        let psi = format!("some avg10={waiting:.2} avg60=0.00 avg300=0.00 total=1\n");
        std::fs::write(self.proc.path().join("pressure/cpu"), psi).unwrap();
        self.round_of(second, pods)
    }

    /// Rounds five seconds apart, with no PSI. Returns the last.
    fn rounds(
        &mut self,
        numbers: std::ops::Range<u64>,
        load: f64,
        pods: &[(&str, f64, u64)],
    ) -> CpuRound {
        std::fs::write(self.proc.path().join("loadavg"), format!("{load} 0 0 1/2 3\n")).unwrap();
        numbers.fold(None, |_, number| Some(self.round_of(number * 5, pods))).unwrap()
    }

    /// On a machine of 14 cores.
    fn round_of(&mut self, second: u64, pods: &[(&str, f64, u64)]) -> CpuRound {
        let cores: f64 = pods.iter().map(|(_, cores, _)| cores).sum();
        let ticks = |cores: f64| (cores * (second * procfs::ticks_per_second()) as f64) as u64;
        let (busy, idle, each) = (ticks(cores), ticks(14.0 - cores), "cpu0 0 0 0 0\n".repeat(14));
        let stat = format!("cpu {busy} 0 0 {idle}\n{each}ctxt 1\nbtime 1\nprocesses 1\n");
        std::fs::write(self.proc.path().join("stat"), stat).unwrap();
        let pods = pods.iter().filter(|pod| pod.0 != "exempt").map(|&(name, cores, request)| {
            pod(name, |pod| {
                pod.usage.cpu_seconds = Some(cores * second as f64);
                pod.usage.cpu_request_millicores = request;
                pod.usage.protected = name == "protected";
            })
        });
        let node = node(second, &pods.collect::<Vec<_>>());
        let met = self.plugin.threshold(&node).unwrap();
        CpuRound { met, chosen: names(&node, self.plugin.choose(&node, "").unwrap()) }
    }
}

struct CpuRound {
    met: Option<Threshold>,
    chosen: Vec<String>,
}

impl CpuRound {
    #[track_caller]
    fn assert_only_says(&self, words: &str) {
        let Self { met, chosen } = self;
        assert!(format!("{met:?}").contains(words) && chosen.is_empty(), "{met:?} {chosen:?}");
    }
}

const PODS: [(&str, f64, u64); 3] = [("big", 8.0, 8000), ("hog", 3.0, 100), ("over", 2.0, 1000)];

#[test]
fn names_the_pod_furthest_over_and_taints_once_the_contention_has_lasted() {
    let mut machine = MadeUpCpus::new();
    let met = Threshold::hard("percent of time waiting for a CPU", 80.1, 60.0)
        .lasting(Duration::from_secs(120));
    assert_eq!(machine.round(0, 80.1, &PODS).met, Some(met.clone()));
    assert_eq!(machine.round(100, 59.0, &PODS).met, None);
    assert_eq!(machine.round(130, 80.1, &PODS).met, Some(met.clone()));
    let sustained = machine.round(250, 80.1, &PODS);
    assert_eq!(sustained.met, Some(met.taint("cpu-pressure", Effect::NoSchedule)));
    assert_eq!(sustained.chosen, ["hog"]);
}

#[test]
fn waits_for_the_average_to_forget_a_victim() {
    let mut machine = MadeUpCpus::new();
    machine.round(0, 80.0, &PODS);
    assert_eq!(machine.round(120, 80.0, &PODS).chosen, ["hog"]);
    let rest = [PODS[0], PODS[2]];
    assert!(machine.round(145, 80.0, &rest).chosen.is_empty());
    assert_eq!(machine.round(150, 80.0, &rest).chosen, ["over"]);
}

#[test]
fn names_nobody_if_the_host_or_a_protected_pod_is_the_cause() {
    for (pods, cause) in [
        ([("a", 0.4, 0), ("b", 4.0, 4000)], "no pod is 0.5 cores over"),
        (
            [("protected", 9.0, 0), ("b", 1.0, 0)],
            "9.00 cores over its request, but it is protected",
        ),
        ([("exempt", 9.0, 0), ("b", 1.0, 0)], "the host and the exempt pods use 9.00 cores"),
    ] {
        let mut machine = MadeUpCpus::new();
        machine.round(0, 80.0, &pods);
        machine.round(120, 80.0, &pods).assert_only_says(cause);
    }
}

#[test]
fn a_kernel_without_psi_is_an_error() {
    let error = MadeUpCpus::new().plugin.threshold(&node(0, &[])).unwrap_err();
    assert!(error.to_string().contains("is the kernel's PSI on?"), "{error}");
}

const BY_LOAD: [&str; 2] = ["--load-soft=1.5", "--load-hard=2"];
const LOAD: &str = "the load for each core";

#[test]
fn a_ratio_is_met_when_eight_of_ten_samples_reach_it() {
    let mut machine = MadeUpCpus::with(&BY_LOAD);
    assert_eq!(machine.rounds(0..10, 21.0, &PODS).met, None, "nine samples are too few");
    let soft = Some(tainting(Threshold::soft(LOAD, 1.5, 1.5)));
    assert_eq!(machine.rounds(10..11, 21.0, &PODS).met, soft);
    assert_eq!(machine.rounds(11..18, 42.0, &PODS).met, soft);
    let hard = machine.rounds(18..19, 42.0, &PODS);
    assert_eq!(hard.met, Some(tainting(Threshold::hard(LOAD, 3.0, 2.0))));
    assert_eq!(hard.chosen, ["hog"]);
    assert_eq!(machine.rounds(19..22, 1.0, &PODS).met, None);
}

#[test]
fn samples_from_before_a_gap_do_not_count() {
    let mut machine = MadeUpCpus::with(&BY_LOAD);
    assert!(machine.rounds(0..11, 42.0, &PODS).met.is_some());
    assert_eq!(machine.rounds(40..42, 42.0, &PODS).met, None);
}

#[test]
fn a_high_load_on_idle_cpus_costs_nobody() {
    let round = MadeUpCpus::with(&BY_LOAD).rounds(0..11, 99.0, &[("over", 7.0, 100)]);
    round.assert_only_says("the CPUs are only 50% busy");
}

#[test]
fn by_use_the_next_victim_waits_for_the_cool_down() {
    let mut machine = MadeUpCpus::with(&["--use-hard=0.7"]);
    let first = machine.rounds(0..11, 0.0, &PODS);
    let met = Threshold::hard("the share of the cores in use", 0.93, 0.7);
    assert_eq!((first.met, first.chosen), (Some(tainting(met)), vec!["hog".into()]));
    let rest = [PODS[0], PODS[2]];
    assert!(machine.rounds(11..70, 0.0, &rest).chosen.is_empty());
    assert_eq!(machine.rounds(70..71, 0.0, &rest).chosen, ["over"]);
}

#[test]
fn flags_that_would_have_no_effect_are_refused() {
    for flags in [
        &["--load-hard=2", "--percent=50"][..],
        &["--use-soft=0.5", "--for-seconds=9"],
        &["--samples=5"],
        &["--use-hard=80"],
    ] {
        assert!(parse::<CpuPressure>(flags).is_err(), "{flags:?}");
    }
}
