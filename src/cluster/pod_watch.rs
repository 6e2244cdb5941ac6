//! Lists and watches pods as protobuf, which is small and lets plugins have each pod whole.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use futures::Stream;
use http_body_util::BodyExt;
use kube::Client;
use kube::api::{ListParams, WatchParams};
use kube::client::Body;
use kube::core::Status;
use prost::Message;

use super::list_watch::{WatchError, WatchSource, list_and_watch};
use super::wire::{self, WireError};
use super::{CallError, pod_view, timed};
use crate::model::{Pod, Pods};

#[derive(Clone, Debug)]
pub struct PodScope {
    /// `None` is the whole cluster.
    pub node: Option<String>,
    /// Whether each pod keeps its bytes in `Pod::wire`.
    pub keep_bytes: bool,
}

#[derive(Debug)]
pub enum PodUpdate {
    /// Replaces all that was known.
    Listed(Pods),
    Applied(Arc<Pod>),
    Deleted(Arc<Pod>),
    /// What is known may be out of date until `Listed` or `Resumed`. With no error, the watch has
    /// merely expired.
    Stale(Option<CallError>),
    /// The watch has taken up where it left off.
    Resumed,
}

pub async fn watch_pods(
    client: Client,
    scope: PodScope,
    on_update: impl FnMut(PodUpdate),
) -> Infallible {
    let fields = scope.node.map(|node| format!("spec.nodeName={node}"));
    let source = PodWatch { client, keep_bytes: scope.keep_bytes, on_update, known: Pods::new() };
    list_and_watch(source, fields).await
}

impl From<WireError> for WatchError {
    fn from(error: WireError) -> Self {
        Self::Unreadable(CallError::Unreachable(error.to_string()))
    }
}

struct PodWatch<F> {
    client: Client,
    keep_bytes: bool,
    on_update: F,
    /// A new list shares the pods that have not changed, or it would double the memory.
    known: Pods,
}

impl<F: FnMut(PodUpdate)> WatchSource for PodWatch<F> {
    type Event = wire::WatchEvent;

    async fn list(&mut self, mut params: ListParams) -> Result<String, WatchError> {
        let mut pods = Pods::new();
        loop {
            let body = send(&self.client, collection().list(&params)).await?;
            let page: wire::List = decode(&timed(body.collect_bytes()).await?)?;
            for item in &page.items {
                let (pod, _) = read_pod(item, self.keep_bytes)?;
                let same = self.known.get(pod.uid()).filter(|known| **known == pod);
                let pod = same.cloned().unwrap_or(pod);
                pods.insert(Arc::clone(pod.uid()), pod);
            }
            if page.metadata.next_page.is_empty() {
                self.known = pods.clone();
                (self.on_update)(PodUpdate::Listed(pods));
                return Ok(page.metadata.resource_version);
            }
            params.continue_token = Some(page.metadata.next_page);
        }
    }

    fn watch(
        &self,
        params: WatchParams,
        version: String,
    ) -> impl Future<
        Output = Result<impl Stream<Item = Result<Self::Event, WatchError>> + use<F>, WatchError>,
    > + use<F> {
        let client = self.client.clone();
        async move {
            let body = send(&client, collection().watch(&params, &version)).await?;
            Ok(futures::stream::try_unfold((body, BytesMut::new()), next_event))
        }
    }

    fn apply(&mut self, event: wire::WatchEvent) -> Result<String, WatchError> {
        if event.kind == "ERROR" {
            let wire::Status { code, message } = decode(&event.object.raw)?;
            return Err(refusal(code.try_into().unwrap_or_default(), message).into());
        }
        let (pod, version) = read_pod(&wire::open_envelope(&event.object.raw)?, self.keep_bytes)?;
        match event.kind.as_str() {
            "ADDED" | "MODIFIED" => {
                self.known.insert(Arc::clone(pod.uid()), Arc::clone(&pod));
                (self.on_update)(PodUpdate::Applied(pod));
            }
            "DELETED" => {
                self.known.remove(pod.uid());
                (self.on_update)(PodUpdate::Deleted(pod));
            }
            _ => {}
        }
        Ok(version)
    }

    fn became_stale(&mut self, error: Option<CallError>) {
        (self.on_update)(PodUpdate::Stale(error));
    }

    fn resumed(&mut self) {
        (self.on_update)(PodUpdate::Resumed);
    }
}

async fn next_event(
    (mut body, mut unread): (Body, BytesMut),
) -> Result<Option<(wire::WatchEvent, (Body, BytesMut))>, WatchError> {
    loop {
        if let Some(event) = wire::next_event(&mut unread)? {
            return Ok(Some((event, (body, unread))));
        }
        let Some(frame) = body.frame().await else { return Ok(None) };
        if let Some(data) = frame.map_err(CallError::from)?.data_ref() {
            unread.extend_from_slice(data);
        }
    }
}

fn read_pod(bytes: &[u8], keep_bytes: bool) -> Result<(Arc<Pod>, String), WireError> {
    let mut pod = wire::PodMessage::decode(bytes)?;
    let version = std::mem::take(&mut pod.metadata.resource_version);
    // A copy, or one pod would keep its whole page alive.
    let kept = if keep_bytes { Bytes::copy_from_slice(bytes) } else { Bytes::new() };
    Ok((Arc::new(pod_view::view(pod, kept)), version))
}

fn collection() -> kube::core::Request {
    kube::core::Request::new("/api/v1/pods")
}

fn decode<M: Message + Default>(body: &Bytes) -> Result<M, WireError> {
    Ok(M::decode(wire::open_envelope(body)?)?)
}

fn refusal(code: u16, message: String) -> CallError {
    CallError::Refused(Box::new(Status { code, message, ..Status::default() }))
}

async fn send(
    client: &Client,
    request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
) -> Result<Body, CallError> {
    let mut request = request.map_err(kube::Error::BuildRequest)?.map(Body::from);
    let protobuf = http::HeaderValue::from_static("application/vnd.kubernetes.protobuf");
    request.headers_mut().insert(http::header::ACCEPT, protobuf);
    let (head, body) = timed(client.send(request)).await?.into_parts();
    if head.status.is_success() {
        return Ok(body);
    }
    let status = decode::<wire::Status>(&timed(body.collect_bytes()).await?);
    let message =
        status.map_or_else(|_| "the request for pods failed".into(), |status| status.message);
    Err(refusal(head.status.as_u16(), message))
}
