//! What a record shows of the node, and what its pod's owner is told.

use k8s_openapi::jiff::Timestamp;

use super::*;
use crate::api::{
    EvictionRecordSpec, MAX_PICTURE_BYTES, MAX_TEXT, Picture, PodIncidentSpec, RecordedAction,
    Resource,
};
use crate::model::Reader;

impl Sim {
    /// Stops right after the decision, which is when the agent copies the engine.
    fn until_named(&mut self) -> Arc<Order> {
        let (before, end) = (self.named.len(), self.seconds + 600.0);
        loop {
            self.turn();
            if let Some((_, order)) = self.named.get(before) {
                return Arc::clone(order);
            }
            assert!(self.seconds < end, "nobody is named");
            self.pass(self.pace().quick_sample_every.as_secs_f64().max(0.05));
        }
    }

    pub fn picture(&self, subject: Subject) -> (Picture, Baseline) {
        self.engine.copy(self.now()).picture(subject, Timestamp::UNIX_EPOCH).unwrap()
    }
}

fn elsewhere(pod: SimPod) -> SimPod {
    pod.edit(|it| it.pod.id.namespace = "secret".into())
}

fn mib(curve: &[i64]) -> Vec<i64> {
    curve.iter().map(|it| it >> 20).collect()
}

fn record(order: &Order, picture: Picture) -> EvictionRecordSpec {
    let plain = order.record(RecordedAction::Evicted, Timestamp::UNIX_EPOCH);
    EvictionRecordSpec { picture: Some(picture), ..plain }
}

fn leaking_beside_others(spec: Value) -> Sim {
    let pods = vec![
        pod("leak").holds(100).requests(100),
        elsewhere(pod("hidden-next").holds(300)),
        pod("third").holds(200),
        elsewhere(pod("hidden-critical").priority(2_000_000_000).holds(500)),
        pod("marked").protected().holds(50),
    ];
    let mut sim = Sim::new(spec, 900, pods);
    sim.run(300).takes("leak", 5000.0, 10.0);
    sim
}

#[test]
fn a_killed_pods_picture_has_its_climb_the_next_candidates_and_the_protected() {
    let mut sim = leaking_beside_others(hard_only());
    let order = sim.until_named();
    let (picture, baseline) = sim.picture(Subject::Order(&order));
    let (room, victim) = (mib(&picture.room), mib(&picture.victim.usage));
    assert_eq!((room.len(), room[0], room[29]), (30, 900, 299), "{room:?}");
    assert_eq!((victim.len(), victim[0], victim[29]), (30, 100, 700), "{victim:?}");
    // The leak took 60 s, so a third of the picture is the calm before it.
    let halfway = 29 - (30_000 / picture.step_millis) as usize;
    assert!(victim.is_sorted() && (360..440).contains(&victim[halfway]), "{victim:?}");
    let candidates = picture.candidates.iter().map(|it| (&*it.name, mib(&it.usage)[29]));
    assert_eq!(Vec::from_iter(candidates), [("hidden-next", 300), ("third", 200), ("marked", 50)]);
    assert_eq!(
        Vec::from_iter(picture.protected.iter().map(|it| (&*it.name, &*it.why))),
        [
            ("hidden-critical", "exempt: system-critical priority"),
            ("marked", "protected: it has bailiff.dev/protect; a last resort")
        ]
    );
    let level = picture.policy.levels[0];
    assert_eq!(
        (level.threshold >> 20, level.mode, level.method),
        (300, Mode::Enforce, Method::Kill)
    );

    sim.run(20).turn();
    let after = sim.engine.copy(sim.now()).after(&baseline, Timestamp::UNIX_EPOCH).unwrap();
    assert_eq!((mib(&after.room).last(), after.usage), (Some(&1000), None));
    // A stale reading is not the room after.
    sim.pass(60.0);
    assert_eq!(sim.engine.copy(sim.now()).after(&baseline, Timestamp::UNIX_EPOCH), None);
}

#[test]
fn a_dry_run_and_a_suggestion_show_the_same_pods_as_the_real_thing() {
    let pictured = |mode| {
        let mut sim = leaking_beside_others(with(soft_only(), "mode", json!(mode)));
        let order = sim.until_named();
        let picture = sim.picture(Subject::Order(&order)).0;
        (picture.victim, picture.candidates, picture.protected)
    };
    assert_eq!(pictured("Enforce").1.len(), 2);
    assert_eq!(
        [pictured("DryRun"), pictured("Suggest")],
        [pictured("Enforce"), pictured("Enforce")]
    );
}

#[test]
fn an_eviction_by_the_kubelet_is_pictured_without_an_order() {
    let mut sim = leaking_beside_others(hard_only());
    let victim = sim.run(30).pod("leak").pod.clone();
    let picture = sim.picture(Subject::Shortage(&victim, Resource::Memory)).0;
    assert!(mib(&picture.victim.usage)[29] > 300 && mib(&picture.room)[29] < 700, "{picture:?}");
    assert_eq!(picture.candidates[0].name, "hidden-next");
}

#[test]
fn a_container_near_its_limit_is_pictured_against_that_limit() {
    let mut sim = limits::node(limits::enforce(json!({})), vec![limits::server("leak")]);
    let order = sim.leaks("leak", 1.0).until_named();
    let picture = sim.picture(Subject::Order(&order)).0;
    let usage = mib(&picture.victim.usage);
    assert_eq!((picture.victim.limit, usage[0]), (Some(256 << 20), 10));
    assert_eq!(usage.last(), Some(&(order.evidence.unwrap().usage as i64 >> 20)));
    assert!(picture.policy.source.unwrap().contains("containerLimits had mode Enforce"));
}

#[test]
fn the_owner_is_told_nothing_of_another_namespace() {
    let burst = elsewhere(pod("hidden-burst").priority(1000).requests(500).holds(500));
    let mut yielding =
        Sim::new(hard_only(), 650, vec![burst, pod("batch").requests(100).holds(2100)]);
    yielding.run_hours(6.0).takes("hidden-burst", 400.0, 100.0);
    for (mut sim, why) in [
        (leaking_beside_others(hard_only()), "It grew from 100Mi to 700Mi"),
        (yielding, "it yields to a pod of higher priority"),
    ] {
        let order = sim.until_named();
        let record = record(&order, sim.picture(Subject::Order(&order)).0);
        let copy = json!(PodIncidentSpec::of(&record, order.reason_for(Reader::Owner))).to_string();
        assert!(record.reason.contains("secret/hidden-"), "{}", record.reason);
        assert!(
            copy.contains(why) && !copy.contains("secret") && !copy.contains("hidden"),
            "{copy}"
        );
        // What an earlier version stored has only the operator's reason.
        let stored = Order { owner_reason: None, ..Order::clone(&order) };
        assert!(!stored.reason_for(Reader::Owner).contains("secret"));
    }
}

#[test]
fn the_longest_names_and_most_pods_stay_within_six_kibibytes() {
    let long = |pod: SimPod| {
        pod.edit(|it| {
            it.pod.id.namespace = "n".repeat(63);
            it.pod.id.name = format!("{:x>253}", it.pod.id.name);
        })
    };
    let mut pods = many(250, "open", |pod| long(pod.holds(900_000)));
    pods.extend(many(250, "marked", |pod| long(pod.protected().holds(900_000))));
    let mut sim = Sim::new(hard_only(), 900, pods);
    let name = sim.pods[0].pod.id.name.clone();
    let order = sim.run(60).takes(&name, 5000.0, 100.0).until_named();
    let mut picture = sim.picture(Subject::Order(&order)).0;
    picture.policy.name = Some("p".repeat(253));
    picture.policy.paused_by = vec!["s".repeat(253); 3];
    let size = |value: Value| value.to_string().len();
    assert!(size(json!(picture)) > MAX_PICTURE_BYTES);

    let usual = record(&order, picture).fitted();
    assert!(size(json!(usual)) <= MAX_PICTURE_BYTES);
    // JSON needs two bytes for each of these, and a decision can add more of them.
    let workload = Some("\"".repeat(MAX_TEXT));
    let pod = crate::api::RecordedPod { workload, ..usual.pod.clone() };
    let worst = EvictionRecordSpec { reason: "\"".repeat(MAX_TEXT), pod, ..usual }.fitted();
    let picture = worst.picture.unwrap();
    assert!(size(json!(picture)) <= MAX_PICTURE_BYTES / 2);
    assert_eq!((picture.candidates.len(), picture.protected.len()), (1, 1));
    let judged = order.evidence.unwrap().observed as i64;
    assert_eq!((picture.more_protected, picture.room.last()), (249, Some(&judged)));
}

#[test]
fn a_new_pods_curve_begins_with_nothing_when_it_arrives() {
    let mut sim = Sim::new(hard_only(), 1500, vec![pod("old").holds(100)]);
    let order = sim.run(300).add(pod("new").holds(600).grows(10.0)).until_named();
    let usage = mib(&sim.picture(Subject::Order(&order)).0.victim.usage);
    assert!(usage[0] == 0 && usage[1] >= 600 && usage.len() < 25, "{usage:?}");
}
