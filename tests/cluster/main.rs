//! Tests of the installed chart on a real cluster. `make cluster-test` runs them in the lab.
//!
//! A lab node has 2 GiB of memory and 2,000 PIDs for its pods, and a disk of 2 GiB with 32,768 inodes.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod alerts;
mod approval;
mod blame;
mod blockers;
mod comeback;
mod console;
mod disk;
mod doctor;
mod drain;
mod eviction_api;
mod figures;
mod flags;
mod hardship;
mod incidents;
mod install;
mod leaks;
mod limits;
mod maintenance;
mod manual;
mod memory;
mod notices;
mod operator;
mod outages;
mod pause;
mod pids;
mod platforms;
mod plugins;
mod policy;
mod privilege;
mod recording;
mod restarts;
mod spot;
mod stale;
mod suggest;
mod support;
mod tutorial;
mod upgrade;
mod vm;
