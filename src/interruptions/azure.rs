//! Reads Azure's Scheduled Events.

use serde_json::Value;

use super::notice::{
    InterruptionNotice, NoticeClass, ParseError, ParsedNotices, parse_json, parse_time,
    required_time,
};

const MAX_NAME_BYTES: usize = 128;

/// The name that events know a machine by, from its Node's `providerID`.
pub fn machine_in(provider_id: &str) -> Option<String> {
    let path: Vec<_> = provider_id.strip_prefix("azure://")?.rsplit('/').collect();
    let is = |part: &str, name| part.eq_ignore_ascii_case(name);
    let name = match path[..] {
        [id, machines, set, sets, ..]
            if is(machines, "virtualMachines") && is(sets, "virtualMachineScaleSets") =>
        {
            // A scale set in flexible mode holds machines with whole names.
            if id.parse::<u64>().is_ok() { format!("{set}_{id}") } else { id.to_owned() }
        }
        [name, machines, ..] if is(machines, "virtualMachines") => name.to_owned(),
        _ => return None,
    };
    machine_name(&name).ok()
}

pub fn machine_name(body: &str) -> Result<String, ParseError> {
    let name = body.trim();
    let valid = (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if valid { Ok(name.into()) } else { Err(ParseError::new("a machine's name", body)) }
}

/// Every machine of a group is sent the events of all, so only those that name `machine` count.
pub fn events(body: &str, machine: &str) -> Result<ParsedNotices, ParseError> {
    let answer = parse_json(body)?;
    let events = answer["Events"].as_array().ok_or_else(|| ParseError::new("Events", body))?;
    let is_ours =
        |name: &Value| name.as_str().is_some_and(|name| name.eq_ignore_ascii_case(machine));
    let entry = |each: &Value| match each["Resources"].as_array() {
        Some(names) => names.iter().any(is_ours).then(|| event(each)),
        None => Some(Err(ParseError::new("an event with Resources", each))),
    };
    Ok(events.iter().filter_map(entry).collect())
}

fn event(event: &Value) -> Result<InterruptionNotice, ParseError> {
    let (kind, class) = match event["EventType"].as_str() {
        Some("Preempt") => ("Preempt", NoticeClass::Termination),
        Some("Terminate") => ("Terminate", NoticeClass::Termination),
        Some("Redeploy") => ("Redeploy", NoticeClass::Planned),
        Some("Reboot") => ("Reboot", NoticeClass::Planned),
        Some("Freeze") => ("Freeze", NoticeClass::Advisory),
        _ => return Err(ParseError::new("an EventType", &event["EventType"])),
    };
    let time = &event["NotBefore"];
    let (class, at) = match (event["EventStatus"].as_str(), class) {
        (Some("Scheduled" | "Started"), NoticeClass::Termination) => (class, parse_time(time)),
        (Some("Scheduled"), _) => (class, Some(required_time(time)?)),
        (Some("Started"), NoticeClass::Planned) => (NoticeClass::Underway, None),
        (Some("Started"), _) => (class, None),
        _ => return Err(ParseError::new("an EventStatus", &event["EventStatus"])),
    };
    Ok(InterruptionNotice { at, ..InterruptionNotice::new(kind, class).with_id(&event["EventId"]) })
}
