//! Reads the answers of Compute Engine's metadata server. None of them holds a time.

use super::notice::{InterruptionNotice, NoticeClass, ParseError, ParsedNotices};

pub fn preempted(body: &str) -> Result<ParsedNotices, ParseError> {
    match body.trim() {
        "FALSE" => Ok(Vec::new()),
        "TRUE" => Ok(vec![Ok(InterruptionNotice::new("preempted", NoticeClass::Termination))]),
        other => Err(ParseError::new("TRUE or FALSE", other)),
    }
}

pub fn maintenance(body: &str) -> Result<ParsedNotices, ParseError> {
    let notice = match body.trim() {
        "NONE" => return Ok(Vec::new()),
        "MIGRATE_ON_HOST_MAINTENANCE" => InterruptionNotice::new("migrate", NoticeClass::Advisory),
        "TERMINATE_ON_HOST_MAINTENANCE" | "SHUTDOWN_ON_HOST_MAINTENANCE" => {
            InterruptionNotice::new("host-maintenance", NoticeClass::Planned)
        }
        other => return Err(ParseError::new("a maintenance event", other)),
    };
    Ok(vec![Ok(notice)])
}
