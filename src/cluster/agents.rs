//! Finds the agents, and asks them for their reports and recordings through the API server.

use std::error::Error;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures::future::Either;
use http_body_util::{BodyExt, Limited};
use hyper::client::conn::http1::handshake;
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Client, ResourceExt};
use tokio::io::DuplexStream;
use tokio::time::timeout;

use super::calls::LONGEST_ANSWER;
use super::{CallError, each_listed, get_bytes, in_namespace_or_all, timed};
use crate::model::{Component, Report};

/// A firewall drops the proxy's packets silently, so the other route is tried after this long.
const PROXY_HEAD_START: Duration = Duration::from_secs(1);
const NOT_FOUND: &str = "404 Not Found";

/// Whether the last agent to answer did so by port-forward. The next ones likely will too.
static PROXY_FAILS: AtomicBool = AtomicBool::new(false);

#[derive(Clone)]
pub struct Agent {
    pub node: String,
    namespace: String,
    pod: String,
    port: u16,
}

/// How an agent was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// From the API server straight to the agent's port.
    Proxy,
    /// By way of the kubelet, which a firewall or a NetworkPolicy does not stop.
    PortForward,
}

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("{proxy}; by port-forward: {port_forward}")]
    Unreachable { proxy: CallError, port_forward: String },
    #[error("cannot read the agent's report; is it newer than this command? {0}")]
    Unreadable(serde_json::Error),
    #[error("this version of the agent keeps no recording")]
    NoRecording,
}

/// Sorted by node. Where a node has two agents, as during a rollout, only the newer is returned.
pub async fn find_agents(
    client: &Client,
    namespace: Option<&str>,
    node: Option<&str>,
) -> Result<Vec<Agent>, CallError> {
    let mut params = ListParams::default().labels(&Component::selector(&[Component::Agent]));
    params.field_selector = node.map(|node| format!("spec.nodeName={node}"));
    let mut agents = Vec::new();
    each_listed(&in_namespace_or_all::<Pod>(client, namespace), params, |pod| {
        agents.extend(Agent::of(&pod).map(|agent| (pod.creation_timestamp(), agent)));
    })
    .await?;
    agents.sort_by(|(a_made, a), (b_made, b)| a.node.cmp(&b.node).then(b_made.cmp(a_made)));
    agents.dedup_by(|(_, a), (_, b)| a.node == b.node);
    Ok(agents.into_iter().map(|(_, agent)| agent).collect())
}

impl Agent {
    pub fn of(pod: &Pod) -> Option<Self> {
        let spec = pod.spec.as_ref()?;
        let mut ports =
            spec.containers.iter().flat_map(|container| container.ports.iter().flatten());
        let port = ports.find(|port| port.name.as_deref() == Some("http"))?.container_port;
        let (node, namespace) = (spec.node_name.clone()?, pod.namespace()?);
        Some(Self { node, namespace, pod: pod.name_any(), port: port.try_into().ok()? })
    }

    pub async fn report(&self, client: &Client) -> Result<Report, ReportError> {
        Ok(self.ask_for_report(client, "/explain").await?.0)
    }

    /// The report with the agent's last disk figures, so that the node need not scan its pods' folders.
    pub async fn report_without_walk(
        &self,
        client: &Client,
    ) -> Result<(Report, Route), ReportError> {
        self.ask_for_report(client, "/explain?walk=false").await
    }

    pub async fn recording(&self, client: &Client) -> Result<Bytes, ReportError> {
        match self.ask(client, "/recording").await {
            Err(ReportError::Unreachable { port_forward, .. }) if port_forward == NOT_FOUND => {
                Err(ReportError::NoRecording)
            }
            answer => Ok(answer?.0),
        }
    }

    async fn ask_for_report(
        &self,
        client: &Client,
        path: &str,
    ) -> Result<(Report, Route), ReportError> {
        let (body, route) = self.ask(client, path).await?;
        Ok((serde_json::from_slice(&body).map_err(ReportError::Unreadable)?, route))
    }

    async fn ask(&self, client: &Client, path: &str) -> Result<(Bytes, Route), ReportError> {
        let head_start = if PROXY_FAILS.load(Relaxed) { Duration::ZERO } else { PROXY_HEAD_START };
        let mut by_proxy = pin!(self.by_proxy(client, path));
        let early = timeout(head_start, &mut by_proxy).await;
        let mut by_port_forward = pin!(self.by_port_forward(client, path));
        let first = match early {
            Ok(answer) => Either::Left(answer),
            Err(_) => tokio::select! {
                answer = &mut by_proxy => Either::Left(answer),
                answer = &mut by_port_forward => Either::Right(answer),
            },
        };
        let unreachable = |proxy, port_forward| ReportError::Unreachable { proxy, port_forward };
        let (body, route) = match first {
            Either::Left(Ok(body)) => (body, Route::Proxy),
            Either::Right(Ok(body)) => (body, Route::PortForward),
            Either::Left(Err(proxy)) => {
                (by_port_forward.await.map_err(|it| unreachable(proxy, it))?, Route::PortForward)
            }
            Either::Right(Err(why)) => {
                (by_proxy.await.map_err(|it| unreachable(it, why))?, Route::Proxy)
            }
        };
        PROXY_FAILS.store(route == Route::PortForward, Relaxed);
        Ok((body, route))
    }

    async fn by_proxy(&self, client: &Client, path: &str) -> Result<Bytes, CallError> {
        let Self { namespace, pod, port, .. } = self;
        get_bytes(client, &format!("/api/v1/namespaces/{namespace}/pods/{pod}:{port}/proxy{path}"))
            .await
    }

    async fn by_port_forward(&self, client: &Client, path: &str) -> Result<Bytes, String> {
        let pods = in_namespace_or_all::<Pod>(client, Some(&self.namespace));
        let ports = [self.port];
        let mut forwarder =
            timed(pods.portforward(&self.pod, &ports)).await.map_err(|it| it.to_string())?;
        let stream = forwarder.take_stream(self.port).ok_or("the port was not opened")?;
        // Dropping the stream ends the forwarder's task.
        let answer = timed(async { Ok(get_over(stream, path).await) }).await;
        answer.map_err(|it| it.to_string())?.map_err(|it| it.to_string())
    }
}

async fn get_over(stream: DuplexStream, path: &str) -> Result<Bytes, Box<dyn Error + Send + Sync>> {
    let (mut sender, connection) = handshake(TokioIo::new(stream)).await?;
    let request =
        http::Request::get(path).header("Host", "localhost").header("Connection", "close");
    let exchange = async move {
        let (head, body) = sender.send_request(request.body(String::new())?).await?.into_parts();
        let body = Limited::new(body, LONGEST_ANSWER).collect().await?.to_bytes();
        match head.status {
            status if status.is_success() => Ok(body),
            status if body.is_empty() => Err(status.to_string().into()),
            _ => Err(String::from_utf8_lossy(&body).trim().into()),
        }
    };
    tokio::join!(exchange, connection).0
}
