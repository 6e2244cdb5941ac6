//! One run: a history, the leaders that come and go in it, and their calls.

use super::api::Cluster;
use super::history::{self, Event, LAST_EVENT};
use super::judge::{Fault, Tally};
use super::leader::{Call, Leader};
use super::objects::*;
use super::watches::Watches;

/// A drain that has not ended by then never will.
const LAST_SECOND: i64 = 2000;
/// A leader gives up its term after this long without the API server.
const TENURE: i64 = 10;
/// A kubelet misses this much before its Lease shows that anything is wrong.
const UNKNOWABLE: i64 = 40;
/// From the return of a node that has crashed until its pods serve again.
const RESTART: i64 = 8;

pub struct Run {
    cluster: Cluster,
    events: Vec<(i64, Event)>,
    watches: Watches,
    leader: Option<Leader>,
    /// With the time at which each reaches the API server.
    calls: Vec<(i64, Call)>,
    next_term_at: i64,
    /// When the last outage began and ends, and when it ends the term.
    outage: Option<(i64, i64, Option<i64>)>,
    revivals: [i64; NODES],
    able_since: Option<i64>,
    has_news: bool,
    /// The leader is shown no Leases, and not who has made a pod unready.
    hides_marks: bool,
    traces: bool,
}

impl Run {
    pub fn new(seed: u64, hides_marks: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self {
            events: history::events(&mut random),
            cluster: history::cluster(random),
            watches: Watches::default(),
            leader: None,
            calls: Vec::new(),
            next_term_at: 0,
            outage: None,
            revivals: [-1; NODES],
            able_since: None,
            has_news: false,
            hides_marks,
            traces: super::setting("SIMULATION_RUNS", 0) == 1,
        }
    }

    pub fn finish(mut self) -> (Tally, Option<(Fault, String)>) {
        let mut unfinished_at = LAST_EVENT;
        while self.cluster.judge.fault.is_none() && self.cluster.now < unfinished_at + 15 {
            self.second();
            if self.cluster.now >= LAST_EVENT && self.cluster.now % 5 == 0 {
                let is_calm = self.able_since.is_some() && self.calls.is_empty();
                let Some(why) =
                    self.cluster.unfinished().or((!is_calm).then(|| "calls go on".into()))
                else {
                    continue;
                };
                unfinished_at = self.cluster.now;
                if unfinished_at >= LAST_SECOND {
                    self.cluster.report(Fault::NoEnd, why);
                }
            }
        }
        let Cluster { mut judge, maintenances, workloads, .. } = self.cluster;
        let count = |reason| maintenances.iter().filter(|it| it.reason() == reason).count() as u64;
        (judge.tally.drained, judge.tally.blocked) = (count("Drained"), count("Blocked"));
        judge.tally.surges = workloads.iter().map(|it| it.generation as u64 / 2).sum();
        (judge.tally, judge.fault)
    }

    fn trace(&self, what: impl FnOnce() -> String) {
        if self.traces {
            println!("{:4} {}", self.cluster.now, what());
        }
    }

    fn second(&mut self) {
        self.cluster.tick();
        let now = self.cluster.now;
        self.recover();
        while let Some((_, event)) = self.events.pop_if(|(time, _)| *time <= now) {
            self.trace(|| format!("{event:?}"));
            self.apply(event);
        }
        // The planners also run on a timer, which is slower here than in the controller.
        self.has_news |= now % 3 == 0;
        for _ in 0..3 {
            self.serve_calls();
            self.cluster.changes.iter().for_each(|object| self.trace(|| format!("  {object:?}")));
            let Some(leader) = &mut self.leader else {
                self.cluster.changes.clear();
                break;
            };
            self.has_news |= self.watches.deliver(&mut self.cluster, leader);
            if !std::mem::take(&mut self.has_news) {
                break;
            }
            for call in leader.pass(now) {
                let delay = self.cluster.random.choice([0, 0, 0, 0, 0, 0, 1, 2]).unwrap();
                self.calls.push((now + delay, call));
            }
        }
        let needed = [Watch::Pods, Watch::Nodes, Watch::Maintenances, Watch::Budgets];
        let is_able = self.leader.is_some() && needed.iter().all(|it| self.watches.is_open(*it));
        self.able_since = self.able_since.or(Some(now)).filter(|_| is_able);
        self.cluster.judge_second(self.able_since);
    }

    fn serve_calls(&mut self) {
        let (now, cluster) = (self.cluster.now, &mut self.cluster);
        for (_, call) in self.calls.extract_if(.., |(time, _)| *time <= now) {
            let (lands, is_answered) = match cluster.random.u8(..40) {
                _ if !cluster.is_up => (false, false),
                0 => (false, false),
                1 => (true, false),
                _ => (true, true),
            };
            let result = call.serve(cluster, lands, is_answered);
            self.leader
                .iter_mut()
                .zip([result])
                .for_each(|(leader, result)| leader.finish(result, now));
            self.has_news = true;
        }
    }

    /// Ends outages, revives nodes and begins terms.
    fn recover(&mut self) {
        let now = self.cluster.now;
        if let Some((_, ends, ends_term)) = self.outage {
            if ends_term == Some(now) {
                self.end_term(now);
            }
            if ends == now {
                self.trace(|| "the API server is back".into());
                self.cluster.end_outage();
            }
        }
        for node in (0..NODES).filter(|node| self.revivals[*node] == now) {
            self.cluster.nodes[node].1.is_down = false;
            self.cluster.reconnect(node);
            for (_, truth) in self.cluster.pods.iter_mut().filter(|it| it.0.node == Some(node)) {
                truth.starts_at = truth.starts_at.max(now + RESTART);
            }
        }
        if self.leader.is_none() && self.cluster.is_up && now >= self.next_term_at {
            self.trace(|| "a term begins".into());
            let after_outage = self.outage.is_some_and(|(_, ended, _)| now < ended + 60);
            self.leader = Some(Leader::elected(now, after_outage, self.hides_marks));
            self.cluster.judge.tally.terms += 1;
            self.cluster.forget_handed_back_turns();
            for watch in Watch::ALL {
                self.watches.interrupt(watch, now + self.cluster.random.i64(0..3));
            }
        }
    }

    /// Some of the calls that are under way still land.
    fn end_term(&mut self, next_term_at: i64) {
        for (_, call) in self.calls.drain(..) {
            let lands = self.cluster.is_up && self.cluster.random.bool();
            call.serve(&mut self.cluster, lands, false);
        }
        (self.leader, self.next_term_at) = (None, next_term_at);
    }

    fn fail_watch(&mut self, watch: Watch, lists_at: i64) {
        self.watches.interrupt(watch, lists_at);
        self.leader.iter_mut().for_each(|leader| leader.watch_failed(watch, self.cluster.now));
    }

    /// What fails during a long outage can be known as soon as anyone could act on it.
    fn unknowable_until(&self) -> i64 {
        let now = self.cluster.now;
        let in_long_outage =
            self.outage.is_some_and(|(began, ends, _)| now < ends && ends - began >= 25);
        if in_long_outage { now } else { now + UNKNOWABLE }
    }

    fn apply(&mut self, event: Event) {
        let (now, unknowable_until) = (self.cluster.now, self.unknowable_until());
        let cluster = &mut self.cluster;
        let serving: Vec<_> =
            cluster.pods.iter().filter(|(_, it)| it.serving).map(|it| it.0).collect();
        let any_serving = cluster.random.choice(serving);
        match event {
            Event::CrashPod { seconds } => {
                if let Some(pod) = any_serving {
                    let truth = &mut cluster.pods[pod.index].1;
                    (truth.serving, truth.starts_at) = (false, now + seconds);
                    truth.unknowable_until = unknowable_until;
                }
            }
            Event::CrashNode { node, seconds } => {
                (cluster.nodes[node].1.is_down, self.revivals[node]) = (true, now + seconds);
                for (_, truth) in
                    cluster.pods.iter_mut().filter(|it| it.0.node == Some(node) && it.1.serving)
                {
                    (truth.serving, truth.unknowable_until) = (false, unknowable_until);
                }
            }
            Event::ChangeLeader { crashes } => self.end_term(now + if crashes { 15 } else { 1 }),
            Event::DelayWatch { watch, seconds } => self.watches.delay(watch, seconds),
            _ if !cluster.is_up => {}
            Event::Drain { node, surge } => self.file(node, surge, None),
            Event::Notice { node, seconds } => self.file(node, false, Some(now + seconds)),
            Event::HandBack => {
                if let Some(index) = cluster.maintenances.iter().position(|it| !it.deleting) {
                    cluster.update_maintenance(index, |it| it.deleting = true);
                }
            }
            Event::Suggest => {
                if let Some(pod) = any_serving {
                    let (index, status) = (cluster.suggestions.len(), Default::default());
                    let suggestion =
                        SuggestionObject { index, version: 1, created: now, pod, status };
                    cluster.changes.push(Object::Suggestion(suggestion.clone()));
                    cluster.suggestions.push(suggestion);
                }
            }
            Event::BindPod { node } => cluster.create_pod(0, Some(node)),
            Event::Outage { seconds, keeps_term } => {
                let ends_term = (!keeps_term && seconds > TENURE).then_some(now + TENURE);
                self.outage = Some((now, now + seconds, ends_term));
                cluster.is_up = false;
                cluster.judge.tally.outages += 1;
                for watch in Watch::ALL {
                    let lists_at = now + seconds + self.cluster.random.i64(0..8);
                    self.fail_watch(watch, lists_at);
                }
            }
            Event::ExpireWatch { watch, seconds } => {
                self.watches.interrupt(watch, now + seconds);
                self.leader.iter_mut().for_each(|leader| leader.watch_expired(watch, now));
            }
            Event::FailWatch { watch, seconds } => {
                self.watches.fail_until(watch, now + seconds);
                self.fail_watch(watch, now);
            }
        }
    }

    fn file(&mut self, node: usize, surge: bool, deadline: Option<i64>) {
        let all = &mut self.cluster.maintenances;
        if all.iter().any(|it| it.node == node && !it.is_gone) {
            return;
        }
        let index = all.len();
        all.push(MaintenanceObject {
            index,
            version: 0,
            node,
            created: self.cluster.now,
            deadline,
            surge,
            guarded: false,
            deleting: false,
            is_gone: false,
            status: Default::default(),
        });
        self.cluster.update_maintenance(index, |_| ());
    }
}
