//! Metadata servers that are slow, down or talk nonsense.

use futures::future::join_all;
use serde_json::json;
use tokio::sync::mpsc;

use super::fake::{AZURE, Fake, PREEMPTED, Reply, SPOT, TOKEN, body};
use super::{Agent, at, azure_event, azure_events};
use crate::api::Mode;
use crate::interruptions::known::MAX_NOTICES_PER_FEED;
use crate::interruptions::messages::{InterruptionNews, Notifier};
use crate::interruptions::notice::MetadataFeed;
use crate::interruptions::server::{MAX_BODY_BYTES, MetadataUrl, MetadataUrlError, PollError};

const TERMINATE: &str = r#"{"action": "terminate", "time": "2026-05-08T16:02:00Z"}"#;

fn preempt() -> String {
    azure_events(&[azure_event("Preempt", "Started", "", "spot_1")])
}

fn broken_replies(notice: &str) -> Vec<Reply> {
    let with_notice = |status| {
        Reply::Raw(format!(
            "HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{notice}",
            notice.len()
        ))
    };
    let nonsense = ["", "<html>\x1b[2J</html>", "null", "{}", "true", "[]", "\0\0", "TRUE!"];
    (nonsense.into_iter().map(body))
        .chain([204, 400, 401, 403, 429, 500, 503].map(Reply::Status))
        .chain([206, 500].map(with_notice))
        .chain([
            body("[".repeat(100_000)),
            body(&notice[..notice.len() - 1]),
            body(notice.to_owned() + &" ".repeat(MAX_BODY_BYTES)),
            Reply::Raw(String::new()),
            Reply::Raw("SSH-2.0\r\n".into()),
            Reply::Raw(format!("HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n{notice}")),
            Reply::Stall(""),
            Reply::Stall("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nTRUE"),
        ])
        .collect()
}

#[tokio::test]
async fn a_broken_answer_neither_starts_a_drain_nor_ends_one() {
    let preempt = preempt();
    let clouds = [
        ("AWS", MetadataFeed::AwsSpot, SPOT, TERMINATE),
        ("Azure", MetadataFeed::AzureEvents, AZURE, &preempt),
        ("GCP", MetadataFeed::GcpPreempted, PREEMPTED, "TRUE"),
    ];
    let case = async |(provider, feed, path, notice): (&str, MetadataFeed, &str, &str),
                      broken: Reply| {
        let what = format!("{provider}: {:.80}", format!("{broken:?}"));
        let (fake, mut agent) = (Fake::aws().await, Agent::settled(json!({"provider": provider})));
        let poller = fake.poller();
        fake.serve(path, [broken]);
        let bad = poller.read(feed).await;
        let fault = bad.fault.as_ref().expect(&what).to_string();
        assert!(fault.len() < 500 && !fault.contains(char::is_control), "{fault}");
        assert_eq!(agent.reads(feed, bad.clone(), 0), [], "{what}");
        assert!(!agent.known.feeds[&feed].is_up());

        fake.serve(path, [body(notice)]);
        assert_eq!(agent.reads(feed, poller.read(feed).await, 1).len(), 1, "{what}");
        assert_eq!(agent.reads(feed, bad.clone(), 2), [], "{what}");
        agent.restart();
        assert_eq!(agent.reads(feed, bad, 3), [], "{what}");
    };
    let cases = clouds
        .into_iter()
        .flat_map(|cloud| broken_replies(cloud.3).into_iter().map(move |broken| (cloud, broken)));
    join_all(cases.map(|(cloud, broken)| case(cloud, broken))).await;
}

#[tokio::test]
async fn a_server_that_is_down_is_a_fault_of_every_feed() {
    // Bound but not listening, so that the port is refused and stays ours.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let mut fake = Fake::start().await;
    fake.url = format!("http://{}", socket.local_addr().unwrap());
    let poller = fake.poller_for(None);
    for feed in [MetadataFeed::AwsSpot, MetadataFeed::AzureEvents, MetadataFeed::GcpPreempted] {
        let fault = poller.read(feed).await.fault.unwrap().to_string();
        assert!(
            fault.starts_with("cannot reach the metadata server: Connection refused"),
            "{fault}"
        );
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (fake, elsewhere) = (Fake::start().await, Fake::start().await);
    elsewhere.serve(PREEMPTED, [body("TRUE")]);
    let moved = format!("HTTP/1.1 307 X\r\nLocation: {}{PREEMPTED}\r\n\r\n", elsewhere.url);
    fake.serve(PREEMPTED, [Reply::Raw(moved)]);
    let fault = fake.poller().read(MetadataFeed::GcpPreempted).await.fault.unwrap();
    assert_eq!(fault.to_string(), "the metadata server answered 307 Temporary Redirect");
    assert_eq!(elsewhere.calls(), [""; 0]);
}

#[tokio::test]
async fn aws_is_heard_at_the_first_good_poll_after_an_expired_token_errors_and_a_hang() {
    let (fake, mut agent) = (Fake::aws().await, Agent::settled(json!({"provider": "AWS"})));
    let poller = fake.poller();
    assert_eq!(poller.read(MetadataFeed::AwsSpot).await.fault, None);
    fake.issue_token("second");
    assert_eq!(poller.read(MetadataFeed::AwsSpot).await.fault, None, "renewed within the poll");

    let (policy, mut notifier) =
        (agent.rules.policy.interruptions.clone().unwrap(), Notifier::default());
    let mut news = Vec::new();
    fake.serve(SPOT, [Reply::Status(503)]);
    for now in 0..5 {
        assert_eq!(
            agent.reads(MetadataFeed::AwsSpot, poller.read(MetadataFeed::AwsSpot).await, now),
            []
        );
        news.extend(notifier.news(&agent.known, &policy, Mode::Enforce));
    }
    let told = "Cannot read AWS's interruption notices: the metadata server answered 503 Service Unavailable";
    assert_eq!(news, [InterruptionNews::Unreadable(told.into())]);

    fake.issue_token("third");
    fake.serve(TOKEN, [Reply::Stall(""), body("third")]);
    fake.serve(SPOT, [body(TERMINATE)]);
    let (sender, mut readings) = mpsc::unbounded_channel();
    let two_polls = async { [readings.recv().await.unwrap(), readings.recv().await.unwrap()] };
    let [hung, good] = tokio::select! {
        never = poller.follow(MetadataFeed::AwsSpot, |reading| sender.send(reading).unwrap()) => match never {},
        readings = two_polls => readings,
    };
    assert!(hung.fault.unwrap().to_string().contains("hop limit"));
    agent.reads(MetadataFeed::AwsSpot, good, 10);
    assert_eq!(agent.deadline(), Some(at(120)));
    assert_eq!(
        notifier.news(&agent.known, &policy, Mode::Enforce).last(),
        Some(&InterruptionNews::ReadableAgain)
    );
}

#[tokio::test]
async fn without_a_token_a_404_counts_only_from_a_server_that_knows_the_instance() {
    let fake = Fake::start().await;
    fake.serve(TOKEN, [body("two\nlines")]);
    let poller = fake.poller();
    let not_found = PollError::Status(http::StatusCode::NOT_FOUND);
    assert_eq!(poller.read(MetadataFeed::AwsSpot).await.fault, Some(not_found));
    fake.serve("/latest/meta-data/instance-id", [body("i-1")]);
    assert_eq!(poller.read(MetadataFeed::AwsSpot).await, Default::default());
    fake.serve(SPOT, [body(TERMINATE)]);
    assert_eq!(poller.read(MetadataFeed::AwsSpot).await.notices.len(), 1);
}

#[tokio::test]
async fn a_bad_event_hides_no_termination_beside_it_and_is_none_itself() {
    let mut unaddressed = azure_event("Preempt", "Started", "", "spot_1");
    unaddressed["Resources"] = "spot_1".into();
    for bad in [
        unaddressed,
        json!(7),
        azure_event("Melt", "Started", "", "spot_1"),
        azure_event("Terminate", "Canceled", "", "spot_1"),
        azure_event("Reboot", "Scheduled", "next week", "spot_1"),
    ] {
        let fake = Fake::start().await;
        let events = [bad, azure_event("Preempt", "Started", "", "spot_1")];
        fake.serve(AZURE, [body(azure_events(&events))]);
        let reading = fake.poller().read(MetadataFeed::AzureEvents).await;
        assert_eq!(reading.notices.iter().map(|it| it.kind).collect::<Vec<_>>(), ["Preempt"]);
        assert!(reading.fault.is_some(), "{}", events[0]);
    }
}

#[tokio::test]
async fn a_flood_of_events_is_bounded_and_keeps_the_gravest() {
    let freeze = |n| {
        let mut event = azure_event("Freeze", "Started", "", "spot_1");
        event["EventId"] = format!("{n}\n{}", "é".repeat(60)).into();
        event
    };
    let events: Vec<_> =
        (0..500).map(freeze).chain([azure_event("Preempt", "Started", "", "spot_1")]).collect();
    let (fake, mut agent) = (Fake::start().await, Agent::new(json!({"provider": "Azure"})));
    fake.serve(AZURE, [body(azure_events(&events))]);
    agent.reads(MetadataFeed::AzureEvents, fake.poller().read(MetadataFeed::AzureEvents).await, 0);
    assert_eq!(agent.deadline(), Some(at(30)));
    let policy = agent.rules.policy.interruptions.as_ref().unwrap();
    let ids: Vec<_> = agent.known.effects(policy).map(|(notice, _)| &notice.id).collect();
    assert_eq!(ids.len(), MAX_NOTICES_PER_FEED);
    assert!(ids.iter().all(|id| id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_graphic())));
}

#[tokio::test]
async fn azure_is_polled_while_its_first_answer_is_outstanding() {
    let fake = Fake::start().await;
    fake.serve(AZURE, [Reply::Stall(""), body(preempt())]);
    let (poller, (sender, mut readings)) = (fake.poller(), mpsc::unbounded_channel());
    let heard = async { while readings.recv().await.is_some_and(|notices: usize| notices == 0) {} };
    tokio::select! {
        never = poller.follow(MetadataFeed::AzureEvents, |it| sender.send(it.notices.len()).unwrap()) => match never {},
        () = heard => assert!(fake.calls().len() >= 2),
    }
}

#[test]
fn the_url_is_plain_http_to_an_address() {
    let parse = str::parse::<MetadataUrl>;
    assert_eq!(parse("http://127.0.0.1:81/a/"), parse("http://127.0.0.1:81/a"));
    assert!(parse("http://[::1]").is_ok() && parse("http://[::1]:81/").is_ok());
    assert_eq!(parse("http://localhost"), Err(MetadataUrlError::Name));
    for bad in [
        "",
        "127.0.0.1",
        "https://127.0.0.1",
        "http://127.0.0.1:99999",
        "http://a@127.0.0.1:81",
        "http://127.0.0.1/?a",
        "http://127.0.0.1/#a",
    ] {
        assert_eq!(parse(bad), Err(MetadataUrlError::Form), "{bad}");
    }
}
