//! Durations as Go, and so Kubernetes, writes them: `30s`, `1m30s`, `1.5h`.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::cel;
use super::quantity::Decimal;

const MAX_LENGTH: usize = 32;
const SYNTAX: &str = "^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DurationError {
    #[error("{0:?} is not a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h")]
    Syntax(String),
    #[error("{0} needs a unit; for seconds, write {0}s")]
    NoUnit(String),
    #[error("{0:?} is too long")]
    TooLong(String),
}

/// Reads what Go's `time.ParseDuration` does, except negative durations.
///
/// `kube::core::Duration` rounds through floating point, and accepts `""` and `1m0`.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Ok(Duration::ZERO);
    }
    if Decimal::split(rest).is_some_and(|(_, unit)| unit.is_empty()) {
        return Err(DurationError::NoUnit(text.to_owned()));
    }
    let syntax = || DurationError::Syntax(text.to_owned());
    let mut nanos = 0_i128;
    loop {
        let (number, tail) = Decimal::split(rest).ok_or_else(syntax)?;
        let unit;
        (unit, rest) = tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
        let (factor, exponent) = match unit {
            "ns" => (1, 0),
            "us" | "µs" | "μs" => (1, 3),
            "ms" => (1, 6),
            "s" => (1, 9),
            "m" => (60, 9),
            "h" => (3600, 9),
            _ => return Err(syntax()),
        };
        nanos = nanos.saturating_add(number.scaled(factor, exponent));
        if rest.is_empty() {
            // Go's limit, 292 years, also keeps a sum with any clock from overflowing.
            let nanos =
                i64::try_from(nanos).map_err(|_| DurationError::TooLong(text.to_owned()))?;
            return Ok(Duration::from_nanos(nanos.unsigned_abs()));
        }
    }
}

/// Go's style without its zero parts: `5m`, `1h30s`, `1.5s`, `250ms`.
pub fn show_duration(duration: Duration) -> String {
    if duration.is_zero() {
        return "0s".to_owned();
    }
    let whole = duration.as_secs();
    let mut text = String::new();
    for (count, unit) in [(whole / 3600, 'h'), (whole / 60 % 60, 'm')] {
        if count > 0 {
            text += &format!("{count}{unit}");
        }
    }
    let rest = Duration::new(whole % 60, duration.subsec_nanos());
    if rest.is_zero() { text } else { format!("{text}{rest:?}") }
}

/// Rounded to whole seconds, or to whole minutes if it is ten minutes or more.
pub fn show_rounded_duration(span: Duration) -> String {
    let unit = if span < Duration::from_mins(10) { 1 } else { 60 };
    show_duration(Duration::from_secs((span.as_secs_f64() / unit as f64).round() as u64 * unit))
}

/// A duration as a field of a custom resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GoDuration(pub Duration);

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&show_duration(self.0))
    }
}

impl Serialize for GoDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) if text.chars().count() > MAX_LENGTH => {
                Err(DurationError::TooLong(text))
            }
            Value::String(text) => parse_duration(&text).map(Self),
            Value::Number(number) if number.is_u64() => {
                Err(DurationError::NoUnit(number.to_string()))
            }
            other => Err(DurationError::Syntax(other.to_string())),
        }
        .map_err(D::Error::custom)
    }
}

impl JsonSchema for GoDuration {
    fn schema_name() -> Cow<'static, str> {
        "GoDuration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": MAX_LENGTH,
            "x-kubernetes-validations": [cel::rule(
                &format!("self.matches('{SYNTAX}') && duration(self) >= duration('0s')"),
                "must be a duration such as 30s, 5m or 1h30m; the units are ms, s, m and h",
            )],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_shows_go_durations() {
        for (text, millis, shown) in [
            ("0", 0, "0s"),
            ("90s", 90_000, "1m30s"),
            ("5m0s", 300_000, "5m"),
            ("1.5h", 5_400_000, "1h30m"),
            ("336h", 1_209_600_000, "336h"),
            (".25s", 250, "250ms"),
            ("1s500000µs", 1500, "1.5s"),
            ("1h1ms", 3_600_001, "1h1ms"),
        ] {
            let duration = Duration::from_millis(millis);
            assert_eq!(parse_duration(text), Ok(duration), "{text}");
            assert_eq!(show_duration(duration), shown);
            assert_eq!(parse_duration(shown), Ok(duration));
        }
    }

    #[test]
    fn a_fraction_is_exact_and_never_rounds_to_zero() {
        for (text, nanos) in [("0.1ns", 1), ("2048.2h", 7_373_520_000_000_000)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_nanos(nanos)));
        }
    }

    #[test]
    fn names_the_fault() {
        assert_eq!(parse_duration("30"), Err(DurationError::NoUnit("30".into())));
        assert_eq!(parse_duration("2562048h"), Err(DurationError::TooLong("2562048h".into())));
        for text in ["", "s", "-1s", "1d", "1m30", "1m0", "++1s", "1m 30s", "1S"] {
            assert_eq!(parse_duration(text), Err(DurationError::Syntax(text.into())));
        }
    }
}
