//! Which pods leave, stay and block.

use super::super::{Filter, Objection, Outcome, preview, preview_in_cluster};
use super::*;
use crate::model::CRITICAL_PRIORITY;

fn cast() -> Cluster {
    let mut cluster = Cluster::of([
        pod("web"),
        Pod { owner: None, ..pod("bare") },
        Pod { empty_dir: true, ..pod("scratch") },
        Pod { owner: None, empty_dir: true, finished: true, ready: false, ..pod("finished") },
        Pod { static_uid: Some("s".into()), empty_dir: true, ..owned_by("Node", "static") },
        Pod { empty_dir: true, ..owned_by("DaemonSet", "daemon") },
        owned_by("DaemonSet", "orphan"),
    ]);
    cluster.cache.workloads.daemon_sets.insert(("shop".into(), "daemon".into()));
    cluster
}

fn blockers(cluster: &Cluster) -> Vec<String> {
    let all = cluster.status().blockers.iter();
    all.map(|it| format!("{} {}", it.pod, it.cleared_by.as_deref().unwrap_or("-"))).collect()
}

fn forecasts(cluster: &Cluster, filters: &[Filter]) -> Vec<(String, Outcome, bool)> {
    let settings = cluster.requests[0].0.settings.as_ref().unwrap();
    let all = preview(&cluster.cache, "a", settings, filters, at(0)).into_iter();
    all.map(|it| (it.name, it.outcome, it.outage.is_some())).collect()
}

#[test]
fn a_pod_that_needs_an_option_stops_every_eviction_and_the_status_owns_up_to_the_cordon() {
    let mut cluster = cast();
    assert_eq!(cluster.drain("a", json!({"ignoreDaemonSets": false})).after(0), NOBODY);
    let expected = [
        "shop/bare drain.force",
        "shop/daemon drain.ignoreDaemonSets",
        "shop/orphan drain.force",
        "shop/scratch drain.deleteEmptyDirData",
    ];
    assert_eq!(blockers(&cluster), expected);
    cluster.expect(Stage::Refused, "stays cordoned");
}

#[test]
fn with_the_options_only_daemon_and_static_pods_stay_and_no_warning_is_lost() {
    let mut cluster = cast();
    let left = cluster.drain("a", json!({"force": true, "deleteEmptyDirData": true})).after(0);
    assert_eq!(left, ["finished", "bare", "orphan", "scratch", "web"]);
    assert_eq!(cluster.status().warnings.len(), 4, "{:?}", cluster.status().warnings);
    left.iter().for_each(|name| cluster.bury(name));
    cluster.after(1);
    cluster.expect(Stage::Drained, "");
    assert_eq!((cluster.status().progress.gone, cluster.status().progress.total), (5, 5));
}

#[test]
fn rules_skip_wait_and_order_and_critical_pods_go_last() {
    let critical = Pod { priority: CRITICAL_PRIORITY, ..pod("dns") };
    let mut cluster = Cluster::of([
        pod("web"),
        pod("db"),
        Pod { owner: None, ..pod("keep") },
        pod("job"),
        critical,
    ]);
    let rule =
        |app, behavior| json!({"podSelector": {"matchLabels": {"app": app}}, "behavior": behavior});
    let mut later = rule("db", "Evict");
    later["order"] = 5.into();
    let elsewhere =
        json!({"namespaceSelector": {"matchLabels": {"team": "x"}}, "behavior": "Skip"});
    let rules = json!([elsewhere, rule("keep", "Skip"), rule("job", "WaitForCompletion"), later]);
    assert_eq!(cluster.drain("a", json!({"rules": rules})).after(0), ["web"]);
    cluster.bury("web");
    assert_eq!(cluster.after(600), NOBODY);
    cluster.put(Pod { finished: true, ready: false, ..pod("job") });
    for name in ["job", "db", "dns"] {
        assert_eq!(cluster.after(1), [name]);
        cluster.bury(name);
    }
    cluster.after(1);
    cluster.expect(Stage::Drained, "");
}

#[test]
fn a_marker_holds_its_own_pod_only() {
    let marked = |name, key, value| Pod {
        annotations: labels(&[(key, value)]),
        started: Some(at(0)),
        ..pod(name)
    };
    let labelled = |name, key, value| Pod { labels: labels(&[(key, value)]), ..pod(name) };
    let mut cluster = Cluster::of([
        marked("autoscaler", "cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
        marked("karpenter", "karpenter.sh/do-not-disrupt", "true"),
        marked("minute", "karpenter.sh/do-not-disrupt", "1m"),
        marked("nonsense", "karpenter.sh/do-not-disrupt", "soon"),
        labelled("cast", "autoscaling.cast.ai/removal-disabled", "true"),
        labelled("skipped", "cluster.x-k8s.io/drain", "skip"),
        labelled("waited", "cluster.x-k8s.io/drain", "wait-completed"),
    ]);
    cluster.file(json!({}), json!({"nodeName": "a", "deadline": at(300).to_string()}));
    assert_eq!(cluster.after(0), ["nonsense"]);
    cluster.expect(Stage::Blocked, "safe-to-evict=false");
    assert_eq!(cluster.after(60), ["minute"]);
    assert_eq!(cluster.after(207), NOBODY);
    assert_eq!(cluster.after(1), ["autoscaler", "cast", "karpenter", "waited"]);
}

fn controller() -> Pod {
    let mut controller = pod("controller");
    controller.id.namespace = "bailiff-system".into();
    controller.labels = labels(&[
        ("app.kubernetes.io/name", "bailiff"),
        ("app.kubernetes.io/component", "controller"),
    ]);
    controller
}

#[test]
fn the_controller_leaves_last_and_only_if_it_has_somewhere_to_go() {
    let dns = Pod { priority: CRITICAL_PRIORITY, ..pod("dns") };
    let mut cluster = Cluster::of([controller(), dns]);
    assert_eq!(cluster.drain("a", json!({})).after(0), ["dns"]);
    cluster.bury("dns");
    assert_eq!(cluster.after(1), ["controller"]);

    let mut alone = Cluster::of([controller()]);
    ["b", "c"].into_iter().for_each(|name| alone.cache.set_node(name, None));
    assert_eq!([alone.drain("a", json!({})).after(0), alone.after(5)].concat(), NOBODY);
    alone.expect(Stage::Drained, "");
    assert!(alone.status().warnings[0].contains("has no other node"));
}

#[test]
fn the_warning_that_the_controller_stays_ends_when_it_can_leave() {
    let mut cluster = Cluster::of([controller()]);
    ["b", "c"].into_iter().for_each(|name| cluster.cache.set_node(name, None));
    assert_eq!([cluster.drain("a", json!({})).after(0), cluster.after(5)].concat(), NOBODY);
    assert_eq!(cluster.status().warnings.len(), 1);

    cluster.node("b", |node| node.ready = true);
    assert_eq!(cluster.after(1), ["controller"]);
    assert_eq!(cluster.status().warnings, [""; 0]);
}

#[test]
fn the_preview_names_blockers_and_outages() {
    let mut cluster = Cluster::of([
        pod("solo"),
        pod("web-1"),
        pod("web-2"),
        pod("guarded"),
        pod("vault"),
        Pod { owner: None, ..pod("bare") },
    ]);
    cluster.budget("guarded", 1, 1);
    cluster.drain("a", json!({}));
    let skip: Filter =
        Box::new(|pod| (pod.id.name == "vault").then(|| Objection::Skip("keys".into())));
    let expected = [
        ("bare", Outcome::Refuses, true),
        ("guarded", Outcome::Blocks, true),
        ("solo", Outcome::Leaves, true),
        ("web-1", Outcome::Leaves, false),
        ("web-2", Outcome::Leaves, false),
        ("vault", Outcome::Stays, false),
    ];
    assert_eq!(
        forecasts(&cluster, &[skip]),
        expected.map(|(name, outcome, down)| (name.into(), outcome, down))
    );

    let mut cluster = Cluster::of([pod("guarded")]);
    cluster.budget("guarded", 1, 1);
    cluster.scale("guarded", 1);
    cluster.drain("a", json!({"surge": true}));
    assert_eq!(forecasts(&cluster, &[]), [("guarded".into(), Outcome::Leaves, false)]);
}

#[test]
fn an_unreadable_spec_evicts_nothing_and_names_the_field() {
    let mut cluster = Cluster::of([pod("web")]);
    assert_eq!(cluster.drain("a", json!({"podSelector": {}})).after(0), NOBODY);
    cluster.expect(Stage::Invalid, "spec.drain.podSelector");
    assert!(!cluster.status().holds_cordon);
}

#[test]
fn options_for_single_pods_cover_no_pod_that_arrives_later() {
    let bare = |name| Pod { owner: None, ..pod(name) };
    let scratch = |name| Pod { empty_dir: true, ..pod(name) };
    let mut cluster = Cluster::of([bare("bare"), scratch("scratch"), pod("guarded-1")]);
    cluster.budget("guarded", 1, 1);
    let options = json!([
        {"uid": "bare", "force": true},
        {"uid": "scratch", "deleteEmptyDirData": true},
        {"uid": "guarded-1", "disableEviction": true},
    ]);
    let left = cluster.file(json!({}), json!({"nodeName": "a", "podOptions": options})).after(0);
    assert_eq!(left, ["bare", "guarded-1", "scratch"]);
    let methods: Vec<_> = cluster.calls.iter().map(|call| call.method).collect();
    assert_eq!(methods, [Method::Evict, Method::Delete, Method::Evict]);
    left.iter().for_each(|name| cluster.bury(name));

    cluster.put(pod("guarded-2"));
    assert_eq!(cluster.crash().after(1), NOBODY);
    let mut namesake = bare("bare");
    namesake.id.uid = "another".into();
    [namesake, scratch("late")].into_iter().for_each(|pod| cluster.put(pod));
    assert_eq!(cluster.after(600), NOBODY);
    assert_eq!(blockers(&cluster), ["shop/bare drain.force", "shop/late drain.deleteEmptyDirData"]);
}

#[test]
fn an_option_for_a_pod_allows_no_other_loss_of_it() {
    let mut cluster = Cluster::of([Pod { owner: None, empty_dir: true, ..pod("both") }]);
    let options = json!([{"uid": "both", "deleteEmptyDirData": true}]);
    cluster.file(json!({}), json!({"nodeName": "a", "podOptions": options}));
    assert_eq!(cluster.after(0), NOBODY);
    assert_eq!(blockers(&cluster), ["shop/both drain.force"]);
}

#[test]
fn the_outlook_counts_the_room_that_each_replacement_takes_and_knows_the_queue() {
    let mut cluster = Cluster::of([pod("api"), pod("web"), Pod { owner: None, ..pod("bare") }]);
    cluster.node("b", |node| node.allocatable.0 = [("pods".into(), 1)].into());
    cluster.node("c", |node| node.cordoned = true);
    cluster.drain("a", json!({"force": true}));
    let placements = ["api", "web", "bare"].map(|uid| (uid.into(), Default::default())).into();
    let settings = cluster.requests[0].0.settings.as_ref().unwrap();
    let seen = preview_in_cluster(&cluster.cache, "a", settings, &placements, at(0));
    let pods: Vec<_> =
        seen.pods.iter().map(|it| (&*it.name, it.lost, it.no_room.is_some())).collect();
    assert_eq!(pods, [("api", false, false), ("bare", true, false), ("web", false, true)]);
    assert!(seen.pods[1].reason.contains("lost for good"));
    assert!(seen.pods[2].reason.contains("stays Pending; the replacement fits on no other node"));
    assert!(seen.delay.unwrap().starts_with("queued behind c"));
}
