//! The loop that samples, decides and kills. It waits for its timer, its inbox and, briefly, a victim.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use tokio::sync::{oneshot, watch};

use super::sight::Sight;
use super::{Ground, Message, NotReady, Notice, Outlets, Recount};
use crate::agent::disks::Walker;
use crate::agent::journal::Journal;
use crate::agent::plugins::Surveyed;
use crate::agent::{Options, marker};
use crate::api::{Method, Mode};
use crate::decide::{self, Decision, Feed, Inputs, Measured, Pace, State, Warning};
use crate::model::{Moment, Order, PluginTaint, Pressure, QuickSample, Report};
use crate::node::{KillError, KillScope, ProcessGroups, Reaper, Sampler};

/// A flood of messages must not keep the thread from sampling.
const MESSAGES_PER_TURN: usize = 256;
/// The ages from which the pods are read, and their folders walked, because a person is looking.
const RECOUNT_AFTER: Duration = Duration::from_secs(2);
const REWALK_AFTER: Duration = Duration::from_secs(60);
/// For the victim to exit, before its sandbox is killed and the kill is told of. Both set the runtime,
/// the kubelet and this agent to work, on the cores that free the memory.
const HEAD_START: Duration = Duration::from_millis(50);

enum Tenants {
    Pods { journal: Journal, listed: bool },
    ProcessGroups(ProcessGroups),
}

pub struct Worker {
    node_name: String,
    sampler: Sampler,
    walker: Walker,
    reaper: Reaper,
    tenants: Tenants,
    outlets: Outlets,
    state: State,
    inputs: Inputs,
    /// `None` until the rules have arrived: nothing is decided before the pauses are known.
    paused_by: Option<Vec<String>>,
    policy_warning: Option<String>,
    allocatable: Option<u64>,
    filesystem_problems: Vec<String>,
    walk_problems: Vec<String>,
    sight: Sight,
    askers: Vec<oneshot::Sender<Result<Report, NotReady>>>,
    surveyor: Option<(Duration, oneshot::Sender<Surveyed>)>,
    recount: Option<Recount>,
    told: Told,
}

/// What has been announced and still holds, so that it is announced once.
#[derive(Default)]
struct Told {
    pressure: Vec<Pressure>,
    plugin_taints: Vec<PluginTaint>,
    warnings: Vec<Warning>,
    problems: BTreeSet<String>,
}

impl Worker {
    pub(super) fn new(
        options: &Options,
        ground: Ground,
        walker: Walker,
        reaper: Reaper,
        outlets: Outlets,
    ) -> Self {
        Self {
            node_name: options.node_name.clone(),
            sampler: match ground {
                Ground::Node(_) => Sampler::new(&options.roots),
                Ground::Standalone => Sampler::without_kubelet(&options.roots),
            },
            walker,
            reaper,
            tenants: match ground {
                Ground::Node(journal) => Tenants::Pods { journal, listed: false },
                Ground::Standalone => Tenants::ProcessGroups(ProcessGroups::new(&options.roots)),
            },
            outlets,
            state: State::default(),
            inputs: Inputs { own_namespace: options.namespace.clone(), ..Inputs::default() },
            paused_by: None,
            policy_warning: None,
            allocatable: None,
            filesystem_problems: Vec::new(),
            walk_problems: Vec::new(),
            sight: Sight::default(),
            askers: Vec::new(),
            surveyor: None,
            recount: None,
            told: Told::default(),
        }
    }

    pub fn run(mut self, inbox: &Receiver<Message>) {
        loop {
            let before = self.sampler.quick_sample();
            self.turn();
            let first = match self.rest(inbox, &before) {
                Ok(message) => message,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            for message in std::iter::once(first).chain(inbox.try_iter().take(MESSAGES_PER_TURN)) {
                if self.receive(message).is_break() {
                    return;
                }
            }
        }
    }

    /// Waits for a message. It times out once the node has moved, or a decision is due anyway.
    fn rest(
        &mut self,
        inbox: &Receiver<Message>,
        then: &QuickSample,
    ) -> Result<Message, RecvTimeoutError> {
        let since = Moment::now();
        let pace = Pace::of(&self.state, &self.inputs, since);
        loop {
            self.outlets.heartbeat.beat();
            match inbox.recv_timeout(pace.glance_every) {
                Err(RecvTimeoutError::Timeout)
                    if since.elapsed() < pace.decide_within
                        && pace.is_still(then, &self.sampler.quick_sample()) => {}
                other => return other,
            }
        }
    }

    fn receive(&mut self, message: Message) -> std::ops::ControlFlow<()> {
        match message {
            Message::Pods(pods) => {
                self.inputs.pods = pods;
                if let Tenants::Pods { journal, listed: listed @ false } = &mut self.tenants {
                    *listed = true;
                    for order in journal.owed(&self.inputs.pods) {
                        self.state.restore(order, &self.inputs, Moment::now());
                    }
                }
            }
            Message::Rules(rules) => {
                (self.inputs.policy, self.inputs.policy_is_new) =
                    (rules.policy, rules.policy_is_new);
                self.inputs.paused = !rules.paused_by.is_empty()
                    || matches!(self.tenants, Tenants::ProcessGroups(_));
                (self.paused_by, self.policy_warning) = (Some(rules.paused_by), rules.refused);
            }
            Message::InheritedPressure(levels) => self.state.inherit_pressure(levels),
            Message::Allocatable(bytes) => self.allocatable = bytes,
            Message::Filesystems(sample, problems) => {
                (self.inputs.disks.sample, self.filesystem_problems) = (Some(sample), problems);
            }
            Message::DiskSnapshot(census, problems, unseen_folder) => {
                self.walker.finished();
                self.sight.misses_folder = unseen_folder;
                (self.inputs.disks.census, self.walk_problems) = (Some(Arc::new(census)), problems);
            }
            Message::Outcome(order_id, outcome) => {
                self.state.hear(order_id, outcome, Moment::now())
            }
            Message::Proposals(proposals) => self.inputs.proposals = proposals,
            Message::Survey(walk_every, reply) => self.surveyor = Some((walk_every, reply)),
            Message::Suggested(open) => {
                for spec in open {
                    self.state.restore_suggestion(spec, &self.inputs, Moment::now());
                }
            }
            Message::Explain(asker) => self.askers.push(asker),
            Message::Recount(what) => self.recount = self.recount.max(Some(what)),
            Message::Stop => {
                self.outlets.orders.send_modify(|all| all.retain(|it| it.method == Method::Kill));
                return std::ops::ControlFlow::Break(());
            }
        }
        std::ops::ControlFlow::Continue(())
    }

    fn readiness(&self) -> Result<(), NotReady> {
        match self.tenants {
            _ if self.paused_by.is_none() => Err(NotReady::NoRules),
            Tenants::Pods { listed: false, .. } => Err(NotReady::NoPods),
            _ => Ok(()),
        }
    }

    fn sees_all(&self) -> Result<(), NotReady> {
        self.sight.check(&self.inputs, matches!(self.tenants, Tenants::Pods { .. }))
    }

    fn turn(&mut self) {
        let started = Moment::now();
        if self.inputs.cgroups.sample.insert(self.sampler.sample()).is_out_of_memory() {
            self.outlets.exhausted.send_replace(Some(started));
        }
        if self.readiness().is_ok() {
            let counted = self.count_pods();
            let decision = decide::decide(&mut self.state, &self.inputs, Moment::now());
            self.kill(&decision);
            self.outlets.metrics.decided_in(started.elapsed());
            self.publish(decision);
            if counted {
                self.advise();
            }
        }
        let fitness = self.readiness().and_then(|()| self.sees_all());
        replace_if_changed(&self.outlets.fitness, fitness, PartialEq::eq);
        if let Some((_, reply)) = self.surveyor.take()
            && let Some(survey) = decide::survey(&self.state, &self.inputs, Moment::now())
        {
            let _ = reply.send((survey, self.sampler.cgroup_dirs(&self.inputs.pods)));
        }
        if !self.askers.is_empty() {
            let report = self.readiness().map(|()| self.report());
            for asker in self.askers.drain(..) {
                let _ = asker.send(report.clone());
            }
        }
    }

    /// Takes or asks for each census that is due, and tells whether it took one.
    fn count_pods(&mut self) -> bool {
        let recount = self.recount.take();
        let due = |feed| decide::census_due(&self.state, &self.inputs, feed, Moment::now());
        let age = |of: &Measured| of.census.as_ref().map(|census| census.sample.at.elapsed());
        let walk_every = self.surveyor.as_ref().map(|(walk_every, _)| *walk_every);
        let looked_for = recount == Some(Recount::DisksToo) || self.sight.misses_folder.is_some();
        let walk_every = walk_every.or(looked_for.then_some(REWALK_AFTER));
        if due(Feed::Disks)
            || walk_every.is_some_and(|every| age(&self.inputs.disks) >= Some(every))
        {
            let on_disk =
                matches!(self.tenants, Tenants::Pods { .. }).then(|| Arc::clone(&self.inputs.pods));
            self.walker.request_now(on_disk.unwrap_or_default());
        }
        let outdated = recount.is_some() && age(&self.inputs.cgroups) >= Some(RECOUNT_AFTER);
        if !due(Feed::Cgroups) && self.surveyor.is_none() && !outdated {
            return false;
        }
        let census = match &mut self.tenants {
            Tenants::Pods { .. } => {
                self.sampler.snapshot(&self.inputs.pods, crate::node::Detail::Containers)
            }
            Tenants::ProcessGroups(groups) => {
                let (pods, census) = groups.snapshot(&mut self.sampler);
                self.inputs.pods = Arc::new(pods);
                census
            }
        };
        self.sight.note(&census, &self.inputs.pods);
        self.inputs.cgroups.census = Some(Arc::new(census));
        true
    }

    fn kill(&mut self, decision: &Decision) {
        let Tenants::Pods { journal, .. } = &mut self.tenants else { return };
        let fresh = decision
            .named
            .iter()
            .filter(|order| order.mode == Mode::Enforce && order.method.kills());
        let orders = fresh.map(|order| (order, false));
        let orders = orders.chain(decision.kill_again.iter().map(|order| (order, true)));
        let (mut doomed, mut struck) = (Vec::new(), Vec::new());
        for (order, again) in orders {
            if order.method == Method::Kill
                && let Err(error) = journal.record(order)
            {
                self.outlets
                    .tell(Notice::Problem(format!("cannot write the kill journal: {error}")));
            }
            // The pod's containers may have been replaced since it was named.
            let pod = self.inputs.pods.get(order.pod.uid()).unwrap_or(&order.pod);
            let killed = self.sampler.kill(pod, KillScope::Containers);
            struck.push((order, again, pod, killed.map(|pids| doomed.extend(pids))));
        }
        self.reaper.reap(doomed, HEAD_START);
        for (order, again, pod, mut killed) in struck {
            if order.method == Method::Kill {
                match self.sampler.kill(pod, KillScope::WholePod) {
                    Err(KillError::Gone) => {}
                    rest => killed = rest.map(|pids| self.reaper.reap(pids, Duration::ZERO)),
                }
            }
            let error = killed.err().map(|error| error.to_string());
            self.outlets.tell(Notice::Killed { order: Arc::clone(order), again, error });
        }
        if let Err(error) = journal.keep_only(&decision.standing) {
            self.outlets.tell(Notice::Problem(format!("cannot write the kill journal: {error}")));
        }
    }

    fn publish(&mut self, decision: Decision) {
        let outlets = &self.outlets;
        // Marks first: a removal waits for the taint that it finds here.
        replace_if_changed(&outlets.marks, Some(marker::marks(&decision)), PartialEq::eq);
        let same_ids = |a: &Vec<Arc<Order>>, b: &Vec<Arc<Order>>| {
            a.iter().map(|order| order.id).eq(b.iter().map(|order| order.id))
        };
        replace_if_changed(&outlets.orders, decision.standing, same_ids);

        let (before, now) = (&self.told.pressure, &decision.pressure);
        let began = now.iter().filter(|pressure| !before.contains(pressure));
        let ended = before
            .iter()
            .filter(|old| now.iter().all(|new| new.signal.resource() != old.signal.resource()));
        let tainted =
            decision.plugin_taints.iter().filter(|new| !self.told.plugin_taints.contains(new));
        (began.copied().map(Notice::PressureBegan))
            .chain(ended.copied().map(Notice::PressureEnded))
            .chain(tainted.cloned().map(Notice::PluginTaint))
            .chain(decision.named.into_iter().map(Notice::Named))
            .chain(decision.dropped.into_iter().map(|(order, why)| Notice::Dropped(order, why)))
            .chain(decision.no_victims.into_iter().map(Notice::NoVictim))
            .for_each(|notice| outlets.tell(notice));
        (self.told.pressure, self.told.plugin_taints) = (decision.pressure, decision.plugin_taints);
    }

    fn advise(&mut self) {
        // The kubelet takes its hard threshold off what it offers, but not off the cgroup's limit.
        let limit_and_offer = self.sampler.pods_memory_limit().zip(self.allocatable);
        self.inputs.kubelet_threshold =
            limit_and_offer.and_then(|(limit, offered)| limit.checked_sub(offered));

        let warnings = decide::warnings(&self.state, &self.inputs, Moment::now());
        for warning in warnings.iter().filter(|warning| !self.told.warnings.contains(warning)) {
            self.outlets.tell(Notice::Warning(warning.clone()));
        }
        let problems = self.problems();
        for problem in problems.difference(&self.told.problems) {
            self.outlets.tell(Notice::Problem(problem.clone()));
        }
        (self.told.warnings, self.told.problems) = (warnings, problems);
    }

    fn problems(&self) -> BTreeSet<String> {
        let on_disks = self.filesystem_problems.iter().chain(&self.walk_problems).cloned();
        let blind = self.sees_all().err().map(|why| why.to_string());
        self.sampler.problems().into_iter().chain(on_disks).chain(blind).collect()
    }

    fn report(&self) -> Report {
        let mut report = decide::explain(&self.state, &self.inputs, Moment::now());
        report.node.clone_from(&self.node_name);
        report.paused_by = self.paused_by.clone().unwrap_or_default();
        report.warnings.extend(self.policy_warning.iter().cloned().chain(self.problems()));
        report
    }
}

impl Outlets {
    fn tell(&self, notice: Notice) {
        if self.notices.try_send(notice).is_err() {
            self.metrics.count_error("notice");
        }
    }
}

fn replace_if_changed<T>(outlet: &watch::Sender<T>, value: T, same: impl Fn(&T, &T) -> bool) {
    outlet.send_if_modified(|current| {
        let differs = !same(current, &value);
        if differs {
            *current = value;
        }
        differs
    });
}
