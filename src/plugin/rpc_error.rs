//! What can go wrong with a call to a plugin.

use std::error::Error;
use std::time::Duration;

use tonic::{Code, Status};

use super::{MAX_REPLY_BYTES, sanitize};
use crate::api::{Unit, show_duration};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RpcError {
    #[error("no connection: {0}")]
    Unreachable(String),
    #[error("no answer within {}", show_duration(*.0))]
    Deadline(Duration),
    #[error("not implemented")]
    Unimplemented,
    #[error(
        "the plugin's own gRPC limit (4 MiB by default) refused a request of {0} bytes; \
         raise its maximum receive message size"
    )]
    RequestTooLarge(usize),
    #[error("the reply is too large: {0}")]
    ReplyTooLarge(String),
    #[error("the reply is malformed: {0}")]
    Malformed(String),
    #[error("the plugin answered {0:?}: {1}")]
    Status(Code, String),
}

impl RpcError {
    /// For metrics.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Unreachable(_) => "unreachable",
            Self::Deadline(_) => "deadline",
            Self::Unimplemented => "unimplemented",
            Self::RequestTooLarge(_) => "request_too_large",
            Self::ReplyTooLarge(_) => "reply_too_large",
            Self::Malformed(_) => "malformed",
            Self::Status(..) => "error",
        }
    }

    /// Whether the connection is of no more use.
    pub fn ends_connection(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Deadline(_))
    }

    pub(super) fn unreachable(error: &dyn Error) -> Self {
        Self::Unreachable(sanitize(&crate::model::root_cause(error)))
    }

    /// gRPC has no code for an oversized message alone, so each library is known by its words.
    pub(super) fn from_status(status: &Status, request_bytes: usize) -> Self {
        let text = status.message();
        let says = |words: &str| text.contains(words);
        match status.code() {
            _ if status.source().is_some() => Self::unreachable(status),
            Code::Unimplemented => Self::Unimplemented,
            Code::OutOfRange if says(&format!("limit is: {MAX_REPLY_BYTES} bytes")) => {
                Self::ReplyTooLarge(format!("over {}", Unit::Bytes.show(MAX_REPLY_BYTES as u64)))
            }
            Code::OutOfRange if says("decoded message length too large") => {
                Self::RequestTooLarge(request_bytes)
            }
            Code::ResourceExhausted
                if says("eceived message larger than max") || says("exceeds maximum size") =>
            {
                Self::RequestTooLarge(request_bytes)
            }
            code => Self::Status(code, sanitize(text)),
        }
    }
}
