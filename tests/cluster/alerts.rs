//! Alerts, from an incident to the owner of the workload.
