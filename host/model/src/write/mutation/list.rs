//! Takes a module's change out of a list with no keys, after a user has edited that too.
//!
//! Items are told apart by their places, since `args` often has one text twice.

use std::collections::BTreeSet;

use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};

fn diff(old: &[String], new: &[String]) -> Vec<DiffOp> {
    capture_diff_slices(Algorithm::Myers, old, new)
}

/// `current` without the change from `earlier` to the list with the digests `own`. None if nothing of that is left.
pub(super) fn without_change(
    earlier: &[Value],
    own: &[String],
    current: &[Value],
    digest: impl Fn(&Value) -> String,
) -> Option<Vec<Value>> {
    let digests = |list: &[Value]| Vec::from_iter(list.iter().map(&digest));
    let mut change = diff(&digests(earlier), own);
    change.retain(|step| step.tag() != DiffTag::Equal);
    let edit = diff(own, &digests(current));

    let mut leaving = BTreeSet::new();
    for step in &change {
        let found = Vec::from_iter(step.new_range().filter_map(|index| follow(index, &edit)));
        // Texts go only together. One alone may be the value of a user's flag.
        let has_texts = found.iter().any(|index| current[*index].is_string());
        if !has_texts || found.len() == step.new_range().len() {
            leaving.extend(found);
        }
    }
    // A user may also have moved an item. If it is there only once, it is still the module's.
    for (index, item) in current.iter().enumerate() {
        let is_added = own.contains(&digest(item)) && !earlier.contains(item);
        if item.is_object() && is_added && count(current, item) == 1 {
            leaving.insert(index);
        }
    }
    if leaving.is_empty() {
        return None;
    }

    let staying = (0..current.len()).filter(|index| !leaving.contains(index));
    let mut list = Vec::from_iter(staying.map(|index| current[index].clone()));
    for index in change.iter().flat_map(DiffOp::old_range) {
        if count(&list, &earlier[index]) < count(earlier, &earlier[index]) {
            list.insert(index.min(list.len()), earlier[index].clone());
        }
    }
    Some(list)
}

/// Whether two lists differ at most in their order.
pub(super) fn has_same_items(a: &[Value], b: &[Value]) -> bool {
    a.len() == b.len() && a.iter().all(|item| count(a, item) == count(b, item))
}

/// Whether `new` has every item of `old`, and some other.
pub(super) fn only_adds(old: &[Value], new: &[Value]) -> bool {
    old.iter().all(|item| new.contains(item)) && new.iter().any(|item| !old.contains(item))
}

/// The items of `list` that are left once each of `others` has taken out one that equals it.
pub(super) fn minus(list: &[Value], others: &[Value]) -> Vec<Value> {
    let mut left = list.to_vec();
    for other in others {
        if let Some(index) = left.iter().position(|item| item == other) {
            left.remove(index);
        }
    }
    left
}

fn count(list: &[Value], item: &Value) -> usize {
    list.iter().filter(|own| *own == item).count()
}

/// Where the item at `index` is after `edit`, if it is still there.
fn follow(index: usize, edit: &[DiffOp]) -> Option<usize> {
    let step = edit.iter().find(|step| step.old_range().contains(&index))?;
    let offset = index - step.old_range().start;
    (step.tag() == DiffTag::Equal).then(|| step.new_range().start + offset)
}
