//! The one HTTP server. However many clients stall, and wherever, they cost a fixed amount of memory.

mod connections;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::body::Body;
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{sleep, timeout};
use tower::ServiceExt;

use connections::{Connections, Seat};

/// The connections that the kernel holds until they are accepted, and the bytes that it takes from each.
const BACKLOG: u32 = 1024;
const RECEIVE_BUFFER: u32 = 16 << 10;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct ServerLimits {
    /// The most bytes in a request's head, and again in its body.
    pub size: usize,
    /// A client's time to send the head, to send the body, and to take more of the answer.
    pub patience: Duration,
    /// The time for a whole connection, with the work on its answer.
    pub lifetime: Duration,
}

impl ServerLimits {
    /// For health checks, metrics and reports.
    pub const MONITORING: Self = Self {
        size: 16 << 10,
        patience: Duration::from_secs(10),
        lifetime: Duration::from_secs(30),
    };
}

pub async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.set_recv_buffer_size(RECEIVE_BUFFER)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().with_context(|| format!("cannot listen on {address} (--listen)"))
}

/// Fails only at the start.
pub async fn serve(listener: TcpListener, routes: Router, limits: ServerLimits) -> io::Result<()> {
    // Connections inherit this. It also frees an unread answer that the kernel holds after we have closed.
    SockRef::from(&listener).set_tcp_user_timeout(Some(limits.patience))?;
    let mut connections = Connections::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                connections.admit(|seat| converse(stream, seat, routes.clone(), limits)).await
            }
            // Such as a lack of file descriptors, which passes.
            Err(error) => {
                tracing::debug!(%error, "cannot accept a connection");
                sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            }
        }
    }
}

async fn converse(stream: TcpStream, seat: Seat, routes: Router, limits: ServerLimits) {
    let service = service_fn(|request| answer(request, &seat, routes.clone(), limits));
    let connection = http1::Builder::new()
        // With one request each, no connection idles, and none can pile up answers that it does not read.
        .keep_alive(false)
        .max_buf_size(limits.size)
        .max_header_size(limits.size)
        .timer(TokioTimer::new())
        .header_read_timeout(limits.patience)
        .serve_connection(TokioIo::new(stream), service);
    // A client's fault is not logged, or any client could fill the log.
    let _ = timeout(limits.lifetime, connection).await;
}

/// Reads the whole request first, so that a slow body does not count as being served.
async fn answer(
    request: Request<Incoming>,
    seat: &Seat,
    routes: Router,
    limits: ServerLimits,
) -> Result<Response, Infallible> {
    let (head, body) = request.into_parts();
    // The pieces are copied: each would keep a whole read buffer alive.
    let pieces = Limited::new(body, limits.size).into_data_stream();
    let body = pieces.try_fold(Vec::new(), |mut body, piece| {
        body.extend_from_slice(&piece);
        std::future::ready(Ok(body))
    });
    let refusal = match timeout(limits.patience, body).await {
        Ok(Ok(body)) => {
            let request = Request::from_parts(head, Body::from(body));
            return seat.spared_during(routes.oneshot(request)).await;
        }
        Ok(Err(error)) if error.is::<LengthLimitError>() => StatusCode::PAYLOAD_TOO_LARGE,
        Ok(Err(_)) => StatusCode::BAD_REQUEST,
        Err(_) => StatusCode::REQUEST_TIMEOUT,
    };
    Ok(refusal.into_response())
}
