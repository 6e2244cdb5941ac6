//! Reads the answers of Compute Engine's metadata server. None of them holds a time.

use super::notice::{Class, Entries, Notice, ParseError};

pub fn preempted(body: &str) -> Result<Entries, ParseError> {
    match body.trim() {
        "FALSE" => Ok(Vec::new()),
        "TRUE" => Ok(vec![Ok(Notice::new("preempted", Class::Termination))]),
        other => Err(ParseError::new("TRUE or FALSE", other)),
    }
}

pub fn maintenance(body: &str) -> Result<Entries, ParseError> {
    let notice = match body.trim() {
        "NONE" => return Ok(Vec::new()),
        "MIGRATE_ON_HOST_MAINTENANCE" => Notice::new("migrate", Class::Advisory),
        "TERMINATE_ON_HOST_MAINTENANCE" | "SHUTDOWN_ON_HOST_MAINTENANCE" => {
            Notice::new("host-maintenance", Class::Planned)
        }
        other => return Err(ParseError::new("a maintenance event", other)),
    };
    Ok(vec![Ok(notice)])
}
