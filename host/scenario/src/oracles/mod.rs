//! What must hold of any module, so that a scenario needs no invariant of its own.

mod applier;
mod arrival;
mod at_rest;
mod claims;
mod comparable;
mod harm;
mod ledger;
mod race;
mod set;
mod sides;
mod stale;
#[cfg(test)]
mod tests;
mod trial;
mod truth;

pub(crate) use at_rest::{LastDecisions, Rest};
pub(crate) use comparable::Uids;
pub(crate) use ledger::{Ledger, Maker};
pub(crate) use race::{Overtaken, Stake};
pub(crate) use trial::{Trial, is_denial};
