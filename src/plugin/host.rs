//! The settings and services that every plugin's session uses.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::connection::DEADLINE;
use super::{Authenticator, BudgetSource, PluginMetrics};

pub struct PluginHost {
    pub directory: PathBuf,
    /// `None` lets in whoever can put a socket in the directory.
    pub authenticator: Option<Box<dyn Authenticator>>,
    /// `None` without a cluster, where there are no budgets.
    pub budgets: Option<Box<dyn BudgetSource>>,
    pub metrics: Arc<PluginMetrics>,
    pub(super) timing: HostTiming,
}

#[derive(Clone, Copy)]
pub(super) struct HostTiming {
    /// The time between two scans of the directory.
    pub scan: Duration,
    pub deadline: Duration,
    /// How long a token is accepted before it is asked for again.
    pub token_lifetime: Duration,
    pub min_back_off: Duration,
}

impl PluginHost {
    pub fn new(directory: PathBuf, metrics: Arc<PluginMetrics>) -> Self {
        let timing = HostTiming {
            scan: Duration::from_secs(1),
            deadline: DEADLINE,
            token_lifetime: Duration::from_secs(300),
            min_back_off: Duration::from_millis(500),
        };
        Self { directory, authenticator: None, budgets: None, metrics, timing }
    }
}
