//! Decides who goes. It does no I/O and is told the time.
//!
//! ```text
//! Event ──► history ─► detect ─► blame ─► select ─► remedy ──► Action
//! ```
//!
//! Each part uses only those to its left. `layout`, `signals`, `limits`, `throttles`, `proposals`
//! and `deadlines` join them for one decision, and the [`Engine`] runs those.

mod action;
mod advice;
mod announced;
mod blame;
mod deadlines;
mod detect;
mod engine;
mod event;
mod explain;
mod history;
mod inputs;
mod layout;
pub mod leaks;
mod limit_policy;
mod limit_watch;
mod limits;
mod picture;
mod plugin_input;
mod proposals;
mod remedy;
mod select;
mod signals;
mod state;
#[cfg(test)]
mod tests;
mod throttles;
mod tuning;

pub use action::{Action, Announcement, Kill, NoVictim, NodeMarks};
pub use engine::{Awaited, Engine, SavedEngine, Start};
pub use event::Event;
pub use history::{Gauge, History};
pub use inputs::{Feed, Inputs, Measured, Reserves};
pub use picture::{Baseline, EngineCopy, Subject};
pub use plugin_input::PluginInput;
pub use state::State;
pub use tuning::POLICY_HOLD;
