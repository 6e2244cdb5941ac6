//! Drains a node from a program of your own, with the planner that the controller uses.
//!
//! ```no_run
//! use bailiff::drain::{Drain, DrainOptions, Objection};
//!
//! # async fn example(client: kube::Client) -> Result<(), bailiff::drain::DrainError> {
//! Drain::new(client, "node1")
//!     .options(DrainOptions { delete_empty_dir_data: true, ..DrainOptions::default() })
//!     .filter(|pod| (pod.namespace == "vault").then(|| Objection::Skip("it holds keys".into())))
//!     .on_progress(|pod| println!("{}/{} is {:?}", pod.namespace, pod.name, pod.state))
//!     .run()
//!     .await
//! # }
//! ```
//!
//! Such a drain lives in your process: it takes no place in the controller's queue, cannot surge,
//! and stops when its future is dropped. It leaves the node cordoned. For a drain that outlives the
//! caller, create a NodeMaintenance.
#![deny(missing_docs)]

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::Client;

use crate::api::NodeMaintenanceSpec;
pub use crate::api::{
    Blocker, DrainBehavior, DrainOptions, DrainRule, GoDuration, LabelSelector, Operator,
    PodProgress, PodState, Requirement,
};
pub use crate::controller::maintenance::{DrainError, Forecast, Objection, Outcome};
use crate::controller::maintenance::{DrainSettings, Filter, drain_here, list_cluster, preview};

/// A pod, as a custom filter sees it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Candidate<'a> {
    /// Its namespace.
    pub namespace: &'a str,
    /// Its name.
    pub name: &'a str,
    /// Its labels.
    pub labels: &'a BTreeMap<String, String>,
    /// Its annotations, each cut to 256 bytes.
    pub annotations: &'a BTreeMap<String, String>,
    /// The kind of the object that controls it.
    pub owner_kind: Option<&'a str>,
    /// Whether it has succeeded or failed.
    pub finished: bool,
}

/// A drain of one node, yet to be previewed or run.
pub struct Drain<'a> {
    client: Client,
    spec: NodeMaintenanceSpec,
    filters: Vec<Filter<'a>>,
    on_progress: Box<dyn FnMut(&PodProgress) + Send + 'a>,
}

impl<'a> Drain<'a> {
    /// With the default options. Make the client with `Config::default_retry` off, or it hides a
    /// budget's refusal behind retries of its own.
    pub fn new(client: Client, node: &str) -> Self {
        let spec = NodeMaintenanceSpec { node_name: node.into(), ..NodeMaintenanceSpec::default() };
        Self { client, spec, filters: Vec::new(), on_progress: Box::new(|_| ()) }
    }

    /// Sets what a NodeMaintenance has in `spec.drain`.
    pub fn options(mut self, options: DrainOptions) -> Self {
        self.spec.drain = Some(options);
        self
    }

    /// Adds a filter, which is asked again whenever something changes. The first objection counts.
    /// Filters do not see the pods that stay anyway.
    pub fn filter(
        mut self,
        filter: impl Fn(Candidate) -> Option<Objection> + Send + Sync + 'a,
    ) -> Self {
        self.filters.push(Box::new(move |pod| {
            filter(Candidate {
                namespace: &pod.id.namespace,
                name: &pod.id.name,
                labels: &pod.labels,
                annotations: &pod.annotations,
                owner_kind: pod.owner.as_ref().map(|owner| owner.kind.as_str()),
                finished: pod.finished,
            })
        }));
        self
    }

    /// Sets what is called whenever the state or the message of a pod changes.
    pub fn on_progress(mut self, callback: impl FnMut(&PodProgress) + Send + 'a) -> Self {
        self.on_progress = Box::new(callback);
        self
    }

    /// What would become of each pod on the node. It writes nothing.
    pub async fn preview(&mut self) -> Result<Vec<Forecast>, DrainError> {
        let (settings, node) = (self.settings()?, &self.spec.node_name);
        let cache = list_cluster(&self.client, "").await?;
        cache
            .node(node)
            .ok_or_else(|| DrainError::NodeNotFound(format!("there is no node {node}")))?;
        Ok(preview(&cache, node, &settings, &self.filters, Timestamp::now()))
    }

    /// Cordons the node, and returns once its pods are gone and their volumes detached.
    pub async fn run(mut self) -> Result<(), DrainError> {
        let (settings, node) = (self.settings()?, &self.spec.node_name);
        drain_here(&self.client, node, settings, &self.filters, &mut *self.on_progress).await
    }

    fn settings(&self) -> Result<DrainSettings, DrainError> {
        let settings = DrainSettings::new(&self.spec)
            .map_err(|error| DrainError::Invalid(error.to_string()))?;
        if settings.options.surge || settings.options.enabled == Some(false) {
            return Err(DrainError::Invalid(
                "surge and enabled: false need a NodeMaintenance".into(),
            ));
        }
        Ok(settings)
    }
}
