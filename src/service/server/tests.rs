use std::sync::Arc;

use axum::routing::{get, post};
use futures::StreamExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;

use super::connections::MAX_CONNECTIONS;
use super::*;

const NEVER: Duration = Duration::from_secs(3600);
const SOON: Duration = Duration::from_millis(200);
const UNHURRIED: ServerLimits =
    ServerLimits { patience: NEVER, lifetime: NEVER, ..ServerLimits::MONITORING };

const HEALTH: &str = "GET /healthz HTTP/1.1\r\n\r\n";
const HALF_A_HEAD: &str = "GET /healthz HTTP/1.1\r\nX-Pad: a";
const HALF_A_BODY: &str = "POST /echo HTTP/1.1\r\nContent-Length: 2\r\n\r\na";
const SLOW: &str = "GET /slow HTTP/1.1\r\n\r\n";
const ENDLESS: &str = "GET /endless HTTP/1.1\r\n\r\n";

struct Server {
    address: SocketAddr,
    /// For each request to `/slow`, what lets it end.
    slow: mpsc::UnboundedReceiver<Arc<Notify>>,
    /// For each request to `/endless`, a channel that closes when the answer is given up.
    endless: mpsc::UnboundedReceiver<mpsc::Receiver<()>>,
}

impl Server {
    async fn start(limits: ServerLimits) -> Self {
        let ((tell_slow, slow), (tell_endless, endless)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let wait = async move || {
            let release = Arc::new(Notify::new());
            tell_slow.send(Arc::clone(&release)).unwrap();
            release.notified().await;
            "at last"
        };
        let pour = async move || {
            let (alive, ended) = mpsc::channel(1);
            tell_endless.send(ended).unwrap();
            let pieces = futures::stream::repeat(alive).map(|_| io::Result::Ok(&[0u8; 65536][..]));
            Body::from_stream(pieces)
        };
        let routes = Router::new()
            .route("/healthz", get(async || "ok"))
            .route("/echo", post(async |body: String| body))
            .route("/slow", get(wait))
            .route("/endless", get(pour));
        let listener = listen(([127, 0, 0, 1], 0).into()).await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(listener, routes, limits));
        Self { address, slow, endless }
    }

    async fn send(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        // The server may refuse before it has read all.
        let _ = stream.write_all(text.as_bytes()).await;
        stream
    }

    async fn ask(&self, text: &str) -> String {
        until_closed(self.send(text).await).await
    }
}

async fn in_the_end<T>(outcome: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(60), outcome).await.expect("it never happened")
}

async fn until_closed(mut stream: TcpStream) -> String {
    let mut reply = Vec::new();
    // A reset closes it too.
    let _ = in_the_end(stream.read_to_end(&mut reply)).await;
    String::from_utf8(reply).unwrap()
}

#[tokio::test]
async fn health_checks_pass_any_number_of_stalled_clients() {
    for stall in ["", HALF_A_HEAD, HALF_A_BODY, SLOW, ENDLESS] {
        let server = Server::start(UNHURRIED).await;
        let mut stalled = Vec::new();
        for _ in 0..2 * MAX_CONNECTIONS {
            stalled.push(server.send(stall).await);
        }
        assert!(server.ask(HEALTH).await.ends_with("\r\n\r\nok"), "{stall:?}");
        // A task each: in one task, an endless answer would use up every turn.
        let mut closed = JoinSet::from_iter(stalled.into_iter().map(async |mut stream| {
            let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
        }));
        for _ in 0..MAX_CONNECTIONS {
            in_the_end(closed.join_next()).await.unwrap().unwrap();
        }
    }
}

#[tokio::test]
async fn a_request_that_is_being_served_outlasts_newer_connections() {
    let mut server = Server::start(UNHURRIED).await;
    let served = server.send(SLOW).await;
    let release = server.slow.recv().await.unwrap();
    let mut stalled = Vec::new();
    for _ in 0..2 * MAX_CONNECTIONS {
        stalled.push(server.send(HALF_A_BODY).await);
    }
    assert_eq!(until_closed(stalled.remove(0)).await, "");
    release.notify_one();
    assert!(until_closed(served).await.ends_with("at last"));
}

#[tokio::test]
async fn a_client_that_stalls_is_dropped_though_there_is_room() {
    let mut server = Server::start(ServerLimits { patience: SOON, ..UNHURRIED }).await;
    assert_eq!(server.ask("").await, "");
    assert_eq!(server.ask(HALF_A_HEAD).await, "");
    assert!(server.ask(HALF_A_BODY).await.starts_with("HTTP/1.1 408"));
    let _never_read = server.send(ENDLESS).await;
    let mut answer = in_the_end(server.endless.recv()).await.unwrap();
    assert_eq!(in_the_end(answer.recv()).await, None);
}

#[tokio::test]
async fn a_connection_ends_with_its_lifetime() {
    let server = Server::start(ServerLimits { lifetime: SOON, ..UNHURRIED }).await;
    assert_eq!(server.ask(SLOW).await, "");
}

#[tokio::test]
async fn a_connection_carries_one_request_of_bounded_size() {
    let server = Server::start(UNHURRIED).await;
    let head = |size| format!("{HALF_A_HEAD}{}\r\n\r\n", "a".repeat(size));
    let body =
        |size| format!("POST /echo HTTP/1.1\r\nContent-Length: {size}\r\n\r\n{}", "a".repeat(size));
    let size = UNHURRIED.size;
    assert!(server.ask(&head(size - 100)).await.starts_with("HTTP/1.1 200"));
    assert!(server.ask(&head(size)).await.starts_with("HTTP/1.1 431"));
    assert!(server.ask(&body(size)).await.ends_with(&"a".repeat(size)));
    assert!(server.ask(&body(size + 1)).await.starts_with("HTTP/1.1 413"));
    assert_eq!(server.ask(&HEALTH.repeat(3)).await.matches("200 OK").count(), 1);
}
