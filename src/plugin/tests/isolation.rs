//! One plugin's faults are its own.

use tokio::io::AsyncWriteExt;

use super::scripted::*;
use super::*;
use crate::plugin::{MAX_REPLY_BYTES, MAX_REPLY_PODS};

#[tokio::test]
async fn a_hung_plugin_holds_up_nobody() {
    let mut rig = TestHost::with(|host| host.timing.deadline = Duration::from_secs(3600));
    let hung = rig.plugin("hung").await;
    hung.answer("GetEvictPods", ScriptedAnswer::Hang);
    let _never_accepts = std::os::unix::net::UnixListener::bind(rig.path("deaf")).unwrap();
    rig.rounds_until(|_| !hung.calls("GetEvictPods").is_empty()).await;
    let healthy = rig.plugin("healthy").await;
    for uid in ["a", "b", "c"] {
        healthy.answer("GetEvictPods", list([entry(uid)]).int(100, 1));
        rig.rounds_until(|rig| rig.victims() == [uid]).await;
    }
    assert_eq!(hung.calls("GetEvictPods").len(), 1, "calls do not pile up");
    rig.wait(|rig| rig.problem("deaf") == "GetInfo: no answer within 1s").await;
}

#[tokio::test]
async fn a_missed_deadline_backs_off_and_then_recovers() {
    let mut rig = TestHost::with(|host| host.timing.deadline = Duration::from_millis(500));
    let plugin = rig.plugin("p").await;
    plugin.answer("ThresholdMet", ScriptedAnswer::Hang);
    rig.rounds_until(|rig| rig.problem("p") == "ThresholdMet: no answer within 500ms").await;
    assert!(rig.is("p", Health::Failing) && rig.metric("calls_total", &["deadline"]) > 0.0);
    plugin.answer("ThresholdMet", Wire::EMPTY);
    rig.rounds_until(|rig| rig.is("p", Health::Healthy)).await;
}

#[tokio::test]
async fn a_plugin_that_only_fails_is_left_alone_for_a_while() {
    let mut rig = TestHost::with(|host| host.timing.min_back_off = Duration::from_secs(60));
    let (broken, _healthy) = (rig.plugin("broken").await, rig.plugin("healthy").await);
    for method in ["GetEvictPods", "ThresholdMet"] {
        broken.answer(method, ScriptedAnswer::Status(tonic::Code::Internal, "no"));
    }
    rig.rounds_until(|rig| rig.is("broken", Health::Failing)).await;
    rig.rounds_until(|rig| rig.metric("calls_total", &["healthy"]) > 20.0).await;
    assert_eq!(broken.calls("GetEvictPods").len(), 1);
}

#[tokio::test]
async fn each_bad_reply_is_counted_with_its_cause_and_proposes_nothing() {
    let mut rig = TestHost::new();
    let plugin = rig.plugin("p").await;
    let many = |count| list(vec![entry("a"); count]);
    let effects = (0..20_000).fold(Wire::EMPTY, |condition, _| condition.bytes(2, ""));
    let go_limit = "grpc: received message larger than max (5000000 vs. 4194304)";
    let cases: [(ScriptedAnswer, _, _); 7] = [
        (Wire([many(1).0, vec![0xff; 20]].concat()).into(), "malformed", "the reply is malformed"),
        (ScriptedAnswer::Flood, "malformed", "more than one message"),
        (
            list([entry("a").bytes(2, vec![b'x'; MAX_REPLY_BYTES])]).into(),
            "reply_too_large",
            "over 8Mi",
        ),
        (many(MAX_REPLY_PODS + 1).into(), "reply_too_large", "more than 512 pods"),
        (many(1).bytes(2, effects).into(), "reply_too_large", "over 32Ki besides its pods"),
        (
            ScriptedAnswer::Status(tonic::Code::ResourceExhausted, go_limit),
            "request_too_large",
            "own gRPC limit",
        ),
        (
            ScriptedAnswer::Status(tonic::Code::Unavailable, "two\nlines"),
            "error",
            "Unavailable: two\\nlines",
        ),
    ];
    for (answer, label, cause) in cases {
        let before = rig.metric("calls_total", &[label]);
        plugin.answer("GetEvictPods", answer);
        rig.round("p", 2).await;
        assert!(rig.problem("p").contains(cause), "{}", rig.problem("p"));
        assert_eq!(rig.metric("calls_total", &[label]), before + 1.0, "{cause}");
        assert!(rig.is("p", Health::Failing) && rig.victims().is_empty());
    }
    plugin.answer("GetEvictPods", many(MAX_REPLY_PODS));
    rig.round("p", 2).await;
    assert!(rig.is("p", Health::Healthy) && rig.victims() == ["a"]);
}

#[tokio::test]
async fn a_socket_that_does_not_speak_grpc_is_failing() {
    let rig = TestHost::new();
    let listener = tokio::net::UnixListener::bind(rig.path("web")).unwrap();
    let (mut stream, _) = listener.accept().await.unwrap();
    stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
    rig.wait(|rig| rig.is("web", Health::Failing)).await;
    assert!(rig.problem("web").starts_with("GetInfo: "), "{}", rig.problem("web"));
}

#[tokio::test]
async fn a_full_node_of_large_pods_fits_both_ways() {
    let mut rig = TestHost::new();
    let whole = |index: usize| pod_named(&index.to_string()).bytes(2, vec![0; 20 << 10]);
    rig.node = node((0..250).map(|i| Pod { wire: whole(i).0.into(), ..pod(&i.to_string()) }));
    let plugin = rig.plugin("p").await;
    plugin.answer("GetEvictPods", list((0..250).map(|i| Wire::EMPTY.bytes(1, whole(i)))));
    rig.round("p", 2).await;
    assert_eq!((plugin.calls("ThresholdMet")[0].uids().len(), rig.victims().len()), (250, 250));

    plugin.answer("GetEvictPods", ScriptedAnswer::Limited);
    rig.round("p", 2).await;
    assert!(rig.problem("p").contains("own gRPC limit (4 MiB by default)"), "{}", rig.problem("p"));
    assert_eq!(rig.metric("calls_total", &["request_too_large"]), 1.0);
}
