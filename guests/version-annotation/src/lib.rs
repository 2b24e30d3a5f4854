//! Annotates a workload with its version once the rollout is complete.
//!
//! The logic and its contract are in [`trimtab_sdk::patterns::version_annotation`].

use trimtab_sdk::patterns::version_annotation::{describe, reconcile};

trimtab_sdk::export!(describe, reconcile);

#[cfg(test)]
mod tests;
