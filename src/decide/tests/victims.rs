//! Who is taken, and who is not.

use super::*;

/// The victims on a still node that is 50Mi past the threshold, so that 150Mi are needed.
fn taken(spec: Value, pods: Vec<SimPod>) -> Vec<String> {
    Sim::new(spec, 250, pods).run(200).victims().into_iter().map(String::from).collect()
}

/// The victims when a pod that is itself of no use as one fills the node within its request.
fn taken_when_full(spec: Value, pods: Vec<SimPod>) -> Vec<String> {
    let filler = pod("filler").priority(99).requests(9000).grows(20.0).up_to(220);
    let mut sim = Sim::new(spec, 350, and(pods, filler));
    sim.run(200).victims().into_iter().map(String::from).collect()
}

#[test]
fn the_order_is_over_request_then_priority_then_excess() {
    let within = pod("within").priority(-5).requests(900).holds(800);
    assert_eq!(taken(hard_only(), vec![within, pod("over").priority(9).holds(200)]), ["over"]);
    assert_eq!(
        taken(hard_only(), vec![pod("high").priority(9).holds(900), pod("low").holds(200)]),
        ["low"]
    );
    assert_eq!(
        taken(hard_only(), vec![pod("large").requests(800).holds(900), pod("further").holds(200)]),
        ["further"]
    );
}

#[test]
fn pods_that_are_not_needed_are_spared_most_important_first() {
    let pods = vec![
        pod("a").priority(1).holds(60),
        pod("b").priority(2).holds(60),
        pod("c").priority(3).holds(100),
    ];
    assert_eq!(taken(hard_only(), pods), ["a", "c"]);
}

#[test]
fn a_pod_within_its_request_goes_only_at_the_hard_level() {
    let pods = || vec![pod("within").requests(900).holds(900)];
    assert_eq!(taken_when_full(soft_only(), pods()), NOBODY);
    assert_eq!(taken_when_full(hard_only(), pods()), ["within"]);
}

#[test]
fn exempt_pods_are_never_taken() {
    let ours = |pod: &mut SimPod| {
        drop(pod.pod.labels.insert("app.kubernetes.io/part-of".into(), "bailiff".into()))
    };
    let exempt = vec![
        pod("static").edit(|pod| pod.pod.static_uid = Some("hash".into())),
        pod("critical").priority(2_000_000_000),
        pod("controller").edit(ours).edit(|pod| pod.pod.id.namespace = "bailiff-system".into()),
        pod("vault").edit(|pod| pod.pod.id.namespace = "vault".into()),
        pod("finished").edit(|pod| pod.pod.finished = true),
        pod("unreadable").edit(|pod| pod.unreadable = true),
    ];
    let spec = with(hard_only(), "protect", json!({"namespaces": ["vault"]}));
    let pods =
        and(exempt, pod("impostor").edit(ours).priority(9)).into_iter().map(|pod| pod.holds(900));
    let mut sim =
        Sim::new(spec, 500, and(pods.collect(), pod("warm").requests(900).grows(20.0).up_to(250)));
    assert_eq!(sim.run(200).victims(), ["impostor"]);
}

#[test]
fn a_tenants_protection_stops_only_the_soft_level() {
    let protect =
        json!({"podSelectors": [{"matchLabels": {"tier": "db"}}], "annotationKeys": ["keep"]});
    let shields: [fn(SimPod) -> SimPod; 4] = [
        SimPod::protected,
        |pod| pod.owned_by("DaemonSet"),
        |pod| pod.edit(|sim| drop(sim.pod.labels.insert("tier".into(), "db".into()))),
        |pod| pod.edit(|sim| drop(sim.pod.annotations.insert("keep".into(), String::new()))),
    ];
    let (soft, hard) =
        (with(soft_only(), "protect", protect.clone()), with(hard_only(), "protect", protect));
    for shield in shields {
        let other = || pod("other").priority(9).requests(900).holds(300);
        assert_eq!(
            taken_when_full(hard.clone(), vec![shield(pod("safe").holds(900)), other()]),
            ["other"]
        );
        assert_eq!(taken_when_full(hard.clone(), vec![shield(pod("safe").holds(900))]), ["safe"]);

        let leaking = || vec![shield(pod("safe").grows(10.0).up_to(900)), pod("other").holds(900)];
        assert_eq!(Sim::new(soft.clone(), 1000, leaking()).run(200).victims(), NOBODY);
        assert_eq!(Sim::new(hard.clone(), 1000, leaking()).run(200).victims(), ["safe"]);
    }
}

#[test]
fn whoever_fills_the_pids_the_inodes_or_the_disk_goes() {
    for (signal, threshold, method) in [
        (Signal::Pids, "300", Method::Kill),
        (Signal::NodefsInodes, "300", Method::Delete),
        (Signal::NodefsBytes, "300Mi", Method::Delete),
    ] {
        let spec = json!({"mode": "Enforce", "signals": {signal.name(): {"soft": {"enabled": false}, "hard": {"threshold": threshold}}}});
        let mut sim = Sim::of(signal, spec, 1000, vec![pod("filler"), pod("large").holds(5000)]);
        sim.run_hours(4.0).pod("filler").rate = 30.0;
        assert_eq!(sim.run(120).victims(), ["filler"], "{signal}");
        assert_eq!(sim.named[0].1.method, method);
    }
}

#[test]
fn a_leak_under_way_at_the_start_is_found() {
    for (available, rate) in [(290, 0.3), (290, 500.0), (60, 20.0)] {
        let leak = pod("leak").priority(9).holds(5000).grows(rate);
        let mut sim =
            Sim::new(hard_only(), available, and(many(10, "small", |pod| pod.holds(200)), leak));
        assert_eq!(sim.run(400).victims(), ["leak"], "from {available} at {rate}");
        assert!(sim.least_available > 30.0);
    }
}

#[test]
fn a_pod_that_grew_earlier_does_not_pay_for_a_leak_on_the_host() {
    let mut sim = Sim::new(hard_only(), 600, vec![pod("earlier").grows(10.0).up_to(100)]);
    assert_eq!(sim.run(30).host_takes(450.0, 5.0).run(200).victims(), NOBODY);
}

#[test]
fn a_victim_that_will_not_die_costs_no_bystander() {
    let stuck = pod("stuck").grows(100.0).edit(|pod| pod.unkillable = true);
    let mut sim =
        Sim::new(hard_only(), 1000, vec![stuck, pod("bystander").holds(900), pod("later")]);
    assert_eq!(sim.run(900).victims(), ["stuck"]);
    assert!(
        sim.no_victims.iter().any(|verdict| verdict.reason.contains("stuck was killed and holds"))
    );
    sim.pod("later").rate = 50.0;
    assert_eq!(sim.run(30).victims(), ["stuck", "later"]);
}

#[test]
fn restart_keeps_the_pod_and_judges_it_afresh() {
    let spec =
        memory(json!({"enabled": false}), json!({"threshold": "300Mi", "method": "Restart"}));
    let mut sim = Sim::new(spec, 1000, vec![pod("leak").grows(200.0), pod("bystander").holds(900)]);
    assert_eq!(sim.run(14).victims(), ["leak"; 3]);
    assert_eq!((sim.pods.len(), sim.killed_again), (2, 0));
    assert!(sim.least_available > 250.0);
}

#[test]
fn a_terminating_pod_is_credited_when_soft_and_a_candidate_when_hard() {
    let leaving = || pod("leaving").grows(20.0).up_to(800).edit(|pod| pod.pod.terminating = true);
    let node = |spec| Sim::new(spec, 1000, vec![leaving(), pod("other").holds(900)]);
    assert_eq!(node(soft_only()).run(600).victims(), NOBODY);
    assert_eq!(node(hard_only()).run(600).victims(), ["leaving"]);
}

#[test]
fn explain_names_who_is_next_and_why_the_others_are_not() {
    let pods = vec![
        pod("a-within").requests(500).holds(400),
        pod("b-critical").priority(2_000_000_000).holds(900),
        pod("c-next").holds(300),
        pod("d-spared").priority(5).holds(900),
    ];
    let report = Sim::new(hard_only(), 5000, pods).run(1).explain();
    assert_eq!(report.next.unwrap().verdict, "default/c-next");
    let verdicts: Vec<_> = report.pods.iter().map(|pod| (pod.next, pod.why.as_str())).collect();
    let expected = [
        (false, "blame 450Mi: it holds 900Mi (no request)"),
        (false, "within its request: it holds 400Mi (request 500Mi)"),
        (false, "exempt: system-critical priority"),
    ];
    assert_eq!((verdicts[0].0, &verdicts[1..]), (true, &expected[..]));
}

#[test]
fn a_host_file_that_fills_the_disk_costs_nobody_later_either() {
    let spec = json!({"mode": "Enforce", "signals": {"nodefs.available":
        {"soft": {"enabled": false}, "hard": {"threshold": "2Gi"}}}});
    let mut sim = Sim::of(Signal::NodefsBytes, spec, 9000, many(10, "web", |pod| pod.holds(300)));
    sim.host_takes(8000.0, 100.0).run(900);
    assert_eq!(sim.victims(), NOBODY);
}

#[test]
fn a_pod_that_settled_long_ago_does_not_pay_for_a_leak() {
    let mut sim = Sim::new(hard_only(), 2000, vec![pod("leak").holds(50)]);
    sim.host_takes(1420.0, 10.0).run(900).pods.push(pod("steady").holds(160));
    sim.run(3600).pod("leak").rate = 5.0;
    sim.run(200);
    assert_eq!(sim.victims(), ["leak"]);
}

#[test]
fn a_burst_that_stops_costs_the_batch_pod_alone_under_both_levels() {
    let spec = memory(json!({"threshold": "450Mi", "for": "30s"}), json!({"threshold": "300Mi"}));
    let burst = pod("burst").priority(1000).requests(500).holds(500).grows(3.0).up_to(900);
    let mut sim =
        Sim::new(spec, 650, vec![burst, pod("batch").requests(100).holds(2100).grace(60)]);
    sim.run(600);
    assert!(!sim.victims().contains(&"burst"));
}

#[test]
fn the_hard_level_does_not_credit_a_pod_that_was_only_evicted() {
    let spec = memory(json!({"enabled": false}), json!({"threshold": "300Mi", "method": "Evict"}));
    let pods =
        vec![pod("big").grace(600).holds(3000).grows(50.0).up_to(3720), pod("leak").holds(10)];
    let mut sim = Sim::new(spec, 1000, pods);
    sim.run(60).pod("leak").rate = 5.0;
    sim.run(200);
    assert_eq!(sim.victims(), ["big", "leak"]);
}

#[test]
fn pods_that_add_to_what_the_host_took_are_still_evicted() {
    let warm = pod("warm").requests(2000);
    let mut sim = Sim::new(hard_only(), 2000, and(many(5, "other", |pod| pod.holds(400)), warm));
    assert_eq!(sim.host_takes(1750.0, 50.0).run(900).victims(), NOBODY);
    *sim.pod("warm") = sim.pod("warm").clone().grows(10.0).up_to(200);
    assert_eq!(sim.run(60).victims(), ["other-0"]);
}

#[test]
fn a_pod_that_only_replaced_another_does_not_pay_for_the_host() {
    let mut sim = Sim::new(hard_only(), 2000, vec![pod("old").holds(200)]);
    sim.host_takes(1500.0, 50.0).run(60).pods = vec![pod("new").holds(200)];
    assert_eq!(sim.run(60).host_takes(250.0, 10.0).run(900).victims(), NOBODY);
}

#[test]
fn a_better_count_of_a_pods_files_is_not_growth() {
    let spec = json!({"mode": "Enforce", "signals": {"nodefs.available":
        {"soft": {"enabled": false}, "hard": {"threshold": "2Gi"}}}});
    let archive = pod("archive").holds(20_000).edit(|pod| pod.counted = Some(3000.0));
    let mut sim = Sim::of(Signal::NodefsBytes, spec, 9000, vec![archive]);
    sim.host_takes(5500.0, 100.0).run(100).pod("archive").counted = None;
    assert_eq!(sim.host_takes(2000.0, 100.0).run(900).victims(), NOBODY);
}

#[test]
fn a_threshold_above_the_nodes_size_is_warned_of() {
    let reasons = |threshold| {
        let spec = memory(json!({"enabled": false}), json!({"threshold": threshold}));
        let mut sim = Sim::new(spec, 9000, Vec::new());
        let now = sim.run(1).now();
        advice::warnings(sim.engine.state(), now)
            .iter()
            .map(|it| it.kind.name())
            .collect::<Vec<_>>()
    };
    assert_eq!([reasons("300Mi"), reasons("300Gi")], [vec![], vec!["ThresholdTooHigh"; 2]]);
}
