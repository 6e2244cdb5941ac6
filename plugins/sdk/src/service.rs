//! Answers the agent's calls from a [`Plugin`].

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio_stream::wrappers::UnixListenerStream;
use tonic::service::InterceptorLayer;
use tonic::{Request, Response, Status};

use crate::proto::eviction_plugin_server::{EvictionPlugin, EvictionPluginServer};
use crate::proto::registration_server::{Registration, RegistrationServer};
use crate::{Node, Options, Plugin, clients, proto};

/// gRPC's default of 4 MiB is less than the pods of a full node.
const MAX_REQUEST_BYTES: usize = 256 << 20;
const MAX_HEADER_BYTES: u32 = 16 << 10;
const MAX_CALLS_PER_CONNECTION: u32 = 8;
/// Longer than the agent waits, so that it is the agent that reports a slow method.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);

type Answer<T> = Result<Response<T>, Status>;

pub(crate) struct Service<P> {
    options: Options,
    plugin: Mutex<P>,
    panicked: Notify,
}

impl<P: Plugin> Service<P> {
    pub(crate) fn new(options: Options, plugin: P) -> Arc<Self> {
        Arc::new(Self { options, plugin: Mutex::new(plugin), panicked: Notify::new() })
    }

    pub(crate) async fn serve(
        self: Arc<Self>,
        connections: UnixListenerStream,
    ) -> crate::Result<()> {
        let eviction = EvictionPluginServer::from_arc(self.clone());
        let server = tonic::transport::Server::builder()
            .http2_max_header_list_size(MAX_HEADER_BYTES)
            .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
            .timeout(CALL_TIMEOUT)
            .layer(InterceptorLayer::new(clients::note_call))
            .add_service(RegistrationServer::from_arc(self.clone()))
            .add_service(eviction.max_decoding_message_size(MAX_REQUEST_BYTES));
        tokio::select! {
            served = server.serve_with_incoming(clients::bounded(connections)) => Ok(served?),
            // Its state may be half changed, and only a restart mends that.
            () = self.panicked.notified() => Err("the plugin panicked".into()),
        }
    }

    /// Runs a method where it may block. Calls do not queue behind one that hangs.
    async fn ask<T: Send + 'static>(
        self: Arc<Self>,
        method: impl FnOnce(&mut P) -> crate::Result<T> + Send + 'static,
    ) -> Answer<T> {
        let service = self.clone();
        let asked = tokio::task::spawn_blocking(move || match service.plugin.try_lock() {
            Ok(mut plugin) => method(&mut plugin).map_err(|e| Status::internal(e.to_string())),
            Err(_) => Err(Status::unavailable("an earlier call has not returned")),
        });
        let answer = asked.await.unwrap_or_else(|panic| {
            self.panicked.notify_one();
            Err(Status::internal(panic.to_string()))
        });
        answer.map(Response::new)
    }
}

#[tonic::async_trait]
impl<P: Plugin> Registration for Service<P> {
    async fn get_info(
        self: Arc<Self>,
        _: Request<proto::InfoRequest>,
    ) -> Answer<proto::PluginInfo> {
        Ok(Response::new(proto::PluginInfo {
            r#type: "EvictionPlugin".into(),
            name: self.options.name.clone(),
            endpoint: String::new(),
            supported_versions: vec!["v1alpha1".into()],
        }))
    }

    async fn notify_registration_status(
        self: Arc<Self>,
        status: Request<proto::RegistrationStatus>,
    ) -> Answer<proto::RegistrationStatusResponse> {
        let (name, status) = (&self.options.name, status.into_inner());
        if status.plugin_registered {
            eprintln!("{name}: registered");
        } else {
            eprintln!("{name}: refused: {}", status.error.escape_debug());
        }
        Ok(Response::new(proto::RegistrationStatusResponse {}))
    }
}

#[tonic::async_trait]
impl<P: Plugin> EvictionPlugin for Service<P> {
    async fn get_token(
        self: Arc<Self>,
        _: Request<proto::Empty>,
    ) -> Answer<proto::GetTokenResponse> {
        let Some(file) = &self.options.token_file else {
            return Ok(Response::new(proto::GetTokenResponse::default()));
        };
        let token = tokio::fs::read_to_string(file).await.map_err(|error| {
            eprintln!("{}: cannot read {}: {error}", self.options.name, file.display());
            Status::failed_precondition("cannot read the token file")
        })?;
        Ok(Response::new(proto::GetTokenResponse { token: token.trim().into() }))
    }

    async fn threshold_met(
        self: Arc<Self>,
        request: Request<proto::GetThresholdMetRequest>,
    ) -> Answer<proto::ThresholdMetResponse> {
        let request = request.into_inner();
        let node = Node::decode(request.active_pods, request.measurements, Vec::new());
        self.ask(move |plugin| Ok(plugin.threshold(&node)?.map(|met| met.0).unwrap_or_default()))
            .await
    }

    async fn get_top_eviction_pods(
        self: Arc<Self>,
        request: Request<proto::GetTopEvictionPodsRequest>,
    ) -> Answer<proto::GetTopEvictionPodsResponse> {
        let request = request.into_inner();
        if request.top_n == 0 {
            return Ok(Response::new(Default::default()));
        }
        let records = request.candidate_eviction_records;
        let node = Node::decode(request.active_pods, request.measurements, records);
        self.ask(move |plugin| {
            let chosen = plugin.choose(&node, &request.eviction_scope)?;
            let mut reply =
                chosen.map_or_else(Default::default, |victim| proto::GetTopEvictionPodsResponse {
                    target_pods: vec![victim.0.pod],
                    deletion_options: victim.0.deletion_options,
                    reason: victim.0.reason,
                    ..Default::default()
                });
            reply.complete = true;
            Ok(reply)
        })
        .await
    }

    async fn get_evict_pods(
        self: Arc<Self>,
        request: Request<proto::GetEvictPodsRequest>,
    ) -> Answer<proto::GetEvictPodsResponse> {
        let request = request.into_inner();
        let node = Node::decode(request.active_pods, request.measurements, Vec::new());
        self.ask(move |plugin| {
            let evict_pods = plugin.victims(&node)?.into_iter().map(|victim| victim.0).collect();
            Ok(proto::GetEvictPodsResponse { evict_pods, condition: None, complete: true })
        })
        .await
    }
}
