//! A recording as one JSON object, with one entry on each line. It is written as it is read, since it is large.

use std::io::{self, Write};
use std::sync::Arc;

use serde_json::json;

use crate::decide::Event;
use crate::model::Pods;
use crate::recording::{Dated, Entry, PodChanges, Recording};

pub fn write(recording: &Recording, out: &mut impl Write) -> io::Result<()> {
    let [from, until] = [recording.start(), recording.end()].map(|it| recording.time_of(it));
    let node = json!(recording.header().node);
    write!(out, r#"{{"node":{node},"from":"{from}","until":"{until}","entries":["#)?;
    let mut pods = Arc::<Pods>::default();
    for (index, Dated { at, detail, entry }) in recording.entries(recording.start()).enumerate() {
        let (comma, time) = (if index == 0 { "" } else { "," }, recording.time_of(at));
        write!(out, "{comma}\n{{\"time\":\"{time}\",\"detail\":{},\"entry\":", json!(detail))?;
        match &entry {
            Entry::Event(Event::Pods(new)) => {
                let changes = PodChanges::between(&pods, new);
                pods = Arc::clone(new);
                serde_json::to_writer(&mut *out, &json!({"PodChanges": changes}))?;
            }
            entry => serde_json::to_writer(&mut *out, entry)?,
        }
        write!(out, "}}")?;
    }
    writeln!(out, "\n],\"warnings\":{}}}", json!(recording.damage()))
}
