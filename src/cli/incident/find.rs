//! Finds a pod's records: bailiff's own if the user may read them, and else the owner's copies.

use anyhow::{Context, bail};
use kube::api::{DynamicObject, ListParams};
use kube::{Api, Client, ResourceExt};

use super::IncidentName;
use crate::api::EvictionRecord;
use crate::cli::install::DEFAULT_NAMESPACE;
use crate::cluster::{CallError, RecordStore, each_listed, pod_incidents_in, timed, untyped};
use crate::model::Record;

pub struct Search<'a> {
    pub client: &'a Client,
    pub target: &'a IncidentName,
    /// The value of `--namespace`.
    pub flag: Option<&'a str>,
}

pub struct FoundRecords {
    /// All records of each pod that the name may mean.
    pub records: Vec<Record>,
    pub are_copies: bool,
}

pub fn is_named(record: &Record, name: &str) -> bool {
    let spec = &record.spec;
    [&record.name, &spec.pod.name, &spec.pod.uid].into_iter().any(|it| it == name)
        || spec.suggestion.as_ref().is_some_and(|it| it.name == name)
}

fn is_out_of_reach(error: &CallError) -> bool {
    matches!(error.code(), Some(403 | 404))
}

impl Search<'_> {
    pub async fn run(&self) -> anyhow::Result<FoundRecords> {
        let name = &self.target.name;
        let mut namespace = self.target.namespace.as_deref().or(self.flag);
        let store = self.store().await.context("cannot list the EvictionRecords")?;
        if let Some((api, kept_in)) = &store {
            // Other commands take bailiff's own namespace with that flag.
            namespace = self.target.namespace.as_deref().or(self.flag.filter(|it| it != kept_in));
            let records = self.records_in(api, namespace).await;
            let records = records.context("cannot list the EvictionRecords")?;
            if !records.is_empty() {
                return Ok(FoundRecords { records, are_copies: false });
            }
        }
        let own = namespace.unwrap_or(self.client.default_namespace());
        let place = match self.records_in(&pod_incidents_in(self.client, own), None).await {
            Ok(records) if !records.is_empty() => {
                return Ok(FoundRecords { records, are_copies: true });
            }
            Err(error) if store.is_none() && error.code() == Some(404) => {
                bail!(
                    "the cluster does not know PodIncident; install bailiff, or apply deploy/crds"
                )
            }
            Err(error) if store.is_none() && error.code() == Some(403) => bail!(
                "you may not list podincidents in the namespace {own}; name the pod's namespace with -n. \
                 The role view gives that right"
            ),
            Err(error) if !is_out_of_reach(&error) => {
                return Err(error).context("cannot list the PodIncidents");
            }
            _ if store.is_some() && namespace.is_none() => "any namespace".into(),
            _ => format!("the namespace {own}"),
        };
        bail!(
            "there is no record of {name} in {place}. A pod has one only if bailiff chose it, the kubelet \
             evicted it or the kernel killed in it, and old records are deleted"
        )
    }

    /// Where bailiff keeps records that the user may read, and the name of that namespace.
    async fn store(&self) -> Result<Option<(Api<DynamicObject>, String)>, CallError> {
        let namespaces = [DEFAULT_NAMESPACE].into_iter().chain(self.flag);
        let likely = namespaces.map(|it| RecordStore::new(self.client, it).api());
        for api in likely.chain([untyped::<EvictionRecord>(self.client)]) {
            match timed(api.list_metadata(&ListParams::default().limit(1))).await {
                Ok(list) => {
                    if let Some(namespace) = list.items.first().and_then(ResourceExt::namespace) {
                        return Ok(Some((api, namespace)));
                    }
                }
                Err(error) if is_out_of_reach(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    async fn records_in(
        &self,
        api: &Api<DynamicObject>,
        namespace: Option<&str>,
    ) -> Result<Vec<Record>, CallError> {
        let name = self.target.name.as_str();
        let is_there = |it: &Record| namespace.is_none_or(|wanted| it.spec.pod.namespace == wanted);
        let of_pod = async |pod: &str| {
            let keep = |it: &Record| it.spec.pod.name == pod && is_there(it);
            list(api, Some(format!("spec.pod.name={pod}")), keep).await
        };
        let by_pod = of_pod(name).await?;
        if !by_pod.is_empty() {
            return Ok(by_pod);
        }
        // Only a suggestion's name or a UID makes it read every record.
        for selector in [Some(format!("metadata.name={name}")), None] {
            let mut named = list(api, selector, |it| is_named(it, name) && is_there(it)).await?;
            if let Some(pod) = named.first().map(|it| it.spec.pod.name.clone()) {
                let others = of_pod(&pod).await?;
                named.extend(others.into_iter().filter(|it| !is_named(it, name)));
                return Ok(named);
            }
        }
        Ok(Vec::new())
    }
}

/// `selector` only saves time: an older CRD refuses it, and `keep` then does its work.
async fn list(
    api: &Api<DynamicObject>,
    mut selector: Option<String>,
    keep: impl Fn(&Record) -> bool,
) -> Result<Vec<Record>, CallError> {
    loop {
        let (mut records, mut unreadable) = (Vec::new(), 0);
        let params = ListParams { field_selector: selector.clone(), ..ListParams::default() };
        let listed = each_listed(api, params, |object| match RecordStore::read_whole(&object) {
            Some(record) => records.extend(Some(record).filter(&keep)),
            None => unreadable += 1,
        })
        .await;
        match listed {
            Err(error) if error.code() == Some(400) && selector.take().is_some() => {}
            listed => {
                if unreadable > 0 && selector.is_some() {
                    eprintln!(
                        "warning: {unreadable} records cannot be read; are they newer than this command?"
                    );
                }
                return listed.map(|()| records);
            }
        }
    }
}
