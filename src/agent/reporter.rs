//! Tells people what happened: in the log, in Events and in counters.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::control::News;
use super::eviction_records::Recorder;
use super::metrics::Metrics;
use super::rules::Update;
use super::{Options, marks};
use crate::api::{Method, Mode, RecordedAction, Resource, Unit, show_duration};
use crate::cluster::{About, Events, Note, ObjectId, RemovalAnswer};
use crate::decide::{Announcement, NoVictim};
use crate::model::{InterruptionReport, Order, PluginTaint, Pod, Reader, Resize, one_line};
use crate::node::HostProcesses;

/// How long the host's processes are watched to see which one grows.
const HOST_WATCH: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Reporter {
    node_name: Arc<str>,
    proc_root: PathBuf,
    metrics: Arc<Metrics>,
    /// `None` without a cluster.
    cluster: Option<(Events, Arc<Recorder>)>,
    interruptions: watch::Sender<Option<InterruptionReport>>,
}

impl Reporter {
    pub fn new(
        options: &Options,
        metrics: Arc<Metrics>,
        cluster: Option<(Events, Arc<Recorder>)>,
    ) -> Self {
        Self {
            node_name: options.node_name.as_str().into(),
            proc_root: options.roots.proc.clone(),
            metrics,
            cluster,
            interruptions: watch::Sender::default(),
        }
    }

    pub fn metrics(&self) -> &Arc<Metrics> {
        &self.metrics
    }

    /// What `/explain` says of the cloud's notices.
    pub fn interruptions(&self) -> &watch::Sender<Option<InterruptionReport>> {
        &self.interruptions
    }

    pub fn tell(&self, news: News) {
        match news {
            News::Decided(announcement) => self.publish(announcement),
            News::Named(order, engine) => {
                self.recorder().inspect(|recorder| recorder.named(&order, &engine));
                self.publish(Announcement::Named(order));
            }
            News::Killed { kill, error } => self.killed(&kill.order, kill.again, error),
            News::Terminated { order, error } => self.terminated(&order, error),
            News::Resize(resize) => self.resized(&resize, Some("there is no cluster".into())),
            News::Problem(problem) => self.metrics.error("read", problem),
        }
    }

    fn publish(&self, announcement: Announcement) {
        match announcement {
            Announcement::Named(order) if order.mode == Mode::DryRun => {
                self.victim(&order, RecordedAction::WouldEvict);
                let method = order.method.to_string().to_lowercase();
                self.announce(
                    &order,
                    "WouldEvict",
                    &format!("Dry run: would {method} {}", order.pod.id),
                );
            }
            Announcement::Named(order) => {
                self.recorder().inspect(|recorder| drop(recorder.budget_verdict(&order)));
                tracing::debug!(pod = %one_line(&order.pod.id.to_string()), "named a victim")
            }
            Announcement::Notified(order, wait) => {
                self.metrics.eviction_notice(&order);
                let wait = show_duration(Duration::from_secs(wait.as_secs_f64().round() as u64));
                let what = format!(
                    "{} is next, and will be evicted in {wait} if the pressure remains",
                    order.pod.id
                );
                self.announce(&order, "EvictionNotice", &what);
            }
            Announcement::Loop(order) => self.looping(&order),
            Announcement::Dropped(order, why) => {
                self.about_pod(
                    &order,
                    false,
                    "EvictionDropped",
                    format!("{} is no longer a victim: {why}", order.pod.id),
                );
            }
            Announcement::NoVictim(verdict) => {
                self.metrics.no_victim(verdict.signal, verdict.level);
                tokio::spawn(self.clone().no_victim(verdict));
            }
            Announcement::Throttled { pod, source, reason } => {
                self.metrics.throttle(&source, &pod.id.namespace);
                self.about_workload(&pod, "Throttled", format!("Throttled {}. {reason}", pod.id));
            }
            Announcement::Unthrottled(pod, why) => {
                let message = format!("{} is no longer throttled: {why}", pod.id);
                tracing::info!("{}", one_line(&message));
                self.event(About::pod(&pod.id), false, "Unthrottled", message);
            }
            Announcement::PressureBegan(pressure) => {
                self.metrics.condition_requested(&pressure);
                tracing::warn!(
                    taint = pressure.taint.map(tracing::field::display),
                    "{}",
                    marks::describe(&pressure)
                );
            }
            Announcement::PressureEnded(pressure) => {
                tracing::info!("the {} pressure has ended", pressure.signal.resource().name())
            }
            Announcement::PluginTaint(taint) => {
                self.metrics.taint_requested(&taint);
                let PluginTaint { plugin, key, effect } = taint;
                let outcome = effect
                    .map_or("is not set (dry run, or taints are off)".into(), |effect| {
                        format!("is {effect}")
                    });
                self.about_node(
                    "PluginTaint",
                    format!("The plugin {plugin} asks for the taint {key}, which {outcome}"),
                );
            }
            Announcement::Warning(warning) => self.about_node(warning.kind.name(), warning.message),
        }
    }

    fn looping(&self, order: &Order) {
        let Some(workload) = order.pod.workload() else { return };
        let remedy = if order.method == Method::Restart {
            "its containers are now killed and the pod is kept, so that the kubelet's restart back-off slows the loop"
        } else {
            "its pods are now evicted only when half of the threshold is used up too"
        };
        let message = format!(
            "{workload} is in a loop: its replacements keep landing on {} and crossing the hard threshold of {}; {remedy}. \
             Fix the workload, give it a limit, or let it run on another node",
            self.node_name, order.source
        );
        self.event(
            About::WorkloadOf(Arc::clone(&order.pod)),
            true,
            "EvictionLoop",
            message.clone(),
        );
        self.about_node("EvictionLoop", message);
    }

    fn killed(&self, order: &Order, again: bool, error: Option<String>) {
        let pod = &order.pod.id;
        let removed = order.method == Method::Kill;
        match error {
            None if again => self.about_pod(
                order,
                true,
                "Killed",
                format!("Killed {pod} again: it was still running"),
            ),
            None if removed => self.announce(order, "Killed", &format!("Killed {pod}")),
            None => self.announce(order, "Restarted", &format!("Restarted {pod}")),
            Some(ref error) => {
                self.metrics.count_error("kill");
                let instead = if removed { "; it is deleted instead" } else { "" };
                self.announce(order, "KillFailed", &format!("Cannot kill {pod}: {error}{instead}"));
            }
        }
        if !again && (removed || error.is_none()) {
            self.victim(order, RecordedAction::Evicted);
        }
    }

    fn terminated(&self, order: &Order, error: Option<String>) {
        let pod = &order.pod.id;
        if let Some(error) = error {
            self.metrics.count_error("kill");
            let message = format!("Cannot send SIGTERM to {pod}: {error}");
            return self.announce(order, "KillFailed", &message);
        }
        self.victim(order, RecordedAction::Evicted);
        self.announce(order, "Terminated", &format!("Sent SIGTERM to {pod}, which stays"));
    }

    pub fn resized(&self, Resize { pod, container, to, reason }: &Resize, error: Option<String>) {
        self.metrics.resize(error.is_none());
        let what = format!(
            "the memory limit of {} in {} to {}",
            container.name,
            pod.id,
            Unit::Bytes.show(*to)
        );
        match error {
            None => self.about_workload(pod, "Resized", format!("Asked to raise {what}. {reason}")),
            Some(error) => self.about_workload(
                pod,
                "ResizeFailed",
                format!("Cannot raise {what}: {error}. {reason}"),
            ),
        }
    }

    /// Logs a warning, and puts it on the pod and its workload.
    pub fn about_workload(&self, pod: &Arc<Pod>, reason: &'static str, message: String) {
        tracing::warn!(reason, pod = one_line(&pod.id.to_string()), "{}", one_line(&message));
        self.event(About::WorkloadOf(Arc::clone(pod)), true, reason, message.clone());
        self.event(About::pod(&pod.id), true, reason, message);
    }

    /// Reports an eviction notice that has not reached its pod. The deadline holds all the same.
    pub fn notice_failed(&self, order: &Order, error: &dyn std::fmt::Display) {
        self.metrics.count_error("eviction_notice");
        let message = format!("Cannot give {} its eviction notice: {error}", order.pod.id);
        self.about_pod(order, true, "EvictionNoticeFailed", message);
    }

    /// Reports one attempt at a removal. An answer of the same kind as the last is only counted.
    pub fn answered(
        &self,
        order: &Order,
        answer: &RemovalAnswer,
        previous: Option<&RemovalAnswer>,
    ) {
        self.metrics.answer(answer);
        if previous.is_some_and(|previous| previous.name() == answer.name()) {
            if matches!(answer, RemovalAnswer::Unavailable(_) | RemovalAnswer::Forbidden(_)) {
                self.metrics.count_error("remove");
            }
            return;
        }
        let pod = &order.pod.id;
        match answer {
            RemovalAnswer::Accepted if order.method == Method::Kill => {
                tracing::info!(%pod, "removed the killed pod")
            }
            RemovalAnswer::Accepted => {
                self.victim(order, RecordedAction::Evicted);
                let grace = show_duration(order.grace);
                let how = if order.method == Method::Delete {
                    "by deletion, which ignores PDBs, "
                } else {
                    ""
                };
                self.announce(
                    order,
                    "Evicted",
                    &format!("Evicted {pod} {how}with {grace} of grace"),
                );
            }
            RemovalAnswer::Gone => tracing::info!(%pod, "the pod was gone already"),
            RemovalAnswer::Replaced => {
                tracing::info!(%pod, "the pod was gone already; the new pod of the same name is left alone")
            }
            RemovalAnswer::Throttled { retry_after } => {
                tracing::warn!(%pod, ?retry_after, "the API server asks to try again later")
            }
            RemovalAnswer::Unavailable(error) => {
                self.metrics.error("remove", format!("cannot remove {pod} yet: {error}"))
            }
            RemovalAnswer::Budget(_)
            | RemovalAnswer::SeveralBudgets
            | RemovalAnswer::Forbidden(_) => {
                let why = answer.blocker().unwrap_or_default();
                self.announce(order, "EvictionBlocked", &format!("Cannot evict {pod}: {why}"));
            }
        }
    }

    /// Reports an order that ended after an attempt which may have taken effect.
    pub fn unconfirmed(&self, order: &Order) {
        let message = format!(
            "A call to evict {} got no answer. If the pod has gone, that may be why",
            order.pod.id
        );
        self.announce(order, "EvictionUnconfirmed", &message);
    }

    /// Reports a suggestion that was filed or raised.
    pub fn suggested(&self, order: &Order, suggestion: &ObjectId) {
        let (pod, level, name) = (&order.pod.id, order.level, &suggestion.name);
        self.recorder().inspect(|recorder| recorder.suggested(order, suggestion));
        let what = format!("Suggested evicting {pod} ({level}, EvictionSuggestion {name})");
        self.announce(order, "EvictionSuggested", &what);
    }

    /// Reports that the controller has carried out a suggestion.
    pub fn evicted_by_controller(&self, order: &Order, suggestion: &ObjectId) {
        self.metrics.victim(order);
        self.recorder().inspect(|recorder| recorder.evicted_by_controller(order, suggestion));
    }

    pub fn rules_changed(&self, update: &Update) {
        let rules = &update.rules;
        self.metrics.policy_valid(rules.refused.is_none());
        match &rules.refused {
            _ if !update.policy_changed => {}
            None => {
                let policy = rules.policy.name.as_deref().unwrap_or("(defaults)");
                tracing::info!(policy, mode = %rules.policy.mode, "a policy is in force");
            }
            Some(why) => {
                self.metrics.count_error("policy");
                self.about_node("InvalidPolicy", why.clone());
                let field = |name| update.refused_object.as_ref()?.get(name)?.as_str();
                if let (Some(name), Some(uid)) = (field("name"), field("uid")) {
                    let about =
                        About::object("bailiff.dev/v1alpha1", "EvictionPolicy", None, name, uid);
                    self.event(
                        about,
                        true,
                        "InvalidPolicy",
                        format!("On node {}: {why}", self.node_name),
                    );
                }
            }
        }
        match rules.paused_by.as_slice() {
            _ if !update.pauses_changed => {}
            [] => tracing::info!("resumed"),
            pauses => tracing::warn!(by = pauses.join(","), "paused"),
        }
    }

    async fn no_victim(self, verdict: NoVictim) {
        let (mut reason, resource) = (verdict.reason, verdict.signal.resource());
        if verdict.blames_host && resource != Resource::Disk {
            let root = self.proc_root.clone();
            let look = move || {
                let before = HostProcesses::read(&root);
                std::thread::sleep(HOST_WATCH);
                HostProcesses::read(&root).suspect(&before, resource)
            };
            // Not `spawn_blocking`, which panics when no thread can be had.
            let (found, suspect) = tokio::sync::oneshot::channel();
            if std::thread::Builder::new().spawn(move || found.send(look())).is_ok()
                && let Ok(Ok(Some(suspect))) = tokio::time::timeout(HOST_WATCH * 5, suspect).await
            {
                reason = format!("{reason}; {suspect}");
            }
        }
        self.about_node("NoVictim", reason);
    }

    fn victim(&self, order: &Order, action: RecordedAction) {
        self.metrics.victim(order);
        self.recorder().inspect(|recorder| recorder.victim(order, action));
    }

    fn recorder(&self) -> Option<&Arc<Recorder>> {
        self.cluster.as_ref().map(|(_, recorder)| recorder)
    }

    /// Logs `what` happened and why, and puts it on the pod, its workload and the node.
    fn announce(&self, order: &Order, reason: &'static str, what: &str) {
        let warning = order.mode != Mode::DryRun;
        let message = |reader| format!("{what}. {}", order.reason_for(reader));
        log(order, reason, &message(Reader::Operator));
        for about in [
            About::pod(&order.pod.id),
            About::WorkloadOf(Arc::clone(&order.pod)),
            About::node(&self.node_name),
        ] {
            let message = message(about.reader());
            self.event(about, warning, reason, message);
        }
    }

    fn about_pod(&self, order: &Order, warning: bool, reason: &'static str, message: String) {
        log(order, reason, &message);
        self.event(About::pod(&order.pod.id), warning, reason, message);
    }

    pub fn about_node(&self, reason: &'static str, message: String) {
        tracing::warn!(reason, "{}", one_line(&message));
        self.event(About::node(&self.node_name), true, reason, message);
    }

    fn event(&self, about: About, warning: bool, reason: &'static str, message: String) {
        if let Some((events, _)) = &self.cluster {
            events.record(Note { about, warning, reason, message });
        }
    }
}

fn log(order: &Order, reason: &'static str, message: &str) {
    let (pod, source) = (one_line(&order.pod.id.to_string()), order.source.to_string());
    tracing::warn!(reason, pod, source, urgency = order.level.name(), mode = %order.mode, "{}", one_line(message));
}
