//! What must hold of any module, so that a scenario needs no invariant of its own.

mod applier;
mod arrival;
mod claims;
mod comparable;
mod harm;
mod ledger;
mod names;
mod race;
mod rest;
mod set;
mod settled;
mod sides;
mod stale;
#[cfg(test)]
mod tests;
mod trial;
mod truth;

pub(crate) use comparable::Uids;
pub(crate) use ledger::{Ledger, Maker};
pub(crate) use race::{Overtaken, Stake};
pub(crate) use rest::{LastDecisions, Rest};
pub(crate) use trial::{Trial, is_denial};
