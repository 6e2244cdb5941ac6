//! What every cloud's announcements are reduced to.

use std::fmt;

use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::fmt::rfc2822;
use serde_json::Value;

use crate::api::Provider;
use crate::model::clipped;

pub const SCALE_IN: &str = "scale-in";
const MAX_ID_BYTES: usize = 64;
const MAX_QUOTED_BYTES: usize = 60;

/// One address that is polled. Each is on its own, so that a broken one hides no other's notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MetadataFeed {
    AwsSpot,
    AwsLifecycle,
    AwsMaintenance,
    AwsRebalance,
    AzureEvents,
    GcpPreempted,
    GcpMaintenance,
}

impl MetadataFeed {
    pub fn all_of(provider: Provider) -> &'static [Self] {
        match provider {
            Provider::Aws => {
                &[Self::AwsSpot, Self::AwsLifecycle, Self::AwsMaintenance, Self::AwsRebalance]
            }
            Provider::Azure => &[Self::AzureEvents],
            Provider::Gcp => &[Self::GcpPreempted, Self::GcpMaintenance],
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::AwsSpot => "spot",
            Self::AwsLifecycle => "lifecycle",
            Self::AwsMaintenance | Self::GcpMaintenance => "maintenance",
            Self::AwsRebalance => "rebalance",
            Self::AzureEvents => "events",
            Self::GcpPreempted => "preempted",
        }
    }
}

/// Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoticeClass {
    /// The machine is being taken away.
    Termination,
    /// Its group is letting it go, and a lifecycle hook may hold it for hours until it is drained.
    ScaleIn,
    /// It will be stopped or restarted, perhaps weeks from now.
    Planned,
    /// Planned work that has begun. An agent that can read this has most likely outlived it.
    Underway,
    /// It waits in a warm pool, and is not known to have been in service since it booted.
    WarmPool,
    /// It is expected to live on.
    Advisory,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InterruptionNotice {
    /// One of our own few words, so that it can be a metric's label.
    pub kind: &'static str,
    /// Empty where the cloud gives none.
    pub id: String,
    pub class: NoticeClass,
    /// When it will happen, if the cloud says.
    pub at: Option<Timestamp>,
    /// When it is over, even if the server goes on repeating it.
    pub until: Option<Timestamp>,
}

impl InterruptionNotice {
    pub fn new(kind: &'static str, class: NoticeClass) -> Self {
        Self { kind, id: String::new(), class, at: None, until: None }
    }

    pub fn with_id(self, id: &Value) -> Self {
        let id = clipped(id.as_str().unwrap_or_default(), MAX_ID_BYTES);
        Self { id: id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"), ..self }
    }

    /// What a NodeMaintenance stores to name its cause, such as `Azure/Reboot/C7061BAC`.
    pub fn key(&self, provider: Provider) -> String {
        // A stay in the warm pool prolongs the scale-in that led to it.
        let kind = if self.class == NoticeClass::WarmPool { SCALE_IN } else { self.kind };
        format!("{provider}/{kind}{}{}", if self.id.is_empty() { "" } else { "/" }, self.id)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (self.kind, &self.id) == (other.kind, &other.id)
    }
}

impl fmt::Display for InterruptionNotice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.kind, if self.id.is_empty() { "" } else { " " }, self.id)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}, but got {got:?}")]
pub struct ParseError {
    expected: &'static str,
    got: String,
}

impl ParseError {
    pub fn new(expected: &'static str, got: impl fmt::Display) -> Self {
        let got = got.to_string();
        Self { expected, got: clipped(got.trim_matches('"'), MAX_QUOTED_BYTES).into() }
    }
}

/// The entries of one answer, each judged alone: a bad one must not hide a termination beside it.
pub type ParsedNotices = Vec<Result<InterruptionNotice, ParseError>>;

pub fn parse_json(body: &str) -> Result<Value, ParseError> {
    serde_json::from_str(body).map_err(|_| ParseError::new("JSON", body))
}

/// `2022-04-11T22:26:58Z`, `Mon, 11 Apr 2022 22:26:58 GMT` or `8 May 2020 16:00:00 GMT`.
pub fn parse_time(field: &Value) -> Option<Timestamp> {
    let text = field.as_str()?.trim();
    let mail_style = rfc2822::DateTimeParser::new().relaxed_weekday(true);
    text.parse().or_else(|_| mail_style.parse_timestamp(text)).ok()
}

/// Planned work needs a time. Without one, it could be weeks away.
pub fn required_time(field: &Value) -> Result<Timestamp, ParseError> {
    parse_time(field).ok_or_else(|| ParseError::new("a time", field))
}
