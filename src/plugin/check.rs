//! The conformance test: puts a plugin through what an agent would, with made-up pods.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::connection::{DEADLINE, PluginConnection, Rpc};
use super::handshake::{Handshake, RegistrationError, token};
use super::records::records;
use super::reply::{Rejection, ReplyValidator, level_of, shown};
use super::rpc_error::RpcError;
use super::{NodeSnapshot, wire};
use crate::api::{Level, Signal, TaintEffect};
use crate::model::{DiskUsage, Pod, PodRef, Reading, Requests, Usage};

const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckGrade {
    Ok,
    /// It works, but not everywhere or not as it may be meant to.
    Warning,
    Failure,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckFinding {
    pub grade: CheckGrade,
    pub step: String,
    pub message: String,
}

/// Reports each finding as it is made.
pub async fn check(socket: &Path, report: &mut dyn FnMut(CheckFinding)) {
    let mut checker = PluginChecker { report };
    match checker.handshake(socket).await {
        Ok(connection) => drop(checker.calls(&connection).await),
        Err(refusal) => checker.note(CheckGrade::Failure, "registration", refusal),
    }
}

struct PluginChecker<'a> {
    report: &'a mut dyn FnMut(CheckFinding),
}

struct ConnectionLost;

impl PluginChecker<'_> {
    fn note(&mut self, grade: CheckGrade, step: impl ToString, message: impl ToString) {
        (self.report)(CheckFinding { grade, step: step.to_string(), message: message.to_string() });
    }

    async fn handshake(&mut self, socket: &Path) -> Result<PluginConnection, RegistrationError> {
        let handshake = Handshake::ask(socket).await?;
        let name = handshake.validate()?;
        self.note(CheckGrade::Ok, Rpc::GetInfo, format!("the plugin {name}"));
        if socket.file_name().is_some_and(|file| file.as_encoded_bytes().starts_with(b".")) {
            self.note(
                CheckGrade::Failure,
                "socket",
                "the agent passes over files that begin with a dot",
            );
        }
        let connection = handshake.dial(socket).await?;
        let unusable = "it can register only where authentication is off";
        let (grade, message) = match token(&connection, DEADLINE).await {
            Ok(token) if token.is_empty() => (CheckGrade::Ok, format!("no token: {unusable}")),
            Ok(token) => (CheckGrade::Ok, format!("a token of {} bytes", token.len())),
            Err(RpcError::Unimplemented) => {
                (CheckGrade::Ok, format!("not implemented: {unusable}"))
            }
            Err(error) => (CheckGrade::Failure, error.to_string()),
        };
        self.note(grade, Rpc::GetToken, message);
        handshake.notify(None).await?;
        self.note(CheckGrade::Ok, Rpc::NotifyRegistrationStatus, "answered");
        Ok(connection)
    }

    async fn calls(&mut self, connection: &PluginConnection) -> Result<(), ConnectionLost> {
        let cases = [
            ("no pods", made_up_node(0, 0)),
            ("3 pods", made_up_node(3, 0)),
            (
                "3 unmeasured pods",
                NodeSnapshot {
                    usage: Default::default(),
                    readings: Default::default(),
                    ..made_up_node(3, 0)
                },
            ),
            ("250 pods of 20 KB", made_up_node(250, 20_000)),
        ];
        for (case, snapshot) in cases {
            let listed = self.list(connection, case, &snapshot).await?;
            if !self.threshold(connection, case, &snapshot).await? && !listed {
                self.note(
                    CheckGrade::Failure,
                    "service",
                    "neither GetEvictPods nor ThresholdMet is implemented",
                );
                break;
            }
        }
        Ok(())
    }

    /// Returns whether the method is implemented.
    async fn list(
        &mut self,
        connection: &PluginConnection,
        case: &str,
        snapshot: &NodeSnapshot,
    ) -> Result<bool, ConnectionLost> {
        let (rpc, mut rejections) = (Rpc::GetEvictPods, Vec::new());
        let reply = connection.call(rpc, snapshot.evict_request(), DEADLINE).await;
        let outcome = reply.map(|reply: wire::GetEvictPodsResponse| {
            let mut validator = ReplyValidator::new(snapshot, &mut rejections);
            let victims = validator.listed(reply.evict_pods).len();
            format!("proposes {victims}{}", show_taint(validator.taint(reply.condition)))
        });
        self.grade(rpc, case, outcome, rejections)
    }

    /// Asks for a victim even if the threshold is not met, since the plugin may never be calmer.
    async fn threshold(
        &mut self,
        connection: &PluginConnection,
        case: &str,
        snapshot: &NodeSnapshot,
    ) -> Result<bool, ConnectionLost> {
        let (rpc, mut rejections) = (Rpc::ThresholdMet, Vec::new());
        let (mut met, mut candidates) = (wire::ThresholdMetResponse::default(), None);
        let reply = connection.call(rpc, snapshot.threshold_request(), DEADLINE).await;
        let outcome = reply.map(|reply| {
            met = reply;
            let mut validator = ReplyValidator::new(snapshot, &mut rejections);
            if wire::ThresholdMetType::try_from(met.met_type).is_err() {
                validator.reject::<()>("met_type", format!("met_type {} is unknown", met.met_type));
            }
            let Some(level) = level_of(&met) else { return "not met".to_owned() };
            candidates = validator.candidates(std::mem::take(&mut met.candidate_pods));
            let taint = show_taint(validator.taint(met.condition.take()));
            format!("{}: {}{taint}", level.name(), shown(&met, level))
        });
        let implemented = self.grade(rpc, case, outcome, rejections)?;
        let pods = snapshot.offer(candidates.as_deref());
        if !implemented || pods.is_empty() {
            return Ok(implemented);
        }
        let was_met = level_of(&met);
        let level = was_met.unwrap_or(Level::Hard);
        if was_met.is_none() {
            met.set_met_type(wire::ThresholdMetType::HardMet);
        }
        let (rpc, mut rejections) = (Rpc::GetTopEvictionPods, Vec::new());
        let request = snapshot.top_request(&pods, &met, records(snapshot, &pods, &[]));
        match connection.call(rpc, request, DEADLINE).await {
            Err(RpcError::Unimplemented) if was_met == Some(Level::Hard) => {
                self.note(
                    CheckGrade::Warning,
                    rpc,
                    "not implemented, so a hard threshold evicts nobody",
                );
            }
            Err(error @ RpcError::Status(..)) if was_met.is_none() => {
                self.note(
                    CheckGrade::Warning,
                    rpc,
                    format!("{error} (asked with no threshold met)"),
                );
            }
            reply => {
                let outcome = reply.map(|reply| {
                    let mut validator = ReplyValidator::new(snapshot, &mut rejections);
                    let wanted = usize::from(level == Level::Hard);
                    format!(
                        "names {}",
                        validator.top(reply, &met, candidates.as_deref(), wanted).len()
                    )
                });
                self.grade(rpc, case, outcome, rejections)?;
            }
        }
        Ok(true)
    }

    /// Returns whether the method is implemented.
    fn grade(
        &mut self,
        rpc: Rpc,
        case: &str,
        outcome: Result<String, RpcError>,
        mut rejections: Vec<Rejection>,
    ) -> Result<bool, ConnectionLost> {
        let step = format!("{rpc}, {case}");
        match &outcome {
            Ok(summary) if rejections.is_empty() => self.note(CheckGrade::Ok, &step, summary),
            Ok(_) => {}
            Err(error @ RpcError::Unimplemented) => self.note(CheckGrade::Ok, &step, error),
            Err(error @ RpcError::RequestTooLarge(_)) => {
                self.note(CheckGrade::Warning, &step, error)
            }
            Err(error) => self.note(CheckGrade::Failure, &step, error),
        }
        rejections.sort_by_key(|rejection| rejection.label);
        rejections.dedup_by_key(|rejection| rejection.label);
        for Rejection { label, message } in rejections {
            self.note(
                if label == "over_top_n" { CheckGrade::Warning } else { CheckGrade::Failure },
                &step,
                message,
            );
        }
        match outcome {
            Err(error) if error.ends_connection() => Err(ConnectionLost),
            outcome => Ok(outcome != Err(RpcError::Unimplemented)),
        }
    }
}

fn show_taint(taint: Option<(String, TaintEffect)>) -> String {
    taint
        .map(|(key, effect)| format!(", and asks for the taint {key}:{effect}"))
        .unwrap_or_default()
}

/// A node that is short of everything. Its first pod is far over every request.
fn made_up_node(count: u64, padding: usize) -> NodeSnapshot {
    let mut snapshot = NodeSnapshot::new("plugin-check", Duration::from_secs(3600));
    let short = Reading { capacity: 1 << 40, available: MIB, ..Reading::default() };
    snapshot.readings = Signal::ALL.into_iter().map(|signal| (signal, short)).collect();
    let pods = (0..count).map(|index| {
        let uid = format!("00000000-0000-4000-8000-{index:012}").into();
        let id = PodRef { namespace: "plugin-check".into(), name: format!("pod-{index}"), uid };
        let scale = if index == 0 { 1000 } else { 1 };
        let memory = Some(scale * 50 * MIB);
        let usage = Usage {
            memory,
            working_set: memory,
            rss: memory,
            tasks: Some(scale * 10),
            cpu_time: Some(Duration::from_secs(scale)),
            disk: Some(DiskUsage { bytes: scale * 50 * MIB, inodes: scale * 100 }),
            ..Usage::default()
        };
        snapshot.usage.insert(id.uid.clone(), usage);
        let requests = Requests { memory: 100 * MIB, milli_cpu: 100, ephemeral_storage: 0 };
        let annotations = [("padding".into(), "x".repeat(padding))].into();
        (id.uid.clone(), Arc::new(Pod { id, requests, annotations, ..Pod::default() }))
    });
    snapshot.pods = Arc::new(pods.collect());
    snapshot
}
