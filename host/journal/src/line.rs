//! The envelope of each line of a journal.

use serde::Serialize;

pub(crate) const API_VERSION: &str = "trimtab.dev/v1";
pub(crate) const DECISION: &str = "Decision";
pub(crate) const RESULTS: &str = "Results";

/// `body` must be a struct. Its fields follow `apiVersion` and `kind`, in their declared order.
pub(crate) fn encode(kind: &str, body: &impl Serialize) -> String {
    let object = serde_json::to_string(body).unwrap_or_default();
    let after_opening_brace = &object[1..];
    format!("{{\"apiVersion\":\"{API_VERSION}\",\"kind\":\"{kind}\",{after_opening_brace}\n")
}
