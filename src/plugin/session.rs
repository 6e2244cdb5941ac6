//! The life of one socket: registration, rounds, back-off, and registration again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::sync::watch;

use super::connection::PluginConnection;
use super::discovery::SocketFile;
use super::handshake::{Handshake, RegistrationError, token};
use super::proposals::StandingProposals;
use super::registry::PluginRegistry;
use super::round::RoundRunner;
use super::{AuthFailure, NodeSnapshot, PluginHost, sanitize};
use crate::model::{Health, PluginName, PluginStatus};

const MAX_BACK_OFF: Duration = Duration::from_secs(60);

pub struct PluginSession {
    host: Arc<PluginHost>,
    registry: Arc<PluginRegistry>,
    socket: SocketFile,
    snapshots: watch::Receiver<Arc<NodeSnapshot>>,
    status: PluginStatus,
    /// Outlives a broken connection, but not a refusal.
    standing: Option<StandingProposals>,
    back_off: ExponentialBackoff,
    /// What the last logged problem was about.
    logged: Vec<&'static str>,
}

impl PluginSession {
    pub fn new(
        host: Arc<PluginHost>,
        registry: Arc<PluginRegistry>,
        socket: SocketFile,
        snapshots: watch::Receiver<Arc<NodeSnapshot>>,
    ) -> Self {
        let shown = socket.path.strip_prefix(&host.directory).unwrap_or(&socket.path);
        let shown = sanitize(&shown.to_string_lossy());
        let status = PluginStatus {
            socket: shown,
            name: None,
            health: Health::Starting,
            problem: None,
            threshold: None,
        };
        let back_off = back_off(&host);
        Self {
            host,
            registry,
            socket,
            snapshots,
            status,
            standing: None,
            back_off,
            logged: Vec::new(),
        }
    }

    pub async fn run(mut self) {
        loop {
            let ended = match self.register().await {
                Ok((name, connection)) => self.serve(name, connection).await,
                Err(refusal) => Err(refusal),
            };
            if let Err(refusal) = ended {
                self.host.metrics.validation(self.status.name.as_ref(), refusal.label());
                self.registry.release(&self.socket);
                let health = if refusal.is_outage() { Health::Failing } else { Health::Refused };
                self.standing.take_if(|_| health == Health::Refused);
                self.status.threshold = None;
                self.report(health, vec![refusal.label()], Some(refusal.to_string()));
            }
            self.wait().await;
        }
    }

    async fn register(&mut self) -> Result<(PluginName, PluginConnection), RegistrationError> {
        let handshake = Handshake::ask(&self.socket.path).await?;
        if SocketFile::at(&self.socket.path).as_ref() != Some(&self.socket) {
            // A new process has answered. The next scan ends this session, and starts one for it.
            return std::future::pending().await;
        }
        let admitted = self.admit(&handshake).await;
        let told = handshake.notify(admitted.as_ref().err()).await;
        let (name, connection, user) = admitted?;
        told?;
        self.registry.claim(&name, &self.socket)?;
        self.host.metrics.registered(&name);
        // One that registers only to hang again has not recovered, so that is not logged.
        if self.standing.is_none() {
            tracing::info!(
                plugin = &*name,
                socket = self.status.socket,
                user,
                "a plugin has registered"
            );
            self.standing = Some(StandingProposals::new(name.clone()));
            self.report(Health::Starting, Vec::new(), None);
        }
        Ok((name, connection))
    }

    async fn admit(
        &mut self,
        handshake: &Handshake,
    ) -> Result<(PluginName, PluginConnection, Option<String>), RegistrationError> {
        let name = handshake.validate()?;
        if self.status.name.replace(name.clone()).as_ref() != Some(&name) {
            self.standing = None;
        }
        self.registry.may_claim(&name, &self.socket)?;
        let connection = handshake.dial(&self.socket.path).await?;
        let user = self.authenticate(&name, &connection).await?;
        Ok((name, connection, user))
    }

    async fn authenticate(
        &self,
        name: &str,
        connection: &PluginConnection,
    ) -> Result<Option<String>, AuthFailure> {
        let Some(authenticator) = &self.host.authenticator else { return Ok(None) };
        let deadline = self.host.timing.deadline;
        let token = token(connection, deadline).await;
        let token = token.map_err(|error| AuthFailure::GetToken(error.to_string()))?;
        if token.is_empty() {
            return Err(AuthFailure::Authenticate("the token is empty".into()));
        }
        match tokio::time::timeout(deadline, authenticator.admit(name, &token)).await {
            Ok(user) => user.map(Some),
            Err(_) => {
                Err(AuthFailure::Authenticate("the token could not be checked in time".into()))
            }
        }
    }

    /// Returns `Ok` when the connection has broken. The name stays ours meanwhile.
    async fn serve(
        &mut self,
        name: PluginName,
        connection: PluginConnection,
    ) -> Result<(), RegistrationError> {
        let mut runner = RoundRunner::new(self.host.clone(), name.clone(), self.snapshots.clone());
        let mut authenticated_at = Instant::now();
        loop {
            if self.snapshots.changed().await.is_err() {
                return std::future::pending().await;
            }
            self.registry.claim(&name, &self.socket)?;
            if authenticated_at.elapsed() >= self.host.timing.token_lifetime {
                self.authenticate(&name, &connection).await?;
                authenticated_at = Instant::now();
            }
            if self.snapshots.borrow_and_update().valid_until <= crate::model::Moment::now() {
                continue;
            }
            let standing =
                self.standing.get_or_insert_with(|| StandingProposals::new(name.clone()));
            let publish = |standing: &StandingProposals| {
                self.registry.update(&self.socket, self.status.clone(), Some(standing))
            };
            let round = runner.round(&connection, standing, publish).await;
            let health = if round.errors.is_empty() { Health::Healthy } else { Health::Failing };
            self.status.threshold.clone_from(&round.threshold);
            self.report(health, round.labels(), round.problem());
            if round.lost_connection() {
                return Ok(());
            } else if round.answered {
                self.back_off = back_off(&self.host);
            } else {
                self.wait().await;
            }
        }
    }

    /// Logs a problem only when its kind changes, so that a plugin cannot flood the log.
    fn report(&mut self, health: Health, labels: Vec<&'static str>, problem: Option<String>) {
        let (plugin, socket) = (self.status.name.as_deref(), &self.status.socket);
        match (&problem, health) {
            _ if labels == self.logged => {}
            (Some(problem), Health::Refused) => {
                tracing::warn!(plugin, socket, "a plugin is refused: {problem}")
            }
            (Some(problem), Health::Failing) => {
                tracing::warn!(plugin, socket, "a plugin is failing: {problem}")
            }
            (Some(problem), _) => {
                tracing::warn!(plugin, socket, "part of a reply was dropped: {problem}")
            }
            (None, Health::Healthy) => tracing::info!(plugin, socket, "a plugin is healthy again"),
            (None, _) => {}
        }
        self.logged = labels;
        (self.status.health, self.status.problem) = (health, problem);
        self.registry.update(&self.socket, self.status.clone(), self.standing.as_ref());
    }

    async fn wait(&mut self) {
        tokio::time::sleep(self.back_off.next().unwrap_or(MAX_BACK_OFF)).await;
    }
}

fn back_off(host: &PluginHost) -> ExponentialBackoff {
    let doubling = ExponentialBuilder::new().with_min_delay(host.timing.min_back_off);
    doubling.with_max_delay(MAX_BACK_OFF).without_max_times().build()
}
