//! Puts the notices into words, and says each thing once.

use std::collections::BTreeSet;

use super::known::{KnownNotices, NoticeEffect};
use super::notice::{InterruptionNotice, NoticeClass};
use crate::api::{InterruptionPolicy, Mode};
use crate::model::{FeedReport, InterruptionReport, NoticeReport};

/// Metadata servers fail now and then, which is no news.
const FAILURES_WORTH_TELLING: u32 = 3;

pub fn report(known: &KnownNotices, policy: &InterruptionPolicy, mode: Mode) -> InterruptionReport {
    let feeds = known.feeds.iter().map(|(feed, state)| FeedReport {
        name: feed.name().into(),
        up: state.is_up(),
        problem: state.fault.as_ref().map(ToString::to_string),
    });
    let notices = known.effects(policy).map(|(notice, effect)| NoticeReport {
        kind: notice.kind.into(),
        verdict: verdict(known, notice, effect, mode),
    });
    InterruptionReport {
        provider: known.provider,
        mode,
        feeds: feeds.collect(),
        notices: notices.collect(),
    }
}

fn verdict(
    known: &KnownNotices,
    notice: &InterruptionNotice,
    effect: NoticeEffect,
    mode: Mode,
) -> String {
    let (is, starts) = match mode {
        Mode::Enforce => ("the node is", "the drain starts"),
        _ => ("dry run; the node would be", "dry run; the drain would start"),
    };
    let outcome = match effect {
        NoticeEffect::Drain { deadline: Some(deadline) } => format!("{is} drained by {deadline}"),
        NoticeEffect::Drain { deadline: None } => format!("{is} drained, with no deadline"),
        NoticeEffect::Wait { until } => format!("{starts} at {until}"),
        NoticeEffect::NoChange if notice.class == NoticeClass::WarmPool => {
            "the machine was not seen in service, so no drain is started".into()
        }
        NoticeEffect::NoChange => "its time has come already, so no drain is started".into(),
        NoticeEffect::Advise => "it is only advisory, so the node is not drained".into(),
        NoticeEffect::Stale => "it is out of date, so the node is not drained".into(),
    };
    let time = notice.at.map(|at| format!(" for {at}")).unwrap_or_default();
    format!("{} announces {notice}{time}: {outcome}", known.provider)
}

#[derive(Debug, PartialEq, Eq)]
pub enum InterruptionNews {
    /// A notice that is new, or calls for something else than it did.
    Notice {
        kind: &'static str,
        is_new: bool,
        would_drain: bool,
        verdict: String,
    },
    Unreadable(String),
    ReadableAgain,
}

#[derive(Default)]
pub struct Notifier {
    /// With whether each called for a drain, and in which mode.
    told: Vec<(InterruptionNotice, Option<Mode>)>,
    unreadable: bool,
}

impl Notifier {
    pub fn news(
        &mut self,
        known: &KnownNotices,
        policy: &InterruptionPolicy,
        mode: Mode,
    ) -> Vec<InterruptionNews> {
        let told = std::mem::take(&mut self.told);
        let mut news = Vec::new();
        for (notice, effect) in known.effects(policy) {
            let drains = matches!(effect, NoticeEffect::Drain { .. }).then_some(mode);
            let before = told.iter().find(|(known, _)| known.is_same(notice));
            if before.is_none_or(|(_, drained)| *drained != drains) {
                news.push(InterruptionNews::Notice {
                    kind: notice.kind,
                    is_new: before.is_none(),
                    would_drain: drains == Some(Mode::DryRun),
                    verdict: verdict(known, notice, effect, mode),
                });
            }
            self.told.push((notice.clone(), drains));
        }

        let feeds = || known.feeds.values();
        if self.unreadable && feeds().all(|feed| feed.is_up()) {
            self.unreadable = false;
            news.push(InterruptionNews::ReadableAgain);
        } else if !self.unreadable
            && feeds().any(|feed| feed.failures_in_a_row >= FAILURES_WORTH_TELLING)
        {
            self.unreadable = true;
            let faults = feeds().filter_map(|feed| Some(feed.fault.as_ref()?.to_string()));
            let faults = Vec::from_iter(faults.collect::<BTreeSet<_>>()).join("; ");
            news.push(InterruptionNews::Unreadable(format!(
                "Cannot read {}'s interruption notices: {faults}",
                known.provider
            )));
        }
        news
    }
}
