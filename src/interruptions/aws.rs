//! Reads the answers of the EC2 instance metadata service.

use k8s_openapi::jiff::SignedDuration;
use serde_json::Value;

use super::in_service::InService;
use super::notice::{
    InterruptionNotice, NoticeClass, ParseError, ParsedNotices, SCALE_IN, parse_json, parse_time,
    required_time,
};

/// A recommendation is never taken back, and often nothing follows it.
const REBALANCE_LIFETIME: SignedDuration = SignedDuration::from_hours(1);
const MAINTENANCE_CODES: [&str; 5] = [
    "instance-stop",
    "instance-retirement",
    "instance-reboot",
    "system-reboot",
    "system-maintenance",
];

pub fn spot(body: &str) -> Result<ParsedNotices, ParseError> {
    let answer = parse_json(body)?;
    let kind = match answer["action"].as_str() {
        Some("terminate") => "spot-terminate",
        Some("stop") => "spot-stop",
        Some("hibernate") => "spot-hibernate",
        _ => return Err(ParseError::new("the action terminate, stop or hibernate", body)),
    };
    let at = parse_time(&answer["time"]);
    Ok(vec![Ok(InterruptionNotice {
        at,
        ..InterruptionNotice::new(kind, NoticeClass::Termination)
    })])
}

/// A machine that boots into a warm pool shows the same states as one that is returned to it.
pub fn lifecycle(body: &str, in_service: &InService) -> Result<ParsedNotices, ParseError> {
    let scale_in = InterruptionNotice::new(SCALE_IN, NoticeClass::ScaleIn);
    let notice = match body.trim() {
        "InService" | "Detached" | "Standby" => {
            in_service.record();
            return Ok(Vec::new());
        }
        "Terminated" => scale_in,
        state if !state.starts_with("Warmed:") => {
            return Err(ParseError::new("a lifecycle state", state));
        }
        _ if in_service.was_seen() => scale_in,
        _ => InterruptionNotice::new("warm-pool", NoticeClass::WarmPool),
    };
    Ok(vec![Ok(notice)])
}

pub fn rebalance(body: &str) -> Result<ParsedNotices, ParseError> {
    let issued = required_time(&parse_json(body)?["noticeTime"])?;
    let until = Some(issued.checked_add(REBALANCE_LIFETIME).unwrap_or(issued));
    Ok(vec![Ok(InterruptionNotice {
        until,
        ..InterruptionNotice::new("rebalance", NoticeClass::Advisory)
    })])
}

pub fn maintenance(body: &str) -> Result<ParsedNotices, ParseError> {
    let answer = parse_json(body)?;
    let events = answer.as_array().ok_or_else(|| ParseError::new("a list of events", body))?;
    Ok(events.iter().filter(|event| !has_ended(event)).map(maintenance_event).collect())
}

fn has_ended(event: &Value) -> bool {
    matches!(event["State"].as_str(), Some("completed" | "canceled" | "cancelled"))
}

fn maintenance_event(event: &Value) -> Result<InterruptionNotice, ParseError> {
    if event["State"] != "active" {
        return Err(ParseError::new("an event's State", &event["State"]));
    }
    let kind = (MAINTENANCE_CODES.into_iter().find(|code| event["Code"] == *code))
        .ok_or_else(|| ParseError::new("an event's Code", &event["Code"]))?;
    Ok(InterruptionNotice {
        at: Some(required_time(&event["NotBefore"])?),
        until: parse_time(&event["NotAfter"]),
        ..InterruptionNotice::new(kind, NoticeClass::Planned).with_id(&event["EventId"])
    })
}
