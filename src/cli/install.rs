//! Where bailiff is installed, and its agents' reports.

use anyhow::Context;
use futures::StreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::ListParams;
use kube::{Api, Client};

use super::arguments::{node_name, parse_namespace};
use super::connection::ConnectionFlags;
use crate::cluster::{Agent, ReportError, find_agents, timed};
use crate::model::{Component, Report};

pub const DEFAULT_NAMESPACE: &str = "bailiff-system";
pub const ASKED_AT_ONCE: usize = 32;
/// Four times as long as a change of leader takes, since our clock may be off.
const LEASE_LASTS: SignedDuration = SignedDuration::from_secs(60);
/// The DaemonSet controller adds the tolerations for the taints with this prefix.
pub const BUILT_IN_TAINTS: &str = "node.kubernetes.io/";

/// Which cluster, and where in it bailiff is installed.
#[derive(clap::Args)]
pub struct Install {
    #[command(flatten)]
    pub connection: ConnectionFlags,
    /// The namespace that bailiff is installed in
    #[arg(short, long, default_value = DEFAULT_NAMESPACE, value_parser = parse_namespace)]
    namespace: String,
    /// Look for bailiff in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

impl Install {
    /// `None` is every namespace.
    pub fn namespace(&self) -> Option<&str> {
        (!self.all_namespaces).then_some(&self.namespace)
    }

    pub async fn agents(&self, client: &Client, node: Option<&str>) -> anyhow::Result<Vec<Agent>> {
        find_agents(client, self.namespace(), node).await.context("cannot list the agents")
    }

    /// It is an error if there is none.
    pub async fn all_agents(&self, client: &Client) -> anyhow::Result<Vec<Agent>> {
        let agents = self.agents(client, None).await?;
        anyhow::ensure!(!agents.is_empty(), "there is no agent {}", self.searched());
        Ok(agents)
    }

    pub async fn agent_of(&self, node: &str) -> anyhow::Result<(Client, Agent)> {
        let node = node_name(node)?;
        let client = self.connection.connect().await?;
        let agent = self.agents(&client, Some(node)).await?.pop();
        let missing = || format!("there is no agent for a node named {node} {}", self.searched());
        Ok((client, agent.with_context(missing)?))
    }

    /// Where agents were looked for, to end a sentence that says there are none.
    pub fn searched(&self) -> String {
        if self.all_namespaces {
            "in any namespace".into()
        } else {
            format!(
                "in the namespace {}; if bailiff is installed elsewhere, use -n or -A",
                self.namespace
            )
        }
    }
}

/// A script that was written for `kubectl drain` may pass any `-n`, since kubectl ignores it there.
/// So the usual namespace is taken if the controller's Lease is found only in that.
pub async fn controller_namespace<'a>(client: &Client, named: &'a str) -> &'a str {
    let has_lease = async |namespace| {
        let leases = Api::<Lease>::namespaced(client.clone(), namespace);
        timed(leases.get(crate::controller::NAME)).await.is_ok()
    };
    let is_right =
        named == DEFAULT_NAMESPACE || has_lease(named).await || !has_lease(DEFAULT_NAMESPACE).await;
    if is_right { named } else { DEFAULT_NAMESPACE }
}

/// In the order of `agents`.
pub async fn reports(client: &Client, agents: &[Agent]) -> Vec<Result<Report, ReportError>> {
    futures::stream::iter(agents)
        .map(|agent| agent.report(client))
        .buffered(ASKED_AT_ONCE)
        .collect()
        .await
}

/// Selects the objects of one component.
pub fn labelled_as(component: Component) -> ListParams {
    ListParams::default().labels(&Component::selector(&[component]))
}

/// Whether a controller has renewed its Lease lately.
pub fn is_renewed(lease: Option<Lease>) -> bool {
    let renewed = lease.and_then(|it| it.spec?.renew_time);
    renewed.is_some_and(|at| Timestamp::now().duration_since(at.0) < LEASE_LASTS)
}
