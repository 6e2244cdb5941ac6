//! One connection to a plugin.

use std::marker::PhantomData;
use std::net::Shutdown;
use std::path::Path;
use std::time::Duration;
use std::{fmt, io};

use bytes::{Buf, Bytes};
use http::uri::PathAndQuery;
use hyper_util::rt::TokioIo;
use prost::Message;
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder};
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstEncoder;

use super::MAX_REPLY_BYTES;
use super::reply::{PluginReply, decode};
use super::rpc_error::RpcError;

/// Katalyst's, for every call but `GetInfo`.
pub const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rpc {
    GetInfo,
    NotifyRegistrationStatus,
    GetToken,
    GetEvictPods,
    ThresholdMet,
    GetTopEvictionPods,
}

impl Rpc {
    fn path(self) -> &'static str {
        match self {
            Self::GetInfo => "/pluginregistration.Registration/GetInfo",
            Self::NotifyRegistrationStatus => {
                "/pluginregistration.Registration/NotifyRegistrationStatus"
            }
            Self::GetToken => "/evictionplugin.v1alpha1.EvictionPlugin/GetToken",
            Self::GetEvictPods => "/evictionplugin.v1alpha1.EvictionPlugin/GetEvictPods",
            Self::ThresholdMet => "/evictionplugin.v1alpha1.EvictionPlugin/ThresholdMet",
            Self::GetTopEvictionPods => {
                "/evictionplugin.v1alpha1.EvictionPlugin/GetTopEvictionPods"
            }
        }
    }
}

impl fmt::Display for Rpc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Never redials, so every answer comes from the process that was authenticated.
pub struct PluginConnection {
    channel: Channel,
    socket: std::os::unix::net::UnixStream,
}

impl PluginConnection {
    pub async fn open(path: &Path) -> Result<Self, RpcError> {
        let dial = async {
            let socket = tokio::net::UnixStream::connect(path).await?.into_std()?;
            io::Result::Ok((tokio::net::UnixStream::from_std(socket.try_clone()?)?, socket))
        };
        let (stream, socket) = dial.await.map_err(|error| match error.kind() {
            io::ErrorKind::ConnectionRefused => {
                RpcError::Unreachable("nothing is listening".into())
            }
            io::ErrorKind::PermissionDenied => RpcError::Unreachable(
                "the socket is not writable by this user or its groups".into(),
            ),
            _ => RpcError::unreachable(&error),
        })?;
        let mut stream = Some(TokioIo::new(stream));
        let once = tower::service_fn(move |_| {
            std::future::ready(stream.take().ok_or_else(|| io::Error::other("the plugin hung up")))
        });
        let channel = Endpoint::from_static("http://localhost").connect_with_connector_lazy(once);
        Ok(Self { channel, socket })
    }

    pub async fn call<R: PluginReply>(
        &self,
        rpc: Rpc,
        request: impl Message + 'static,
        deadline: Duration,
    ) -> Result<R, RpcError> {
        let request_bytes = request.encoded_len();
        let from_status = |status| RpcError::from_status(&status, request_bytes);
        let mut request = tonic::Request::new(request);
        // The plugin may give up too, but only after we have.
        request.set_timeout(deadline + Duration::from_secs(1));
        let exchange = async {
            let mut grpc = tonic::client::Grpc::new(self.channel.clone())
                .max_decoding_message_size(MAX_REPLY_BYTES);
            grpc.ready().await.map_err(|error| RpcError::unreachable(&error))?;
            // A unary call would read on through an endless stream of replies.
            let path = PathAndQuery::from_static(rpc.path());
            let replies = grpc.server_streaming(request, path, Undecoded(PhantomData)).await;
            let mut replies = replies.map_err(from_status)?.into_inner();
            let reply = replies.message().await.map_err(from_status)?;
            match (reply, replies.message().await.map_err(from_status)?) {
                (Some(reply), None) => decode(reply),
                (None, _) => Err(RpcError::Malformed("it holds no message".into())),
                _ => Err(RpcError::Malformed("it holds more than one message".into())),
            }
        };
        tokio::time::timeout(deadline, exchange).await.unwrap_or(Err(RpcError::Deadline(deadline)))
    }
}

impl Drop for PluginConnection {
    /// Frees whatever is still queued for a plugin that has stopped reading.
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

/// Leaves a reply as bytes, so that it can be measured before it is decoded.
struct Undecoded<T>(PhantomData<T>);

impl<T: Message + 'static> Codec for Undecoded<T> {
    type Encode = T;
    type Decode = Bytes;
    type Encoder = ProstEncoder<T>;
    type Decoder = Undecoded<()>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::default()
    }

    fn decoder(&mut self) -> Self::Decoder {
        Undecoded(PhantomData)
    }
}

impl Decoder for Undecoded<()> {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
