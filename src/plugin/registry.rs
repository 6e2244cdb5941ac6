//! What the sockets' tasks share: which socket holds each name, and what each plugin asks for.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use super::discovery::SocketFile;
use super::handshake::RegistrationError;
use super::proposals::StandingProposals;
use super::{MAX_PLUGINS, PluginMetrics};
use crate::model::{PluginName, PluginStatus, Proposal, Proposals, TaintRequest};

pub struct PluginRegistry {
    state: Mutex<Registrations>,
    output: watch::Sender<Arc<Proposals>>,
    metrics: Arc<PluginMetrics>,
}

#[derive(Default)]
struct Registrations {
    owners: BTreeMap<PluginName, SocketFile>,
    entries: BTreeMap<SocketFile, SocketState>,
}

struct SocketState {
    status: PluginStatus,
    victims: Vec<Proposal>,
    taints: Vec<TaintRequest>,
}

impl Registrations {
    fn may_claim(&self, name: &PluginName, socket: &SocketFile) -> Result<(), RegistrationError> {
        match self.owners.get(name) {
            Some(owner) if owner > socket => Err(RegistrationError::Replaced(name.clone())),
            None if self.owners.len() >= MAX_PLUGINS => Err(RegistrationError::Full),
            _ => Ok(()),
        }
    }
}

impl PluginRegistry {
    pub fn new(output: watch::Sender<Arc<Proposals>>, metrics: Arc<PluginMetrics>) -> Self {
        Self { state: Mutex::default(), output, metrics }
    }

    /// A name goes to the newest socket, in whatever order they are found.
    pub fn may_claim(
        &self,
        name: &PluginName,
        socket: &SocketFile,
    ) -> Result<(), RegistrationError> {
        self.state().may_claim(name, socket)
    }

    pub fn claim(&self, name: &PluginName, socket: &SocketFile) -> Result<(), RegistrationError> {
        let mut state = self.state();
        state.may_claim(name, socket)?;
        state.owners.retain(|_, owner| owner != socket);
        state.owners.insert(name.clone(), socket.clone());
        self.publish(&state);
        Ok(())
    }

    pub fn release(&self, socket: &SocketFile) {
        self.state().owners.retain(|_, owner| owner != socket);
    }

    pub fn update(
        &self,
        socket: &SocketFile,
        status: PluginStatus,
        standing: Option<&StandingProposals>,
    ) {
        let victims = standing.map(StandingProposals::proposals).unwrap_or_default();
        let taints = standing.map(|standing| standing.taints().to_vec()).unwrap_or_default();
        let mut state = self.state();
        state.entries.insert(socket.clone(), SocketState { status, victims, taints });
        self.publish(&state);
    }

    /// Forgets a socket. A newer one of the same name stays.
    pub fn remove(&self, socket: &SocketFile) {
        self.release(socket);
        let mut state = self.state();
        state.entries.remove(socket);
        self.publish(&state);
    }

    fn publish(&self, state: &Registrations) {
        let mut proposals = Proposals::default();
        for (socket, entry) in &state.entries {
            let owner = entry.status.name.as_ref().and_then(|name| state.owners.get(name));
            if owner.is_none_or(|owner| owner == socket) {
                proposals.victims.extend_from_slice(&entry.victims);
                proposals.taints.extend_from_slice(&entry.taints);
            }
            proposals.plugins.push(entry.status.clone());
        }
        self.metrics.health(&proposals.plugins);
        if **self.output.borrow() != proposals {
            self.output.send_replace(Arc::new(proposals));
        }
    }

    fn state(&self) -> MutexGuard<'_, Registrations> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
