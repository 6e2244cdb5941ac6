//! Turns readings into the engine's events, and its actions into calls. It waits for its timer, its
//! inbox and, briefly, a victim.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use tokio::sync::oneshot;

use super::annotations::ReducedPods;
use super::kill::kill_all;
use super::self_check::SelfCheck;
use super::{ForPlugins, Kubelet, Message, News, NotReady, Outlets, Recount, Target};
use crate::agent::checkpoint::Checkpoints;
use crate::agent::disks::{DiskReading, Walker};
use crate::agent::journal::Journal;
use crate::agent::recording::NodeRecording;
use crate::agent::{Options, marks};
use crate::api::Method;
use crate::decide::leaks::LeakInput;
use crate::decide::{
    Action, Announcement, Awaited, Engine, Event, Feed, Kill, PluginInput, Reserves, Start,
};
use crate::model::{Moment, NoThrottle, OrderOutcome, Report};
use crate::node::{ProcessGroups, Reaper, SampleDetail, Sampler, Throttler};

/// A flood of messages must not keep the thread from sampling.
const MESSAGES_PER_TURN: usize = 256;
/// The ages from which the pods are read, and their folders walked, because a person is looking.
const RECOUNT_AFTER: Duration = Duration::from_secs(2);
const REWALK_AFTER: Duration = Duration::from_secs(60);

enum PodSource {
    Node { journal: Journal, checkpoints: Checkpoints, listed: bool },
    ProcessGroups(ProcessGroups),
}

/// Those who wait for the end of the turn.
#[derive(Default)]
struct Waiting {
    report: Vec<oneshot::Sender<Result<Report, NotReady>>>,
    plugins: Option<(Duration, oneshot::Sender<ForPlugins>)>,
    decision: Vec<oneshot::Sender<()>>,
    recount: Option<Recount>,
}

pub struct Worker {
    node_name: String,
    engine: Engine,
    recording: NodeRecording,
    pods: Option<ReducedPods>,
    sampler: Sampler,
    walker: Walker,
    reaper: Reaper,
    throttler: Option<Throttler>,
    source: PodSource,
    outlets: Outlets,
    kubelet: Kubelet,
    kernel_watermarks: Option<u64>,
    policy_warning: Option<String>,
    checks: SelfCheck,
    filesystem_problems: Vec<String>,
    walk_problems: Vec<String>,
    told_problems: BTreeSet<String>,
    waiting: Waiting,
}

impl Worker {
    pub(super) fn new(
        options: &Options,
        target: Target,
        walker: Walker,
        reaper: Reaper,
        throttler: Option<Throttler>,
        recording: NodeRecording,
        outlets: Outlets,
    ) -> Self {
        let (roots, own_namespace) = (&options.roots, options.namespace.clone());
        let (sampler, source, start) = match target {
            Target::Node(journal, checkpoints, restored) => {
                let source = PodSource::Node { journal, checkpoints, listed: false };
                (Sampler::new(roots), source, restored.start)
            }
            Target::Standalone => {
                let source = PodSource::ProcessGroups(ProcessGroups::new(roots));
                (
                    Sampler::without_kubelet(roots),
                    source,
                    Start { standalone: true, ..Start::default() },
                )
            }
        };
        let has_kubelet = matches!(source, PodSource::Node { .. });
        let checks = SelfCheck::new(has_kubelet, has_kubelet && !options.suggest_only);
        let no_throttle = match sampler.has_cgroup_v2() {
            true => throttler.is_none().then_some(NoThrottle::NotAllowed),
            false => Some(NoThrottle::CgroupV1),
        };
        Self {
            node_name: options.node_name.clone(),
            engine: Engine::new(Start {
                own_namespace,
                no_throttle,
                notice_channels: options.eviction_notices.channels(),
                ..start
            }),
            recording,
            pods: None,
            kernel_watermarks: sampler.kernel_watermarks(),
            sampler,
            walker,
            reaper,
            throttler,
            source,
            outlets,
            kubelet: Kubelet::default(),
            policy_warning: None,
            checks,
            filesystem_problems: Vec::new(),
            walk_problems: Vec::new(),
            told_problems: BTreeSet::new(),
            waiting: Waiting::default(),
        }
    }

    pub fn run(mut self, inbox: &Receiver<Message>) {
        while self.turn_and_rest(inbox).is_continue() {}
        self.throttler.into_iter().for_each(Throttler::stop);
        self.outlets.orders.send_modify(|all| all.retain(|it| it.method == Method::Kill));
        if let PodSource::Node { checkpoints, .. } = self.source {
            checkpoints.close(&self.engine);
        }
        self.recording.close(&self.engine);
    }

    /// Rests until a message comes, the node has moved, or a decision is due anyway.
    fn turn_and_rest(&mut self, inbox: &Receiver<Message>) -> ControlFlow<()> {
        let before = self.sampler.quick_sample();
        self.turn();
        let pace = self.engine.pace(Moment::now());
        let first = loop {
            self.outlets.heartbeat.beat();
            match inbox.recv_timeout(pace.quick_sample_every) {
                Ok(message) => break message,
                Err(RecvTimeoutError::Disconnected) => return ControlFlow::Break(()),
                Err(RecvTimeoutError::Timeout)
                    if Moment::now() < pace.next_deadline
                        && pace.is_still(&before, &self.sampler.quick_sample()) => {}
                Err(RecvTimeoutError::Timeout) => return ControlFlow::Continue(()),
            }
        };
        let rest = inbox.try_iter().take(MESSAGES_PER_TURN);
        std::iter::once(first).chain(rest).try_for_each(|message| self.receive(message))
    }

    fn receive(&mut self, message: Message) -> ControlFlow<()> {
        match message {
            Message::Event(event) => self.handle(event),
            Message::Pods(all) => {
                let keys = &self.engine.inputs().policy.protect.annotation_keys;
                let pods = self.pods.get_or_insert_default().update(all, keys);
                self.outlets.eviction_notices.send_modify(|it| it.pods = Some(Arc::clone(&pods)));
                self.handle(Event::Pods(pods));
                self.take_up_earlier_kills();
            }
            Message::NodeLabels(labels) => self.recording.note_labels(labels),
            Message::Recording(reply) => self.recording.download(&self.engine, reply),
            Message::Rules(rules) => {
                let keys = &rules.policy.protect.annotation_keys;
                if let Some(pods) = self.pods.as_mut().and_then(|it| it.under_new_keys(keys)) {
                    self.handle(Event::Pods(pods));
                }
                self.policy_warning = rules.refused;
                let (policy, is_new, paused_by) =
                    (rules.policy, rules.policy_is_new, rules.paused_by);
                self.handle(Event::Rules { policy, is_new, paused_by });
            }
            Message::Kubelet(kubelet) => {
                self.kubelet = kubelet;
                self.sampler.set_kubelet_minor(kubelet.minor_version);
            }
            Message::Disks(DiskReading::Filesystems(sample, problems)) => {
                self.filesystem_problems = problems;
                self.handle(Event::Sample(Feed::Disks, sample));
            }
            Message::Disks(DiskReading::Walk(snapshot, problems, unseen)) => {
                self.walker.finished();
                (self.walk_problems, self.checks.unseen) = (problems, unseen);
                self.handle(Event::Usage(Feed::Disks, Arc::new(snapshot)));
            }
            Message::ForPlugins(walk_every, reply) => {
                self.waiting.plugins = Some((walk_every, reply))
            }
            Message::AwaitDecision(reply) => self.waiting.decision.push(reply),
            Message::Explain(reply) => self.waiting.report.push(reply),
            Message::ForLeaks(reply) => {
                drop(reply.send(LeakInput::of(&self.engine, Moment::now())))
            }
            Message::Recount(what) => self.waiting.recount = self.waiting.recount.max(Some(what)),
            Message::Copy(reply) => drop(reply.send(self.engine.copy(Moment::now()))),
            Message::Stop => return ControlFlow::Break(()),
        }
        ControlFlow::Continue(())
    }

    fn take_up_earlier_kills(&mut self) {
        if let PodSource::Node { journal, listed: listed @ false, .. } = &mut self.source {
            *listed = true;
            for order in journal.owed(&self.engine.inputs().pods) {
                self.handle(Event::EarlierKill(Box::new(order)));
            }
        }
    }

    fn turn(&mut self) {
        let sample = self.sampler.sample();
        let started = sample.at;
        if sample.is_out_of_memory() {
            self.outlets.exhausted.send_replace(Some(started));
        }
        self.handle(Event::Sample(Feed::Cgroups, sample));
        if self.engine.is_guarding() {
            self.outlets.metrics.decided_in(started.elapsed());
            self.read_for_others(started);
            if let PodSource::Node { checkpoints, .. } = &mut self.source {
                checkpoints.save_history_if_due(&self.engine);
            }
        }
        self.answer();
        self.recording.end_turn(&self.engine);
    }

    fn handle(&mut self, event: Event) {
        let mut copy = None;
        for action in self.recording.handle(&mut self.engine, event) {
            match action {
                Action::ReadUsage { feed: Feed::Cgroups, hurry } => self.read_cgroups(hurry),
                Action::ReadUsage { feed: Feed::Disks, hurry } => self.walk_disks(hurry),
                Action::Kill(kills) => self.kill(kills),
                Action::ReadLimits => {
                    let readings = self.sampler.limits(&self.engine.inputs().pods);
                    self.handle(Event::Limits(readings));
                }
                Action::Terminate(order) => {
                    let container =
                        order.near_limit.as_ref().and_then(|it| it.container.as_deref());
                    let error = self.sampler.terminate(&order.pod, container).err();
                    self.outlets
                        .tell(News::Terminated { order, error: error.map(|it| it.to_string()) });
                }
                Action::Throttle(wanted) => {
                    let pods = &self.engine.inputs().pods;
                    let located =
                        wanted.into_iter().filter_map(|it| self.sampler.locate_high(it, pods));
                    if let Some(throttler) = &self.throttler {
                        throttler.want(located.collect());
                    }
                }
                Action::Resize(resize) => self.outlets.tell(News::Resize(resize)),
                Action::Mark(marks) => {
                    drop(self.outlets.marks.send_replace(Some(marks::marks(&marks))))
                }
                Action::Remove(standing) => {
                    if let PodSource::Node { journal, .. } = &mut self.source {
                        self.outlets.check_journal(journal.keep_only(&standing));
                    }
                    self.outlets.orders.send_replace(standing);
                }
                Action::Notify(standing) => {
                    self.outlets.eviction_notices.send_modify(|it| it.notices = Some(standing));
                }
                // After the kills, and once for all of a decision's victims.
                Action::Tell(Announcement::Named(order)) => {
                    let copy =
                        copy.get_or_insert_with(|| Arc::new(self.engine.copy(Moment::now())));
                    self.outlets.tell(News::Named(order, Arc::clone(copy)));
                }
                Action::Tell(news) => self.outlets.tell(News::Decided(news)),
                Action::Checkpoint => {
                    if let PodSource::Node { checkpoints, .. } = &self.source {
                        checkpoints.save_state(&self.engine);
                    }
                }
            }
        }
    }

    fn read_cgroups(&mut self, hurry: bool) {
        let snapshot = match &mut self.source {
            PodSource::Node { .. } => {
                let detail = if hurry { SampleDetail::Pods } else { SampleDetail::Containers };
                self.sampler.snapshot(&self.engine.inputs().pods, detail)
            }
            PodSource::ProcessGroups(groups) => {
                let (pods, snapshot) = groups.snapshot(&mut self.sampler);
                self.handle(Event::Pods(Arc::new(pods)));
                snapshot
            }
        };
        let read_at = snapshot.sample.at;
        self.checks.note(&snapshot, &self.engine.inputs().pods);
        // The kubelet takes its hard threshold off what it offers, but not off the cgroup's limit.
        let limit_and_offer = self.sampler.pods_memory_limit().zip(self.kubelet.allocatable);
        let kubelet_threshold =
            limit_and_offer.and_then(|(limit, offered)| limit.checked_sub(offered));
        let kernel_watermarks = self.kernel_watermarks;
        self.handle(Event::Reserves(Reserves { kubelet_threshold, kernel_watermarks }));
        self.handle(Event::Usage(Feed::Cgroups, Arc::new(snapshot)));

        // After the decision, so that it delays no kill.
        if !hurry && self.checks.is_kill_check_due(read_at) {
            let obstacle = self.sampler.check_kills(&self.engine.inputs().pods);
            self.checks.note_kill_check(obstacle, read_at);
        }
        let problems = self.problems();
        for problem in problems.difference(&self.told_problems) {
            self.outlets.tell(News::Problem(problem.clone()));
        }
        self.told_problems = problems;
    }

    fn walk_disks(&mut self, hurry: bool) {
        let pods = match self.source {
            PodSource::Node { .. } => Arc::clone(&self.engine.inputs().pods),
            PodSource::ProcessGroups(_) => Arc::default(),
        };
        if hurry { self.walker.request_now(pods) } else { self.walker.request(pods) }
    }

    /// Takes the snapshots that people and plugins need, beyond the engine's own.
    fn read_for_others(&mut self, turn_began: Moment) {
        let (recount, for_plugins) = (self.waiting.recount.take(), self.waiting.plugins.as_ref());
        let is_older = |feed, than: Moment| {
            self.engine
                .inputs()
                .measured(feed)
                .snapshot
                .as_ref()
                .is_some_and(|it| it.sample.at < than)
        };
        let looked_for = recount == Some(Recount::DisksToo) || self.checks.unseen.folder.is_some();
        let walk_every =
            for_plugins.map(|(every, _)| *every).or(looked_for.then_some(REWALK_AFTER));
        let read_every = for_plugins.map(|_| Duration::ZERO).or(recount.map(|_| RECOUNT_AFTER));
        let walks = walk_every.is_some_and(|every| is_older(Feed::Disks, turn_began - every));
        if recount.is_some() {
            self.checks.repeat_kill_check();
        }
        if read_every.is_some_and(|every| is_older(Feed::Cgroups, turn_began - every)) {
            self.read_cgroups(false);
        }
        if walks {
            self.walk_disks(false);
        }
    }

    fn kill(&mut self, kills: Vec<Kill>) {
        let PodSource::Node { journal, .. } = &mut self.source else { return };
        let pods = &self.engine.inputs().pods;
        let (results, journalled) =
            kill_all(&kills, pods, journal, &mut self.sampler, &self.reaper);
        self.outlets.check_journal(journalled);
        for (kill, result) in kills.into_iter().zip(results) {
            if result.is_err() {
                self.checks.repeat_kill_check();
                self.handle(Event::Outcome(kill.order.id, OrderOutcome::KillFailed));
            }
            self.outlets.tell(News::Killed { kill, error: result.err().map(|it| it.to_string()) });
        }
    }

    fn answer(&mut self) {
        let readiness = match self.engine.awaited() {
            Some(Awaited::Rules) => Err(NotReady::NoRules),
            Some(Awaited::Pods) => Err(NotReady::NoPods),
            None => Ok(()),
        };
        let fitness = readiness.clone().and_then(|()| self.checks.readiness(self.engine.inputs()));
        let _ = self.outlets.fitness.send_replace(fitness);
        // A stored pod lacks the bytes that plugins are sent.
        if let Some((_, reply)) = self.waiting.plugins.take().filter(|_| readiness.is_ok())
            && let Some(input) = PluginInput::of(self.engine.state(), Moment::now())
        {
            let _ = reply.send((input, self.sampler.cgroup_dirs(&self.engine.inputs().pods)));
        }
        for reply in self.waiting.decision.extract_if(.., |_| readiness.is_ok()) {
            let _ = reply.send(());
        }
        if !self.waiting.report.is_empty() {
            let report = match readiness {
                Err(why) if !self.engine.is_guarding() => Err(why),
                readiness => Ok(self.report(readiness.err())),
            };
            for reply in self.waiting.report.drain(..) {
                let _ = reply.send(report.clone());
            }
        }
    }

    fn problems(&self) -> BTreeSet<String> {
        let on_disks = self.filesystem_problems.iter().chain(&self.walk_problems);
        let failed = self.checks.failed(self.engine.inputs());
        let failed = failed.iter().map(ToString::to_string);
        self.sampler.problems().into_iter().chain(on_disks.cloned()).chain(failed).collect()
    }

    fn report(&self, awaited: Option<NotReady>) -> Report {
        let mut report = self.engine.explain(Moment::now());
        report.node.clone_from(&self.node_name);
        report.version = Some(env!("CARGO_PKG_VERSION").into());
        report.failed_checks = self.checks.failed(self.engine.inputs());
        report.free_swap = self.sampler.free_swap();
        let resumed = awaited.map(|why| format!("working from the checkpoint, and {why}"));
        report
            .warnings
            .extend(self.policy_warning.iter().cloned().chain(resumed).chain(self.problems()));
        report
    }
}

impl Outlets {
    fn tell(&self, news: News) {
        if self.news.try_send(news).is_err() {
            self.metrics.count_error("notice");
        }
    }

    fn check_journal(&self, written: std::io::Result<()>) {
        if let Err(error) = written {
            self.tell(News::Problem(format!("cannot write the kill journal: {error}")));
        }
    }
}
