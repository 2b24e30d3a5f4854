//! Applies an owner's children when its generation moves, and repairs them in between.
//!
//! The logic and its contract are in [`trimtab_sdk::patterns::generation_gate`].

use trimtab_sdk::patterns::generation_gate::{describe, reconcile};

trimtab_sdk::export!(describe, reconcile);

#[cfg(test)]
mod tests;
