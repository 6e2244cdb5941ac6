use super::*;
use crate::api::OomLimit;
use crate::model::{Container, ExternalCause, LoggedKill, PodRef};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// Its container `app` runs with this id, if any.
fn pod(running: Option<&str>) -> Arc<Pod> {
    let container =
        |id: &str| Container { name: "app".into(), id: id.into(), ..Container::default() };
    let id = PodRef { namespace: "shop".into(), name: "web".into(), uid: "u".into() };
    Arc::new(Pod { id, containers: Vec::from_iter(running.map(container)), ..Pod::default() })
}

fn pods(running: Option<&str>) -> Pods {
    [("u".into(), pod(running))].into()
}

fn logged(container_id: &str, limit: OomLimit) -> Vec<LoggedKill> {
    let (line, uid_on_node, process) = (String::new(), "u".into(), "worker".into());
    vec![LoggedKill {
        line,
        uid_on_node,
        container_id: container_id.into(),
        process,
        limit,
        memory: None,
    }]
}

fn in_status(container_id: &str, limited: bool) -> ExternalKill {
    let (container, container_id) = ("app".into(), container_id.into());
    ExternalKill {
        time: at(1),
        cause: ExternalCause::OutOfMemory { container, container_id, limited },
    }
}

fn keys(found: Vec<FoundOomKill>) -> Vec<String> {
    found.into_iter().map(|it| it.key).collect()
}

#[test]
fn each_child_counts_and_the_status_that_follows_adds_nothing() {
    let mut tally = OomTally::new(Vec::new());
    for expected in ["1-c1", "2-c1"] {
        tally.in_log(logged("c1", OomLimit::Pod), at(0));
        let found = tally.settle(&pods(Some("c1")), at(0));
        assert_eq!(
            found[0].record().reason,
            "The container reached its memory limit, and the kernel killed the process worker in the container app of shop/web"
        );
        assert!(found[0].record().is_of_own_limit());
        assert_eq!(keys(found), [expected]);
    }
    assert!(tally.in_status(&pod(None), &in_status("c1", true), false).is_empty());
}

#[test]
fn a_container_that_dies_before_it_is_seen_running_gets_its_name_from_the_status() {
    let mut tally = OomTally::new(Vec::new());
    tally.in_log(logged("c1", OomLimit::AllPods), at(0));
    assert!(tally.settle(&pods(None), at(2)).is_empty());
    let found = tally.in_status(&pod(None), &in_status("c1", true), false);
    let kill = &found[0].kill;
    assert_eq!(
        (kill.container.as_deref(), kill.limit, found.len()),
        (Some("app"), OomLimit::AllPods, 1)
    );
    assert!(tally.settle(&pods(None), at(60)).is_empty());
}

#[test]
fn a_kill_whose_container_is_never_named_is_still_recorded_and_another_nodes_is_not() {
    for (known, expected) in [(pods(None), 1), (Pods::new(), 0)] {
        let mut tally = OomTally::new(Vec::new());
        tally.in_log(logged("c1", OomLimit::Node), at(0));
        assert_eq!(tally.settle(&known, at(31)).len(), expected);
    }
}

#[test]
fn without_the_log_the_node_is_blamed_only_if_it_was_exhausted_or_there_is_no_limit() {
    for (limited, exhausted, expected) in [
        (true, false, OomLimit::Container),
        (true, true, OomLimit::Node),
        (false, false, OomLimit::Node),
    ] {
        let found =
            OomTally::new(Vec::new()).in_status(&pod(None), &in_status("c1", limited), exhausted);
        assert_eq!((found[0].kill.limit, &found[0].kill.process), (expected, &None));
    }
}

#[test]
fn a_restarted_agent_gives_an_earlier_kill_the_same_key_and_a_later_one_the_next() {
    let earlier =
        || OomTally::new([logged("c1", OomLimit::Pod), logged("c1", OomLimit::Pod)].concat());
    assert_eq!(keys(earlier().in_status(&pod(None), &in_status("c1", true), false)), ["2-c1"]);
    let mut tally = earlier();
    assert!(tally.settle(&pods(Some("c1")), at(0)).is_empty());
    tally.in_log(logged("c1", OomLimit::Pod), at(0));
    assert_eq!(keys(tally.settle(&pods(Some("c1")), at(0))), ["3-c1"]);
}

#[test]
fn a_day_in_a_crash_loop_leaves_eleven_records() {
    let mut tally = OomTally::new(Vec::new());
    let runs = (0..288)
        .flat_map(|run| tally.in_status(&pod(None), &in_status(&run.to_string(), true), false));
    let kept: Vec<_> =
        runs.map(|it| it.kill.count).filter(|count| is_worth_recording(*count)).collect();
    assert_eq!(kept, [1, 2, 3, 4, 5, 8, 16, 32, 64, 128, 256]);
}
