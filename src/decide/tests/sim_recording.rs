//! Records the made-up node as the agent would, in memory.

use k8s_openapi::jiff::Timestamp;

use super::*;
use crate::recording::{Detail, Header, Part, Recording, Tap, Writer};

pub struct SimRecording {
    tap: Tap,
    writer: Writer,
    /// All that the engine has asked for, but for readings.
    pub actions: Vec<(Moment, Action)>,
    pub most_bytes: u64,
}

/// The made-up wall clock.
pub fn time_of(moment: Moment) -> Timestamp {
    "2026-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + moment.duration_since(Moment::default())
}

pub fn is_reading(action: &Action) -> bool {
    matches!(action, Action::ReadUsage { .. } | Action::ReadLimits)
}

fn writer(parts: Vec<Part>) -> Writer {
    let header = Header {
        node: "sim".into(),
        version: "0.0.0".into(),
        own_namespace: start().own_namespace,
        suggest_only: false,
        detail: Detail::Overview,
        clock: (Moment::default(), time_of(Moment::default())),
    };
    Writer::new(header, parts)
}

impl SimRecording {
    pub fn handle(&mut self, engine: &mut Engine, event: Event, now: Moment) -> Vec<Action> {
        let actions = self.tap.handle(engine, event, now);
        self.actions
            .extend(actions.iter().filter(|it| !is_reading(it)).map(|it| (now, it.clone())));
        actions
    }

    pub fn end_turn(&mut self, engine: &Engine, now: Moment) {
        if let Some(entries) = self.tap.end_turn(engine, now) {
            self.writer.write(entries, (now, time_of(now))).unwrap();
            self.most_bytes =
                self.writer.parts().iter().map(Part::bytes).sum::<u64>().max(self.most_bytes);
        }
    }

    pub fn restart(&mut self, now: Moment) {
        self.writer.write(std::mem::take(&mut self.tap).take(), (now, time_of(now))).unwrap();
        let left = |part: &mut Part| Part { unstored: std::mem::take(&mut part.unstored), ..*part };
        self.writer = writer(self.writer.parts().iter_mut().map(left).collect());
    }
}

impl Sim {
    pub fn record(&mut self) -> &mut Self {
        let (tap, writer) = (Tap::default(), writer(Vec::new()));
        self.recording = Some(SimRecording { tap, writer, actions: Vec::new(), most_bytes: 0 });
        self
    }

    /// What `bailiff recording` would save.
    pub fn download(&mut self) -> Vec<u8> {
        let (now, SimRecording { tap, writer, .. }) =
            (self.now(), self.recording.as_mut().unwrap());
        writer.write(tap.take(), (now, time_of(now))).unwrap();
        let closing = writer.closing_part().unwrap();
        writer.parts().iter().flat_map(|part| part.unstored.clone()).chain(closing).collect()
    }

    pub fn recorded(&mut self) -> Recording {
        Recording::read(&self.download()).unwrap()
    }
}
