//! Tells the control loop which namespaces `containerLimits` is for. Only a selector costs a watch.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::core::{Selector, SelectorExt};
use kube::{Api, Client, ResourceExt};

use super::control::{ControlLoop, Message};
use super::metrics::Metrics;
use crate::cluster::{Delta, watch_deltas};
use crate::decide::Event;
use crate::model::Rules;
use crate::model::SelectedNamespaces;

fn selector_in(rules: &Option<Rules>) -> Option<Selector> {
    rules.as_ref()?.policy.container_limits.as_ref()?.namespaces.clone()
}

pub async fn follow(client: &Client, control: &ControlLoop, metrics: &Metrics) -> Infallible {
    let mut rules = control.rules();
    loop {
        let selector = selector_in(&rules.borrow_and_update());
        let watching = async {
            match &selector {
                Some(selector) => watch(client, selector, control, metrics).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            never = watching => return never,
            Ok(_) = rules.wait_for(|rules| selector_in(rules) != selector) => {}
        }
        if selector.is_some() {
            control.send(Message::Event(Event::Namespaces(None)));
        }
    }
}

async fn watch(
    client: &Client,
    selector: &Selector,
    control: &ControlLoop,
    metrics: &Metrics,
) -> Infallible {
    let (mut names, mut is_complete) = (BTreeSet::new(), false);
    watch_deltas(Api::<Namespace>::all(client.clone()), None, |delta| {
        let has_changed = match delta {
            Delta::Object(id, Some(it)) if selector.matches(it.labels()) => names.insert(id.name),
            Delta::Object(id, _) => names.remove(&id.name),
            Delta::Listed => !std::mem::replace(&mut is_complete, true),
            Delta::Unlisted(error) => {
                if let Some(error) = error {
                    metrics.error("watch", format!("cannot watch namespaces: {error}"));
                }
                std::mem::take(&mut is_complete)
            }
        };
        if has_changed && is_complete {
            let selected = SelectedNamespaces { selector: selector.clone(), names: names.clone() };
            control.send(Message::Event(Event::Namespaces(Some(Arc::new(selected)))));
        }
    })
    .await
}
