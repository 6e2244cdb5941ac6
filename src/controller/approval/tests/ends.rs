//! Each suggestion's end is recorded once, by whichever leader sees it.

use super::*;
use crate::api::RecordedAction;
use crate::controller::approval::records::RecordedEnds;

fn denied() -> Cluster {
    let mut cluster = Cluster::new(json!({"rules": [{"name": "never", "action": "Deny"}]}));
    cluster.suggest("web-1", "a");
    cluster.settle();
    cluster
}

#[test]
fn an_end_is_recorded_once_with_its_rule_and_workload() {
    let (Cluster { stored, cache, now, .. }, mut ends) = (denied(), RecordedEnds::default());
    let spec = ends.seen(&stored["web-1"], &cache, now).unwrap().spec;
    assert_eq!(spec.action, RecordedAction::Denied);
    assert_eq!(spec.suggestion.unwrap().rule.as_deref(), Some("never"));
    assert_eq!(spec.pod.workload.as_deref(), Some("StatefulSet/web"));
    assert!(ends.seen(&stored["web-1"], &cache, now).is_none());
    assert!(ends.deleted(&stored["web-1"].id.uid, None, &cache, now).is_none());
}

#[test]
fn a_new_leader_makes_up_only_for_recent_ends() {
    let Cluster { stored, cache, now, .. } = denied();
    let recorded_after = |minutes| {
        let later = now + Duration::from_mins(minutes);
        RecordedEnds::default().seen(&stored["web-1"], &cache, later).map(|it| it.spec.time.0)
    };
    assert!(recorded_after(5).is_some_and(|time| time <= now));
    assert_eq!(recorded_after(60), None);
}

#[test]
fn a_suggestion_that_is_deleted_before_its_end_keeps_its_decision() {
    let mut cluster = Cluster::new(json!({}));
    cluster.suggest("web-1", "a");
    for (decision, action) in [
        (None, RecordedAction::Withdrawn),
        (Some(Decision::Approved), RecordedAction::Withdrawn),
        (Some(Decision::Denied), RecordedAction::Denied),
    ] {
        let mut open = cluster.stored["web-1"].clone();
        open.status.decision = decision;
        let mut ends = RecordedEnds::default();
        assert!(ends.seen(&open, &cluster.cache, cluster.now).is_none());
        let spec =
            ends.deleted(&open.id.uid, Some(&open), &cluster.cache, cluster.now).unwrap().spec;
        assert_eq!((spec.action, spec.suggestion.unwrap().decision), (action, decision));
    }
}
