//! Slows the pod that the soft level would take, if the hard level would come first.

use std::sync::Arc;

use super::throttle::{Throttle, room_above_hard};
use super::{NodeSituation, Throttles, is_on};
use crate::api::{Level, Signal, show_duration};
use crate::decide::action::Announcement;
use crate::decide::detect::Run;
use crate::decide::layout::candidates;
use crate::decide::remedy::ChosenMethod;
use crate::decide::remedy::admission::Admission;
use crate::decide::select::{CandidatePod, Choice, Ground, choose};
use crate::decide::tuning::{CULPRIT_HIGH_SHARE, SPEED_MEASURED_OVER, share};
use crate::model::{MemoryHigh, Source};

pub fn slow_culprits(
    throttles: &mut Throttles,
    node: NodeSituation,
    announcements: &mut Vec<Announcement>,
) {
    let Admission { inputs, now, .. } = node.admission;
    let snapshot = inputs.fresh_snapshot(Signal::Memory, now).filter(|_| is_on(inputs));
    let taken = snapshot.map(|it| it.sample.at);
    if std::mem::replace(&mut throttles.judged, taken) == taken {
        return;
    }
    for signal in [Signal::Memory, Signal::AllocatableMemory] {
        for throttle in throttles_for(signal, throttles, node).unwrap_or_default() {
            throttles.begin(throttle, announcements);
        }
    }
}

fn throttles_for(
    signal: Signal,
    throttles: &Throttles,
    node: NodeSituation,
) -> Option<Vec<Throttle>> {
    let NodeSituation { admission, thresholds, ledgers } = node;
    let Admission { inputs, history, now } = admission;
    let (tracker, snapshot) =
        (thresholds.get(signal, Level::Soft)?, inputs.fresh_snapshot(signal, now)?);
    let view =
        tracker.view().filter(|it| it.crossed() && it.run() == Run::Real && !it.thrashing)?;
    let all = candidates(admission, ledgers, tracker, snapshot)?;
    let culprits = match choose(&all) {
        Choice::Take(victims, Ground::Culprit) => victims,
        _ => Vec::new(),
    };
    // One that has been ordered is no candidate any more, and may speed up only now.
    let is_ordered = |it: &&CandidatePod| {
        let victim = ledgers.real.victims.get(it.pod.uid());
        victim.is_some_and(|it| {
            it.order.level == Level::Soft && it.order.source == Source::Signal(signal)
        })
    };
    let room = room_above_hard(thresholds, signal)? as f64;
    let throttle = |it: &CandidatePod| {
        let gained = it.usage()
            - history.series(it.pod.uid(), view.gauge).low_since(now - SPEED_MEASURED_OVER)?;
        let notice = inputs.notice_period(it.pod, view.mode, Level::Soft).unwrap_or_default();
        let grace = ChosenMethod::at_level(&inputs.policy, view, it.pod).grace(it.pod.grace);
        let needs = view.policy.hold + notice + grace;
        let is_too_fast =
            gained >= all.noise() && gained * needs.div_duration_f64(SPEED_MEASURED_OVER) > room;
        let usage = snapshot
            .pods
            .get(it.pod.uid())
            .filter(|_| is_too_fast && throttles.may_begin(it.pod))?;
        let bytes = share(usage.memory?.saturating_sub(usage.swapped), CULPRIT_HIGH_SHARE);
        Some(Throttle {
            pod: Arc::clone(it.pod),
            source: Source::Signal(signal),
            high: MemoryHigh {
                pod: it.pod.uid().clone(),
                container_id: None,
                bytes,
                is_slowing: true,
            },
            since: now,
            reason: format!(
                "{}. The pod has grown by {} within {}, which leaves no time for a graceful end",
                view.measurement(),
                all.show(gained),
                show_duration(SPEED_MEASURED_OVER)
            ),
            at_limit: None,
            ramp: None,
        })
    };
    Some(
        culprits
            .into_iter()
            .chain(all.pods.iter().filter(is_ordered))
            .filter_map(throttle)
            .collect(),
    )
}
