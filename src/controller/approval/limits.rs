//! Counts what is in flight against the approval limits.

use std::collections::{HashMap, HashSet};

use crate::api::InFlight;
use crate::cluster::Suggestion;
use crate::controller::cache::ApprovalLimits;

/// The namespace, node and workload that one eviction counts against.
#[derive(Clone, Copy)]
pub struct InFlightKeys<'a> {
    pub namespace: &'a str,
    pub node: Option<&'a str>,
    pub workload: Option<&'a str>,
    pub fits_on: Option<&'a str>,
}

impl<'a> InFlightKeys<'a> {
    pub fn of(suggestion: &'a Suggestion, in_flight: &'a InFlight) -> Self {
        Self {
            namespace: &suggestion.id.namespace,
            node: suggestion.spec.as_ref().ok().map(|spec| spec.node_name.as_str()),
            workload: in_flight.workload.as_deref(),
            fits_on: in_flight.fits_on.as_deref(),
        }
    }
}

#[derive(Default)]
pub struct InFlightCounts {
    cluster: u32,
    nodes: HashMap<String, u32>,
    namespaces: HashMap<String, u32>,
    workloads: HashMap<String, u32>,
    /// Evictions of the last minute, and those that are about to happen.
    pub this_minute: u32,
    /// Nodes whose room a replacement counts on.
    pub promised: HashSet<String>,
}

impl InFlightCounts {
    pub fn take(&mut self, keys: InFlightKeys) {
        self.cluster += 1;
        for (counts, key) in [
            (&mut self.namespaces, Some(keys.namespace)),
            (&mut self.nodes, keys.node),
            (&mut self.workloads, keys.workload),
        ] {
            if let Some(key) = key {
                *counts.entry(key.into()).or_default() += 1;
            }
        }
        self.promised.extend(keys.fits_on.map(String::from));
    }

    /// Names the limit that is used up, the narrowest first. `draining` is how many replicas of the
    /// workload are in flight for drains.
    pub fn check(
        &self,
        keys: InFlightKeys,
        draining: usize,
        limits: &ApprovalLimits,
    ) -> Result<(), String> {
        if let Some(workload) = keys.workload.filter(|_| draining > 0) {
            let (approved, limit) = (self.workloads.get(workload), limits.per_workload);
            if approved.map_or(0, |it| *it as usize) + draining >= limit as usize {
                return Err(format!(
                    "maxInFlight.perWorkload ({limit}) is used up for {workload}, counting a drain"
                ));
            }
        }
        for (field, limit, counts, key) in [
            ("perWorkload", limits.per_workload, &self.workloads, keys.workload),
            ("perNode", limits.per_node, &self.nodes, keys.node),
            ("perNamespace", limits.per_namespace, &self.namespaces, Some(keys.namespace)),
        ] {
            if let Some(key) = key
                && counts.get(key).copied().unwrap_or(0) >= limit
            {
                return Err(format!("maxInFlight.{field} ({limit}) is used up for {key}"));
            }
        }
        if self.cluster >= limits.cluster {
            Err(format!("maxInFlight.cluster ({}) is used up", limits.cluster))
        } else if self.this_minute >= limits.per_minute {
            Err(format!("maxPerMinute ({}) is used up", limits.per_minute))
        } else {
            Ok(())
        }
    }
}
