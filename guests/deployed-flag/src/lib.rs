//! Runs an object's work once, as Jobs, and never again.
//!
//! The logic and its contract are in [`trimtab_sdk::patterns::deployed_flag`].

use trimtab_sdk::patterns::deployed_flag::{describe, reconcile};

trimtab_sdk::export!(describe, reconcile);

#[cfg(test)]
mod tests;
