//! Reads a plugin's replies, and trusts nothing in them but the UIDs of pods that it was offered.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};

use super::rpc_error::RpcError;
use super::{MAX_REPLY_PODS, NodeSnapshot, sanitize, wire};
use crate::api::{Level, NameKind, TaintEffect};
use crate::model::{Ineligible, PLUGIN_TAINT_PREFIX, PluginThreshold, Pod, Protected, Uid};

/// For all of a reply but its pods.
const MAX_OTHER_BYTES: usize = 32 << 10;
/// Keeps a sum with any clock from overflowing.
const MAX_GRACE: Duration = Duration::from_secs(7 * 24 * 3600);

pub trait PluginReply: Message + Default {
    /// The field that lists pods.
    const PODS: Option<u32> = None;
}

impl PluginReply for wire::PluginInfo {}
impl PluginReply for wire::RegistrationStatusResponse {}
impl PluginReply for wire::GetTokenResponse {}
impl PluginReply for wire::GetEvictPodsResponse {
    const PODS: Option<u32> = Some(1);
}
impl PluginReply for wire::GetTopEvictionPodsResponse {
    const PODS: Option<u32> = Some(1);
}
impl PluginReply for wire::ThresholdMetResponse {
    const PODS: Option<u32> = Some(8);
}

/// Counts before it decodes: two bytes on the wire can become a hundred in memory.
pub fn decode<R: PluginReply>(reply: Bytes) -> Result<R, RpcError> {
    let malformed = |error: prost::DecodeError| RpcError::Malformed(sanitize(&error.to_string()));
    let (mut rest, mut pods, mut other_bytes) = (&reply[..], 0, 0);
    while !rest.is_empty() {
        let before = rest.len();
        let (field, kind) = decode_key(&mut rest).map_err(malformed)?;
        skip_field(kind, field, &mut rest, DecodeContext::default()).map_err(malformed)?;
        if Some(field) == R::PODS {
            pods += 1;
        } else {
            other_bytes += before - rest.len();
        }
        if pods > MAX_REPLY_PODS {
            return Err(RpcError::ReplyTooLarge(format!("more than {MAX_REPLY_PODS} pods")));
        } else if other_bytes > MAX_OTHER_BYTES {
            let limit = MAX_OTHER_BYTES >> 10;
            return Err(RpcError::ReplyTooLarge(format!("over {limit}Ki besides its pods")));
        }
    }
    R::decode(reply).map_err(malformed)
}

/// A part of a reply that is not taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// For metrics.
    pub label: &'static str,
    pub message: String,
}

/// A pod that a plugin was entitled to name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedVictim {
    pub pod: Uid,
    pub level: Level,
    pub grace: Option<Duration>,
    pub reason: String,
}

/// Checks replies against the snapshot that the request was made from.
pub struct ReplyValidator<'a> {
    snapshot: &'a NodeSnapshot,
    rejections: &'a mut Vec<Rejection>,
}

impl<'a> ReplyValidator<'a> {
    pub fn new(snapshot: &'a NodeSnapshot, rejections: &'a mut Vec<Rejection>) -> Self {
        Self { snapshot, rejections }
    }

    pub fn listed(&mut self, entries: Vec<wire::EvictPod>) -> Vec<NamedVictim> {
        let mut listed = Vec::<NamedVictim>::new();
        for entry in entries {
            let level = if entry.force_evict { Level::Hard } else { Level::Soft };
            let Some(pod) = self.pod(entry.pod) else { continue };
            let Some(named) = self.victim(pod, level, entry.deletion_options, &entry.reason) else {
                continue;
            };
            match listed.iter_mut().find(|earlier| earlier.pod == named.pod) {
                Some(earlier) if earlier.level < level => *earlier = named,
                Some(_) => {}
                None => listed.push(named),
            }
        }
        listed
    }

    /// `None` if the plugin names no candidates, and so means every pod.
    pub fn candidates(&mut self, pods: Vec<Bytes>) -> Option<Vec<Uid>> {
        let any = !pods.is_empty();
        let pods = pods.into_iter().filter_map(|pod| Some(self.pod(pod)?.uid().clone()));
        Some(pods.collect()).filter(|_| any)
    }

    /// At most `wanted` victims, from among the candidates.
    pub fn top(
        &mut self,
        reply: wire::GetTopEvictionPodsResponse,
        threshold: &wire::ThresholdMetResponse,
        candidates: Option<&[Uid]>,
        wanted: usize,
    ) -> Vec<NamedVictim> {
        let level = level_of(threshold).unwrap_or(Level::Soft);
        // As in Katalyst, a soft victim always has its own grace.
        let options = reply.deletion_options.filter(|_| level == Level::Hard);
        let mut why = Some(reply.reason).filter(|why| !why.is_empty());
        let mut top = Vec::new();
        for target in reply.target_pods {
            let reason = match why.take() {
                Some(why) => format!("{}: {why}", describe(threshold)),
                None => describe(threshold),
            };
            let Some(pod) = self.pod(target) else { continue };
            if candidates.is_some_and(|candidates| !candidates.contains(pod.uid())) {
                self.reject::<()>("not_offered", format!("{} is not among its candidates", pod.id));
            } else {
                top.extend(self.victim(pod, level, options, &reason).map(|named| (pod, named)));
            }
        }
        top.sort_by_key(|(pod, _)| self.protection(pod).is_some());
        for (pod, _) in top.split_off(wanted.min(top.len())) {
            let hint = if wanted == 0 { "; softThresholdVictims would allow it" } else { "" };
            self.reject::<()>(
                "over_top_n",
                format!("{} is beyond a topN of {wanted}{hint}", pod.id),
            );
        }
        top.into_iter().map(|(_, named)| named).collect()
    }

    /// The key, and the strongest effect asked for.
    pub fn taint(&mut self, condition: Option<wire::Condition>) -> Option<(String, TaintEffect)> {
        let condition = condition.filter(|condition| condition.met_condition)?;
        let name = sanitize(&condition.condition_name);
        if condition.condition_type != i32::from(wire::ConditionType::NodeCondition) {
            return self.reject("bad_condition", format!("{name:?} is not a NODE_CONDITION"));
        }
        let key = format!("{PLUGIN_TAINT_PREFIX}{name}");
        if NameKind::Key.check("", &key).is_err() {
            return self.reject("bad_condition", format!("{key:?} is not a valid taint key"));
        }
        let known =
            [TaintEffect::NoExecute, TaintEffect::NoSchedule, TaintEffect::PreferNoSchedule];
        match known.into_iter().find(|effect| condition.effects.contains(&effect.to_string())) {
            Some(effect) => Some((key, effect)),
            None => self.reject("bad_condition", format!("{name:?} has no valid taint effect")),
        }
    }

    pub fn reject<T>(&mut self, label: &'static str, message: String) -> Option<T> {
        self.rejections.push(Rejection { label, message });
        None
    }

    fn protection(&self, pod: &Pod) -> Option<Protected> {
        pod.protection(&self.snapshot.policy.protect)
    }

    /// Our own copy of the pod.
    fn pod(&mut self, bytes: Bytes) -> Option<&'a Pod> {
        let Some(ReturnedMetadata { uid }) =
            ReturnedPod::decode(bytes).ok().and_then(|pod| pod.metadata)
        else {
            return self.reject("unknown_pod", "a pod has no readable metadata".into());
        };
        let snapshot = self.snapshot;
        let Some(pod) = snapshot.pods.get(&*uid).filter(|pod| snapshot.is_active(pod)) else {
            let message = format!("no active pod on this node has the UID {:?}", sanitize(&uid));
            return self.reject("unknown_pod", message);
        };
        match snapshot.exemption(pod) {
            Some(why) => self.reject("exempt_pod", format!("{} is exempt: {why}", pod.id)),
            None => Some(pod),
        }
    }

    fn victim(
        &mut self,
        pod: &Pod,
        level: Level,
        options: Option<wire::DeletionOptions>,
        reason: &str,
    ) -> Option<NamedVictim> {
        let (protect, own_namespace) =
            (&self.snapshot.policy.protect, &self.snapshot.own_namespace);
        if let Some(Ineligible::Protected(why)) = pod.ineligible(level, protect, own_namespace) {
            return self.reject("protected_pod", format!("{} is no soft victim: {why}", pod.id));
        }
        let seconds = options.map(|options| u64::try_from(options.grace_period_seconds));
        let Ok(seconds) = seconds.transpose() else {
            return self.reject("negative_grace", format!("the grace for {} is negative", pod.id));
        };
        Some(NamedVictim {
            pod: pod.uid().clone(),
            level,
            grace: seconds.map(|seconds| Duration::from_secs(seconds).min(MAX_GRACE)),
            reason: if reason.trim().is_empty() {
                "no reason given".into()
            } else {
                sanitize(reason)
            },
        })
    }
}

/// `None` if not met, which is also what a value from some later protocol counts as.
pub fn level_of(threshold: &wire::ThresholdMetResponse) -> Option<Level> {
    match threshold.met_type() {
        wire::ThresholdMetType::NotMet => None,
        wire::ThresholdMetType::SoftMet => Some(Level::Soft),
        wire::ThresholdMetType::HardMet => Some(Level::Hard),
    }
}

/// A threshold that is met, as people are shown it.
pub fn shown(threshold: &wire::ThresholdMetResponse, level: Level) -> PluginThreshold {
    let cause = Some(threshold.cause.trim()).filter(|cause| !cause.is_empty()).map(sanitize);
    PluginThreshold { level, summary: describe(threshold), cause, no_victim: false }
}

fn describe(threshold: &wire::ThresholdMetResponse) -> String {
    let figure = |value: f64| {
        if value.abs() < 1e18 {
            format!("{}", (value * 1e3).round() / 1e3)
        } else {
            format!("{value:e}")
        }
    };
    let (observed, limit) = (figure(threshold.observed_value), figure(threshold.threshold_value));
    let scope = Some(&*threshold.eviction_scope).filter(|scope| !scope.is_empty());
    let scope = crate::model::clipped(scope.unwrap_or("its figure"), 100);
    sanitize(&format!("{scope} is {observed}, against a threshold of {limit}"))
}

/// All that is read of a pod that comes back.
#[derive(Message)]
struct ReturnedPod {
    #[prost(message, optional, tag = "1")]
    metadata: Option<ReturnedMetadata>,
}

#[derive(Message)]
struct ReturnedMetadata {
    #[prost(string, tag = "5")]
    uid: String,
}
