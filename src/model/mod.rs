//! The words that the other modules share.

mod budget;
mod component;
mod exemption;
mod incident;
mod leak;
mod limit;
mod moment;
mod order;
mod pod;
mod pressure;
mod proposal;
mod record;
mod report;
mod rules;
mod sample;
mod self_check;
mod text;
mod throttle;

pub use budget::*;
pub use component::*;
pub use exemption::*;
pub use incident::*;
pub use leak::*;
pub use limit::*;
pub use moment::*;
pub use order::*;
pub use pod::*;
pub use pressure::*;
pub use proposal::*;
pub use record::*;
pub use report::*;
pub use rules::*;
pub use sample::*;
pub use self_check::*;
pub use text::*;
pub use throttle::*;
