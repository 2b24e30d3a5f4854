//! Makes a record of the fields that a module has set by server-side apply, as `rules` did up to 0.2.0.

use serde_json::Value;

use super::place::{self, Part};
use super::record::{Field, is_secret};
use super::undo::Undo;
use crate::write::fields::{FieldPath, FieldSet};

/// The entries for `owned`, which no other manager shares.
///
/// An apply keeps no earlier value. One is known only if the last `kubectl apply` names the field.
pub(super) fn as_fields(undo: &Undo<'_>, owned: &FieldSet) -> Vec<Field> {
    let root = undo.root();
    let mut fields = Vec::new();
    for (path, part) in place::paths(root, &undo.stored) {
        let declared = place::get(root, &undo.last_applied, &path);
        let is_owned = owned.contains(&place::owned_part(root, &undo.stored, &path));
        match part {
            Part::Leaf if is_owned => {
                let was = declared.filter(|_| !is_secret(undo.object)).cloned();
                fields.push(Field::leaf(undo.object, &path, was, undo.value(&path)));
            }
            Part::Holder if declared.is_none() && was_added(undo, owned, &path) => {
                fields.push(Field::holder(&path));
            }
            Part::Leaf | Part::Holder => {}
        }
    }
    fields
}

/// Whether the map, list or item at `path` is there only for what the module has applied.
fn was_added(undo: &Undo<'_>, owned: &FieldSet, path: &FieldPath) -> bool {
    if !owned.reaches(path) || !undo.owners.users_of(path).is_empty() {
        return false;
    }
    if !place::is_item(path) {
        // It goes only once it is empty.
        return path.len() > 1;
    }

    // In a file, the user's own container has no owner either.
    let mut rest: Value = undo.object.clone();
    let inside = owned.filter(|own| own.starts_with(path) && own != path);
    for own in &inside.paths() {
        let is_key = own.len() == path.len() + 1 && is_key_of(path, &own[path.len()]);
        if !is_key {
            place::set(undo.root(), &mut rest, own, None);
        }
    }
    owned.contains(path) && !undo.holds_anything(&rest, path)
}

fn is_key_of(item: &FieldPath, element: &str) -> bool {
    let keys: Value = item[item.len() - 1][2..].parse().unwrap_or_default();
    keys.get(&element[2..]).is_some()
}
