//! Counts what is in flight against the budgets.

use std::collections::{HashMap, HashSet};

use super::rulebook::Limits;
use crate::api::InFlight;
use crate::cluster::Suggestion;

/// The budgets that one eviction draws on.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    pub namespace: &'a str,
    pub node: Option<&'a str>,
    pub workload: Option<&'a str>,
    pub fits_on: Option<&'a str>,
}

impl<'a> Draw<'a> {
    pub fn of(suggestion: &'a Suggestion, flight: &'a InFlight) -> Self {
        Self {
            namespace: &suggestion.id.namespace,
            node: suggestion.spec.as_ref().ok().map(|spec| spec.node_name.as_str()),
            workload: flight.workload.as_deref(),
            fits_on: flight.fits_on.as_deref(),
        }
    }
}

#[derive(Default)]
pub struct Slots {
    cluster: u32,
    nodes: HashMap<String, u32>,
    namespaces: HashMap<String, u32>,
    workloads: HashMap<String, u32>,
    /// Evictions of the last minute, and those that are about to happen.
    pub this_minute: u32,
    /// Nodes whose room a replacement counts on.
    pub promised: HashSet<String>,
}

impl Slots {
    pub fn take(&mut self, draw: Draw) {
        self.cluster += 1;
        for (counts, key) in [
            (&mut self.namespaces, Some(draw.namespace)),
            (&mut self.nodes, draw.node),
            (&mut self.workloads, draw.workload),
        ] {
            if let Some(key) = key {
                *counts.entry(key.into()).or_default() += 1;
            }
        }
        self.promised.extend(draw.fits_on.map(String::from));
    }

    /// Names the budget that has no room, the narrowest first.
    pub fn check(&self, draw: Draw, limits: &Limits) -> Result<(), String> {
        for (field, limit, counts, key) in [
            ("perWorkload", limits.per_workload, &self.workloads, draw.workload),
            ("perNode", limits.per_node, &self.nodes, draw.node),
            ("perNamespace", limits.per_namespace, &self.namespaces, Some(draw.namespace)),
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
