//! Runs an operator's Deployment, and records the generation that its own write produced.
//!
//! The logic and its contract are in [`trimtab_sdk::patterns::workload`].

use trimtab_sdk::patterns::workload::{describe, reconcile};

trimtab_sdk::export!(describe, reconcile);

#[cfg(test)]
mod tests;
