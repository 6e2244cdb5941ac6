//! The Kubernetes client: watches, Events, node marks and the one eviction routine.

mod access;
mod agents;
mod budgets;
mod client;
mod decision;
mod deltas;
mod detach;
mod events;
mod external_kills;
#[cfg(test)]
mod fuzz;
mod lease;
mod list_watch;
mod marks;
mod objects;
mod outbox;
mod placement;
mod pod_view;
mod pod_watch;
mod records;
mod removal;
mod resize;
mod suggestion;
mod wire;

pub use access::{am_i_allowed, is_allowed, review_token};
pub use agents::{Agent, ReportError, Route, count_running, find_agents, kubelet_configuration};
pub use budgets::{list_budgets, read_budget};
pub use client::{
    CallError, Connection, delete_if_there, despite_conflicts, each_listed, timed, who_am_i,
};
use client::{PATIENCE, create_patiently};
pub use decision::{DecisionError, Ruling};
pub use deltas::{Delta, ObjectId, untyped, watch_deltas};
pub use detach::{detach, reattach};
pub use events::{About, Events, Note};
pub use lease::Election;
pub use marks::{Condition, Marks, mark_node, marks_on};
pub use objects::{WatchUpdate, watch_objects};
pub use placement::Placement;
pub use pod_watch::{PodScope, PodUpdate, watch_pods};
pub use records::{
    Ending, NewRecord, RECORDS_PER_NODE, RecordId, RecordStore, Records, pod_incidents_in,
};
pub use removal::{Answer, Remover, rehearse, remove};
pub use resize::resize;
pub use suggestion::{BY_AGENT, Suggestion, suggestions_in};
