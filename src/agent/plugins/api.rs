//! What the plugin host needs of the API server. The calls run on the main thread, so that no
//! connection that an eviction may use depends on the plugins' thread.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::{BoxFuture, try_join_all};
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use kube::Client;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use crate::cluster::{is_allowed, list_budgets, review_token};
use crate::model::Budget;
use crate::plugin::{AuthFailure, Authenticator, BudgetSource};

/// A token for this audience is of no use against the API server, and the reverse.
const AUDIENCE: &str = "plugins.bailiff.dev";
const NODE_CLAIM: &str = "authentication.kubernetes.io/node-name";
/// How long a namespace's budgets are reused.
const FRESH: Duration = Duration::from_secs(10);

/// Checks service-account tokens with TokenReview and SubjectAccessReview.
#[derive(Clone)]
pub struct ServiceAccounts {
    pub client: Client,
    pub main: Handle,
    pub node_name: String,
}

impl ServiceAccounts {
    async fn review(self, plugin: String, token: String) -> Result<String, AuthFailure> {
        let reviewed = review_token(&self.client, token, AUDIENCE).await;
        let user = reviewed
            .map_err(|error| AuthFailure::Authenticate(format!("TokenReview: {error}")))?
            .ok_or_else(|| {
                AuthFailure::Authenticate(format!("not a valid token for the audience {AUDIENCE}"))
            })?;
        let name = user.username.clone().unwrap_or_default();
        let nodes = user.extra.as_ref().and_then(|extra| extra.get(NODE_CLAIM));
        if nodes.is_some_and(|nodes| !nodes.contains(&self.node_name)) {
            return Err(AuthFailure::Permission(format!(
                "the token of {name} is for another node"
            )));
        }
        let denied = format!("{name} may not register plugins.bailiff.dev named {plugin}");
        let action = ResourceAttributes {
            verb: Some("register".into()),
            group: Some("bailiff.dev".into()),
            resource: Some("plugins".into()),
            name: Some(plugin),
            ..ResourceAttributes::default()
        };
        match is_allowed(&self.client, user, action).await {
            Ok(true) => Ok(name),
            Ok(false) => Err(AuthFailure::Permission(denied)),
            Err(error) => Err(AuthFailure::Permission(format!("SubjectAccessReview: {error}"))),
        }
    }
}

impl Authenticator for ServiceAccounts {
    fn admit<'a>(
        &'a self,
        plugin: &'a str,
        token: &'a str,
    ) -> BoxFuture<'a, Result<String, AuthFailure>> {
        let review = self.main.spawn(self.clone().review(plugin.into(), token.into()));
        Box::pin(async {
            review.await.map_err(|ended| AuthFailure::Authenticate(ended.to_string()))?
        })
    }
}

type BudgetCache = BTreeMap<String, (Instant, Vec<Budget>)>;

/// Lists PodDisruptionBudgets on demand, and keeps them briefly.
#[derive(Clone)]
pub struct BudgetLister {
    client: Client,
    main: Handle,
    listed: Arc<Mutex<BudgetCache>>,
}

impl BudgetLister {
    pub fn new(client: Client, main: Handle) -> Self {
        Self { client, main, listed: Arc::default() }
    }

    async fn refresh(self, namespaces: BTreeSet<String>) -> Result<Vec<Budget>, String> {
        let mut listed = self.listed.lock().await;
        listed.retain(|_, (at, _)| at.elapsed() < FRESH);
        let missing = namespaces.iter().filter(|namespace| !listed.contains_key(*namespace));
        let fresh = try_join_all(missing.map(|namespace| self.list(namespace))).await?;
        listed.extend(fresh);
        let wanted = namespaces.iter().filter_map(|namespace| listed.get(namespace));
        Ok(wanted.flat_map(|(_, budgets)| budgets.clone()).collect())
    }

    async fn list(&self, namespace: &str) -> Result<(String, (Instant, Vec<Budget>)), String> {
        let list = list_budgets(&self.client, namespace).await;
        let list = list.map_err(|error| format!("cannot list disruption budgets: {error}"))?;
        Ok((namespace.into(), (Instant::now(), list)))
    }
}

impl BudgetSource for BudgetLister {
    fn of(&self, namespaces: BTreeSet<String>) -> BoxFuture<'_, Result<Vec<Budget>, String>> {
        let listing = self.main.spawn(self.clone().refresh(namespaces));
        Box::pin(async { listing.await.map_err(|ended| ended.to_string())? })
    }
}
