//! Other guards' choices, with every advantage: exact figures, no delay, and victims that free everything at once.

use super::incident::{Incident, Pod, Victim};

/// Over its request first, then lower priority, then larger excess.
pub fn kubelet(incident: &Incident) -> Vec<Victim> {
    play(incident, |pod, usage| {
        [f64::from(u8::from(usage > pod.request)), -f64::from(pod.priority), usage - pod.request]
    })
}

pub fn largest_first(incident: &Incident) -> Vec<Victim> {
    play(incident, |_, usage| [usage, 0.0, 0.0])
}

/// Thousandths of the node, plus the `oom_score_adj` that the kubelet sets. A pod counts as one process.
pub fn oom_score(incident: &Incident) -> Vec<Victim> {
    play(incident, |pod, usage| {
        let adjustment = if pod.guaranteed {
            -997.0
        } else if pod.request == 0.0 {
            1000.0
        } else {
            (1000.0 - (1000.0 * pod.request / incident.capacity).floor()).clamp(3.0, 999.0)
        };
        [1000.0 * usage / incident.capacity + adjustment, 0.0, 0.0]
    })
}

/// Takes the pod of the highest rank whenever the node is short.
fn play(incident: &Incident, rank: impl Fn(&Pod, f64) -> [f64; 3]) -> Vec<Victim> {
    let mut victims: Vec<Victim> = Vec::new();
    for time in incident.fine_times().filter(|&time| time >= incident.crossing) {
        while incident.available(time, &victims) < incident.threshold {
            let first = (incident.pods.iter().enumerate())
                .filter(|&(index, pod)| {
                    !pod.exempt && pod.runs_at(time) && victims.iter().all(|v| v.pod != index)
                })
                .map(|(index, pod)| (index, rank(pod, pod.usage(time))))
                .reduce(|best, next| if next.1 > best.1 { next } else { best });
            let Some((pod, _)) = first else { break };
            victims.push(Victim { pod, time });
        }
    }
    victims
}
