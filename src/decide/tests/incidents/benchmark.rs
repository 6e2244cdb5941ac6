//! The table of scores, and the story of each miss.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::GUARDS;
use super::families::FAMILIES;
use super::incident::Incident;
use super::neighbours::generate;
use super::real_curves::RealCurves;
use super::score::{Guard, Row, Score, judge, run, total};

/// Seeds below this are for tuning, so that the published figures come from incidents that were not tuned on.
const FIRST_SEED: u64 = 1_000_000;

#[test]
#[ignore = "a benchmark; `make bench-victims` runs it"]
fn victims_benchmark() -> Result<()> {
    let wanted = setting("FAMILY");
    let families: Vec<_> = FAMILIES
        .iter()
        .copied()
        .filter(|family| wanted.as_ref().is_none_or(|name| name == family.name))
        .collect();
    let names: Vec<_> = FAMILIES.iter().map(|family| family.name).collect();
    ensure!(!families.is_empty(), "FAMILY must be one of {}", names.join(", "));
    let real = setting("CURVES").map(|path| RealCurves::read(Path::new(&path))).transpose()?;
    let each = number("INCIDENTS", 12_000)?.div_ceil(families.len() as u64);
    ensure!(each > 0, "INCIDENTS must be at least 1");
    let first = number("FIRST_SEED", FIRST_SEED)?;
    let seeds = first..first.checked_add(each).context("FIRST_SEED is too large")?;
    let misses = number("SHOW_MISSES", 0)? as usize;

    let rows = run(GUARDS, &families, seeds, real.as_ref());
    for row in &rows {
        for &seed in row.scores[0].misses.iter().take(misses) {
            print_miss(&GUARDS[0], &generate(&row.family, seed, real.as_ref()));
        }
    }
    print_table(&rows);
    Ok(())
}

/// An empty variable counts as unset, which is how `make` passes one on.
pub fn setting(name: &str) -> Option<String> {
    env::var_os(name)
        .map(|value| value.to_string_lossy().into_owned())
        .filter(|value| !value.is_empty())
}

pub fn number(name: &str, default: u64) -> Result<u64> {
    let Some(text) = setting(name) else { return Ok(default) };
    text.parse().with_context(|| format!("{name} must be a whole number, not {text:?}"))
}

fn print_table(rows: &[Row]) {
    let headings =
        |what| GUARDS.iter().map(|guard| format!(" {}: {what} |", guard.name)).collect::<String>();
    println!("\n| Family | Incidents |{}{}", headings("right"), headings("innocents"));
    println!("|---|{}", "---:|".repeat(1 + 2 * GUARDS.len()));
    let (visible, hidden): (Vec<_>, Vec<_>) =
        rows.iter().partition(|row| row.family.has_visible_answer());
    for row in &visible {
        print_row(row.family.name, &row.scores);
    }
    if !visible.is_empty() {
        print_row(
            "**Total**",
            &(0..GUARDS.len()).map(|guard| total(rows, guard)).collect::<Vec<_>>(),
        );
    }
    for row in &hidden {
        print_row(&format!("{} (no visible answer)", row.family.name), &row.scores);
    }
    println!();
    for row in &hidden {
        println!(
            "- `{}` is not in the total: {}.",
            row.family.name,
            row.family.hidden_because.unwrap_or_default()
        );
    }
}

fn print_row(name: &str, scores: &[Score]) {
    let cells = |cell: fn(&Score) -> String| -> String {
        scores
            .iter()
            .map(|score| if score.incidents == 0 { " n/a |".to_owned() } else { cell(score) })
            .collect()
    };
    println!(
        "| {name} | {} |{}{}",
        scores.iter().map(|score| score.incidents).max().unwrap_or(0),
        cells(|score| format!(" {:.1}% |", 100.0 * score.share_right())),
        cells(|score| format!(" {:.3} |", score.innocents_per_incident())),
    );
}

fn print_miss(guard: &Guard, incident: &Incident) {
    let Incident { family, seed, capacity, threshold, crossing, pods, guilty, .. } = incident;
    let victims = (guard.play)(incident);
    let taken: Vec<_> = victims
        .iter()
        .map(|v| format!("{} at {:+.1} s", pods[v.pod].name, v.time - crossing))
        .collect();
    let names: Vec<_> = guilty.iter().map(|&pod| &pods[pod].name).collect();
    println!(
        "\n{family}, seed {seed}: {:?}; capacity {capacity}, threshold {threshold}",
        judge(incident, &victims)
    );
    println!("  took {taken:?}; right is {} of {names:?}", incident.must_go());

    let past = [1.0, 0.75, 0.5, 0.25, 0.1]
        .map(|share| crossing - share * (crossing - incident.watched_from));
    let near = [incident.fine_from, (incident.fine_from + crossing) / 2.0, *crossing, incident.end];
    let mut moments = [&past[..], &near[..]].concat();
    moments.sort_by(f64::total_cmp);
    let line = |label: &str, value: &dyn Fn(f64) -> f64| {
        println!(
            "  {label:<64}{}",
            moments.iter().map(|&time| format!("{:>10.0}", value(time))).collect::<String>()
        );
    };
    line("seconds from the crossing", &|time| time - crossing);
    line("available, had nobody gone", &|time| incident.available(time, &[]));
    line(&format!("host, reserved {}", incident.reservation), &|time| incident.host_usage(time));
    for (index, pod) in pods.iter().enumerate() {
        let is_named = guilty.contains(&index) || victims.iter().any(|victim| victim.pod == index);
        if is_named || pod.usage(*crossing) > pod.request + threshold / 4.0 {
            let workload = pod.workload.as_deref().unwrap_or("none");
            let exempt = if pod.exempt { ", exempt" } else { "" };
            let label = format!(
                "{}, request {}, priority {}, of {workload}{exempt}",
                pod.name, pod.request, pod.priority
            );
            line(&label, &|time| pod.usage(time));
        }
    }
}
