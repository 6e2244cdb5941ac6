//! Watches for a cloud's notice that the node is going away, and asks the controller to drain it.
//!
//! Polling, telling and filing run side by side, so that none waits for another's server.

mod aws;
mod azure;
mod filing;
mod gcp;
mod in_service;
mod known;
mod messages;
mod notice;
mod plan;
mod poll;
mod server;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::path::Path;

use futures::future::select_all;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use tokio::sync::watch;

use crate::api::{Mode, Provider};
use crate::model::{InterruptionReport, Rules};
use crate::service::changed;
use in_service::InService;
use known::KnownNotices;
use messages::{InterruptionNews, Notifier};
use notice::MetadataFeed;
use poll::Poller;
pub use server::MetadataUrl;

/// `None` until they have first arrived.
type RulesWatch = watch::Receiver<Option<Rules>>;

pub struct InterruptionOptions<'a> {
    pub node_name: &'a str,
    /// Called only under a policy that names a provider.
    pub metadata_url: &'a MetadataUrl,
    pub state_dir: &'a Path,
    pub boot_id: String,
}

/// How the program that watches for notices tells people of them.
pub trait InterruptionObserver {
    /// A warning about the node, with the reason of its Event.
    fn warn(&self, reason: &'static str, message: String);
    /// A failure, with its cause if that is to be logged.
    fn failed(&self, operation: &'static str, cause: Option<String>);
    fn count_notice(&self, kind: &'static str, mode: Mode);
    /// All that is known now; `None` without a provider.
    fn publish(&self, report: Option<InterruptionReport>);
}

pub async fn follow(
    client: &Client,
    options: &InterruptionOptions<'_>,
    observer: &dyn InterruptionObserver,
    rules: RulesWatch,
    node: watch::Receiver<Option<Node>>,
) -> Infallible {
    let (writer, known) = watch::channel(None);
    tokio::select! {
        never = poll(options, node.clone(), observer, rules.clone(), writer) => never,
        never = tell(observer, rules.clone(), known.clone()) => never,
        never = filing::follow(client, options.node_name, node, observer, rules, known) => never,
    }
}

fn chosen_provider(rules: &mut RulesWatch) -> Option<Provider> {
    Some(rules.borrow_and_update().as_ref()?.policy.interruptions.as_ref()?.provider)
}

/// With no provider, no request is made.
async fn poll(
    options: &InterruptionOptions<'_>,
    node: watch::Receiver<Option<Node>>,
    observer: &dyn InterruptionObserver,
    mut rules: RulesWatch,
    known: watch::Sender<Option<KnownNotices>>,
) -> Infallible {
    loop {
        let provider = chosen_provider(&mut rules);
        known.send_replace(provider.map(KnownNotices::new));
        let polls = async {
            let Some(provider) = provider else { return std::future::pending().await };
            let id =
                node.borrow().as_ref().and_then(|node| node.spec.as_ref()?.provider_id.clone());
            let in_service = InService::open(options.state_dir, &options.boot_id);
            let poller = Poller::new(options.metadata_url, id.as_deref(), in_service);
            let known = &known;
            let feeds = MetadataFeed::all_of(provider).iter().map(|&feed| {
                Box::pin(poller.follow(feed, move |reading| {
                    if reading.fault.is_some() {
                        observer.failed("metadata", None);
                    }
                    known.send_modify(|known| {
                        if let Some(known) = known {
                            known.record(feed, reading, Timestamp::now());
                        }
                    });
                }))
            });
            select_all(feeds).await.0
        };
        let switched = async {
            while chosen_provider(&mut rules) == provider {
                changed(&mut rules).await;
            }
        };
        tokio::select! {
            never = polls => return never,
            () = switched => {}
        }
    }
}

async fn tell(
    observer: &dyn InterruptionObserver,
    mut rules: RulesWatch,
    mut updates: watch::Receiver<Option<KnownNotices>>,
) -> Infallible {
    let mut notifier = Notifier::default();
    loop {
        let (known, current) =
            (updates.borrow_and_update().clone(), rules.borrow_and_update().clone());
        let report = current.zip(known).and_then(|(rules, known)| {
            let policy = rules.policy.interruptions.as_ref()?;
            let mode = plan::mode(&rules, policy);
            for news in notifier.news(&known, policy, mode) {
                match news {
                    InterruptionNews::Notice { kind, is_new, would_drain, verdict } => {
                        if is_new {
                            observer.count_notice(kind, mode);
                        }
                        let reason = if would_drain { "WouldDrain" } else { "InterruptionNotice" };
                        observer.warn(reason, verdict);
                    }
                    InterruptionNews::Unreadable(why) => observer.warn("MetadataUnreadable", why),
                    InterruptionNews::ReadableAgain => {
                        tracing::info!("the metadata server answers again")
                    }
                }
            }
            Some(messages::report(&known, policy, mode))
        });
        observer.publish(report);
        tokio::select! {
            () = changed(&mut updates) => {}
            () = changed(&mut rules) => {}
        }
    }
}
