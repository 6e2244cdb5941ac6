//! The bytes of a recording, in layers: blocks, the entries in them, and the tables of figures in those.

pub mod blocks;
pub mod entries;
mod figures;
mod table;

/// Why an entry cannot be read, although its block's checksum is right.
#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    #[error("{0}")]
    Protobuf(#[from] prost::DecodeError),
    #[error("{0}")]
    Json(#[from] serde_json::Error),
    #[error("a table of figures is malformed")]
    Table,
    #[error("an entry is not complete")]
    Incomplete,
    #[error("it holds more figures than any agent writes")]
    TooManyFigures,
}
