//! Reads the kinds of argument that several commands take.

use std::time::Duration;

use anyhow::Context;

use crate::api::{NameKind, PolicyError, parse_duration};

/// Also takes `node/NAME`, as kubectl prints it.
pub fn node_name(text: &str) -> Result<&str, PolicyError> {
    let name =
        ["node/", "nodes/", "no/"].iter().find_map(|it| text.strip_prefix(it)).unwrap_or(text);
    NameKind::Object.check("NODE", name).map(|()| name)
}

pub fn parse_namespace(text: &str) -> Result<String, PolicyError> {
    NameKind::Namespace.check("", text).map(|()| text.into())
}

/// A Go duration, which may begin with whole days.
pub fn parse_age(text: &str) -> anyhow::Result<Duration> {
    let (days, rest) = text.split_once('d').unwrap_or(("0", text));
    let days = days.parse::<u16>().ok().map(|days| Duration::from_hours(24) * days.into());
    let rest =
        if rest.is_empty() && !text.is_empty() { Ok(Duration::ZERO) } else { parse_duration(rest) };
    let age = days.zip(rest.ok()).map(|(days, rest)| days + rest).filter(|age| !age.is_zero());
    age.context("write a duration such as 14d, 36h or 1d12h")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_may_have_days() {
        let hours = |text| parse_age(text).ok().map(|age| age.as_secs() / 3600);
        assert_eq!(["14d", "1d12h", "36h"].map(hours), [Some(336), Some(36), Some(36)]);
        assert_eq!(["", "d", "14", "-1d", "2w", "0d", "99999999d"].map(hours), [None; 7]);
    }
}
