//! Applies releases in stages, so that a client can wait for an update.
//!
//! The logic and its contract are in [`trimtab_sdk::patterns::cluster_version`].

use trimtab_sdk::patterns::cluster_version::{describe, reconcile};

trimtab_sdk::export!(describe, reconcile);

#[cfg(test)]
mod tests;
