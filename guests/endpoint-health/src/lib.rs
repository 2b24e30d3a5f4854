//! Probes an operand's URL, and says in one condition whether it answers.
//!
//! The logic and its contract are in [`trimtab_sdk::patterns::endpoint_health`].

use trimtab_sdk::patterns::endpoint_health::{describe, reconcile};

trimtab_sdk::export!(describe, reconcile);

#[cfg(test)]
mod tests;
