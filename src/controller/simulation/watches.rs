//! The leader's watches: their delays, their lost events and their lists.

use std::collections::VecDeque;

use super::api::Cluster;
use super::leader::Leader;
use super::objects::{Object, Watch};

#[derive(Default)]
struct Stream {
    /// With the time at which each arrives.
    events: VecDeque<(i64, Object)>,
    delay: i64,
    /// While it is broken: when its next list arrives.
    lists_at: Option<i64>,
    /// It fails until then, for any leader.
    fails_until: i64,
}

#[derive(Default)]
pub struct Watches([Stream; Watch::ALL.len()]);

impl Watches {
    pub fn delay(&mut self, watch: Watch, seconds: i64) {
        self.0[watch as usize].delay = seconds;
    }

    pub fn fail_until(&mut self, watch: Watch, time: i64) {
        self.0[watch as usize].fails_until = time;
    }

    /// Loses the events that are on their way, and those to come until the next list.
    pub fn interrupt(&mut self, watch: Watch, lists_at: i64) {
        let stream = &mut self.0[watch as usize];
        stream.events.clear();
        stream.lists_at = Some(lists_at);
    }

    pub fn is_open(&self, watch: Watch) -> bool {
        self.0[watch as usize].lists_at.is_none()
    }

    /// Whether that gave the leader anything to plan for.
    pub fn deliver(&mut self, cluster: &mut Cluster, leader: &mut Leader) -> bool {
        let now = cluster.now;
        for object in cluster.changes.drain(..) {
            let stream = &mut self.0[object.watch() as usize];
            if stream.lists_at.is_none() {
                stream.events.push_back((now + stream.delay, object));
            }
        }
        let mut is_news = false;
        for (watch, stream) in Watch::ALL.into_iter().zip(&mut self.0) {
            if stream.lists_at.is_some_and(|time| now >= time) && cluster.is_up {
                if now < stream.fails_until {
                    stream.lists_at = Some(now + 4);
                    leader.watch_failed(watch, now);
                } else {
                    stream.lists_at = None;
                    cluster.list(watch).iter().for_each(|object| leader.observe(object, now));
                    leader.listed(watch, now);
                }
                is_news = true;
            }
            while let Some((_, object)) = stream.events.pop_front_if(|(time, _)| now >= *time) {
                leader.observe(&object, now);
                is_news |= watch != Watch::Leases;
            }
        }
        is_news
    }
}
