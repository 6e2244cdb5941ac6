//! Watches for a cloud's notice that the node is going away, and asks the controller to drain it.
//!
//! Polling, telling and filing run side by side, so that none waits for another's server.

mod aws;
mod azure;
mod board;
mod events;
mod filing;
mod gcp;
mod in_service;
mod notice;
mod plan;
mod poll;
mod server;
#[cfg(test)]
mod tests;

use std::convert::Infallible;

use futures::future::select_all;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use tokio::sync::watch;

use super::checkpoint::boot_id;
use super::reporter::Reporter;
use super::rules::Rules;
use super::{Options, changed};
use crate::api::Provider;
use board::Board;
use events::{News, Notifier};
use in_service::InService;
use notice::Feed;
use poll::Poller;
pub use server::MetadataUrl;

/// `None` until they have first arrived.
type RulesFeed = watch::Receiver<Option<Rules>>;

pub async fn follow(
    client: &Client,
    options: &Options,
    reporter: &Reporter,
    rules: RulesFeed,
    node: watch::Receiver<Option<Node>>,
) -> Infallible {
    let (writer, board) = watch::channel(None);
    tokio::select! {
        never = poll(options, node.clone(), reporter, rules.clone(), writer) => never,
        never = tell(reporter, rules.clone(), board.clone()) => never,
        never = filing::follow(client, &options.node_name, node, reporter, rules, board) => never,
    }
}

fn chosen_provider(rules: &mut RulesFeed) -> Option<Provider> {
    Some(rules.borrow_and_update().as_ref()?.policy.interruptions.as_ref()?.provider)
}

/// With no provider, no request is made.
async fn poll(
    options: &Options,
    node: watch::Receiver<Option<Node>>,
    reporter: &Reporter,
    mut rules: RulesFeed,
    board: watch::Sender<Option<Board>>,
) -> Infallible {
    loop {
        let provider = chosen_provider(&mut rules);
        board.send_replace(provider.map(Board::new));
        let polls = async {
            let Some(provider) = provider else { return std::future::pending().await };
            let id =
                node.borrow().as_ref().and_then(|node| node.spec.as_ref()?.provider_id.clone());
            let in_service = InService::open(&options.state_dir, &boot_id(&options.roots.proc));
            let poller = Poller::new(&options.metadata_url, id.as_deref(), in_service);
            let board = &board;
            let feeds = Feed::all_of(provider).iter().map(|&feed| {
                Box::pin(poller.follow(feed, move |reading| {
                    if reading.fault.is_some() {
                        reporter.metrics().count_error("metadata");
                    }
                    board.send_modify(|board| {
                        if let Some(board) = board {
                            board.record(feed, reading, Timestamp::now());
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
    reporter: &Reporter,
    mut rules: RulesFeed,
    mut boards: watch::Receiver<Option<Board>>,
) -> Infallible {
    let mut notifier = Notifier::default();
    loop {
        let (board, current) =
            (boards.borrow_and_update().clone(), rules.borrow_and_update().clone());
        let report = current.zip(board).and_then(|(rules, board)| {
            let policy = rules.policy.interruptions.as_ref()?;
            let mode = plan::mode(&rules, policy);
            for news in notifier.news(&board, policy, mode) {
                match news {
                    News::Notice { kind, is_new, would_drain, verdict } => {
                        if is_new {
                            reporter.metrics().interruption_notice(kind, mode);
                        }
                        let reason = if would_drain { "WouldDrain" } else { "InterruptionNotice" };
                        reporter.about_node(reason, verdict);
                    }
                    News::Unreadable(why) => reporter.about_node("MetadataUnreadable", why),
                    News::ReadableAgain => tracing::info!("the metadata server answers again"),
                }
            }
            Some(events::report(&board, policy, mode))
        });
        reporter.interruptions().send_replace(report);
        tokio::select! {
            () = changed(&mut boards) => {}
            () = changed(&mut rules) => {}
        }
    }
}
