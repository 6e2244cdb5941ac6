//! A day and more of a full node.

use super::*;

const DAY: f64 = 86_400.0;

/// Pods with names, ids and labels as a cluster gives them.
fn full_pod(random: &mut fastrand::Rng, workload: usize) -> SimPod {
    let mut hex = |digits| String::from_iter((0..digits).map(|_| random.digit(16)));
    let (name, uid, container) =
        (format!("app-{workload}-{}-{}", hex(10), hex(5)), hex(36), hex(64));
    let pod = pod(&name).replica_of(&format!("app-{workload}")).requests(300).limited_to(2000);
    pod.holds(200).edit(|it| {
        (it.pod.id.uid, it.pod.containers[0].id) = (uid.into(), container);
        let labels = ["name", "instance", "version", "component"];
        it.pod.labels.extend(
            labels.map(|key| (format!("app.kubernetes.io/{key}"), format!("{key}-{workload}"))),
        );
    })
}

/// Each pod's memory and page cache move by up to 8 MiB between any two readings. A pod is replaced
/// every 10 minutes, and the leaks are spread evenly.
fn busy_node(pods: usize, leaks: u32, seconds: f64) -> Sim {
    let mut random = fastrand::Rng::with_seed(1);
    let pods = (0..pods).map(|index| full_pod(&mut random, index / 3)).collect();
    let mut sim = Sim::new(hard_only(), 6000, pods);
    let (mut replaced, mut leaked) = (0, 0);
    sim.record();
    while sim.seconds < seconds {
        for pod in sim.pods.iter_mut().filter(|pod| pod.rate == 0.0) {
            let mut pages = || f64::from(random.u32(0..2048)) / 256.0;
            (pod.holds, pod.cache) = (200.0 + pages(), pages());
        }
        if sim.seconds > f64::from(replaced + 1) * 600.0 {
            replaced += 1;
            let index = random.usize(..sim.pods.len().min(100));
            if sim.pods[index].rate == 0.0 {
                sim.pods[index] = full_pod(&mut random, index / 3);
            }
        }
        if leaked < leaks
            && sim.seconds > seconds - DAY + (f64::from(leaked) + 0.5) * DAY / f64::from(leaks)
        {
            leaked += 1;
            sim.add(pod(&format!("leak-{leaked}")).grows(20.0));
        }
        sim.turn();
        sim.pass(if sim.available() < 1500.0 { 1.0 } else { 5.0 });
    }
    sim
}

#[test]
fn a_day_with_more_incidents_than_fit_keeps_every_victim_and_the_newest_in_full_detail() {
    let mut sim = busy_node(6, 30, 29.0 * 3600.0);
    let recording = sim.recorded();
    let hours = recording.end().duration_since(recording.start()).as_secs() / 3600;
    assert!((24..=28).contains(&hours), "{hours}");
    let replay = replay(&recording, hard_only());
    assert_eq!(
        Vec::from_iter(names(&replay.replayed).iter().map(|(name, _)| *name)),
        sim.victims()
    );
    assert!(sim.named.len() == 30 && replay.repeats_the_agent);
    let full = Timeline::of(&recording, Duration::MAX).full_detail;
    let is_in_full = |it: &Taken| full.iter().any(|(from, to)| (from..to).contains(&&it.time));
    assert!(!is_in_full(&replay.in_force[0]) && replay.in_force[20..].iter().all(is_in_full));
}

#[test]
fn the_timeline_shows_the_room_the_leak_and_the_time_without_an_agent() {
    let mut sim = leaking(hard_only(), 2300, 3.0 * 3600.0);
    sim.run_calmly(3600.0).restart_agent(false).pass(1200.0).run_calmly(9600.0);
    let timeline = Timeline::of(&sim.recorded(), Duration::from_hours(5));
    let memory = timeline.signals.iter().find(|it| it.signal == Signal::Memory).unwrap();
    let at = |seconds: u64| (seconds / timeline.step_seconds) as usize;
    let mib = |bytes: Option<u64>| bytes.map(|it| (it >> 20) as f64);
    assert!((mib(memory.available[at(1800)]).unwrap() - (2300.0 - 2300.0 / 6.0)).abs() < 8.0);
    assert_eq!((memory.available[at(4200)], mib(memory.hard[at(1800)])), (None, Some(300.0)));
    let [leak] = &memory.pods[..] else { panic!("{:?}", memory.pods) };
    assert_eq!(
        (leak.pod.name.as_str(), leak.grew_from >> 20, leak.grew_to >> 25),
        ("leak", 100, 2100 >> 5)
    );
    assert_eq!((timeline.victims.len(), leak.usage[at(14_000)], memory.host_grew), (1, None, None));
}

#[test]
fn newcomers_within_their_requests_do_not_hide_a_small_leak() {
    let mut sim = leaking(hard_only(), 9000, 9000.0);
    sim.run_calmly(60.0).pods.extend(many(6, "new", |pod| pod.requests(500).holds(400)));
    let timeline = Timeline::of(&sim.run_calmly(200.0).recorded(), Duration::MAX);
    let memory = timeline.signals.iter().find(|it| it.signal == Signal::Memory);
    assert_eq!(memory.unwrap().pods[0].pod.name, "leak");
}

/// `make bench-recording` times the command on these files.
#[test]
#[ignore = "a benchmark"]
fn recordings_benchmark() {
    let folder = std::path::PathBuf::from(std::env::var("RECORDINGS").unwrap());
    let write = |leaks: u32| {
        let mut sim = busy_node(110, leaks, 27.9 * 3600.0);
        std::fs::write(folder.join(format!("{leaks}.recording")), sim.download()).unwrap();
        let most_bytes = sim.recording.unwrap().most_bytes;
        println!("{leaks} incidents: at most {most_bytes} bytes");
        assert!(most_bytes <= 4 << 20 && sim.named.len() == leaks as usize);
    };
    std::thread::scope(|scope| drop([0, 3, 24].map(|leaks| scope.spawn(move || write(leaks)))));
}
