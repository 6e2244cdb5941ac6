//! A plugin that says what a test tells it to. It writes protobuf by hand, from the field numbers of
//! Katalyst's protocol, so that a slip in `proto/` cannot pass unseen.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::Path;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::Request;
use bytes::Bytes;
use futures::StreamExt;
use http_body_util::BodyExt;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};
use tokio::net::UnixListener;
use tokio::task::JoinSet;
use tokio_stream::wrappers::UnixListenerStream;

/// A protobuf message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wire(pub Vec<u8>);

impl AsRef<[u8]> for Wire {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Wire {
    pub const EMPTY: Self = Self(Vec::new());

    pub fn bytes(mut self, field: u32, value: impl AsRef<[u8]>) -> Self {
        encode_key(field, WireType::LengthDelimited, &mut self.0);
        encode_varint(value.as_ref().len() as u64, &mut self.0);
        self.0.extend(value.as_ref());
        self
    }

    pub fn int(mut self, field: u32, value: i64) -> Self {
        encode_key(field, WireType::Varint, &mut self.0);
        encode_varint(value as u64, &mut self.0);
        self
    }

    pub fn double(mut self, field: u32, value: f64) -> Self {
        encode_key(field, WireType::SixtyFourBit, &mut self.0);
        self.0.extend(value.to_le_bytes());
        self
    }

    /// Each occurrence of a field: its number, or its length and content.
    fn fields(&self, wanted: u32) -> Vec<(u64, Self)> {
        let (mut rest, mut found) = (&self.0[..], Vec::new());
        while !rest.is_empty() {
            let (field, kind) = decode_key(&mut rest).unwrap();
            let number = decode_varint(&mut rest).unwrap();
            let length = if kind == WireType::LengthDelimited { number as usize } else { 0 };
            let content = rest.split_off(..length).unwrap();
            found.extend((field == wanted).then(|| (number, Self(content.into()))));
        }
        found
    }

    pub fn all(&self, field: u32) -> Vec<Self> {
        self.fields(field).into_iter().map(|(_, content)| content).collect()
    }

    pub fn number(&self, field: u32) -> u64 {
        self.fields(field).last().map_or(0, |(number, _)| *number)
    }

    pub fn text(&self, field: u32) -> String {
        String::from_utf8(self.all(field).pop().unwrap_or_default().0).unwrap()
    }

    /// The UIDs of a request's `active_pods`.
    pub fn uids(&self) -> Vec<String> {
        self.all(1).iter().map(|pod| pod.all(1)[0].text(5)).collect()
    }
}

pub fn pod_named(uid: &str) -> Wire {
    Wire::EMPTY.bytes(1, Wire::EMPTY.bytes(5, uid))
}

pub fn info(kind: &str, name: &str, version: &str) -> Wire {
    Wire::EMPTY.bytes(1, kind).bytes(2, name).bytes(4, version)
}

/// An `EvictPod`.
pub fn entry(uid: &str) -> Wire {
    Wire::EMPTY.bytes(1, pod_named(uid))
}

/// A message whose field 1 repeats.
pub fn list(entries: impl IntoIterator<Item = Wire>) -> Wire {
    entries.into_iter().fold(Wire::EMPTY, |list, entry| list.bytes(1, entry))
}

pub fn condition(name: &str, effect: &str) -> Wire {
    Wire::EMPTY.bytes(2, effect).bytes(3, name).int(4, 1)
}

pub const SOFT_MET: i64 = 1;
pub const HARD_MET: i64 = 2;

pub fn met(kind: i64) -> Wire {
    Wire::EMPTY.double(1, 0.5).double(2, 0.75).int(3, 1).int(4, kind).bytes(5, "load")
}

#[derive(Clone)]
pub enum ScriptedAnswer {
    Reply(Wire),
    Status(tonic::Code, &'static str),
    Hang,
    /// Replies without end.
    Flood,
    /// An empty reply, from a real gRPC server with its default limit on requests.
    Limited,
}

impl From<Wire> for ScriptedAnswer {
    fn from(reply: Wire) -> Self {
        Self::Reply(reply)
    }
}

#[derive(Default)]
struct PluginScript {
    answers: HashMap<String, ScriptedAnswer>,
    calls: Vec<(String, Wire)>,
    connections: Vec<std::os::unix::net::UnixStream>,
}

/// Dropping it is a crash: the connections break and the socket file stays.
pub struct ScriptedPlugin {
    script: Arc<Mutex<PluginScript>>,
    _server: JoinSet<()>,
}

impl ScriptedPlugin {
    /// Starts with no victims, no threshold and no `GetToken`.
    pub fn listen(socket: &Path, name: &str) -> Self {
        let _ = std::fs::remove_file(socket);
        let script = Arc::<Mutex<PluginScript>>::default();
        let (for_calls, for_connections) = (script.clone(), script.clone());
        let connections = UnixListenerStream::new(UnixListener::bind(socket).unwrap());
        let connections = connections.map(move |stream| {
            let stream = stream?.into_std()?;
            for_connections.lock().unwrap().connections.push(stream.try_clone()?);
            tokio::net::UnixStream::from_std(stream)
        });
        let router = axum::Router::new().fallback(move |call| respond(for_calls.clone(), call));
        let serving = tonic::transport::Server::builder().serve_with_incoming(router, connections);
        let mut server = JoinSet::new();
        server.spawn(async { serving.await.unwrap() });
        let plugin = Self { script, _server: server };
        plugin.answer("GetInfo", info("EvictionPlugin", name, "v1alpha1"));
        for method in
            ["NotifyRegistrationStatus", "GetEvictPods", "ThresholdMet", "GetTopEvictionPods"]
        {
            plugin.answer(method, Wire::EMPTY);
        }
        plugin
    }

    pub fn answer(&self, method: &str, answer: impl Into<ScriptedAnswer>) {
        self.script.lock().unwrap().answers.insert(path_of(method), answer.into());
    }

    /// The requests that a method has had.
    pub fn calls(&self, method: &str) -> Vec<Wire> {
        let script = self.script.lock().unwrap();
        let own = script.calls.iter().filter(|(path, _)| *path == path_of(method));
        own.map(|(_, request)| request.clone()).collect()
    }

    pub fn hang_up(&self) {
        for connection in self.script.lock().unwrap().connections.drain(..) {
            let _ = connection.shutdown(std::net::Shutdown::Both);
        }
    }
}

impl Drop for ScriptedPlugin {
    fn drop(&mut self) {
        self.hang_up();
    }
}

fn path_of(method: &str) -> String {
    match method {
        "GetInfo" | "NotifyRegistrationStatus" => {
            format!("/pluginregistration.Registration/{method}")
        }
        _ => format!("/evictionplugin.v1alpha1.EvictionPlugin/{method}"),
    }
}

async fn respond(script: Arc<Mutex<PluginScript>>, call: Request) -> http::Response<Body> {
    let path = call.uri().path().to_owned();
    if matches!(script.lock().unwrap().answers.get(&path), Some(ScriptedAnswer::Limited)) {
        let mut server = tonic::server::Grpc::new(tonic_prost::ProstCodec::<(), ()>::default());
        let empty = tower::service_fn(|_| std::future::ready(Ok(tonic::Response::new(()))));
        return server.unary(empty, call).await.map(Body::new);
    }
    let request = call.into_body().collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let answer = {
        let mut script = script.lock().unwrap();
        script.calls.push((path.clone(), Wire(request.get(5..).unwrap_or_default().into())));
        script.answers.get(&path).cloned()
    };
    let framed =
        |reply: &[u8]| Bytes::from([&[0][..], &(reply.len() as u32).to_be_bytes(), reply].concat());
    let body = match answer.unwrap_or(ScriptedAnswer::Status(tonic::Code::Unimplemented, "")) {
        ScriptedAnswer::Status(code, text) => return tonic::Status::new(code, text).into_http(),
        ScriptedAnswer::Hang | ScriptedAnswer::Limited => std::future::pending().await,
        ScriptedAnswer::Flood => {
            Body::from_stream(futures::stream::repeat(Ok::<_, Infallible>(framed(&[0; 4096]))))
        }
        ScriptedAnswer::Reply(reply) => {
            let ok = [("grpc-status".parse().unwrap(), "0".parse().unwrap())].into_iter().collect();
            let message = http_body_util::Full::new(framed(&reply.0));
            Body::new(message.with_trailers(std::future::ready(Some(Ok(ok)))))
        }
    };
    http::Response::builder().header("content-type", "application/grpc").body(body).unwrap()
}
