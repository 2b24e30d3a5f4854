//! Keeps two modules that share an owner and a condition from hiding each other's problems.
//!
//! Where it has a neighbour, a module signs the problem that it reports. The other then leaves the condition
//! alone for that generation, instead of saying `Applied` over it.

use super::{Config, record};
use crate::prelude::*;

const SIGNATURE_START: &str = "module ";

fn signature(cx: &Context) -> String {
    format!("{SIGNATURE_START}{}: ", cx.options.writes_as)
}

/// `message`, with the module's name before it if another module keeps children for this owner.
pub(super) fn sign(cx: &Context, message: String) -> String {
    if record::has_other_module(cx) {
        signature(cx) + &message
    } else {
        message
    }
}

/// Whether the condition holds another module's problem with the present generation.
pub(super) fn has_reported_problem(cx: &Context, config: &Config, status: &Status<'_>) -> bool {
    let Some(condition) = status.condition(&config.condition_type) else {
        return false;
    };
    let message = condition["message"].as_str().unwrap_or_default();
    let generation = condition["observedGeneration"].as_i64();
    condition["status"] == "False"
        && message.starts_with(SIGNATURE_START)
        && !message.starts_with(&signature(cx))
        && generation.is_none_or(|own| own == cx.object().generation())
}
