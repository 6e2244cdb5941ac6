//! The tables of `make bench-leaks`.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::cluster::{Node, replica};
use super::peers::PredictLinear;
use super::real_curves::{self, LIMITS};
use super::score::{ByJudge, Healthy, JUDGES, Leaky, Share};
use super::workloads::{Kind, STEP};
use crate::api::Signal;
use crate::decide::tests::incidents::benchmark::{number, setting};
use crate::decide::tests::incidents::real_curves::RealCurves;

/// Seeds below this are for tuning, so that the published figures come from workloads that were not tuned on.
const FIRST_SEED: u64 = 1_000_000_000;

#[test]
#[ignore = "a benchmark; `make bench-leaks` runs it"]
fn leaks_benchmark() -> Result<()> {
    if let Some(path) = setting("CURVES") {
        print_real(&RealCurves::read(Path::new(&path))?);
        return Ok(());
    }
    let (first, each) = (number("FIRST_SEED", FIRST_SEED)?, number("WORKLOADS", 1000)?);
    ensure!(each > 0, "WORKLOADS must be at least 1");
    let seeds = first..first.checked_add(each).context("FIRST_SEED is too large")?;
    let (healthy, leaky) = std::thread::scope(|scope| {
        let leaky = scope.spawn(|| Leaky::score(&seeds));
        (Healthy::score(&seeds), leaky.join().unwrap())
    });
    print_simulated(&healthy, leaky);
    print_cost();
    Ok(())
}

fn judge_name(judge: usize) -> String {
    judge.checked_sub(1).map_or("bailiff".into(), |peer| PredictLinear::USUAL[peer].name())
}

fn row(title: &str, cell: impl Fn(usize) -> String) {
    println!("| {title} | {} |", Vec::from_iter((0..JUDGES).map(cell)).join(" | "));
}

fn shares(title: &str, shares: &ByJudge) {
    row(title, |judge| format!("{:.1}%", shares[judge].percent()));
}

fn print_simulated(healthy: &Healthy, mut leaky: Leaky) {
    println!();
    row(&format!("{} workloads of each kind", healthy.0[0].ever_accused[0].all), judge_name);
    println!("|---|{}", "---:|".repeat(JUDGES));
    row("**Leaks named before half of their time**", |it| format!("**{:.1}%**", leaky.named(it)));
    for (kind, named) in Kind::LEAKS.iter().zip(&leaky.named_in_time) {
        shares(kind.name(), named);
    }
    shares("all that take less than a day", &leaky.fast_named_in_time);
    shares("Share of its second half in which a leak is named", &leaky.named_later);
    row("**Healthy workloads accused at the worst moment**", |judge| {
        format!("**{:.2}%**", healthy.worst(judge).1)
    });
    row("The same on average", |judge| format!("{:.2}%", healthy.mean(judge)));
    row("Accused at any time in the 16 days", |judge| {
        format!("{:.1}%", Share::sum(healthy.0.iter().map(|it| it.ever_accused[judge])).percent())
    });
    for (kind, score) in Kind::HEALTHY.iter().zip(&healthy.0) {
        shares(kind.name(), &score.ever_accused);
    }
    leaky.widths.sort_by(f64::total_cmp);
    println!(
        "\n- bailiff's worst moment is in hour {}. On average it lists {:.1}% of the healthy workloads as too early to tell.",
        healthy.worst(0).0,
        Share::sum(healthy.0.iter().map(|it| it.too_early)).percent()
    );
    println!(
        "- The true time lies within {:.0}% of its forecasts. In the median, the latest time is {:.1} times the earliest.",
        leaky.within_range.percent(),
        leaky.widths.get(leaky.widths.len() / 2).unwrap_or(&f64::NAN)
    );
}

/// The worst case, since a series that does not grow is passed over.
fn print_cost() {
    let (mut node, signals) =
        (Node::default(), [Signal::Memory, Signal::Pids, Signal::NodefsBytes]);
    let names: Vec<_> = (0..110).map(|index| format!("pod-{index}")).collect();
    names.iter().for_each(|name| node.add(replica(name, name, Signal::Memory, None), 0.0));
    let days = 14.0 * 24.0;
    for time in (0..=(days / STEP) as u32).map(|step| f64::from(step) * STEP) {
        let held: Vec<_> = names.iter().map(|name| (name.as_str(), 1e8 + time * 1e6)).collect();
        signals.into_iter().for_each(|signal| node.read(signal, time, 1e11, &held));
    }
    let began = Instant::now();
    let growing = node.evidence(days).iter().filter(|it| it.growth.is_some()).count();
    let took = began.elapsed().as_secs_f64() * 1000.0;
    println!(
        "- Judging a node of 110 pods, with {growing} series that have all grown for two weeks, takes {took:.1} ms."
    );
}

fn print_real(curves: &RealCurves) {
    println!(
        "\n| Limit | Judge | Forecasts | Came true | Reached at another time | Never reached | Still open at the end | Jobs that reached the limit, named before | Other jobs accused, on average |"
    );
    println!("|---|---|{}", "---:|".repeat(7));
    for factor in LIMITS {
        for (judge, it) in real_curves::score(&curves.rows, factor).into_iter().enumerate() {
            let never = it.made - it.came_true - it.mistimed - it.open;
            let counts =
                [it.made, it.came_true, it.mistimed, never, it.open].map(|it| it.to_string());
            println!(
                "| {factor} times | {} | {} | {} of {} | {:.1}% |",
                judge_name(judge),
                counts.join(" | "),
                it.foreseen.yes,
                it.foreseen.all,
                it.accused.percent()
            );
        }
    }
}
