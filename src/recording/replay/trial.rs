//! An engine under the policy on trial, on a node that lacks the victims which only this engine took.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::api::{Accounting, EffectivePolicy, Mode};
use crate::decide::{Action, Announcement, Engine, Event, Feed, Start};
use crate::model::{Moment, OrderOutcome, Pods, Sample, SelectedNamespaces, Uid, UsageSnapshot};

pub struct Trial {
    pub engine: Engine,
    pub policy: Arc<EffectivePolicy>,
    /// Those that the policy's own selector matches, if they are known.
    namespaces: Option<Arc<SelectedNamespaces>>,
    /// In the recording they live on. Here they have left at once, and no replacement has come.
    removed: BTreeSet<Uid>,
    /// By pod and container.
    raised_limits: BTreeMap<(Uid, String), u64>,
    /// By feed, with the removed pods still in them.
    snapshots: [Option<Arc<UsageSnapshot>>; 2],
    samples: [Option<Sample>; 2],
}

impl Trial {
    pub fn new(
        policy: Arc<EffectivePolicy>,
        namespaces: Option<Arc<SelectedNamespaces>>,
        own_namespace: String,
    ) -> Self {
        let engine = Engine::new(Start { own_namespace, ..Start::default() });
        let (removed, raised_limits, snapshots, samples) = Default::default();
        Self { engine, policy, namespaces, removed, raised_limits, snapshots, samples }
    }

    /// Goes on from what the agent really knew, which is right for as long as both have acted alike.
    pub fn catch_up(&mut self, in_force: &Engine, now: Moment) {
        self.engine = in_force.under(&self.policy, &self.engine);
        self.removed.clear();
        self.raised_limits.clear();
        self.handle(Event::Namespaces(in_force.inputs().namespaces.clone()), now);
    }

    pub fn handle(&mut self, event: Event, now: Moment) -> Vec<Action> {
        let event = match event {
            Event::Rules { paused_by, .. } => {
                Event::Rules { policy: Arc::clone(&self.policy), is_new: false, paused_by }
            }
            Event::Namespaces(recorded) => Event::Namespaces(self.namespaces.clone().or(recorded)),
            Event::Pods(pods) => Event::Pods(self.without_removed(&pods)),
            Event::Sample(feed, sample) => {
                self.samples[feed as usize] = Some(sample.clone());
                Event::Sample(feed, self.with_freed(feed, sample))
            }
            Event::Usage(feed, mut snapshot) => {
                self.snapshots[feed as usize] = Some(Arc::clone(&snapshot));
                if self.removed.iter().any(|uid| snapshot.pods.contains_key(uid)) {
                    let own = Arc::make_mut(&mut snapshot);
                    own.sample = self.with_freed(feed, own.sample.clone());
                    own.pods.retain(|uid, _| !self.removed.contains(uid));
                }
                Event::Usage(feed, snapshot)
            }
            Event::Limits(mut readings) => {
                for ((pod, container), to) in &self.raised_limits {
                    let own = readings.all.iter_mut().filter(|it| it.pod == *pod);
                    own.filter(|it| it.container.as_ref() == Some(container))
                        .for_each(|it| it.limit = *to);
                }
                Event::Limits(readings)
            }
            event => event,
        };
        self.engine.handle(event, now)
    }

    /// The last one, without what the removed pods have freed.
    pub fn recorded_sample(&self, feed: Feed) -> Option<&Sample> {
        self.samples[feed as usize].as_ref()
    }

    /// Stands in for the API server and the node, for an action that the recording does not show.
    pub fn carry_out(&mut self, action: &Action, now: Moment) {
        match action {
            Action::Tell(Announcement::Named(order)) if order.mode != Mode::DryRun => {
                self.removed.insert(Arc::clone(order.pod.uid()));
                self.handle(Event::Outcome(order.id, OrderOutcome::Accepted), now);
                self.handle(Event::Pods(Arc::clone(&self.engine.inputs().pods)), now);
            }
            Action::Resize(resize) => {
                let container = (Arc::clone(resize.pod.uid()), resize.container.name.clone());
                self.raised_limits.insert(container, resize.to);
            }
            _ => {}
        }
    }

    fn without_removed(&self, pods: &Arc<Pods>) -> Arc<Pods> {
        let mut pods = Arc::clone(pods);
        for uid in &self.removed {
            if pods.contains_key(uid) {
                Arc::make_mut(&mut pods).remove(uid);
            }
        }
        pods
    }

    fn with_freed(&self, feed: Feed, mut sample: Sample) -> Sample {
        let Some(snapshot) = &self.snapshots[feed as usize] else { return sample };
        for usage in self.removed.iter().filter_map(|uid| snapshot.pods.get(uid)) {
            for (signal, reading) in &mut sample.readings {
                let most = reading.capacity.max(reading.available);
                let add = |available: u64, figure| {
                    available.saturating_add(usage.of(*signal, figure).unwrap_or(0)).min(most)
                };
                reading.available = add(reading.available, Accounting::Kernel);
                reading.kubelet_available =
                    reading.kubelet_available.map(|it| add(it, Accounting::Kubelet));
                // The stall may have been the removed pod's doing, and must not cost another.
                reading.stall = None;
            }
        }
        sample
    }
}
