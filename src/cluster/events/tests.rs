use http::{Method, Request, Response};
use kube::client::Body;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::*;

/// An API server whose every answer the test gives.
struct Server(mpsc::UnboundedReceiver<(Request<Body>, oneshot::Sender<u16>)>);

impl Server {
    fn start(writers: usize) -> (Self, Events) {
        let (calls, received) = mpsc::unbounded_channel();
        let service = tower::service_fn(move |request| {
            let (answer, code) = oneshot::channel();
            calls.send((request, answer)).unwrap();
            async move {
                let code = code.await.unwrap();
                let body = match code {
                    200 => json!({"metadata": {}, "involvedObject": {}}),
                    _ => json!({"status": "Failure", "code": code}),
                };
                Response::builder().status(code).body(Body::from(body.to_string().into_bytes()))
            }
        });
        let source = EventSource { component: Some("agent".into()), host: Some("a".into()) };
        let events = Events::start(Client::new(service, "default"), source, writers, |_| {});
        (Self(received), events)
    }

    /// Answers the next call. Returns the name of its Event, and its body.
    async fn answer(&mut self, method: Method, code: u16) -> (String, Value) {
        let (request, answer) = self.0.recv().await.unwrap();
        assert_eq!(request.method(), method);
        let last_step = request.uri().path().rsplit('/').next().unwrap().to_owned();
        let body = request.into_body().collect_bytes().await.unwrap();
        let body: Value = serde_json::from_slice(&body).unwrap();
        answer.send(code).unwrap();
        (body["metadata"]["name"].as_str().map_or(last_step, Into::into), body)
    }
}

fn killed(message: &str) -> Note {
    Note { about: About::node("a"), warning: true, reason: "Killed", message: message.into() }
}

#[tokio::test]
async fn repeats_are_counted_in_order_on_the_first_event() {
    let (mut server, events) = Server::start(4);
    (0..3).for_each(|_| events.record(killed("web")));
    let (name, first) = server.answer(Method::POST, 200).await;
    assert_eq!((&first["count"], &first["source"]["host"]), (&json!(1), &json!("a")));
    assert!(first["firstTimestamp"].is_string());
    for count in [2, 3] {
        let (patched, patch) = server.answer(Method::PATCH, 200).await;
        assert_eq!((&patched, &patch["count"]), (&name, &json!(count)));
        assert!(patch["lastTimestamp"].as_str() >= first["lastTimestamp"].as_str());
    }
}

#[tokio::test]
async fn notes_that_differ_in_anything_are_events_of_their_own() {
    let (mut server, events) = Server::start(1);
    for note in [
        killed("web"),
        killed("db"),
        Note { reason: "Evicted", ..killed("web") },
        Note { warning: false, ..killed("web") },
        Note { about: About::node("b"), ..killed("web") },
        Note { about: About::object("v1", "Node", None, "a", "a namesake"), ..killed("web") },
    ] {
        events.record(note.clone());
        assert_eq!(server.answer(Method::POST, 200).await.1["message"], note.message);
    }
}

#[tokio::test]
async fn an_outage_neither_loses_nor_doubles_an_event_or_a_repeat() {
    let (mut server, events) = Server::start(1);
    (0..2).for_each(|_| events.record(killed("web")));
    // The first attempt had been stored after all.
    assert_eq!(server.answer(Method::POST, 504).await, server.answer(Method::POST, 409).await);
    assert_eq!(server.answer(Method::PATCH, 503).await, server.answer(Method::PATCH, 200).await);
}

#[tokio::test]
async fn a_repeat_is_a_new_event_if_the_first_has_expired_or_may_not_be_patched() {
    for code in [404, 403] {
        let (mut server, events) = Server::start(1);
        (0..3).for_each(|_| events.record(killed("web")));
        let (old, _) = server.answer(Method::POST, 200).await;
        server.answer(Method::PATCH, code).await;
        let (new, event) = server.answer(Method::POST, 200).await;
        assert!(new != old && event["count"] == 1, "{event}");
        let (patched, patch) = server.answer(Method::PATCH, 200).await;
        assert_eq!((patched, &patch["count"]), (new, &json!(2)));
    }
}

#[tokio::test]
async fn only_the_most_recently_used_events_are_remembered() {
    let (mut server, events) = Server::start(1);
    let mut expect = async |method, number: usize| {
        events.record(killed(&number.to_string()));
        server.answer(method, 200).await;
    };
    for number in 0..repeats::REMEMBERED {
        expect(Method::POST, number).await;
    }
    expect(Method::PATCH, 0).await;
    expect(Method::POST, repeats::REMEMBERED).await;
    expect(Method::PATCH, 0).await;
    expect(Method::POST, 1).await;
}
