//! Reads from the API server over one client. The tests poll, and a process for each poll would take
//! a tenth of a small machine.

use std::sync::LazyLock;

use serde_json::Value;
use tokio::runtime::{Builder, Handle};

static CLIENT: LazyLock<(Handle, kube::Client)> = LazyLock::new(|| {
    // All on a thread of its own, since the first caller may be an async test.
    let (made, receive) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime");
        runtime.block_on(async {
            let client = kube::Client::try_default().await.expect("the lab sets KUBECONFIG");
            made.send((Handle::current(), client)).ok();
            std::future::pending::<()>().await;
        });
    });
    receive.recv().expect("the client can be made")
});

/// What `kubectl get --raw` would print.
pub fn fetch(path: &str) -> kube::Result<String> {
    let (runtime, client) = &*CLIENT;
    let request = http::Request::get(path).body(Vec::new()).expect("a valid path");
    // Not the runtime's own `block_on`, which panics in an async test.
    let (answer, reply) = std::sync::mpsc::channel();
    runtime.spawn(async move { answer.send(client.request_text(request).await).is_ok() });
    reply.recv().expect("the request does not panic")
}

/// The object at an API path, or `None` if there is none. Any other failure is the test's.
pub fn get(path: &str) -> Option<Value> {
    match fetch(path) {
        Ok(text) => Some(serde_json::from_str(&text).expect("the API server answers in JSON")),
        Err(kube::Error::Api(status)) if status.code == 404 => None,
        Err(error) => panic!("GET {path}: {error:?}"),
    }
}
