//! The replays side by side, for people.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Replays;
use crate::api::{show_duration, show_rounded_duration};
use crate::cli::output::{lines, show_span, show_time, table};
use crate::model::{PodRef, some_of};
use crate::recording::{Replay, Taken};

/// With more nodes, the table alone says which results are estimates.
const MOST_NODES_TOLD_OF: usize = 10;

pub fn render(replays: &Replays, has_policy: bool) -> String {
    let tried = if has_policy { "THE FILE'S POLICY" } else { "REPLAYED" };
    let rows: Vec<_> = replays.nodes.iter().flat_map(rows).collect();
    let parts = [
        lines(coverage(&replays.nodes)),
        if rows.is_empty() {
            String::new()
        } else {
            table(&["NODE", "POD", "IN FORCE", tried], rows)
        },
        lines(summary(&replays.nodes, has_policy)),
        lines(warnings(replays)),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn coverage(nodes: &[Replay]) -> Option<String> {
    let length = |it: &Replay| it.until.duration_since(it.from).unsigned_abs();
    let (shortest, longest) = (nodes.iter().map(length).min()?, nodes.iter().map(length).max()?);
    let full = Duration::from_secs(nodes.iter().map(|it| it.full_detail_seconds).sum());
    let whole: Duration = nodes.iter().map(length).sum();
    let detail = match full.div_duration_f64(whole) * 100.0 {
        percent if percent < 99.0 && full + Duration::from_mins(1) < whole => {
            format!(
                "{percent:.0}% of it is in full detail, and the rest has a reading about every minute"
            )
        }
        _ => "All of it is in full detail".into(),
    };
    Some(match nodes {
        [only] => {
            format!("Replayed {}, {}. {detail}.", only.node, show_span(only.from, only.until))
        }
        _ => {
            let [shortest, longest] = [shortest, longest].map(show_rounded_duration);
            let each =
                if shortest == longest { longest } else { format!("{shortest} to {longest}") };
            format!("Replayed {} nodes, {each} of each. {detail}. Times are in UTC.", nodes.len())
        }
    })
}

/// For each pod in the order of its first time, what each side did to it.
fn rows(replay: &Replay) -> Vec<[String; 4]> {
    let mut pods = BTreeMap::<&PodRef, [Vec<&Taken>; 2]>::new();
    for (side, all) in [&replay.in_force, &replay.replayed].into_iter().enumerate() {
        all.iter().for_each(|it| pods.entry(&it.remedy.pod).or_default()[side].push(it));
    }
    let mut pods = Vec::from_iter(pods);
    pods.sort_by_key(|(_, sides)| sides.iter().flatten().map(|it| it.time).min());
    let rows_of_pod = |(pod, sides): (&PodRef, [Vec<&Taken>; 2])| {
        let row = |index| {
            let [in_force, replayed] = [0, 1].map(|side| sides[side].get(index).copied());
            let is_same = in_force.zip(replayed).is_some_and(|(a, b): (&Taken, &Taken)| {
                (a.time, a.remedy.level, &a.remedy.source)
                    == (b.time, b.remedy.level, &b.remedy.source)
                    && a.remedy.has_effect_of(&b.remedy)
            });
            let replayed = match replayed {
                Some(it) if is_same => format!("the same{}", estimate(it)),
                other => cell(other),
            };
            [replay.node.clone(), pod.to_string(), cell(in_force), replayed]
        };
        Vec::from_iter((0..sides[0].len().max(sides[1].len())).map(row))
    };
    pods.into_iter().flat_map(rows_of_pod).collect()
}

fn cell(taken: Option<&Taken>) -> String {
    taken.map_or("-".into(), |it| {
        format!(
            "{} {} for {}{}",
            it.time.strftime("%m-%d %T"),
            it.remedy.action(),
            it.remedy.source,
            estimate(it)
        )
    })
}

fn estimate(taken: &Taken) -> String {
    match taken.estimate {
        true => format!("; estimate, readings {} apart", spacing(taken.seconds_between_readings)),
        false => String::new(),
    }
}

fn spacing(seconds: f64) -> String {
    let step = if seconds < 1.0 { 0.1 } else { 1.0 };
    show_duration(Duration::from_millis(
        ((seconds / step).round().max(1.0) * step * 1000.0).round() as u64,
    ))
}

fn summary(nodes: &[Replay], has_policy: bool) -> Vec<String> {
    let pods = |side: fn(&Replay) -> &Vec<Taken>| {
        BTreeSet::from_iter(nodes.iter().flat_map(side).map(|it| &it.remedy.pod))
    };
    let (in_force, replayed) = (pods(|it| &it.in_force), pods(|it| &it.replayed));
    let parted: Vec<_> =
        nodes.iter().filter_map(|it| Some((it, it.first_difference.as_ref()?))).collect();
    let count = |count: usize| match count {
        0 => "no pod".into(),
        1 => "1 pod".into(),
        count => format!("{count} pods"),
    };
    let taken = format!("The policy in force chose {}", count(in_force.len()));
    let mut lines = vec![match (has_policy, parted.is_empty()) {
        _ if nodes.is_empty() => return Vec::new(),
        (_, true) if nodes.iter().any(|it| !it.repeats_the_agent) => format!("{taken}."),
        (false, _) => format!("{taken}, and the replay does exactly the same."),
        (true, true) => format!("{taken}, and the file's policy does the same."),
        (true, false) if in_force == replayed => {
            format!(
                "{taken}. The file's policy chooses the same, but at another time or in another way."
            )
        }
        (true, false) => format!(
            "{taken}. The file's policy chooses {}: it spares {}, and adds {}.",
            count(replayed.len()),
            count(in_force.difference(&replayed).count()),
            count(replayed.difference(&in_force).count()),
        ),
    }];
    if parted.len() > MOST_NODES_TOLD_OF {
        lines.push(format!(
            "The two act differently on {} nodes. On each, all from its first difference on is an estimate; -o json has the times.",
            parted.len()
        ));
    } else {
        lines.extend(parted.iter().map(|(replay, it)| {
            format!(
                "On {} they first act differently at {}, where the readings are {} apart. From then on the result is an estimate.",
                replay.node,
                show_time(it.time),
                spacing(it.seconds_between_readings),
            )
        }));
    }
    if !parted.is_empty() {
        lines.push(
            "An estimate assumes that each new victim leaves at once and is not replaced.".into(),
        );
        lines
            .push("It cannot show what a pod that was really removed would have done next.".into());
    }
    lines
}

/// Each once, with the nodes that it is about.
fn warnings(replays: &Replays) -> Vec<String> {
    let mut all = BTreeMap::<_, Vec<&str>>::new();
    for replay in &replays.nodes {
        let differs = (!replay.repeats_the_agent).then(|| {
            format!(
                "This bailiff ({}) does not decide as the agent ({}) did",
                env!("CARGO_PKG_VERSION"),
                replay.agent_version
            )
        });
        for warning in replay.warnings.iter().cloned().chain(differs) {
            all.entry(warning).or_default().push(&replay.node);
        }
    }
    let mut lines: Vec<_> = all
        .into_iter()
        .map(|(text, nodes)| format!("Warning for {}: {text}", some_of(nodes.iter())))
        .collect();
    let mut left_out = BTreeMap::<_, Vec<&str>>::new();
    replays.left_out.iter().for_each(|it| left_out.entry(&it.reason).or_default().push(&it.node));
    lines.extend(
        left_out.into_iter().map(|(why, nodes)| format!("Left out {}: {why}", nodes.join(", "))),
    );
    lines
}
