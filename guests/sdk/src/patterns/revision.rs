//! Detects that a record in an annotation has been rolled back.
//!
//! Whoever may edit an object can remove an annotation or put an older one back, as `kubectl replace` does
//! with an earlier export. Work that had started would then start again. Such an edit cannot touch the
//! status, so a condition there holds the record's revision, and a record with a lower one is not trusted.
//!
//! The order of writes matters: first the record, then the condition, and only then the work.

use crate::prelude::*;

/// The revision in the condition of type `kind`.
pub(super) fn read(status: &Status<'_>, kind: &str) -> Option<u64> {
    let message = status.condition(kind)?["message"].as_str()?;
    let (revision, _) = message.strip_prefix("revision ")?.split_once(':')?;
    revision.parse().ok()
}

/// A standard condition has no field for a number, so the revision starts its message.
pub(super) fn condition(kind: &str, revision: u64, annotation: &str) -> Condition {
    let message = format!("revision {revision}: the record is in the annotation {annotation}");
    Condition::new(kind, true, "InAnnotation", message)
}
