//! The model's kubelets, controller manager and scheduler, one second at a time.

use super::api::Cluster;
use super::objects::*;

const RENEW_EVERY: i64 = 10;
const NODE_MONITOR_GRACE: i64 = 50;

impl Cluster {
    pub fn tick(&mut self) {
        self.now += 1;
        for index in 0..self.pods.len() {
            self.run_pod(index);
        }
        if !self.is_up {
            return;
        }
        let manager_is_current = self.now >= self.manager_resumes_at;
        for node in 0..NODES {
            self.run_kubelet(node);
            self.monitor_node(node, manager_is_current);
        }
        if manager_is_current {
            (0..self.workloads.len()).for_each(|workload| self.run_workload(workload));
            self.schedule();
            self.count_budgets();
        }
    }

    /// Each part finds the API server again in its own time.
    pub fn end_outage(&mut self) {
        self.is_up = true;
        self.manager_resumes_at = self.now + self.random.i64(0..30);
        (0..NODES).for_each(|node| self.reconnect(node));
    }

    pub fn reconnect(&mut self, node: usize) {
        let kubelet = &mut self.nodes[node].1;
        if kubelet.renews_at <= self.now {
            kubelet.renews_at = self.now + self.random.i64(1..8);
            kubelet.reports_at = kubelet.renews_at + self.random.i64(0..6);
        }
    }

    fn run_pod(&mut self, index: usize) {
        let (pod, truth) = &mut self.pods[index];
        let Some(node) = pod.node.filter(|_| pod.is_staying()) else { return };
        let can_run = !self.nodes[node].1.is_down && !matches!(pod.kind, WorkloadKind::Failing(_));
        truth.serving = can_run && self.now >= truth.starts_at;
        truth.shown_since =
            truth.shown_since.or(Some(self.now)).filter(|_| truth.serving && pod.ready);
    }

    fn run_kubelet(&mut self, node: usize) {
        let (now, kubelet) = (self.now, &mut self.nodes[node].1);
        if kubelet.is_down {
            kubelet.was_down_at = Some(now);
            return;
        }
        if now >= kubelet.renews_at {
            (kubelet.renewed, kubelet.renews_at) = (now, now + RENEW_EVERY);
            self.changes.push(Object::Lease(node, now));
        }
        if now < kubelet.reports_at {
            return;
        }
        if kubelet.renewed == now {
            self.update_node(node, |it| it.unknown_since = None);
        }
        for index in 0..self.pods.len() {
            let (pod, truth) = self.pods[index];
            // A kubelet is slow to notice that someone else has changed a status.
            let overlooks = pod.marked_unready.is_some() && pod.is_staying();
            if pod.node != Some(node) || pod.is_gone || (overlooks && self.random.u8(..10) > 0) {
                continue;
            }
            self.update_pod(index, |pod| {
                (pod.ready, pod.marked_unready) = (truth.serving, None);
                pod.failed = matches!(pod.kind, WorkloadKind::Failing(_));
                pod.pending &= !truth.serving && !pod.failed;
                pod.is_gone = pod.deletes_at.is_some_and(|due| now >= due);
            });
        }
    }

    /// With an old cache, the controller manager finds every Lease old.
    fn monitor_node(&mut self, node: usize, is_current: bool) {
        let (now, kubelet) = (self.now, &mut self.nodes[node].1);
        if is_current {
            kubelet.seen_by_manager = kubelet.renewed;
        }
        if now - kubelet.seen_by_manager <= NODE_MONITOR_GRACE || now % 5 != 0 {
            return;
        }
        self.update_node(node, |it| it.unknown_since = it.unknown_since.or(Some(now)));
        for index in 0..self.pods.len() {
            self.update_pod(index, |pod| {
                if pod.node == Some(node) && pod.ready && !pod.is_gone {
                    (pod.ready, pod.marked_unready) = (false, Some(now));
                }
            });
        }
    }

    fn run_workload(&mut self, index: usize) {
        let WorkloadObject { kind, replicas, .. } = self.workloads[index];
        let staying = || self.pods_of(index).map(|(pod, _)| pod).filter(|pod| pod.is_staying());
        let available = staying().filter(|pod| pod.ready).count() as u32;
        let (present, node) = match kind {
            WorkloadKind::Job => return,
            WorkloadKind::Deployment => (staying().count(), None),
            WorkloadKind::Returning(node) => (staying().count(), Some(node)),
            WorkloadKind::StatefulSet => (self.pods_of(index).count(), None),
            WorkloadKind::Failing(node) => (self.pods_of(index).count(), Some(node)),
        };
        // A ReplicaSet's order: the unready go first, then the cheapest, then the newest.
        let surplus = (staying().filter(|_| present > replicas as usize))
            .min_by_key(|pod| (pod.ready, !pod.goes_first, -pod.created));
        if let Some(&PodObject { index, .. }) = surplus {
            self.terminate(index, GRACE);
        }
        (present..replicas as usize).for_each(|_| self.create_pod(index, node));
        self.update_workload(index, |it| it.available = available);
    }

    fn schedule(&mut self) {
        for index in 0..self.pods.len() {
            if self.pods[index].0.node.is_some() || self.pods[index].0.is_gone {
                continue;
            }
            let nodes = self.nodes.iter().map(|(node, _)| node);
            let open: Vec<_> =
                nodes.filter(|it| !it.cordoned && it.unknown_since.is_none()).collect();
            let node = self.random.choice(open).map(|node| node.index);
            self.update_pod(index, |pod| pod.node = node);
        }
    }

    pub fn count_budgets(&mut self) {
        for index in 0..self.budgets.len() {
            let old = self.budgets[index];
            let pods = || self.pods_of(old.workload).map(|(pod, _)| pod);
            let healthy = pods().filter(|pod| pod.ready && pod.is_staying()).count() as i32;
            let (allowed, expected) = ((healthy - old.needed).max(0), pods().count() as i32);
            self.budgets[index] = BudgetObject { healthy, allowed, expected, ..old };
            if self.budgets[index] != old {
                self.changes.push(Object::Budget(self.budgets[index]));
            }
        }
    }
}
