//! What becomes of a chosen pod: whether an order may be given, and its course until the pod has gone.

pub mod admission;
mod effect;
mod ledger;
mod method;
mod notice_time;
pub mod plugins;
mod rate;
mod victim;

pub use effect::{Effect, grace};
pub use ledger::Ledger;
pub use method::ChosenMethod;
pub use victim::{Victim, VictimPhase};
