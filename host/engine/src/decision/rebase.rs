//! Keeps a patch of an object's metadata from undoing an earlier write of the same plan.
//!
//! A merge patch replaces a list whole, and its list was worked out from the object as it was read.

use serde_json::{Value, json};
use trimtab_model::Verb;

use super::Step;

/// The patch to send in place of that of `step`, if it needs another. Earlier steps leave its target as `changed`.
pub(super) fn patch(step: &Step, changed: Option<&Value>) -> Option<Value> {
    let Some(Verb::MergePatch(patch)) = step.action.verb_of_write() else {
        return None;
    };
    // Only the server knows the managedFields after a write. That write brings another decision, which sends the patch.
    if patch["metadata"].get("managedFields").is_some() {
        return Some(json!({}));
    }

    // A patch with no such guard does not claim to follow from what was read.
    let is_guarded = step.action.guard.resource_version.is_some();
    let asked = patch["metadata"].get("finalizers").filter(|_| is_guarded)?;
    let asked = names(asked)?;
    let read = Vec::from_iter(step.read.as_ref()?.finalizers());
    let current = names(&changed?["metadata"]["finalizers"])?;
    if current == read {
        return None;
    }

    let mut rebased = patch.clone();
    rebased["metadata"]["finalizers"] = json!(merged(&read, &asked, current));
    Some(rebased)
}

/// None if `list` is neither null nor a list of texts.
fn names(list: &Value) -> Option<Vec<&str>> {
    match list {
        Value::Null => Some(Vec::new()),
        list => list.as_array()?.iter().map(Value::as_str).collect(),
    }
}

/// `current`, with the changes that lead from `read` to `asked`.
fn merged<'a>(read: &[&str], asked: &[&'a str], mut current: Vec<&'a str>) -> Vec<&'a str> {
    current.retain(|name| asked.contains(name) || !read.contains(name));
    for name in asked {
        if !read.contains(name) && !current.contains(name) {
            current.push(name);
        }
    }
    current
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finalizer_that_an_earlier_step_added_stays() {
        assert_eq!(
            merged(&["user"], &["user", "host"], vec!["user", "module"]),
            ["user", "module", "host"]
        );
    }

    #[test]
    fn a_finalizer_that_an_earlier_step_removed_does_not_come_back() {
        assert_eq!(
            merged(
                &["user", "module", "host"],
                &["user", "host"],
                vec!["user", "module"]
            ),
            ["user"]
        );
    }
}
