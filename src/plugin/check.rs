//! The conformance test: puts a plugin through what an agent would, with made-up pods.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::connection::{Connection, DEADLINE, Rpc};
use super::fault::Fault;
use super::handshake::{Introduction, Refusal, token};
use super::records::records;
use super::reply::{Rejection, Vetting, level_of, shown};
use super::{Snapshot, wire};
use crate::api::{Level, Signal, TaintEffect};
use crate::model::{DiskUsage, Pod, PodRef, Reading, Requests, Usage};

const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    Ok,
    /// It works, but not everywhere or not as it may be meant to.
    Warning,
    Failure,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub grade: Grade,
    pub step: String,
    pub message: String,
}

/// Reports each finding as it is made.
pub async fn check(socket: &Path, report: &mut dyn FnMut(Finding)) {
    let mut checker = Checker { report };
    match checker.handshake(socket).await {
        Ok(connection) => drop(checker.calls(&connection).await),
        Err(refusal) => checker.note(Grade::Failure, "registration", refusal),
    }
}

struct Checker<'a> {
    report: &'a mut dyn FnMut(Finding),
}

/// The connection is of no more use.
struct CutOff;

impl Checker<'_> {
    fn note(&mut self, grade: Grade, step: impl ToString, message: impl ToString) {
        (self.report)(Finding { grade, step: step.to_string(), message: message.to_string() });
    }

    async fn handshake(&mut self, socket: &Path) -> Result<Connection, Refusal> {
        let introduction = Introduction::ask(socket).await?;
        let name = introduction.validate()?;
        self.note(Grade::Ok, Rpc::GetInfo, format!("the plugin {name}"));
        if socket.file_name().is_some_and(|file| file.as_encoded_bytes().starts_with(b".")) {
            self.note(
                Grade::Failure,
                "socket",
                "the agent passes over files that begin with a dot",
            );
        }
        let connection = introduction.dial(socket).await?;
        let unusable = "it can register only where authentication is off";
        let (grade, message) = match token(&connection, DEADLINE).await {
            Ok(token) if token.is_empty() => (Grade::Ok, format!("no token: {unusable}")),
            Ok(token) => (Grade::Ok, format!("a token of {} bytes", token.len())),
            Err(Fault::Unimplemented) => (Grade::Ok, format!("not implemented: {unusable}")),
            Err(fault) => (Grade::Failure, fault.to_string()),
        };
        self.note(grade, Rpc::GetToken, message);
        introduction.notify(None).await?;
        self.note(Grade::Ok, Rpc::NotifyRegistrationStatus, "answered");
        Ok(connection)
    }

    async fn calls(&mut self, connection: &Connection) -> Result<(), CutOff> {
        let scenes = [
            ("no pods", made_up_node(0, 0)),
            ("3 pods", made_up_node(3, 0)),
            (
                "3 unmeasured pods",
                Snapshot {
                    usage: Default::default(),
                    readings: Default::default(),
                    ..made_up_node(3, 0)
                },
            ),
            ("250 pods of 20 KB", made_up_node(250, 20_000)),
        ];
        for (scene, snapshot) in scenes {
            let listed = self.list(connection, scene, &snapshot).await?;
            if !self.threshold(connection, scene, &snapshot).await? && !listed {
                self.note(
                    Grade::Failure,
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
        connection: &Connection,
        scene: &str,
        snapshot: &Snapshot,
    ) -> Result<bool, CutOff> {
        let (rpc, mut rejections) = (Rpc::GetEvictPods, Vec::new());
        let reply = connection.call(rpc, snapshot.evict_request(), DEADLINE).await;
        let outcome = reply.map(|reply: wire::GetEvictPodsResponse| {
            let mut vetting = Vetting::new(snapshot, &mut rejections);
            let victims = vetting.listed(reply.evict_pods).len();
            format!("proposes {victims}{}", show_taint(vetting.taint(reply.condition)))
        });
        self.judge(rpc, scene, outcome, rejections)
    }

    /// Asks for a victim even if the threshold is not met, since the plugin may never be calmer.
    async fn threshold(
        &mut self,
        connection: &Connection,
        scene: &str,
        snapshot: &Snapshot,
    ) -> Result<bool, CutOff> {
        let (rpc, mut rejections) = (Rpc::ThresholdMet, Vec::new());
        let (mut met, mut candidates) = (wire::ThresholdMetResponse::default(), None);
        let reply = connection.call(rpc, snapshot.threshold_request(), DEADLINE).await;
        let outcome = reply.map(|reply| {
            met = reply;
            let mut vetting = Vetting::new(snapshot, &mut rejections);
            if wire::ThresholdMetType::try_from(met.met_type).is_err() {
                vetting.reject::<()>("met_type", format!("met_type {} is unknown", met.met_type));
            }
            let Some(level) = level_of(&met) else { return "not met".to_owned() };
            candidates = vetting.candidates(std::mem::take(&mut met.candidate_pods));
            let taint = show_taint(vetting.taint(met.condition.take()));
            format!("{}: {}{taint}", level.name(), shown(&met, level))
        });
        let implemented = self.judge(rpc, scene, outcome, rejections)?;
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
            Err(Fault::Unimplemented) if was_met == Some(Level::Hard) => {
                self.note(
                    Grade::Warning,
                    rpc,
                    "not implemented, so a hard threshold evicts nobody",
                );
            }
            Err(fault @ Fault::Status(..)) if was_met.is_none() => {
                self.note(Grade::Warning, rpc, format!("{fault} (asked with no threshold met)"));
            }
            reply => {
                let outcome = reply.map(|reply| {
                    let mut vetting = Vetting::new(snapshot, &mut rejections);
                    let wanted = usize::from(level == Level::Hard);
                    format!(
                        "names {}",
                        vetting.top(reply, &met, candidates.as_deref(), wanted).len()
                    )
                });
                self.judge(rpc, scene, outcome, rejections)?;
            }
        }
        Ok(true)
    }

    /// Returns whether the method is implemented.
    fn judge(
        &mut self,
        rpc: Rpc,
        scene: &str,
        outcome: Result<String, Fault>,
        mut rejections: Vec<Rejection>,
    ) -> Result<bool, CutOff> {
        let step = format!("{rpc}, {scene}");
        match &outcome {
            Ok(summary) if rejections.is_empty() => self.note(Grade::Ok, &step, summary),
            Ok(_) => {}
            Err(fault @ Fault::Unimplemented) => self.note(Grade::Ok, &step, fault),
            Err(fault @ Fault::RequestTooLarge(_)) => self.note(Grade::Warning, &step, fault),
            Err(fault) => self.note(Grade::Failure, &step, fault),
        }
        rejections.sort_by_key(|rejection| rejection.label);
        rejections.dedup_by_key(|rejection| rejection.label);
        for Rejection { label, message } in rejections {
            self.note(
                if label == "over_top_n" { Grade::Warning } else { Grade::Failure },
                &step,
                message,
            );
        }
        match outcome {
            Err(fault) if fault.ends_connection() => Err(CutOff),
            outcome => Ok(outcome != Err(Fault::Unimplemented)),
        }
    }
}

fn show_taint(taint: Option<(String, TaintEffect)>) -> String {
    taint
        .map(|(key, effect)| format!(", and asks for the taint {key}:{effect}"))
        .unwrap_or_default()
}

/// A node that is short of everything. Its first pod is far over every request.
fn made_up_node(count: u64, padding: usize) -> Snapshot {
    let mut snapshot = Snapshot::new("plugin-check", Duration::from_secs(3600));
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
