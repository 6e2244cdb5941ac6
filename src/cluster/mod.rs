//! Talks to the API server: watches, the Lease, Events, records, a node's taints and conditions, and
//! the one routine that removes a pod.

mod access;
mod agents;
mod budgets;
mod calls;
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
mod object_watch;
mod placement;
mod pod_view;
mod pod_watch;
mod records;
mod removal;
mod resize;
mod suggestion;
mod wire;
mod write_queue;

pub use access::{am_i_allowed, is_allowed, review_token};
pub use agents::{Agent, ReportError, Route, find_agents};
pub use budgets::{list_budgets, read_budget};
pub use calls::{
    CallError, delete_if_there, each_listed, get_bytes, in_namespace_or_all, retry_on_conflict,
    set_request_timeout, timed, who_am_i,
};
use calls::{OUTAGE_RETRIES, create_with_retries};
pub use decision::{DecisionError, UserDecision};
pub use deltas::{Delta, ObjectId, untyped, watch_deltas};
pub use detach::{detach, reattach};
pub use events::{About, Events, Note};
pub use lease::Election;
pub use marks::{Condition, Marks, mark_node, marks_on};
pub use object_watch::{WatchUpdate, watch_objects};
pub use placement::Placement;
pub use pod_watch::{PodScope, PodUpdate, watch_pods};
pub use records::{
    Ending, NewRecord, RECORDS_PER_NODE, RecordId, RecordStore, Records, pod_incidents_in,
};
pub use removal::{RemovalAnswer, Remover, dry_run_removal, remove};
pub use resize::resize;
pub use suggestion::{BY_AGENT, Suggestion, suggestions_in};
