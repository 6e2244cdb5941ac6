//! kubectl's drain flags, and the spec that they stand for.

use std::time::Duration;

use clap::ArgAction::Set;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::selector;
use crate::api::{
    DrainOptions, GoDuration, LabelSelector, MaintenancePhase, NodeMaintenanceSpec,
    NodeMaintenanceStatus, parse_duration,
};

// As with kubectl, each switch may also be written `--force=false`.
#[derive(clap::Args)]
pub struct DrainFlags {
    /// Also remove pods that no controller will replace
    #[arg(long, action = Set, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    force: Option<bool>,
    /// Leave DaemonSet pods on the node instead of stopping at them
    #[arg(long, action = Set, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    ignore_daemonsets: Option<bool>,
    /// Also remove pods with an emptyDir, whose data is lost
    #[arg(long, action = Set, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    delete_emptydir_data: Option<bool>,
    /// Delete pods instead of evicting them, which ignores PodDisruptionBudgets
    #[arg(long, action = Set, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    disable_eviction: Option<bool>,
    /// Give a single-replica Deployment a second replica while its pod moves
    #[arg(long, action = Set, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    surge: Option<bool>,
    /// Each pod's time to stop; a negative number is the pod's own, and 0 counts as 1
    #[arg(long, default_value_t = -1, allow_negative_numbers = true, value_name = "SECONDS")]
    grace_period: i32,
    /// Evict nothing more after this long; 0 is no limit
    #[arg(long, default_value = "0s", value_parser = parse_duration, value_name = "DURATION")]
    timeout: Duration,
    /// Drain only the pods with these labels
    #[arg(long, value_parser = selector::parse, value_name = "SELECTOR")]
    pod_selector: Option<LabelSelector>,
    /// Stop waiting for a pod this long after its grace has run out; 0 is never
    #[arg(long, default_value_t = 0, value_name = "SECONDS")]
    skip_wait_for_delete_timeout: u32,
    /// When the node will be gone, as a time or a duration from now. Pods are removed before then, whatever their PDBs and opt-out markers say
    #[arg(long, value_parser = deadline, value_name = "TIME")]
    deadline: Option<Timestamp>,
    /// Why, for whoever finds the node cordoned
    #[arg(long)]
    reason: Option<String>,
}

fn deadline(text: &str) -> Result<Timestamp, &'static str> {
    let from_now = || Timestamp::now().checked_add(parse_duration(text).ok()?).ok();
    (text.parse().ok().or_else(from_now))
        .ok_or("write a time such as 2030-01-31T17:00:00Z, or a duration such as 10m")
}

impl DrainFlags {
    /// All but the node's name.
    pub fn spec(&self) -> NodeMaintenanceSpec {
        let on = |switch: Option<bool>| switch == Some(true);
        let unless_zero = |time: Duration| (!time.is_zero()).then_some(GoDuration(time));
        let skip_wait = Duration::from_secs(self.skip_wait_for_delete_timeout.into());
        let drain = DrainOptions {
            force: on(self.force),
            ignore_daemon_sets: Some(on(self.ignore_daemonsets)),
            delete_empty_dir_data: on(self.delete_emptydir_data),
            disable_eviction: on(self.disable_eviction),
            surge: on(self.surge),
            grace_period_seconds: self.grace_period.try_into().ok(),
            pod_selector: self.pod_selector.clone().filter(|it| *it != LabelSelector::default()),
            timeout: unless_zero(self.timeout),
            skip_wait_for_delete_timeout: unless_zero(skip_wait),
            ..DrainOptions::default()
        };
        let (reason, deadline) = (self.reason.clone(), self.deadline.map(Time));
        NodeMaintenanceSpec { reason, deadline, drain: Some(drain), ..Default::default() }
    }
}

/// The spec after the command is run again. The flags win, also over the options for single pods;
/// rules, the reason and the deadline stay, and a drain that has failed starts anew.
pub fn amended(
    old: &NodeMaintenanceSpec,
    new: &NodeMaintenanceSpec,
    status: &NodeMaintenanceStatus,
) -> NodeMaintenanceSpec {
    let DrainOptions { rules, mut attempt, .. } = old.drain.clone().unwrap_or_default();
    if status.phase == MaintenancePhase::Failed {
        attempt = Some(attempt.unwrap_or(0).saturating_add(1));
    }
    NodeMaintenanceSpec {
        node_name: old.node_name.clone(),
        reason: new.reason.clone().or(old.reason.clone()),
        deadline: new.deadline.clone().or(old.deadline.clone()),
        drain: Some(DrainOptions { rules, attempt, ..new.drain.clone().unwrap_or_default() }),
        pod_options: Vec::new(),
    }
}

/// The flag for a field of the spec: `--disable-eviction` for `drain.disableEviction`.
pub fn flag_for(field: &str) -> String {
    match field.trim_start_matches("drain.") {
        "ignoreDaemonSets" => "--ignore-daemonsets".into(),
        "deleteEmptyDirData" => "--delete-emptydir-data".into(),
        "disableEviction" => "--disable-eviction".into(),
        "podSelector" => "--pod-selector".into(),
        "skipWaitForDeleteTimeout" => "--skip-wait-for-delete-timeout".into(),
        word => format!("--{word}"),
    }
}
