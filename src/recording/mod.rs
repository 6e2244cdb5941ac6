//! The recording of a node: what the engine was told, and what it did. It does no I/O.
//!
//! A recording is a row of *parts*. The parts of the *overview* cover the whole day, with rounded
//! figures about once a minute. A part in *full detail* holds a saved engine and every event after it,
//! so it replays exactly. `docs/reference/recording-format.md` has the format.

mod entry;
mod format;
mod read;
mod replay;
mod timeline;
mod write;

pub use entry::{Detail, Entry, Header, NodeLabels, Remedy, RemedyKind};
pub use format::entries::PodChanges;
pub use read::{Dated, MAX_RECORDING_BYTES, Recording};
pub use replay::{Replay, Taken};
pub use timeline::{SignalTimeline, Timeline};
pub use write::{Entries, Part, PartName, Tap, Writer};
