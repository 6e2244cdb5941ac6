//! Writes the policy that follows a kubelet. By hand, since the comments are half of it.

use std::time::Duration;

use super::kubelet::{DERIVED, KubeletEviction};
use crate::api::{Resource, Signal, Threshold, Unit, WHOLE_SHARE, show_duration, show_percentage};

/// Takes the kubelet's default of 100Mi to bailiff's 300Mi.
const LEAST_MEMORY_LEAD: u64 = 200 << 20;

const HEAD: &str = "\
# Follows a kubelet's eviction settings. Its thresholds are raised by a fifth (memory
# quantities by at least 200Mi), so that bailiff acts first and the kubelet stays as the fallback.
# Unlike the kubelet, bailiff honours disruption budgets and spares DaemonSet pods at
# the soft level, and gives no grace at the hard level of memory and PIDs.
";
const START: &str = "\
apiVersion: bailiff.dev/v1alpha1
kind: EvictionPolicy
metadata:
  name: imported
spec:
  mode: DryRun
  # The kubelet's own figure. Kernel, the default, does not count clean page cache as used.
  memoryAccounting: Kubelet
";

pub struct Imported {
    pub yaml: String,
    pub warnings: Vec<String>,
}

pub fn policy(mut kubelet: KubeletEviction) -> Imported {
    let mut warnings = std::mem::take(&mut kubelet.warnings);
    let mut signals = String::new();
    for signal in Signal::ALL.into_iter().filter(|signal| !DERIVED.contains(signal)) {
        let lines = signal_lines(&kubelet, signal, &mut warnings);
        if !lines.is_empty() {
            signals += &format!("    {signal}:\n      {}\n", lines.join("\n      "));
        }
    }
    let notes: String = warnings.iter().map(|warning| format!("# Warning: {warning}\n")).collect();
    let transition = show_duration(kubelet.transition);
    let yaml =
        format!("{HEAD}{notes}{START}  transitionPeriod: {transition}\n  signals:\n{signals}");
    Imported { yaml, warnings }
}

fn signal_lines(
    kubelet: &KubeletEviction,
    signal: Signal,
    warnings: &mut Vec<String>,
) -> Vec<String> {
    let hard = kubelet.hard.get(&signal).copied();
    let mut soft = kubelet.soft.get(&signal).copied();
    let copies_hard = signal == Signal::AllocatableMemory && kubelet.guards_allocatable;
    let floor = hard.or(kubelet.hard.get(&Signal::Memory).copied().filter(|_| copies_hard));
    if soft.take_if(|(soft, _)| floor.is_some_and(|hard| is_below(*soft, hard))).is_some() {
        warnings
            .push(format!("evictionSoft[{signal}] is below the hard threshold, and was left out"));
    }
    match (hard, soft) {
        (None, None) if copies_hard && kubelet.soft.contains_key(&Signal::Memory) => {
            return vec!["soft: {enabled: false}  # the kubelet copies only the hard level".into()];
        }
        // bailiff makes the same copy.
        (None, None) if copies_hard => return Vec::new(),
        (None, None) => {
            return vec![
                "enabled: false  # as in the kubelet; true gives bailiff's defaults".into(),
            ];
        }
        _ => {}
    }

    let level = |name: &str, threshold: Threshold, more: &str| {
        let [ours, theirs] = [ahead_of(signal, threshold), threshold].map(|t| written(signal, t));
        format!("{name}: {{threshold: {ours}{more}}}  # the kubelet's: {theirs}")
    };
    let mut lines = Vec::new();
    if signal.resource() == Resource::Disk {
        lines.push(
            "mode: DryRun  # the kubelet deletes unused images first; bailiff does not".into(),
        );
    }
    lines.push(match soft {
        Some((threshold, hold)) => {
            // The kubelet treats a soft threshold with no wait as a hard one.
            let grace = if hold.is_zero() { Duration::from_secs(1) } else { kubelet.max_pod_grace };
            let [hold, grace] = [hold, grace].map(show_duration);
            level("soft", threshold, &format!(", for: {hold}, maxGracePeriod: {grace}"))
        }
        None => "soft: {enabled: false}".into(),
    });
    match hard {
        Some(threshold) => lines.push(level("hard", threshold, "")),
        None if copies_hard => {}
        None => lines.push("hard: {enabled: false}".into()),
    }
    let reclaim = kubelet.minimum_reclaim.get(&signal).copied();
    // A hard level that is copied brings its own.
    let none = (hard.is_some() || !copies_hard).then_some(Threshold::Amount(0));
    lines.extend(reclaim.or(none).map(|it| format!("minimumReclaim: {}", written(signal, it))));
    lines
}

fn is_below(soft: Threshold, hard: Threshold) -> bool {
    std::mem::discriminant(&soft) == std::mem::discriminant(&hard)
        && soft.of(u64::MAX) < hard.of(u64::MAX)
}

fn ahead_of(signal: Signal, threshold: Threshold) -> Threshold {
    match threshold {
        Threshold::Share { per_million: share, .. } => {
            Threshold::share((share + share.div_ceil(5)).min(share.midpoint(WHOLE_SHARE)))
        }
        Threshold::Amount(amount) => {
            let least = if signal.resource() == Resource::Memory { LEAST_MEMORY_LEAD } else { 0 };
            let raised = amount.saturating_add(amount.div_ceil(5).max(least));
            let step = if signal.unit() == Unit::Bytes { 1 << 20 } else { 1 };
            Threshold::Amount(raised.checked_next_multiple_of(step).unwrap_or(raised))
        }
    }
}

/// Exactly, in the largest binary unit that divides it.
fn written(signal: Signal, threshold: Threshold) -> String {
    match threshold {
        Threshold::Share { per_million, .. } => show_percentage(per_million),
        Threshold::Amount(bytes @ 1..) if signal.unit() == Unit::Bytes => {
            let power = (bytes.trailing_zeros() / 10).min(4);
            format!("{}{}", bytes >> (10 * power), ["", "Ki", "Mi", "Gi", "Ti"][power as usize])
        }
        Threshold::Amount(count) => count.to_string(),
    }
}
