//! Single cases, and simulated fleets whose truth is known. The workloads use nothing of the judgement.

mod benchmark;
mod cases;
mod cluster;
mod peers;
mod real_curves;
mod run;
mod score;
mod workloads;
