//! Runs the watch for a cloud's notices in the agent.

use std::convert::Infallible;

use k8s_openapi::api::core::v1::Node;
use kube::Client;
use tokio::sync::watch;

use super::Options;
use super::control::ControlLoop;
use super::reporter::Reporter;
use crate::api::Mode;
use crate::interruptions::{self, InterruptionObserver, InterruptionOptions};
use crate::model::InterruptionReport;
use crate::node::boot_id;

pub async fn follow(
    client: &Client,
    options: &Options,
    reporter: &Reporter,
    control: &ControlLoop,
    node: watch::Receiver<Option<Node>>,
) -> Infallible {
    let options = InterruptionOptions {
        node_name: &options.node_name,
        metadata_url: &options.metadata_url,
        state_dir: &options.state_dir,
        boot_id: boot_id(&options.roots.proc),
    };
    interruptions::follow(client, &options, reporter, control.rules(), node).await
}

impl InterruptionObserver for Reporter {
    fn warn(&self, reason: &'static str, message: String) {
        self.about_node(reason, message);
    }

    fn failed(&self, operation: &'static str, cause: Option<String>) {
        match cause {
            Some(cause) => self.metrics().error(operation, cause),
            None => self.metrics().count_error(operation),
        }
    }

    fn count_notice(&self, kind: &'static str, mode: Mode) {
        self.metrics().interruption_notice(kind, mode);
    }

    fn publish(&self, report: Option<InterruptionReport>) {
        self.interruptions().send_replace(report);
    }
}
