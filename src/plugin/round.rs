//! One round of calls to one plugin, in Katalyst's order. No call is ever retried: plugins keep state.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use prost::Message;
use tokio::sync::watch;

use super::connection::{Connection, Rpc};
use super::fault::Fault;
use super::memory::{MAX_TAINTS, Memory};
use super::records::records;
use super::reply::{Rejection, Reply, Vetting, level_of, shown};
use super::{Host, MAX_REPLY_PODS, Snapshot, wire};
use crate::api::{Level, TaintEffect};
use crate::model::{PluginName, PluginThreshold, Pod, Uid};

/// How long a victim waits for the disruption budgets.
const BUDGETS_DEADLINE: Duration = Duration::from_secs(2);

/// What a round showed, apart from the proposals.
#[derive(Debug, Default)]
pub struct Round {
    pub faults: Vec<(Rpc, Fault)>,
    pub rejections: Vec<Rejection>,
    /// Whether any call succeeded.
    pub answered: bool,
    pub threshold: Option<PluginThreshold>,
}

impl Round {
    pub fn is_cut_off(&self) -> bool {
        self.faults.iter().any(|(_, fault)| fault.ends_connection())
    }

    pub fn labels(&self) -> Vec<&'static str> {
        let faults = self.faults.iter().map(|(_, fault)| fault.label());
        let labels = faults.chain(self.rejections.iter().map(|rejection| rejection.label));
        labels.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The first problem of each kind.
    pub fn problem(&self) -> Option<String> {
        let faults =
            self.faults.iter().map(|(rpc, fault)| (fault.label(), format!("{rpc}: {fault}")));
        let rejections = self.rejections.iter().map(|one| (one.label, one.message.clone()));
        let mut seen = BTreeSet::new();
        let firsts = faults.chain(rejections).filter(|(label, _)| seen.insert(*label));
        firsts.map(|(_, message)| message).reduce(|all, next| format!("{all}; {next}"))
    }
}

/// Calls one plugin over one connection.
pub struct Caller {
    host: Arc<Host>,
    name: PluginName,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    unimplemented: BTreeSet<Rpc>,
    round: Round,
}

impl Caller {
    pub fn new(
        host: Arc<Host>,
        name: PluginName,
        snapshots: watch::Receiver<Arc<Snapshot>>,
    ) -> Self {
        Self { host, name, snapshots, unimplemented: BTreeSet::new(), round: Round::default() }
    }

    /// `post` hears of the listed pods at once, so that they do not wait for the other calls.
    pub async fn round(
        &mut self,
        connection: &Connection,
        memory: &mut Memory,
        post: impl Fn(&Memory),
    ) -> Round {
        let began = self.snapshots.borrow().clone();
        self.ask_for_list(connection, memory).await;
        if !self.round.is_cut_off() {
            post(memory);
            self.ask_for_threshold(connection, memory).await;
        }
        memory.let_taints_lapse(&began);
        let mut round = std::mem::take(&mut self.round);
        if round.is_cut_off() {
            memory.doubt_list();
            memory.threshold_clear();
            round.threshold = None;
        } else if !round.answered && round.faults.is_empty() {
            let neither = "it implements neither this nor GetEvictPods".into();
            round
                .faults
                .push((Rpc::ThresholdMet, Fault::Status(tonic::Code::Unimplemented, neither)));
        }
        for rejection in &round.rejections {
            self.host.metrics.rejection(&self.name, rejection.label);
        }
        round
    }

    async fn ask_for_list(&mut self, connection: &Connection, memory: &mut Memory) {
        let snapshot = self.snapshots.borrow().clone();
        let reply = self.call(connection, Rpc::GetEvictPods, || snapshot.evict_request()).await;
        let Some(wire::GetEvictPodsResponse { evict_pods, condition, complete }) = reply else {
            return memory.doubt_list();
        };
        let victims = Vetting::new(&snapshot, &mut self.round.rejections).listed(evict_pods);
        memory.list(&snapshot, victims, complete);
        self.take_condition(&snapshot, memory, condition);
    }

    async fn ask_for_threshold(&mut self, connection: &Connection, memory: &mut Memory) {
        let snapshot = self.snapshots.borrow().clone();
        let reply = self.call(connection, Rpc::ThresholdMet, || snapshot.threshold_request()).await;
        let Some((level, mut met)) =
            reply.and_then(|met: wire::ThresholdMetResponse| Some((level_of(&met)?, met)))
        else {
            return memory.threshold_clear();
        };
        self.take_condition(&snapshot, memory, met.condition.take());
        let hold = Duration::from_secs(met.grace_period_seconds.try_into().unwrap_or(0));
        let candidates = Vetting::new(&snapshot, &mut self.round.rejections)
            .candidates(std::mem::take(&mut met.candidate_pods));
        let mut threshold = shown(&met, level);
        if memory.threshold_met(&snapshot, hold, level) {
            let faults = self.round.faults.len();
            self.ask_for_top(connection, memory, &snapshot, &met, candidates.as_deref()).await;
            // A call that failed has not said "nobody".
            threshold.no_victim =
                self.round.faults.len() == faults && !memory.has_threshold_victim();
        }
        self.round.threshold = Some(threshold);
    }

    async fn ask_for_top(
        &mut self,
        connection: &Connection,
        memory: &mut Memory,
        snapshot: &Snapshot,
        met: &wire::ThresholdMetResponse,
        candidates: Option<&[Uid]>,
    ) {
        let pods = snapshot.offer(candidates);
        if pods.is_empty() || self.unimplemented.contains(&Rpc::GetTopEvictionPods) {
            return;
        }
        let records = self.records(snapshot, &pods).await;
        let request = || snapshot.top_request(&pods, met, records);
        let Some(reply) = self.call(connection, Rpc::GetTopEvictionPods, request).await else {
            return;
        };
        let wanted = match level_of(met) {
            Some(Level::Hard) => 1,
            _ if snapshot.policy.plugin(&self.name).soft_threshold_victims => MAX_REPLY_PODS,
            _ => 0,
        };
        let mut vetting = Vetting::new(snapshot, &mut self.round.rejections);
        let wire::GetTopEvictionPodsResponse { complete, .. } = reply;
        memory.choose(snapshot, vetting.top(reply, met, candidates, wanted), complete);
    }

    /// None at all if the budgets are unknown: a record would claim that the pod has none.
    async fn records(&self, snapshot: &Snapshot, pods: &[&Pod]) -> Vec<wire::EvictionRecord> {
        let Some(source) = &self.host.budgets else { return records(snapshot, pods, &[]) };
        let namespaces = pods.iter().map(|pod| pod.id.namespace.clone()).collect();
        let budgets = tokio::time::timeout(BUDGETS_DEADLINE, source.of(namespaces)).await;
        match budgets.unwrap_or_else(|_| Err("no answer in time".into())) {
            Ok(budgets) => records(snapshot, pods, &budgets),
            Err(error) => {
                tracing::warn!(plugin = &*self.name, "no eviction records to send: {error}");
                self.host.metrics.records_failed();
                Vec::new()
            }
        }
    }

    fn take_condition(
        &mut self,
        snapshot: &Snapshot,
        memory: &mut Memory,
        asked: Option<wire::Condition>,
    ) {
        let mut vetting = Vetting::new(snapshot, &mut self.round.rejections);
        let Some((key, effect)) = vetting.taint(asked) else { return };
        let policy = snapshot.policy.plugin(&self.name);
        if effect == TaintEffect::NoExecute && policy.taint != Some(effect) {
            let why = "NoExecute needs allowNoExecute and Enforce, so the taint is weakened";
            vetting.reject::<()>("no_execute", format!("{key}: {why}"));
        }
        if !memory.request_taint(snapshot, key.clone(), effect) {
            let why = format!("{key} would be one more than {MAX_TAINTS} taints");
            vetting.reject::<()>("too_many_conditions", why);
        }
    }

    async fn call<Q: Message + 'static, R: Reply>(
        &mut self,
        connection: &Connection,
        rpc: Rpc,
        request: impl FnOnce() -> Q,
    ) -> Option<R> {
        if self.unimplemented.contains(&rpc) {
            return None;
        }
        let started = Instant::now();
        let reply = connection.call(rpc, request(), self.host.timing.deadline).await;
        let result = reply.as_ref().map_or_else(Fault::label, |_| "ok");
        self.host.metrics.call(&self.name, rpc, result, started.elapsed());
        match &reply {
            Ok(_) => self.round.answered = true,
            Err(Fault::Unimplemented) => self.unimplemented.extend([rpc]),
            Err(fault) => self.round.faults.push((rpc, fault.clone())),
        }
        reply.ok()
    }
}
