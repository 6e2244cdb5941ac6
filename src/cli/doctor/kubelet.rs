//! Whether a kubelet would evict before bailiff does.

use super::findings::{DoctorFindings, FindingSeverity};
use crate::api::{Level, Mode, Resource, Signal};
use crate::cli::policy::KubeletEviction;
use crate::model::Report;

/// There the kubelet should come first, since it collects images before it evicts.
const FOR_IMAGES: [Signal; 2] = [Signal::ImagefsBytes, Signal::ImagefsInodes];

pub fn compare(report: &Report, kubelet: &KubeletEviction, findings: &mut DoctorFindings) {
    for own in report.signals.iter().filter(|it| !FOR_IMAGES.contains(&it.signal)) {
        let signal = own.signal;
        let soft = kubelet.soft.get(&signal).map(|(threshold, _)| *threshold);
        for (level, theirs) in
            [(Level::Hard, kubelet.hard.get(&signal).copied()), (Level::Soft, soft)]
        {
            // The kubelet's hard threshold acts at once, so only our hard level can come before it.
            let rivals =
                own.levels.iter().filter(|it| level == Level::Soft || it.level == Level::Hard);
            let Some((theirs, ours)) = theirs.zip(rivals.max_by_key(|it| it.threshold)) else {
                continue;
            };
            let is_idle = signal.resource() == Resource::Disk && ours.mode == Mode::DryRun;
            if theirs.of(own.capacity) < ours.threshold || is_idle {
                continue;
            }
            let is_fault = level == Level::Hard && ours.mode != Mode::DryRun;
            let (theirs, ours) = (theirs.show(signal.unit()), signal.unit().show(ours.threshold));
            findings.add(
                if is_fault { FindingSeverity::Fault } else { FindingSeverity::Warning },
                "kubelet",
                &report.node,
                format!("the kubelet's {} threshold of {theirs} on {signal} comes before bailiff's {ours}", level.name()),
                "raise bailiff's; bailiff policy import --node NAME writes a policy that is ahead",
            );
        }
    }
}
