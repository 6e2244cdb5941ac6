//! Follows NodeMaintenances to their end, and prints kubectl's lines on the way.

use std::collections::HashSet;
use std::process::ExitCode;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, ResourceExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, interval, sleep};

use super::flags::flag_for;
use super::nodes::{NodeSelection, is_cordoned};
use super::progress::ProgressBar;
use super::{Exit, exit_code};
use crate::api::{
    DrainProgress, MaintenancePhase, NodeMaintenance, NodeMaintenanceStatus, PodProgress, PodState,
};
use crate::cluster::{Delta, timed, untyped, watch_deltas};
use crate::controller::maintenance::{MaintenanceRequest, Stage, changed_pods};

/// Twice the time that a standby takes to replace a leader that was killed.
pub const WAIT_FOR_CONTROLLER: Duration = Duration::from_secs(35);
/// A short timeout must not make a busy controller look absent.
const LEAST_WAIT_FOR_CONTROLLER: Duration = Duration::from_secs(5);

/// A NodeMaintenance that this command has written, and what it has printed about it.
pub struct Followed {
    node: String,
    uid: String,
    generation: i64,
    was_cordoned: bool,
    cordon_only: bool,
    deletes: bool,
    /// The last status that describes our generation.
    told: Option<NodeMaintenanceStatus>,
    told_cordon: bool,
    /// The pods that were gone before this command came, which are not news.
    history: Vec<PodProgress>,
    /// The UIDs of the pods whose leaving has been told.
    leaving: HashSet<String>,
    /// `Some(None)` is success.
    end: Option<Option<Exit>>,
}

impl Followed {
    pub fn new(maintenance: &NodeMaintenance, node: &Node, cordon_only: bool) -> Self {
        Self {
            node: node.name_any(),
            uid: maintenance.uid().unwrap_or_default(),
            generation: maintenance.metadata.generation.unwrap_or(0),
            was_cordoned: is_cordoned(node),
            cordon_only,
            deletes: maintenance.spec.drain.as_ref().is_some_and(|it| it.disable_eviction),
            told: None,
            told_cordon: false,
            history: (maintenance.status.iter().flat_map(|status| &status.pods))
                .filter(|pod| pod.state == PodState::Gone)
                .cloned()
                .collect(),
            leaving: HashSet::new(),
            end: None,
        }
    }

    fn fail(&mut self, bar: &mut ProgressBar, exit: Exit, why: &str) {
        let verb = if self.cordon_only { "cordon" } else { "drain" };
        bar.print_error(&format!("error: unable to {verb} node {:?}: {why}", self.node));
        self.end = Some(Some(exit));
    }

    fn observe(
        &mut self,
        request: Option<MaintenanceRequest>,
        bar: &mut ProgressBar,
    ) -> anyhow::Result<()> {
        let Some(MaintenanceRequest { status, .. }) = request.filter(|request| !request.deleting)
        else {
            self.fail(bar, Exit::Failed, "its NodeMaintenance was deleted");
            return Ok(());
        };
        let current = status.observed_generation >= Some(self.generation);
        let Some(stage) = Stage::of(&status).filter(|_| current) else { return Ok(()) };
        let (node, message) = (self.node.clone(), Stage::message(&status));
        let is_cordoning = matches!(stage, Stage::Cordoning | Stage::CordonRefused);
        let is_cordoned = stage.implies_cordon() || (self.was_cordoned && !is_cordoning);
        if status.holds_cordon && is_cordoned && !self.told_cordon {
            bar.print(&format!(
                "node/{node} {}cordoned",
                if self.was_cordoned { "already " } else { "" }
            ))?;
            self.told_cordon = true;
        }
        let pods = std::mem::take(&mut self.history);
        let earlier =
            self.told.take().unwrap_or(NodeMaintenanceStatus { pods, ..Default::default() });
        self.tell(&earlier, &status, stage, bar)?;
        match stage {
            _ if self.cordon_only && self.told_cordon => self.end = Some(None),
            _ if stage.is_drained() => {
                bar.print(&format!("node/{node} drained"))?;
                self.end = Some(None);
            }
            Stage::CordonRefused if self.cordon_only => {
                let why = format!(
                    "the controller goes on trying, unless you run: bailiff uncordon {node}"
                );
                self.fail(bar, Exit::Blocked, &why);
            }
            Stage::Refused => {
                let why = format!(
                    "nothing is evicted while these pods need a flag. To give the node back, run: bailiff uncordon {node}"
                );
                self.fail(bar, Exit::Blocked, &why);
            }
            Stage::TimedOut | Stage::DetachTimedOut => self.fail(bar, Exit::TimedOut, message),
            _ if status.phase == MaintenancePhase::Failed => self.fail(bar, Exit::Failed, message),
            _ => {}
        }
        self.told = Some(status);
        Ok(())
    }

    fn tell(
        &mut self,
        old: &NodeMaintenanceStatus,
        new: &NodeMaintenanceStatus,
        stage: Stage,
        bar: &mut ProgressBar,
    ) -> anyhow::Result<()> {
        for warning in new.warnings.iter().filter(|it| !old.warnings.contains(it)) {
            bar.print_error(&format!("Warning: {warning}"));
        }
        for blocker in new.blockers.iter().filter(|it| !old.blockers.contains(it)) {
            let cure = blocker
                .cleared_by
                .as_ref()
                .map(|it| format!(" (use {} to override)", flag_for(it)));
            bar.print_error(&format!(
                "cannot evict pod {}: {}{}",
                blocker.pod,
                blocker.reason,
                cure.unwrap_or_default()
            ));
        }
        let (doing, done) =
            if self.deletes { ("deleting", "deleted") } else { ("evicting", "evicted") };
        for pod in changed_pods(old, new) {
            let name = format!("{}/{}", pod.namespace, pod.name);
            let begun = |state| {
                matches!(state, PodState::Terminating | PodState::Gone | PodState::Unconfirmed)
            };
            let is_new = begun(pod.state) && self.leaving.insert(pod.uid.clone());
            if is_new && pod.state != PodState::Unconfirmed {
                bar.print(&format!("{doing} pod {name}"))?;
            }
            match pod.state {
                PodState::Gone => bar.print(&format!("pod/{} {done}", pod.name))?,
                PodState::Unconfirmed => bar
                    .print_error(&format!("Warning: not waiting for pod {name}: {}", pod.message)),
                PodState::Waiting if !pod.message.is_empty() && stage != Stage::Refused => {
                    bar.print_error(&format!("pod {name}: {}", pod.message));
                }
                _ => {}
            }
        }
        let message = Stage::message(new);
        let stalled = new.phase == MaintenancePhase::Pending
            || matches!(stage, Stage::Detaching | Stage::CordonRefused)
            || (stage == Stage::Blocked && new.blockers.is_empty());
        if stalled && message != Stage::message(old) {
            bar.print_error(&format!("node/{}: {message}", self.node));
        }
        Ok(())
    }

    fn is_pending(&self) -> bool {
        self.told.as_ref().is_some_and(|status| status.phase == MaintenancePhase::Pending)
    }
}

pub async fn follow(
    client: &Client,
    target: &NodeSelection,
    mut all: Vec<Followed>,
    timeout: Option<Duration>,
) -> anyhow::Result<ExitCode> {
    let mut bar = ProgressBar::default();
    if !target.wait || all.is_empty() {
        all.iter().try_for_each(|it| bar.print(&format!("nodemaintenance/{} filed", it.node)))?;
        return Ok(ExitCode::SUCCESS);
    }
    let (post, mut inbox) = mpsc::unbounded_channel();
    let only = match &all[..] {
        [one] => Some(format!("metadata.name={}", one.node)),
        _ => None,
    };
    let watch =
        watch_deltas(untyped::<NodeMaintenance>(client), only, |delta| drop(post.send(delta)));
    let (mut watch, mut silent) =
        (Box::pin(watch), Box::pin(lease_lapses(client, &target.namespace)));
    let (began, mut ticks, mut lapsed) =
        (Instant::now(), interval(Duration::from_millis(200)), false);
    let patience = timeout.map_or(WAIT_FOR_CONTROLLER, |timeout| {
        timeout.clamp(LEAST_WAIT_FOR_CONTROLLER, WAIT_FOR_CONTROLLER)
    });
    while all.iter().any(|it| it.end.is_none()) {
        tokio::select! {
            never = &mut watch => match never {},
            () = &mut silent, if !lapsed => lapsed = true,
            _ = ticks.tick() => {}
            Some(delta) = inbox.recv() => match delta {
                Delta::Object(id, object) => {
                    if let Some(followed) = all.iter_mut().find(|it| it.uid == *id.uid && it.end.is_none()) {
                        followed.observe(object.as_ref().map(MaintenanceRequest::from), &mut bar)?;
                    }
                }
                Delta::Unlisted(Some(error)) if !error.is_transient() => {
                    anyhow::bail!("the controller carries on, but this command cannot watch it: {error}")
                }
                Delta::Unlisted(Some(error)) => bar.print_error(&format!("Warning: {error}")),
                _ => {}
            },
        }
        let out_of_time = timeout.is_some_and(|timeout| began.elapsed() >= timeout);
        // The nodes that this command has drained keep their slots until someone hands them back.
        let stuck = all.iter().any(|it| it.end.is_some())
            && all.iter().all(|it| it.end.is_some() || it.is_pending());
        for followed in all.iter_mut().filter(|it| it.end.is_none()) {
            if lapsed || (followed.told.is_none() && began.elapsed() >= patience) {
                let why = format!(
                    "no controller has answered. One that starts will carry on, unless you run: bailiff uncordon {} --wait=false",
                    followed.node
                );
                followed.fail(&mut bar, Exit::NoController, &why);
            } else if followed.is_pending() && (out_of_time || stuck) {
                followed.fail(
                    &mut bar,
                    Exit::Queued,
                    "it is still queued, and will be drained in its turn",
                );
            }
        }
        let progress = all.iter().filter_map(|it| Some(it.told.as_ref()?.progress));
        bar.draw(progress.fold(DrainProgress::default(), |sum, it| DrainProgress {
            total: sum.total.saturating_add(it.total),
            gone: sum.gone.saturating_add(it.gone),
        }));
    }
    Ok(exit_code(all.iter().filter_map(|it| it.end?)))
}

/// Ends when the controller's Lease has stopped changing. One that cannot be read says nothing.
async fn lease_lapses(client: &Client, namespace: &str) {
    let namespace = crate::cli::install::controller_namespace(client, namespace).await;
    let leases = Api::<Lease>::namespaced(client.clone(), namespace);
    let (mut version, mut since) = (None, Instant::now());
    while since.elapsed() < WAIT_FOR_CONTROLLER {
        sleep(Duration::from_secs(5)).await;
        let now = timed(leases.get(crate::controller::NAME))
            .await
            .ok()
            .and_then(|it| it.resource_version());
        if now.is_none() || now != version {
            (version, since) = (now, Instant::now());
        }
    }
}
