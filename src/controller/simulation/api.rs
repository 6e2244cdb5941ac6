//! The model cluster's state, and the calls that its API server takes.

use std::rc::Rc;

use super::judge::Judge;
use super::objects::*;
use crate::api::{EvictionSuggestionStatus, NodeMaintenanceStatus};
use crate::cluster::RemovalAnswer;

/// What is so of a pod, whatever its status says.
#[derive(Clone, Copy, Default)]
pub struct PodTruth {
    pub serving: bool,
    pub starts_at: i64,
    /// Until then nobody can know that it has stopped serving.
    pub unknowable_until: i64,
    /// Since when its status has rightly shown it Ready.
    pub shown_since: Option<i64>,
}

#[derive(Clone, Copy, Default)]
pub struct Kubelet {
    pub is_down: bool,
    pub was_down_at: Option<i64>,
    pub renewed: i64,
    pub renews_at: i64,
    /// It sends no status before then.
    pub reports_at: i64,
    /// The last renewal that the controller manager has seen, by the time at which it saw it.
    pub seen_by_manager: i64,
}

/// Who removes a pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caller {
    Drain(usize),
    Approval,
}

/// The object has changed or gone since it was read.
pub struct Conflict;

pub struct Cluster {
    pub now: i64,
    pub random: fastrand::Rng,
    pub is_up: bool,
    /// Until then the controller manager and the scheduler work from old caches.
    pub manager_resumes_at: i64,
    /// The most seconds that a pod takes to start.
    pub slowest_start: i64,
    pub pods: Vec<(PodObject, PodTruth)>,
    pub nodes: [(NodeObject, Kubelet); NODES],
    pub workloads: Vec<WorkloadObject>,
    pub budgets: Vec<BudgetObject>,
    pub maintenances: Vec<MaintenanceObject>,
    pub suggestions: Vec<SuggestionObject>,
    /// What the watches have yet to pick up.
    pub changes: Vec<Object>,
    pub judge: Judge,
}

impl Cluster {
    /// With the objects that are gone, since a list tells of those by leaving them out.
    pub fn list(&self, watch: Watch) -> Vec<Object> {
        let nodes = self.nodes.iter();
        match watch {
            Watch::Pods => self.pods.iter().map(|(pod, _)| Object::Pod(*pod)).collect(),
            Watch::Nodes => nodes.map(|(node, _)| Object::Node(*node)).collect(),
            Watch::Leases => {
                nodes.map(|(node, it)| Object::Lease(node.index, it.renewed)).collect()
            }
            Watch::Budgets => self.budgets.iter().copied().map(Object::Budget).collect(),
            Watch::Workloads => self.workloads.iter().copied().map(Object::Workload).collect(),
            Watch::Maintenances => {
                self.maintenances.iter().cloned().map(Object::Maintenance).collect()
            }
            Watch::Suggestions => {
                self.suggestions.iter().cloned().map(Object::Suggestion).collect()
            }
            Watch::Volumes => Vec::new(),
        }
    }

    pub fn pods_of(&self, workload: usize) -> impl Iterator<Item = &(PodObject, PodTruth)> {
        self.pods.iter().filter(move |(pod, _)| pod.workload == workload && !pod.is_gone)
    }

    pub fn pods_on(&self, node: usize) -> impl Iterator<Item = &PodObject> {
        self.pods.iter().map(|(pod, _)| pod).filter(move |it| it.node == Some(node) && !it.is_gone)
    }

    pub fn budget_of(&self, workload: usize) -> Option<&BudgetObject> {
        self.budgets.iter().find(|budget| budget.workload == workload)
    }

    pub fn create_pod(&mut self, workload: usize, node: Option<usize>) {
        let pod = PodObject {
            index: self.pods.len(),
            workload,
            kind: self.workloads[workload].kind,
            node,
            created: self.now,
            pending: true,
            failed: false,
            ready: false,
            marked_unready: None,
            deletes_at: None,
            goes_first: false,
            is_gone: false,
        };
        let slowest = if self.random.u8(..4) == 0 { self.slowest_start } else { 6 };
        let starts_at = self.now + self.random.i64(1..=slowest);
        self.pods.push((pod, PodTruth { starts_at, ..PodTruth::default() }));
        self.changes.push(Object::Pod(pod));
    }

    pub fn update_pod(&mut self, index: usize, change: impl FnOnce(&mut PodObject)) {
        let mut pod = self.pods[index].0;
        change(&mut pod);
        if pod != self.pods[index].0 {
            self.pods[index].0 = pod;
            self.changes.push(Object::Pod(pod));
        }
    }

    pub fn update_node(&mut self, index: usize, change: impl FnOnce(&mut NodeObject)) {
        let mut node = self.nodes[index].0;
        change(&mut node);
        if node != self.nodes[index].0 {
            node.version += 1;
            self.nodes[index].0 = node;
            self.changes.push(Object::Node(node));
        }
    }

    pub fn update_workload(&mut self, index: usize, change: impl FnOnce(&mut WorkloadObject)) {
        let mut workload = self.workloads[index];
        change(&mut workload);
        if workload != self.workloads[index] {
            workload.version += 1;
            self.workloads[index] = workload;
            self.changes.push(Object::Workload(workload));
        }
    }

    pub fn update_maintenance(
        &mut self,
        index: usize,
        change: impl FnOnce(&mut MaintenanceObject),
    ) -> MaintenanceObject {
        let maintenance = &mut self.maintenances[index];
        change(maintenance);
        maintenance.version += 1;
        maintenance.is_gone |= maintenance.deleting && !maintenance.guarded;
        self.changes.push(Object::Maintenance(maintenance.clone()));
        maintenance.clone()
    }

    pub fn terminate(&mut self, index: usize, grace: i64) {
        let due = self.now + grace;
        self.pods[index].1.serving = false;
        self.pods[index].1.unknowable_until = 0;
        self.update_pod(index, |pod| {
            pod.deletes_at = Some(pod.deletes_at.unwrap_or(due).min(due));
            pod.is_gone |= pod.failed || pod.node.is_none();
        });
    }

    /// The Eviction API's rule, from the statuses. `Ok` says whether it takes from the budget.
    fn check_budget(&self, pod: &PodObject) -> Result<bool, RemovalAnswer> {
        match self.budget_of(pod.workload).filter(|_| pod.is_staying() && !pod.pending) {
            None => Ok(false),
            Some(budget) if !pod.ready && budget.healthy >= budget.needed => Ok(false),
            Some(budget) if budget.allowed > 0 => Ok(true),
            Some(_) => Err(RemovalAnswer::Budget("the budget allows no disruption".into())),
        }
    }

    pub fn rehearse_eviction(&self, index: usize) -> RemovalAnswer {
        match self.pods[index].0 {
            pod if pod.is_gone => RemovalAnswer::Gone,
            pod => self.check_budget(&pod).err().unwrap_or(RemovalAnswer::Accepted),
        }
    }

    pub fn remove_pod(
        &mut self,
        index: usize,
        evicts: bool,
        grace: i64,
        caller: Caller,
    ) -> RemovalAnswer {
        let pod = self.pods[index].0;
        match if evicts { self.check_budget(&pod) } else { Ok(false) } {
            _ if pod.is_gone => return RemovalAnswer::Gone,
            Err(refusal) => return refusal,
            Ok(false) => {}
            Ok(true) => {
                for budget in self.budgets.iter_mut().filter(|it| it.workload == pod.workload) {
                    budget.allowed -= 1;
                    self.changes.push(Object::Budget(*budget));
                }
            }
        }
        self.judge_removal(index, caller);
        self.terminate(index, grace);
        RemovalAnswer::Accepted
    }

    pub fn scale(&mut self, workload: usize, version: u64, replicas: u32) -> Result<(), Conflict> {
        check_version(self.workloads[workload].version, version)?;
        self.update_workload(workload, |it| {
            it.generation += i64::from(it.replicas != replicas);
            it.replicas = replicas;
        });
        Ok(())
    }

    pub fn patch_node(
        &mut self,
        index: usize,
        version: u64,
        change: impl FnOnce(&mut NodeObject),
    ) -> Result<(), Conflict> {
        check_version(self.nodes[index].0.version, version)?;
        self.update_node(index, change);
        Ok(())
    }

    pub fn guard(
        &mut self,
        index: usize,
        version: u64,
        guarded: bool,
    ) -> Result<MaintenanceObject, Conflict> {
        check_version(self.maintenances[index].version, version)?;
        Ok(self.update_maintenance(index, |it| it.guarded = guarded))
    }

    pub fn write_maintenance(
        &mut self,
        index: usize,
        version: u64,
        status: NodeMaintenanceStatus,
    ) -> Result<MaintenanceObject, Conflict> {
        check_version(self.maintenances[index].version, version)?;
        let before = self.maintenances[index].clone();
        let written = self.update_maintenance(index, |it| it.status = Rc::new(status));
        self.judge_status(&before, &written);
        Ok(written)
    }

    pub fn write_suggestion(
        &mut self,
        index: usize,
        version: u64,
        status: EvictionSuggestionStatus,
    ) -> Result<SuggestionObject, Conflict> {
        let suggestion = &mut self.suggestions[index];
        check_version(suggestion.version, version)?;
        (suggestion.version, suggestion.status) = (version + 1, Rc::new(status));
        self.changes.push(Object::Suggestion(suggestion.clone()));
        Ok(suggestion.clone())
    }
}

fn check_version(stored: u64, read: u64) -> Result<(), Conflict> {
    if stored == read { Ok(()) } else { Err(Conflict) }
}
