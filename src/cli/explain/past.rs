//! A node's timeline, for people.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::api::{Resource, show_duration};
use crate::cli::curves::{self, ChartLine, MARGIN, WIDTH};
use crate::cli::output::{lines, show_span, show_time, table};
use crate::recording::{SignalTimeline, Timeline};

/// Memory is always drawn, and another resource if it came within this many times its threshold.
const WORTH_DRAWING: f64 = 2.0;
const MOST_VICTIMS: usize = 20;

pub fn render(timeline: &Timeline, asked_for: Option<Duration>) -> String {
    let Timeline { node, from, until, .. } = timeline;
    let length = until.duration_since(*from).unsigned_abs();
    let policy =
        timeline.policy.as_ref().map_or("the default policy".into(), |it| format!("policy {it}"));
    let mut head = vec![format!("Node {node}, {}: {policy}", show_span(*from, *until))];
    if let Some(asked_for) = asked_for.filter(|it| *it > length + Duration::from_secs(1)) {
        head.push(format!("The recording does not reach back {}.", show_duration(asked_for)));
    }
    head.extend(timeline.warnings.iter().map(|warning| format!("Warning: {warning}")));

    let (mut drawn, mut others) = (Vec::<&SignalTimeline>::new(), Vec::new());
    for signal in &timeline.signals {
        let resource = signal.signal.resource();
        let is_worth =
            resource == Resource::Memory || signal.tightness().is_some_and(|it| it < WORTH_DRAWING);
        let has_victim =
            timeline.victims.iter().any(|it| it.remedy.source.signal() == Some(signal.signal));
        let is_first = drawn.iter().all(|it| it.signal.resource() != resource);
        if has_victim || (is_worth && is_first) { &mut drawn } else { &mut others }.push(signal);
    }
    let charts = drawn.into_iter().map(|signal| lines(draw(timeline, signal)));
    let headers = ["OTHER SIGNAL", "LEAST AVAILABLE", "SOFT", "HARD", "GREW MOST"];
    let others = (!others.is_empty()).then(|| table(&headers, others.into_iter().map(row)));
    let parts =
        [lines(head)].into_iter().chain(charts).chain(others).chain([lines(victims(timeline))]);
    parts.collect::<Vec<_>>().join("\n")
}

fn draw(timeline: &Timeline, signal: &SignalTimeline) -> Vec<String> {
    let show = |amount| signal.signal.unit().show(amount);
    let steps = signal.available.iter().zip(&timeline.times);
    let Some((least, time)) = steps.filter_map(|(room, time)| Some(((*room)?, *time))).min() else {
        return vec![format!("{} has no reading in this time", signal.signal)];
    };
    let mut lines = vec![format!(
        "{}: the least was {} of {}, at {}",
        signal.signal,
        show(least),
        show(signal.capacity),
        time.strftime("%T")
    )];
    let levels =
        [("soft", '-', &signal.soft), ("hard", '=', &signal.hard)].map(|(name, stroke, curve)| {
            ChartLine { name, stroke, columns: curves::columns(curve, u64::max) }
        });
    lines.extend(curves::rows(&curves::columns(&signal.available, u64::min), &levels, show));
    lines.extend(axis(timeline, signal));

    let mut add = |title: String, curve: &[Option<u64>]| {
        let top = curve.iter().flatten().copied().max().unwrap_or(0);
        let row = curves::one_row(&curves::columns(curve, u64::max), top);
        lines.extend([
            format!("{:MARGIN$}{title}", ""),
            format!("{:>1$}  {row}", show(top), MARGIN - 2),
        ]);
    };
    for pod in &signal.pods {
        let request = if pod.request > 0 {
            format!(" (request {})", show(pod.request))
        } else {
            String::new()
        };
        add(
            format!(
                "{} grew from {} to {}{request}",
                pod.pod,
                show(pod.grew_from),
                show(pod.grew_to)
            ),
            &pod.usage,
        );
    }
    if let Some((from, to)) = signal.host_grew {
        add(
            format!("The usage outside the pods grew from {} to {}", show(from), show(to)),
            &signal.host,
        );
    }
    lines
}

/// With a mark below each victim.
fn axis(timeline: &Timeline, signal: &SignalTimeline) -> [String; 2] {
    let Timeline { from, until, .. } = *timeline;
    let mut axis = ['─'; WIDTH];
    let resource = signal.signal.resource();
    let own = timeline
        .victims
        .iter()
        .filter(|it| it.remedy.source.signal().is_some_and(|it| it.resource() == resource));
    for victim in own {
        let step = timeline.times.partition_point(|time| *time <= victim.time).saturating_sub(1);
        axis[(((step + 1) * WIDTH - 1) / timeline.times.len().max(1)).min(WIDTH - 1)] = '▲';
    }
    let middle = from.checked_add(until.duration_since(from) / 2).unwrap_or(from);
    let [from, middle, until] =
        [from, middle, until].map(|time: Timestamp| time.strftime("%T").to_string());
    [
        format!("{:>1$} └{2}", 0, MARGIN - 2, String::from_iter(axis)),
        format!("{:MARGIN$}{from}{middle:^1$}{until}", "", WIDTH - from.len() - until.len()),
    ]
}

fn row(signal: &SignalTimeline) -> [String; 5] {
    let show =
        |amount: Option<&u64>| amount.map_or("-".into(), |it| signal.signal.unit().show(*it));
    let last = signal.available.iter().rposition(Option::is_some);
    let grower = signal
        .pods
        .first()
        .map(|it| format!("{}, by {}", it.pod, show(Some(&(it.grew_to - it.grew_from)))));
    [
        signal.signal.to_string(),
        show(signal.available.iter().flatten().min()),
        show(last.and_then(|step| signal.soft[step].as_ref())),
        show(last.and_then(|step| signal.hard[step].as_ref())),
        grower.unwrap_or_else(|| "-".into()),
    ]
}

fn victims(timeline: &Timeline) -> Vec<String> {
    let earlier = timeline.victims.len().saturating_sub(MOST_VICTIMS);
    let head = match (timeline.victims.len(), earlier) {
        (0, _) => "There was no victim.".into(),
        (_, 0) => "Victims (▲):".into(),
        (all, _) => format!("The last {MOST_VICTIMS} of {all} victims (▲); -o json has all:"),
    };
    let each = timeline.victims[earlier..].iter().map(|it| {
        format!(
            "{}  {}  {}  {}",
            show_time(it.time),
            it.remedy.pod,
            it.remedy.action(),
            it.remedy.reason
        )
    });
    [head].into_iter().chain(each).collect()
}
