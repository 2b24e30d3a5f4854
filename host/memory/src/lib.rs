//! An API server and its workload controllers, in memory, and the driver that runs the engine on them.
//!
//! `docs/memory-cluster.md` says what it models and what it does not.

mod admission;
mod cluster;
mod collector;
mod definitions;
mod memos;
mod simulation;
#[cfg(test)]
mod tests;
mod workloads;

pub use cluster::Cluster;
pub use memos::Memos;
pub use simulation::{Change, Delivery, Ending, Happening, Simulation, start};
pub use workloads::{Course, Workloads};
