//! One workload on a few nodes, each with the history that its agent would keep.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::api::Signal;
use crate::decide::history::History;
use crate::decide::leaks::LeakInput;
use crate::model::{
    Container, DiskUsage, Leak, LeakEvidence, Moment, Owner, Pod, PodRef, Pods, Reading, Sample,
    Usage, UsageSnapshot, leaks_in,
};

pub fn moment(hours: f64) -> Moment {
    Moment::default() + Duration::from_secs_f64((1000.0 + hours) * 3600.0)
}

/// A replica of the StatefulSet `shop/{workload}`.
pub fn replica(workload: &str, name: &str, signal: Signal, limit: Option<u64>) -> Pod {
    let memory_limit = limit.filter(|_| signal == Signal::Memory);
    Pod {
        id: PodRef { namespace: "shop".into(), name: name.into(), uid: name.into() },
        owner: Some(Owner {
            kind: "StatefulSet".into(),
            name: workload.into(),
            ..Owner::default()
        }),
        containers: vec![Container { name: "main".into(), memory_limit, ..Container::default() }],
        disk_limit: limit.filter(|_| signal == Signal::NodefsBytes),
        ..Pod::default()
    }
}

#[derive(Clone, Default)]
pub struct Node {
    pub history: History,
    pub pods: Arc<Pods>,
}

impl Node {
    /// The hard threshold of every signal.
    pub const THRESHOLD: u64 = 1000;

    pub fn change(&mut self, hours: f64, change: impl FnOnce(&mut Pods)) {
        change(Arc::make_mut(&mut self.pods));
        self.history.follow(&self.pods, moment(hours));
    }

    pub fn add(&mut self, pod: Pod, hours: f64) {
        self.change(hours, |pods| drop(pods.insert(Arc::clone(pod.uid()), Arc::new(pod))));
    }

    pub fn remove(&mut self, name: &str, hours: f64) {
        self.change(hours, |pods| drop(pods.remove(name)));
    }

    /// Restarts the pod's last container.
    pub fn restart(&mut self, name: &str, hours: f64) {
        let mut pod = Pod::clone(&self.pods[name]);
        pod.containers.last_mut().unwrap().id.push('+');
        self.add(pod, hours);
    }

    /// `room` is what the pods may hold together before the node is at its threshold.
    pub fn snapshot(signal: Signal, hours: f64, room: f64, held: &[(&str, f64)]) -> UsageSnapshot {
        let usage = |amount: u64| match signal {
            Signal::Memory => Usage { memory: Some(amount), ..Usage::default() },
            Signal::Pids => Usage { tasks: Some(amount), ..Usage::default() },
            _ => {
                let nodefs = Some(DiskUsage { bytes: amount, inodes: amount });
                Usage { nodefs, ..Usage::default() }
            }
        };
        let capacity = room as u64 + Self::THRESHOLD;
        let available = capacity.saturating_sub(held.iter().map(|(_, it)| *it as u64).sum());
        let readings = [(signal, Reading { capacity, available, ..Reading::default() })].into();
        let pods = held.iter().map(|(name, amount)| ((*name).into(), usage(*amount as u64)));
        UsageSnapshot::new(Sample { at: moment(hours), readings }, pods.collect())
    }

    pub fn read(&mut self, signal: Signal, hours: f64, room: f64, held: &[(&str, f64)]) {
        self.history.record(&Self::snapshot(signal, hours, room, held), &self.pods);
    }

    pub fn evidence(&self, hours: f64) -> Vec<LeakEvidence> {
        let thresholds = BTreeMap::from(Signal::ALL.map(|signal| (signal, Self::THRESHOLD)));
        let (history, pods) = (self.history.clone(), Arc::clone(&self.pods));
        LeakInput { history, pods, thresholds, now: moment(hours) }.evidence()
    }
}

/// What `bailiff leaks` would list.
pub fn leaks<'a>(nodes: impl IntoIterator<Item = &'a Node>, hours: f64) -> Vec<Leak> {
    let evidence: Vec<_> = nodes.into_iter().flat_map(|node| node.evidence(hours)).collect();
    leaks_in(evidence.iter().map(|it| ("node", it)))
}
