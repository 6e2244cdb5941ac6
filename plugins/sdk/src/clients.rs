//! Bounds the connections to the socket, for which tonic has no setting.

use std::io;
use std::net::Shutdown;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::UnixStream;
use tokio_stream::wrappers::UnixListenerStream;
use tokio_stream::{Stream, StreamExt};
use tonic::transport::server::Connected;
use tonic::{Request, Status};

/// An agent needs two.
const MAX_CONNECTIONS: usize = 16;

/// Counts from 1, so that a client that has never called ranks below all others.
static NEXT_CALL: AtomicU64 = AtomicU64::new(1);

pub(crate) struct Client {
    socket: std::os::unix::net::UnixStream,
    last_call: AtomicU64,
}

pub(crate) struct Connection {
    stream: UnixStream,
    client: Arc<Client>,
}

/// A connection too many closes the one that has gone longest without a call. Refusing it would let
/// silent clients keep an agent out.
pub(crate) fn bounded(streams: UnixListenerStream) -> impl Stream<Item = io::Result<Connection>> {
    let mut open: Vec<Weak<Client>> = Vec::new();
    // A closed connection frees its descriptors only once its task has run.
    let streams = streams.then(async |stream| {
        tokio::task::yield_now().await;
        stream
    });
    streams.map(move |stream| {
        let socket = stream?.into_std()?;
        let stream = UnixStream::from_std(socket.try_clone()?)?;
        let mut clients: Vec<_> = open.iter().filter_map(Weak::upgrade).collect();
        if clients.len() >= MAX_CONNECTIONS {
            clients.sort_by_key(|client| client.last_call.load(Relaxed));
            let _ = clients.remove(0).socket.shutdown(Shutdown::Both);
        }
        let client = Arc::new(Client { socket, last_call: AtomicU64::new(0) });
        open = clients.iter().chain([&client]).map(Arc::downgrade).collect();
        Ok(Connection { stream, client })
    })
}

pub(crate) fn note_call(request: Request<()>) -> Result<Request<()>, Status> {
    if let Some(client) = request.extensions().get::<Weak<Client>>().and_then(Weak::upgrade) {
        client.last_call.store(NEXT_CALL.fetch_add(1, Relaxed), Relaxed);
    }
    Ok(request)
}

impl Connected for Connection {
    type ConnectInfo = Weak<Client>;

    fn connect_info(&self) -> Weak<Client> {
        Arc::downgrade(&self.client)
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
