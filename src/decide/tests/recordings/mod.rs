//! Recordings of the made-up node, and their replays.

mod damage;
mod day;
mod exact;
mod other_policies;

use super::*;
use crate::api::{EffectivePolicy, EvictionPolicy};
use crate::recording::{Detail, Recording, Replay, Taken, Timeline};

fn policy(spec: Value) -> Arc<EffectivePolicy> {
    let raw = json!({"apiVersion": "bailiff.dev/v1alpha1", "kind": "EvictionPolicy", "metadata": {"name": "tried"}, "spec": spec});
    Arc::new(EvictionPolicy::from_value(raw).unwrap().effective().unwrap())
}

pub fn replay(recording: &Recording, spec: Value) -> Replay {
    Replay::of(recording, Some(policy(spec)), None)
}

/// Each by its pod's name, and the second on the made-up node's clock.
fn names(taken: &[Taken]) -> Vec<(&str, f64)> {
    let start = time_of(Moment::default() + Duration::from_hours(24));
    taken
        .iter()
        .map(|it| (it.remedy.pod.name.as_str(), it.time.duration_since(start).as_secs_f64()))
        .collect()
}

/// A leak beside a steady pod that is over its request. It has taken all of `room` after `seconds`.
fn leaking(spec: Value, room: u32, seconds: f64) -> Sim {
    let leak = pod("leak").requests(100).holds(100).grows(f64::from(room) / seconds);
    let mut sim = Sim::new(spec, room, vec![pod("steady").requests(100).holds(400), leak]);
    sim.record();
    sim
}

impl Sim {
    /// With a turn as often as a calm agent decides.
    fn run_calmly(&mut self, seconds: f64) -> &mut Self {
        let end = self.seconds + seconds;
        while self.seconds < end {
            self.turn();
            self.pass(if self.engine.is_short() { 1.0 } else { 5.0 });
        }
        self
    }
}
