//! Against an API server that refuses every call about PodIncidents, as a quota or a webhook may.

use std::sync::{Arc, Mutex};

use http::{Method, Request, Response};
use k8s_openapi::jiff::Timestamp;
use kube::client::Body;
use serde_json::json;
use tokio::sync::mpsc;

use super::*;
use crate::api::Phase;

/// The method of each call about EvictionRecords.
type Calls = Arc<Mutex<Vec<Method>>>;

/// It has the records `a`, `b` and `c`.
fn store() -> (RecordStore, Calls) {
    let calls = Calls::default();
    let seen = Arc::clone(&calls);
    let server = tower::service_fn(move |request: Request<Body>| {
        let path = request.uri().path();
        let record = |name| {
            let metadata = json!({"name": name, "creationTimestamp": "2026-03-01T10:00:00Z"});
            json!({"metadata": metadata, "spec": {"pod": {"namespace": "shop"}}})
        };
        let (code, body) = if path.contains("podincidents") {
            (403, json!({"status": "Failure", "code": 403}))
        } else {
            seen.lock().unwrap().push(request.method().clone());
            match path.ends_with("evictionrecords") && request.method() == Method::GET {
                true => (200, json!({"metadata": {}, "items": (["a", "b", "c"].map(record))})),
                false => (200, record("a")),
            }
        };
        let body = Body::from(body.to_string().into_bytes());
        std::future::ready(Response::builder().status(code).body(body))
    });
    (RecordStore::new(&Client::new(server, "default"), "bailiff-system"), calls)
}

fn count(calls: &Calls, wanted: Method) -> usize {
    calls.lock().unwrap().iter().filter(|method| **method == wanted).count()
}

#[tokio::test]
async fn a_copy_that_cannot_be_deleted_keeps_no_record_from_being_pruned() {
    let (store, calls) = store();
    assert_eq!(store.prune(None, Timestamp::MAX).await.unwrap_err().code(), Some(403));
    assert_eq!(count(&calls, Method::DELETE), 3);
}

#[tokio::test]
async fn a_copy_that_cannot_be_written_keeps_no_record_from_getting_its_outcome() {
    let (store, calls) = store();
    let (report, mut errors) = mpsc::unbounded_channel();
    let records = Records::of_all_nodes(store, 1, move |error| drop(report.send(error.to_owned())));
    let spec = json!({
        "action": "Denied", "time": "2026-03-01T10:00:00.000000Z", "nodeName": "a", "level": "Hard",
        "pod": {"namespace": "shop", "name": "web", "uid": "1"}, "source": "memory.available",
    });
    records.keep_ending(Ending {
        spec: serde_json::from_value(spec).unwrap(),
        preface: String::new(),
        phase: Phase::Denied,
        filed: Some(Timestamp::UNIX_EPOCH),
        is_inherited: false,
    });
    assert!(errors.recv().await.unwrap().starts_with("cannot keep a PodIncident"));
    // The suggestion has a record for each level.
    assert_eq!(count(&calls, Method::PATCH), 2);
}
