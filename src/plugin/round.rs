//! One round of calls to one plugin, in Katalyst's order. No call is ever retried: plugins keep state.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use prost::Message;
use tokio::sync::watch;

use super::connection::{PluginConnection, Rpc};
use super::proposals::{MAX_TAINTS, StandingProposals};
use super::records::records;
use super::reply::{PluginReply, Rejection, ReplyValidator, level_of, shown};
use super::rpc_error::RpcError;
use super::{MAX_REPLY_PODS, NodeSnapshot, PluginHost, wire};
use crate::api::{Level, TaintEffect};
use crate::model::{PluginName, PluginThreshold, Pod, Uid};

/// How long a victim waits for the disruption budgets.
const BUDGETS_DEADLINE: Duration = Duration::from_secs(2);

/// What a round showed, apart from the proposals.
#[derive(Debug, Default)]
pub struct RoundOutcome {
    pub errors: Vec<(Rpc, RpcError)>,
    pub rejections: Vec<Rejection>,
    /// Whether any call succeeded.
    pub answered: bool,
    pub threshold: Option<PluginThreshold>,
}

impl RoundOutcome {
    pub fn lost_connection(&self) -> bool {
        self.errors.iter().any(|(_, error)| error.ends_connection())
    }

    pub fn labels(&self) -> Vec<&'static str> {
        let errors = self.errors.iter().map(|(_, error)| error.label());
        let labels = errors.chain(self.rejections.iter().map(|rejection| rejection.label));
        labels.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The first problem of each kind.
    pub fn problem(&self) -> Option<String> {
        let errors =
            self.errors.iter().map(|(rpc, error)| (error.label(), format!("{rpc}: {error}")));
        let rejections = self.rejections.iter().map(|one| (one.label, one.message.clone()));
        let mut seen = BTreeSet::new();
        let firsts = errors.chain(rejections).filter(|(label, _)| seen.insert(*label));
        firsts.map(|(_, message)| message).reduce(|all, next| format!("{all}; {next}"))
    }
}

/// Calls one plugin over one connection.
pub struct RoundRunner {
    host: Arc<PluginHost>,
    name: PluginName,
    snapshots: watch::Receiver<Arc<NodeSnapshot>>,
    unimplemented: BTreeSet<Rpc>,
    round: RoundOutcome,
}

impl RoundRunner {
    pub fn new(
        host: Arc<PluginHost>,
        name: PluginName,
        snapshots: watch::Receiver<Arc<NodeSnapshot>>,
    ) -> Self {
        Self {
            host,
            name,
            snapshots,
            unimplemented: BTreeSet::new(),
            round: RoundOutcome::default(),
        }
    }

    /// `publish` is given the listed pods at once, so that they do not wait for the other calls.
    pub async fn round(
        &mut self,
        connection: &PluginConnection,
        standing: &mut StandingProposals,
        publish: impl Fn(&StandingProposals),
    ) -> RoundOutcome {
        let began = self.snapshots.borrow().clone();
        self.ask_for_list(connection, standing).await;
        if !self.round.lost_connection() {
            publish(standing);
            self.ask_for_threshold(connection, standing).await;
        }
        standing.expire_taints(&began);
        let mut round = std::mem::take(&mut self.round);
        if round.lost_connection() {
            standing.list_failed();
            standing.threshold_clear();
            round.threshold = None;
        } else if !round.answered && round.errors.is_empty() {
            let neither = "it implements neither this nor GetEvictPods".into();
            round
                .errors
                .push((Rpc::ThresholdMet, RpcError::Status(tonic::Code::Unimplemented, neither)));
        }
        for rejection in &round.rejections {
            self.host.metrics.rejection(&self.name, rejection.label);
        }
        round
    }

    async fn ask_for_list(
        &mut self,
        connection: &PluginConnection,
        standing: &mut StandingProposals,
    ) {
        let snapshot = self.snapshots.borrow().clone();
        let reply = self.call(connection, Rpc::GetEvictPods, || snapshot.evict_request()).await;
        let Some(wire::GetEvictPodsResponse { evict_pods, condition, complete }) = reply else {
            return standing.list_failed();
        };
        let victims = ReplyValidator::new(&snapshot, &mut self.round.rejections).listed(evict_pods);
        standing.list(&snapshot, victims, complete);
        self.take_condition(&snapshot, standing, condition);
    }

    async fn ask_for_threshold(
        &mut self,
        connection: &PluginConnection,
        standing: &mut StandingProposals,
    ) {
        let snapshot = self.snapshots.borrow().clone();
        let reply = self.call(connection, Rpc::ThresholdMet, || snapshot.threshold_request()).await;
        let Some((level, mut met)) =
            reply.and_then(|met: wire::ThresholdMetResponse| Some((level_of(&met)?, met)))
        else {
            return standing.threshold_clear();
        };
        self.take_condition(&snapshot, standing, met.condition.take());
        let hold = Duration::from_secs(met.grace_period_seconds.try_into().unwrap_or(0));
        let candidates = ReplyValidator::new(&snapshot, &mut self.round.rejections)
            .candidates(std::mem::take(&mut met.candidate_pods));
        let mut threshold = shown(&met, level);
        if standing.threshold_met(&snapshot, hold, level) {
            let errors = self.round.errors.len();
            self.ask_for_top(connection, standing, &snapshot, &met, candidates.as_deref()).await;
            // Neither a soft threshold, which asks for none, nor a call that failed has said "nobody".
            threshold.no_victim = level == Level::Hard
                && self.round.errors.len() == errors
                && !standing.has_threshold_victim();
        }
        self.round.threshold = Some(threshold);
    }

    async fn ask_for_top(
        &mut self,
        connection: &PluginConnection,
        standing: &mut StandingProposals,
        snapshot: &NodeSnapshot,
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
        let mut validator = ReplyValidator::new(snapshot, &mut self.round.rejections);
        let wire::GetTopEvictionPodsResponse { complete, .. } = reply;
        standing.choose(snapshot, validator.top(reply, met, candidates, wanted), complete);
    }

    /// None at all if the budgets are unknown: a record would claim that the pod has none.
    async fn records(&self, snapshot: &NodeSnapshot, pods: &[&Pod]) -> Vec<wire::EvictionRecord> {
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
        snapshot: &NodeSnapshot,
        standing: &mut StandingProposals,
        asked: Option<wire::Condition>,
    ) {
        let mut validator = ReplyValidator::new(snapshot, &mut self.round.rejections);
        let Some((key, effect)) = validator.taint(asked) else { return };
        let policy = snapshot.policy.plugin(&self.name);
        if effect == TaintEffect::NoExecute && policy.taint != Some(effect) {
            let why = "NoExecute needs allowNoExecute and Enforce, so the taint is weakened";
            validator.reject::<()>("no_execute", format!("{key}: {why}"));
        }
        if !standing.request_taint(snapshot, key.clone(), effect) {
            let why = format!("{key} would be one more than {MAX_TAINTS} taints");
            validator.reject::<()>("too_many_conditions", why);
        }
    }

    async fn call<Q: Message + 'static, R: PluginReply>(
        &mut self,
        connection: &PluginConnection,
        rpc: Rpc,
        request: impl FnOnce() -> Q,
    ) -> Option<R> {
        if self.unimplemented.contains(&rpc) {
            return None;
        }
        let started = Instant::now();
        let reply = connection.call(rpc, request(), self.host.timing.deadline).await;
        let result = reply.as_ref().map_or_else(RpcError::label, |_| "ok");
        self.host.metrics.call(&self.name, rpc, result, started.elapsed());
        match &reply {
            Ok(_) => self.round.answered = true,
            Err(RpcError::Unimplemented) => self.unimplemented.extend([rpc]),
            Err(error) => self.round.errors.push((rpc, error.clone())),
        }
        reply.ok()
    }
}
