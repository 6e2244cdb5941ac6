//! What one node has seen of leaks. [`crate::model::leaks`] joins that of all nodes. No eviction depends on it.
//!
//! ```text
//! series ─► outline ─► climb ─► life ─► a workload's evidence
//!               room ──┘
//! ```

mod climb;
mod life;
mod outline;
mod room;
#[cfg(test)]
mod tests;
mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;

use life::JudgedLife;
use workload::{NodeRates, Replicas};

use super::engine::Engine;
use super::history::History;
use super::tuning::LEAK_FILLS_NODE_SCORE;
use crate::api::{Level, Signal};
use crate::model::{LeakEvidence, LeakResource, Moment, Pods, Workload};

/// A copy of what the engine knows. It is cheap to make, so that another thread can do the judging.
pub struct LeakInput {
    history: History,
    pods: Arc<Pods>,
    /// The hard ones.
    thresholds: BTreeMap<Signal, u64>,
    now: Moment,
}

/// What is judged together: with the workload and the resource, the container's name.
type LeakSubject<'a> = (Workload, LeakResource, Option<&'a str>);

impl LeakInput {
    pub fn of(engine: &Engine, now: Moment) -> Self {
        let levels = engine.state().thresholds.live().map(|(_, view)| view);
        let hard = levels.filter(|view| view.level == Level::Hard);
        Self {
            history: engine.history().clone(),
            pods: Arc::clone(&engine.inputs().pods),
            thresholds: hard.map(|view| (view.gauge.signal, view.threshold)).collect(),
            now,
        }
    }

    pub fn evidence(&self) -> Vec<LeakEvidence> {
        let all = self.replicas();
        let node_rates = node_rates(all.values().flat_map(|it| &it.running));
        let evidence = all.into_iter().filter_map(|((workload, resource, container), replicas)| {
            let growth = replicas.growth(&self.pods, &node_rates, self.now);
            let earlier_score = replicas.earlier_score(&self.pods, self.now);
            let (normal, container) = (replicas.normal(), container.map(Into::into));
            let has_any = growth.is_some() || earlier_score.is_some() || normal.is_some();
            let all = LeakEvidence { workload, resource, container, growth, earlier_score, normal };
            has_any.then_some(all)
        });
        evidence.collect()
    }

    fn replicas(&self) -> BTreeMap<LeakSubject<'_>, Replicas<'_>> {
        let Self { history, pods, thresholds, .. } = self;
        let here = pods.iter().flat_map(|(uid, pod)| {
            let tracks = history.pod(uid).into_iter().flat_map(|past| past.tracks());
            tracks.map(move |track| (pod.workload_or_self(), uid, track, !pod.finished))
        });
        let ended = history.earlier_lives().filter_map(|(workload, uid, track)| {
            let workload = match pods.get(uid) {
                Some(pod) => pod.workload_or_self(),
                None => workload.filter(|it| it.has_replicas())?.clone(),
            };
            Some((workload, uid, track, false))
        });
        let mut all: BTreeMap<_, Replicas> = BTreeMap::new();
        for (workload, uid, track, runs) in here.chain(ended) {
            if let Some(life) = JudgedLife::of(uid, track, history, thresholds) {
                let subject = (workload, LeakResource::of(track.signal), track.container);
                let replicas = all.entry(subject).or_default();
                if runs { &mut replicas.running } else { &mut replicas.ended }.push(life);
            }
        }
        all.values_mut().for_each(Replicas::prepare);
        all
    }
}

fn node_rates<'a>(running: impl Iterator<Item = &'a JudgedLife<'a>>) -> NodeRates {
    // A container's growth is its pod's too.
    let mut by_pod = BTreeMap::new();
    for life in running {
        if let Some(climb) = life.climb.filter(|it| it.score >= LEAK_FILLS_NODE_SCORE) {
            let rate = by_pod.entry((life.track.signal, life.pod)).or_insert(0.0);
            *rate = climb.per_hour().max(*rate);
        }
    }
    let mut rates = NodeRates::new();
    by_pod.into_iter().for_each(|((signal, _), rate)| *rates.entry(signal).or_default() += rate);
    rates
}
