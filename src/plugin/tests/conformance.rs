//! The SDK against the host, and `plugin check` against good and bad plugins.

use bailiff_plugin::{Effect, Node, Options, Plugin, Threshold, Victim};

use super::scripted::*;
use super::*;
use crate::api::{Level, Signal, TaintEffect};
use crate::model::{Reading, Usage};
use crate::plugin::{CheckGrade, check};

/// Uses all of the SDK.
struct WholeSdkPlugin;

impl Plugin for WholeSdkPlugin {
    fn victims(&mut self, node: &Node) -> bailiff_plugin::Result<Vec<Victim>> {
        let busy = node.pods.iter().filter(|pod| pod.usage.tasks == Some(7));
        Ok(busy.map(|pod| Victim::new(pod, format!("{pod} on {}", node.name)).hard()).collect())
    }

    fn threshold(&mut self, node: &Node) -> bailiff_plugin::Result<Option<Threshold>> {
        Ok(node.signals.get("pid.available").map(|pids| {
            let met = Threshold::hard("pids", pids.available as f64, 10.0);
            met.because("a fork bomb")
                .taint("few-pids", Effect::NoSchedule)
                .among(node.pods.iter().skip(1))
        }))
    }

    fn choose(&mut self, node: &Node, scope: &str) -> bailiff_plugin::Result<Option<Victim>> {
        let pod = node.pods.iter().find(|pod| pod.record.is_some()).ok_or("no records")?;
        Ok(Some(Victim::new(pod, format!("holds {scope}")).grace(Duration::from_secs(3))))
    }
}

struct PanickingPlugin;

impl Plugin for PanickingPlugin {
    fn victims(&mut self, _: &Node) -> bailiff_plugin::Result<Vec<Victim>> {
        panic!("on purpose")
    }
}

fn options(directory: &std::path::Path) -> Options {
    let mut options = Options::from_env("sdk");
    options.directory = directory.into();
    options
}

#[tokio::test]
async fn the_sdk_and_the_host_understand_each_other() {
    let mut rig = TestHost::new();
    rig.node.usage.insert("c".into(), Usage { tasks: Some(7), ..Usage::default() });
    rig.node.readings.insert(Signal::Pids, Reading { available: 4, ..Reading::default() });
    let serving =
        tokio::spawn(bailiff_plugin::serve(options(rig.directory.path()), WholeSdkPlugin));
    rig.rounds_until(|rig| rig.victims() == ["b", "c"]).await;
    let now = rig.now();
    let seen = now.victims.iter().map(|v| (v.level, v.grace.map(|g| g.as_secs()), &*v.reason));
    let expected = [
        (Level::Hard, Some(3), "pids is 4, against a threshold of 10: holds pids"),
        (Level::Hard, None, "default/c on node1"),
    ];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
    assert_eq!(now.plugins[0].threshold.as_ref().unwrap().cause.as_deref(), Some("a fork bomb"));
    let taint = &now.taints[0];
    assert_eq!(
        (&*taint.key, taint.effect),
        ("bailiff.dev/plugin-few-pids", TaintEffect::NoSchedule)
    );

    std::fs::remove_file(rig.path("sdk.sock")).unwrap();
    rig.rounds_until(|rig| rig.metric("validations_total", &["ok"]) == 2.0).await;
    serving.abort();
    rig.wait(|rig| !rig.path("sdk.sock").exists()).await;
}

#[tokio::test]
async fn a_panic_ends_an_sdk_plugin() {
    let mut rig = TestHost::new();
    let serving =
        tokio::spawn(bailiff_plugin::serve(options(rig.directory.path()), PanickingPlugin));
    rig.rounds_until(|_| serving.is_finished()).await;
    assert_eq!(serving.await.unwrap().unwrap_err().to_string(), "the plugin panicked");
}

/// The findings that are not `Ok`.
async fn complaints(socket: &std::path::Path) -> Vec<(CheckGrade, String)> {
    let mut findings = Vec::new();
    check(socket, &mut |finding| findings.push(finding)).await;
    findings.retain(|finding| finding.grade != CheckGrade::Ok);
    findings.into_iter().map(|f| (f.grade, format!("{}: {}", f.step, f.message))).collect()
}

#[tokio::test]
async fn the_check_says_what_is_wrong() {
    let directory = tempfile::tempdir().unwrap();
    let socket = directory.path().join("p.sock");
    let first_pod = pod_named("00000000-0000-4000-8000-000000000000");
    let limit =
        ScriptedAnswer::Status(tonic::Code::ResourceExhausted, "Received message larger than max");
    let cases: [(_, ScriptedAnswer, _, _); 7] = [
        (
            "GetInfo",
            info("EvictionPlugin", "p", "v1").into(),
            CheckGrade::Failure,
            "and not v1alpha1",
        ),
        (
            "GetToken",
            ScriptedAnswer::Status(tonic::Code::Internal, ""),
            CheckGrade::Failure,
            "GetToken: the plugin answered",
        ),
        (
            "GetEvictPods",
            list([entry("x")]).into(),
            CheckGrade::Failure,
            "no active pod on this node has the UID",
        ),
        ("GetEvictPods", limit, CheckGrade::Warning, "own gRPC limit"),
        ("ThresholdMet", met(9).into(), CheckGrade::Failure, "met_type 9 is unknown"),
        (
            "ThresholdMet",
            met(HARD_MET).bytes(7, condition("Hot", "Evict")).into(),
            CheckGrade::Failure,
            "no valid taint effect",
        ),
        (
            "GetTopEvictionPods",
            list(vec![first_pod; 2]).into(),
            CheckGrade::Warning,
            "beyond a topN of 1",
        ),
    ];
    for (method, answer, grade, cause) in cases {
        let plugin = ScriptedPlugin::listen(&socket, "p");
        plugin.answer(method, answer);
        let found = complaints(&socket).await;
        assert!(
            found.first().is_some_and(|f| f.0 == grade && f.1.contains(cause)),
            "{cause}: {found:?}"
        );
    }
    let _sound = ScriptedPlugin::listen(&socket, "p");
    assert_eq!(complaints(&socket).await, []);
    let missing = complaints(&directory.path().join("none")).await;
    assert!(missing[0].1.contains("No such file"), "{missing:?}");
}
