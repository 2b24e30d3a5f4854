//! What must hold of any module, so that a scenario needs no invariant of its own.

mod at_rest;
mod comparable;
mod harm;
mod ledger;
mod stale;
#[cfg(test)]
mod tests;

pub(crate) use at_rest::check_at_rest;
pub(crate) use ledger::{Ledger, Maker};
pub(crate) use stale::check_for_stale_news;
