//! Takes a simulated workload through time.

use fastrand::Rng;

use super::cluster::{Node, replica};
use super::workloads::{Process, Restart, STEP, Workload};
use crate::api::Signal;

/// A new pod lands on any of these that has no other replica, so most often on one that never saw it.
const NODES: usize = 5;
/// In readings. Nothing happens on a node without a replica, so twice a day will do.
const IDLE_NODES_READ_EVERY: u32 = 144;

pub struct Replica {
    node: usize,
    name: String,
    process: Process,
    /// Its pod's readings as shares of the ceiling, which is what Prometheus would hold.
    pub readings: Vec<f64>,
}

pub struct Run<'a> {
    workload: &'a Workload,
    pub nodes: Vec<Node>,
    pub replicas: Vec<Replica>,
    restarts: &'a [Restart],
    pods_made: u32,
    rng: Rng,
}

impl<'a> Run<'a> {
    /// Calls `look` after each reading, with its number.
    pub fn through(workload: &'a Workload, until: f64, mut look: impl FnMut(&Self, u32)) {
        let first = (workload.created.max(0.0) / STEP).ceil() as u32;
        let mut run = Self {
            workload,
            nodes: vec![Node::default(); NODES],
            replicas: Vec::new(),
            restarts: &workload.restarts,
            pods_made: 0,
            rng: Rng::with_seed(workload.seed),
        };
        if workload.created > 0.0 {
            run.nodes.iter_mut().for_each(|node| node.change(0.0, |_| ()));
            for step in (0..first).step_by(IDLE_NODES_READ_EVERY as usize) {
                run.read_idle_nodes(f64::from(step) * STEP);
            }
        }
        for index in 0..workload.replicas {
            let replica = run.place(index, workload.created);
            run.replicas.push(replica);
        }
        run.nodes.iter_mut().for_each(|node| node.change(workload.created.max(0.0), |_| ()));
        for step in first..=(until / STEP) as u32 {
            run.advance(f64::from(step) * STEP);
            if step.is_multiple_of(IDLE_NODES_READ_EVERY) {
                run.read_idle_nodes(f64::from(step) * STEP);
            }
            look(&run, step);
        }
    }

    fn place(&mut self, index: usize, born: f64) -> Replica {
        let is_free = |node: &usize| self.nodes[*node].pods.is_empty();
        let free: Vec<_> = (0..NODES).filter(is_free).collect();
        let node = self.rng.choice(free).unwrap();
        self.pods_made += 1;
        let name = format!("web-{}", self.pods_made);
        let limit = self.workload.has_limit.then_some(self.workload.size as u64);
        self.nodes[node].add(replica("web", &name, self.workload.signal, limit), born.max(0.0));
        Replica { node, name, process: Process::new(index, born), readings: Vec::new() }
    }

    fn restart(&mut self, index: usize, Restart { at, is_new_pod, .. }: Restart) {
        let Replica { node, name, process, .. } = &mut self.replicas[index];
        *process = Process::new(index, at);
        if at < 0.0 {
            return;
        }
        // Files outlast a container, so only a new pod begins anew on the disk.
        if is_new_pod || self.workload.signal == Signal::NodefsBytes {
            self.nodes[*node].remove(name, at);
            self.replicas[index] = self.place(index, at);
        } else {
            self.nodes[*node].restart(name, at);
        }
    }

    fn read_idle_nodes(&mut self, time: f64) {
        let room = (1.0 + self.workload.spare(time)) * self.workload.size;
        for node in self.nodes.iter_mut().filter(|node| node.pods.is_empty()) {
            node.read(self.workload.signal, time, room, &[]);
        }
    }

    fn advance(&mut self, time: f64) {
        let workload = self.workload;
        while let Some((restart, rest)) = self.restarts.split_first().filter(|it| it.0.at <= time) {
            self.restarts = rest;
            for index in restart.replica.map_or(0..workload.replicas, |one| one..one + 1) {
                self.restart(index, *restart);
            }
        }
        let room = (1.0 + workload.spare(time)) * workload.size;
        for replica in &mut self.replicas {
            let share = workload.advance(&mut replica.process, time).min(1.0);
            replica.readings.push(share);
            let held = [(replica.name.as_str(), share * workload.size)];
            self.nodes[replica.node].read(workload.signal, time, room, &held);
        }
    }
}
