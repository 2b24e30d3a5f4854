//! Tells when a record in an annotation has been taken back.
//!
//! Whoever may edit an object can remove an annotation or put an older one back, as `kubectl replace` does
//! with an earlier export. Work that the record has as started would then start again. So a condition in
//! the status, which such an edit cannot touch, holds the record's revision. It must be written after the
//! record, and before the work of that revision starts.

use crate::prelude::*;

/// The revision in the condition of type `kind`.
pub(super) fn read(status: &Status<'_>, kind: &str) -> Option<u64> {
    let message = status.condition(kind)?["message"].as_str()?;
    message
        .strip_prefix("revision ")?
        .split_once(':')?
        .0
        .parse()
        .ok()
}

/// A real CRD's condition has no field for a number, so its message starts with it.
pub(super) fn condition(kind: &str, revision: u64, annotation: &str) -> Condition {
    let message = format!("revision {revision}: the record is in the annotation {annotation}");
    Condition::new(kind, true, "InAnnotation", message)
}
