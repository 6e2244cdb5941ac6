//! Why a drain or a preview in the caller's own process ended early.

use crate::api::Blocker;

/// Why a drain or a preview ended early.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DrainError {
    /// The options cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A first list, or the cordon, failed.
    #[error("{0}")]
    Api(String),
    /// There is no such node, or it was replaced.
    #[error("{0}")]
    NodeNotFound(String),
    /// These pods need an option, or a custom filter refused them.
    #[error("cannot drain: {}", .0.iter().map(|it| format!("{}: {}", it.pod, it.reason)).collect::<Vec<_>>().join("; "))]
    Refused(Vec<Blocker>),
    /// The timeout has passed, or a volume would not detach.
    #[error("{0}")]
    TimedOut(String),
}
