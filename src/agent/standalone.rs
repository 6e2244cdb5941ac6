//! What stands in for the cluster under `--standalone`.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use super::control::ControlLoop;
use super::policy_file::PolicyFile;
use super::reporter::Reporter;
use super::rules::RuleBook;
use super::watches::pass_on;
use crate::api::Signal;
use crate::model::{Report, one_line};

const LOG_EVERY: Duration = Duration::from_secs(5);

pub async fn follow_policy(
    file: Option<&PolicyFile>,
    control: &ControlLoop,
    reporter: &Reporter,
) -> Infallible {
    let mut book = RuleBook::default();
    (book.labels, book.pauses) = (Some(BTreeMap::new()), Some(Vec::new()));
    let mut offer = |mut policies: super::rules::Policies| {
        // This machine has no labels, and whoever names a file wants to see it work.
        for spec in policies
            .iter_mut()
            .flatten()
            .filter_map(|policy| policy.get_mut("spec")?.as_object_mut())
        {
            spec.remove("nodeSelector");
        }
        book.policies = Some(policies);
        pass_on(&mut book, control, reporter);
    };
    match file {
        Some(file) => file.follow(offer).await,
        None => {
            offer(Ok(Vec::new()));
            std::future::pending().await
        }
    }
}

/// Logs where the machine stands, so that there is something to watch.
pub async fn log_figures(control: &ControlLoop) -> Infallible {
    tracing::info!(
        "standalone: process groups stand in for pods, and none is touched, whatever the policy's mode"
    );
    let mut wait = Duration::from_millis(200);
    loop {
        tokio::time::sleep(std::mem::replace(&mut wait, LOG_EVERY)).await;
        if let Ok(report) = control.explain().await {
            tracing::info!("{}", one_line(&summary(&report)));
        }
    }
}

fn summary(report: &Report) -> String {
    let main = report.signals.iter().filter(|signal| {
        matches!(signal.signal, Signal::Memory | Signal::Pids | Signal::NodefsBytes)
    });
    let figures = main.map(|signal| {
        let show = |amount| signal.signal.unit().show(amount);
        let hard = signal
            .levels
            .last()
            .map(|level| format!(" ({} at {})", level.level.name(), show(level.threshold)));
        format!("{} {}{}", signal.signal, show(signal.available), hard.unwrap_or_default())
    });
    let next = report.next.iter().map(|next| format!("next for {}: {}", next.signal, next.verdict));
    figures.chain(next).collect::<Vec<_>>().join(", ")
}
