//! Makes a record's picture from a copy of the engine, so that the control loop spends no time on it.

mod curve;
mod others;

use std::cmp::Reverse;
use std::time::Duration;

use curve::{Axis, Keep, amount, climb, ending_in};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use others::Others;

use super::history::{Gauge, History, PodHistory, Series};
use super::state::State;
use super::{Engine, limit_policy};
use crate::api::{
    Accounting, After, Level, MAX_CANDIDATES, MAX_PAUSES, MAX_PROTECTED, MAX_REMARK, Picture,
    PicturedLevel, PicturedPod, PicturedPolicy, ProtectedPod, Resource, Signal, Unit,
    show_duration,
};
use crate::model::{Moment, Order, Pod, Source, Uid, clipped, one_line};

/// What the engine knew at one moment. It shares most of its memory with the engine.
pub struct EngineCopy {
    state: State,
    history: History,
    killed: Vec<(Uid, PodHistory)>,
    now: Moment,
}

impl Engine {
    pub fn copy(&self, now: Moment) -> EngineCopy {
        let (state, history) = (self.state().clone(), self.history().clone());
        EngineCopy { state, history, killed: self.just_killed().to_vec(), now }
    }
}

/// What a picture is of.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Order(&'a Order),
    /// The kubelet or the kernel has taken the pod, since the node was short of this.
    Shortage(&'a Pod, Resource),
    /// The kernel has killed in the pod at the limit of this container, or at the pod's own.
    OwnLimit(&'a Pod, Option<&'a str>),
}

impl<'a> Subject<'a> {
    fn pod(self) -> &'a Pod {
        match self {
            Self::Order(order) => &order.pod,
            Self::Shortage(pod, _) | Self::OwnLimit(pod, _) => pod,
        }
    }
}

/// What a picture was of and when, to measure the same again later.
#[derive(Clone, Debug)]
pub struct Baseline {
    pub pod: Uid,
    gauge: Gauge,
    at: Moment,
}

impl Baseline {
    pub fn resource(&self) -> Resource {
        self.gauge.signal.resource()
    }
}

impl EngineCopy {
    pub fn taken(&self) -> Moment {
        self.now
    }

    /// `time` is `taken` by the wall clock. `None` if the signal has never been read.
    pub fn picture(&self, subject: Subject, time: Timestamp) -> Option<(Picture, Baseline)> {
        let (pod, gauge) = (subject.pod(), self.gauge(subject));
        let node = self.history.node(gauge)?;
        let (axis, victim) = self.victim(subject, gauge, node.available.watched_until(self.now));
        let judged = match subject {
            Subject::Order(order @ Order { source: Source::Signal(_), .. }) => order.evidence,
            _ => None,
        };
        let latest = match subject {
            Subject::Order(_) => self.room(gauge),
            // The kill has made room since.
            Subject::Shortage(..) | Subject::OwnLimit(..) => None,
        };
        let mut others = self.others(subject, gauge);
        others.candidates.retain(|other| other.uid() != pod.uid());
        others.protected.retain(|(other, _)| other.uid() != pod.uid());
        others.protected.sort_by_key(|(pod, _)| (Reverse(self.usage(pod.uid(), gauge)), &pod.id));
        let protected =
            others.protected.iter().take(MAX_PROTECTED).map(|(pod, why)| ProtectedPod {
                namespace: pod.id.namespace.clone(),
                name: pod.id.name.clone(),
                usage: amount(self.usage(pod.uid(), gauge).unwrap_or(0)),
                why: remark(why),
            });
        let candidates = others.candidates.iter().take(MAX_CANDIDATES).map(|pod| {
            pictured(pod, gauge, axis.curve(self.history.series(pod.uid(), gauge), Keep::Most))
        });
        let sample = &self.state.inputs.latest_snapshot(gauge.signal)?.sample;
        let reading = sample.readings.get(&gauge.signal)?;
        let room = axis.curve(&node.available, Keep::Least);
        // The pods' own cgroup holds nothing else.
        let outside = if reading.pods_only { Series::EMPTY } else { &node.remainder };
        let picture = Picture {
            time: MicroTime(time),
            signal: gauge.signal.name().into(),
            capacity: amount(reading.capacity),
            step_millis: amount(axis.step.as_millis()),
            room: ending_in(room, judged.map(|it| it.observed).or(latest)),
            outside_pods: axis.curve(outside, Keep::Most),
            victim: PicturedPod {
                usage: ending_in(victim.usage, judged.map(|it| it.usage)),
                ..victim
            },
            candidates: candidates.collect(),
            protected: protected.collect(),
            more_protected: (others.protected.len().saturating_sub(MAX_PROTECTED))
                .try_into()
                .unwrap_or(i32::MAX),
            policy: self.policy(subject, gauge),
        };
        Some((picture, Baseline { pod: pod.uid().clone(), gauge, at: self.now }))
    }

    /// `None` if there is no current reading: an old one would pass for the room after.
    pub fn after(&self, baseline: &Baseline, time: Timestamp) -> Option<After> {
        let (Baseline { pod, gauge, at }, inputs) = (baseline, &self.state.inputs);
        let room = self.room(*gauge)?;
        let axis = Axis::over(self.now.duration_since(*at), self.now);
        let curve = axis.curve(&self.history.node(*gauge)?.available, Keep::Least);
        let is_here = inputs.pods.get(pod).is_some_and(|pod| !pod.finished);
        Some(After {
            time: MicroTime(time),
            room: ending_in(curve, Some(room)),
            usage: is_here.then(|| amount(self.usage(pod, *gauge).unwrap_or(0))),
        })
    }

    fn room(&self, gauge: Gauge) -> Option<u64> {
        self.state.inputs.reading(gauge.signal, self.now)?.figure(gauge.figure)
    }

    fn usage(&self, pod: &str, gauge: Gauge) -> Option<u64> {
        gauge.usage(self.state.inputs.latest_snapshot(gauge.signal)?, pod)
    }

    /// The one that was judged, or else the one of the resource that is nearest to a threshold.
    fn gauge(&self, subject: Subject) -> Gauge {
        let (signal, resource) = match subject {
            Subject::Order(order) => (order.source.signal(), Resource::Memory),
            Subject::Shortage(_, resource) => (None, resource),
            Subject::OwnLimit(..) => (None, Resource::Memory),
        };
        let views = self.state.thresholds.live().map(|(_, view)| view);
        let nearest = match (subject, signal) {
            (Subject::Order(order), Some(signal)) => {
                self.state.thresholds.get(signal, order.level).and_then(|it| it.view())
            }
            _ => views.filter(|view| view.gauge.signal.resource() == resource).min_by_key(|view| {
                u128::from(view.available) * 1000 / u128::from(view.threshold.max(1))
            }),
        };
        let signal = signal.unwrap_or(match resource {
            Resource::Memory => Signal::Memory,
            Resource::Pid => Signal::Pids,
            Resource::Disk => Signal::NodefsBytes,
        });
        nearest.map_or(Gauge { signal, figure: Accounting::Kernel }, |view| view.gauge)
    }

    /// The victim's curve, and the axis that suits it.
    fn victim(&self, subject: Subject, gauge: Gauge, watched: Duration) -> (Axis, PicturedPod) {
        let pod = subject.pod();
        let (container, limit) = match subject {
            Subject::Order(Order { near_limit: Some(near), .. }) => {
                (Some(near.container.as_deref()), Some(near.limit))
            }
            Subject::OwnLimit(_, container) => {
                let limits = pod.containers_under(container).map(|it| it.memory_limit);
                (Some(container), limits.sum::<Option<u64>>().filter(|it| *it > 0))
            }
            _ => (None, None),
        };
        // A kill has begun the pod's history anew.
        let killed = self.killed.iter().find(|(uid, _)| uid == pod.uid()).map(|(_, past)| past);
        let past = killed.or(self.history.pod(pod.uid()));
        let mut containers = past.into_iter().flat_map(PodHistory::containers);
        let of_container = containers
            .find(|(name, memory)| container == Some(Some(name)) && memory.start().is_some());
        let series = of_container.map(|(_, memory)| memory);
        let series = series.or(past.map(|it| it.series(gauge))).unwrap_or(Series::EMPTY);
        let axis = Axis::around(climb(series, self.now), watched, self.now);
        let under_limit = container.and_then(|it| self.history.limit(pod.uid(), it));
        let usage = under_limit.map_or_else(|| axis.curve(series, Keep::Most), |it| axis.peaks(it));
        let limit = under_limit.map(|it| it.limit).or(limit).map(amount);
        (axis, PicturedPod { limit, ..pictured(pod, gauge, usage) })
    }

    fn others(&self, subject: Subject, gauge: Gauge) -> Others<'_> {
        let at_level = |level| Others::at_level(self, gauge.signal, level);
        match subject {
            Subject::Order(order) => match &order.source {
                Source::Signal(_) => at_level(order.level).unwrap_or_default(),
                Source::Plugin(name) => Others::proposed_by(self, name),
                Source::ContainerLimits => Others::near_their_limits(self),
            },
            Subject::Shortage(..) => {
                at_level(Level::Hard).or_else(|| at_level(Level::Soft)).unwrap_or_default()
            }
            Subject::OwnLimit(..) => Others::default(),
        }
    }

    fn policy(&self, subject: Subject, gauge: Gauge) -> PicturedPolicy {
        let inputs = &self.state.inputs;
        let level = |level| {
            let view = self.state.thresholds.get(gauge.signal, level)?.view()?;
            let (threshold, mode, method) = (amount(view.threshold), view.mode, view.policy.method);
            Some(PicturedLevel { level, threshold, mode, method })
        };
        let source = match subject {
            Subject::Order(Order { source: Source::Plugin(name), mode, method, .. }) => {
                Some(format!("The plugin {name} had mode {mode} and method {method}"))
            }
            Subject::Order(Order { source: Source::ContainerLimits, .. })
            | Subject::OwnLimit(..) => Some(self.limits_policy(subject.pod())),
            _ => None,
        };
        PicturedPolicy {
            name: inputs.policy.name.as_deref().map(|name| clipped(name, 253).into()),
            mode: inputs.policy.mode,
            paused_by: inputs.paused_by.iter().take(MAX_PAUSES).cloned().collect(),
            levels: Level::ALL.into_iter().filter_map(level).collect(),
            source: source.as_deref().map(remark),
        }
    }

    fn limits_policy(&self, pod: &Pod) -> String {
        let inputs = &self.state.inputs;
        let Some(policy) = &inputs.policy.container_limits else {
            return "containerLimits was turned off".into();
        };
        format!(
            "For this pod, containerLimits had mode {}, method {}, threshold {} and leadTime {}",
            limit_policy::mode(inputs, policy, pod),
            policy.method,
            policy.threshold.show(Unit::Bytes),
            show_duration(policy.lead_time)
        )
    }
}

fn pictured(pod: &Pod, gauge: Gauge, usage: Vec<i64>) -> PicturedPod {
    PicturedPod {
        namespace: pod.id.namespace.clone(),
        name: pod.id.name.clone(),
        priority: pod.priority,
        request: amount(pod.request(gauge.signal)),
        limit: None,
        usage,
    }
}

fn remark(text: &str) -> String {
    clipped(&one_line(text), MAX_REMARK).into()
}
