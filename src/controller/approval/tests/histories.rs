//! Random histories with slow calls, lost answers, a lagging watch and crashes.

use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const PODS: usize = 18;
const PER_MINUTE: usize = 5;

#[derive(Clone, Debug)]
enum Event {
    Suggest(usize),
    Withdraw(usize),
    Decide(usize, Decision),
    Plan,
    /// One of the calls under way reaches the API server, and its answer may be lost.
    Serve {
        call: usize,
        answered: bool,
    },
    Deliver,
    Replace(usize),
    Wait(u64),
    Crash,
}

fn event() -> impl Strategy<Value = Event> {
    let decision = prop_oneof![Just(Decision::Approved), Just(Decision::Denied)];
    prop_oneof![
        6 => (0..PODS).prop_map(Event::Suggest),
        1 => (0..PODS).prop_map(Event::Withdraw),
        2 => (0..PODS, decision).prop_map(|(pod, decision)| Event::Decide(pod, decision)),
        12 => Just(Event::Plan),
        24 => (0..PODS, prop::bool::weighted(0.9)).prop_map(|(call, answered)| Event::Serve { call, answered }),
        12 => Just(Event::Deliver),
        8 => (0..PODS).prop_map(Event::Replace),
        2 => (0..20u64).prop_map(Event::Wait),
        1 => Just(Event::Crash),
    ]
}

fn numbered(index: usize) -> Pod {
    let mut pod = pod(&format!("w{}-{index}", index % 4), &format!("n{}", index % 5));
    pod.id.namespace = format!("ns{}", index % 2);
    pod
}

struct History {
    cluster: Cluster,
    calls: Vec<ApprovalCall>,
    watch: VecDeque<Suggestion>,
    times: Vec<Timestamp>,
}

impl History {
    fn apply(&mut self, event: Event) {
        let cluster = &mut self.cluster;
        let name = |index| numbered(index).id.name;
        let pending = |index| {
            let suggestion = cluster.stored.get(&name(index));
            suggestion.is_some_and(|suggestion| {
                suggestion.phase() == Phase::Pending && suggestion.status.decision.is_none()
            })
        };
        match event {
            Event::Suggest(index) if !cluster.stored.contains_key(&name(index)) => {
                let urgency = if index % 3 == 0 { "Hard" } else { "Soft" };
                cluster.file(&name(index), &numbered(index), json!({"urgency": urgency}));
            }
            Event::Withdraw(index) if cluster.stored.contains_key(&name(index)) => {
                self.watch.push_back(cluster.edit(&name(index), |spec, _| spec.withdrawn = true));
            }
            Event::Decide(index, decision) if pending(index) => {
                self.watch.push_back(
                    cluster.edit(&name(index), |_, status| status.decision = Some(decision)),
                );
            }
            Event::Plan => self.calls.extend(cluster.plan()),
            Event::Serve { call, answered } if !self.calls.is_empty() => {
                let step = self.calls.remove(call % self.calls.len());
                self.serve(step, answered);
            }
            Event::Deliver => self
                .watch
                .pop_front()
                .into_iter()
                .for_each(|suggestion| cluster.store.observe(suggestion)),
            Event::Replace(index)
                if cluster.pods.get(&name(index)).is_some_and(|pod| pod.terminating) =>
            {
                cluster.replace(&name(index));
            }
            Event::Wait(seconds) => cluster.now += Duration::from_secs(seconds),
            Event::Crash => {
                self.calls.clear();
                self.watch.clear();
                cluster.fail_over();
            }
            _ => {}
        }
    }

    fn serve(&mut self, mut step: ApprovalCall, answered: bool) {
        if let ApprovalCall::Write(change) = &mut step
            && !answered
        {
            change.removal = None;
        }
        let (uid, report) = self.cluster.serve(step);
        if let ApprovalResult::Written(suggestion) | ApprovalResult::Tried(suggestion, _) = &report
        {
            self.watch.push_back(suggestion.clone());
        }
        if let ApprovalResult::Tried(suggestion, EvictionResult::Accepted) = &report {
            assert!(!suggestion.spec.as_ref().unwrap().withdrawn);
            assert_eq!(suggestion.status.decision, Some(Decision::Approved));
            self.times.push(self.cluster.now);
            self.check_budgets();
        }
        self.cluster.store.report(
            &uid,
            if answered { report } else { ApprovalResult::Failed },
            self.cluster.now,
        );
    }

    /// Judged by the pods alone, not by what the controller has recorded.
    fn check_budgets(&self) {
        let down: Vec<_> = self.cluster.pods.values().filter(|pod| pod.terminating).collect();
        let most = |key: fn(&Pod) -> String| {
            down.iter()
                .map(|one| down.iter().filter(|other| key(one) == key(other)).count())
                .max()
                .unwrap()
        };
        assert!(down.len() <= 4);
        assert!(most(|pod| pod.id.namespace.clone()) <= 3);
        assert!(most(|pod| pod.workload().unwrap().name) <= 2);
        assert!(most(|pod| pod.node_name.clone()) <= 1);
        let minute_ago = self.cluster.now - Duration::from_secs(60);
        assert!(self.times.iter().filter(|time| **time >= minute_ago).count() <= PER_MINUTE);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn budgets_hold_and_everything_ends(events in prop::collection::vec(event(), 600)) {
        let limits = json!({
            "maxInFlight": {"cluster": 4, "perNamespace": 3, "perWorkload": 2},
            "maxPerMinute": PER_MINUTE,
            "replacementTimeout": "100h",
        });
        let mut cluster = Cluster::new(merged(approve_all(), limits));
        (0..PODS).for_each(|index| cluster.put(numbered(index)));
        let mut history = History { cluster, calls: Vec::new(), watch: VecDeque::new(), times: Vec::new() };
        events.into_iter().for_each(|event| history.apply(event));

        for _ in 0..1000 {
            if history.cluster.store.active.is_empty() {
                break;
            }
            history.apply(Event::Plan);
            while !history.calls.is_empty() || !history.watch.is_empty() {
                history.apply(Event::Serve { call: 0, answered: true });
                history.apply(Event::Deliver);
            }
            (0..PODS).for_each(|index| history.apply(Event::Replace(index)));
            history.apply(Event::Wait(1));
        }
        let cluster = &history.cluster;
        for (name, suggestion) in &cluster.stored {
            prop_assert!(suggestion.phase().is_final() && suggestion.status.in_flight.is_none(), "{suggestion:?}");
            let evictions = cluster.removals.iter().filter(|removal| removal.pod.id.name == *name).count();
            prop_assert_eq!(evictions, usize::from(suggestion.phase() == Phase::Evicted));
        }
    }
}
