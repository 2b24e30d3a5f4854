//! Takes a module's changes out of an object, apart from those that someone has written since.

use serde_json::Value;

use super::place::{self, Part};
use super::record::{Field, digest};
use crate::schema::{KindInfo, Node};
use crate::write::fields::{FieldPath, FieldSet, struct_fields};
use crate::write::normalize::{normalized, not_restored};
use crate::write::owners::Owners;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// An object, and what tells who has written its fields.
pub(super) struct Undo<'a> {
    pub info: &'a KindInfo,
    pub object: &'a Value,
    pub owners: &'a Owners,
    pub manager: &'a str,
    /// The object as a server spells it.
    pub stored: Value,
    /// The manifest of the last client-side `kubectl apply`, or null. That takes no field whose value it finds there.
    pub last_applied: Value,
}

impl<'a> Undo<'a> {
    pub fn new(
        info: &'a KindInfo,
        object: &'a Value,
        owners: &'a Owners,
        manager: &'a str,
    ) -> Self {
        let text = object["metadata"]["annotations"][LAST_APPLIED].as_str();
        Self {
            info,
            object,
            owners,
            manager,
            stored: normalized(info, object.clone()),
            last_applied: text.unwrap_or_default().parse().unwrap_or_default(),
        }
    }

    pub fn root(&self) -> Node<'a> {
        self.info.schema.root()
    }

    pub fn value(&self, path: &[String]) -> Option<&Value> {
        place::get(self.root(), &self.stored, path)
    }

    /// The object without those of `fields` that `is_picked` accepts.
    pub fn without(&self, fields: &[Field], is_picked: impl Fn(&Field) -> bool) -> Value {
        let root = self.root();
        let mut object = self.object.clone();
        // What is in a holder goes first, so that the holder can be seen to be empty.
        for field in fields.iter().rev().filter(|field| is_picked(field)) {
            let path = &field.path;
            if field.set.is_some() {
                if self.is_untouched(field) {
                    place::set(root, &mut object, path, field.was.clone());
                } else if let Some(list) = self.without_own_items(field) {
                    place::set(root, &mut object, path, Some(list));
                }
                continue;
            }

            let goes = if self.is_claimed(field) {
                false
            } else if place::is_item(path) {
                !self.is_overwritten(field, fields)
            } else {
                !self.holds_anything(&object, path)
            };
            if goes {
                place::set(root, &mut object, path, None);
            }
        }
        object
    }

    /// Whether nobody has written a value since the module set it.
    fn is_untouched(&self, field: &Field) -> bool {
        let value = self.value(&field.path);
        let is_same = field.was_set_to(self.object, value);
        if field.by_value {
            return is_same;
        }
        if self.is_in_last_applied(&field.path) {
            return false;
        }
        // A write to any key of such a map takes all of it.
        if place::owned_part(self.root(), self.object, &field.path) != field.path {
            return is_same;
        }
        if !self.owners.users_of(&field.path).is_empty() {
            return false;
        }
        // A webhook may have respelled the value, which then is still the module's.
        is_same || (value.is_some() && self.owners.owns_alone(self.manager, &field.path))
    }

    fn is_in_last_applied(&self, path: &[String]) -> bool {
        let declared = place::get(self.root(), &self.last_applied, path);
        declared.is_some() && declared == self.value(path)
    }

    /// Whether a user's manifest has come to name a map, list or item that the module added.
    fn is_claimed(&self, holder: &Field) -> bool {
        let is_declared = place::get(self.root(), &self.last_applied, &holder.path).is_some();
        !holder.by_value && (is_declared || self.is_applied(&holder.path))
    }

    fn is_applied(&self, path: &FieldPath) -> bool {
        let users = self.owners.users_of(path);
        users.iter().any(|user| user.operation == "Apply")
    }

    /// Whether users have replaced every value in an item that the module added, as with a variable.
    fn is_overwritten(&self, item: &Field, fields: &[Field]) -> bool {
        let mut has_values = false;
        for field in fields {
            if field.set.is_some() && field.path.starts_with(&item.path) {
                if self.is_untouched(field) {
                    return false;
                }
                has_values = true;
            }
        }
        has_values
    }

    /// Whether `object` has anything below `path` but defaults, and what the server added to the module's writes.
    pub fn holds_anything(&self, object: &Value, path: &FieldPath) -> bool {
        let mut unowned = FieldSet::new();
        for (inner, part) in place::paths(self.root(), object) {
            let is_content = part == Part::Leaf || place::is_item(&inner);
            if !is_content || inner == *path || !inner.starts_with(path) {
                continue;
            }
            let is_in_whole = place::owned_part(self.root(), object, &inner) != inner;
            if is_in_whole || place::is_item(&inner) {
                return true;
            }
            if !self.owners.owns_alone(self.manager, &inner) {
                unowned.insert(inner);
            } else if self.is_key_of_a_map(&inner) {
                return true;
            }
        }
        !unowned.is_disjoint(&not_restored(self.info, object, &unowned))
    }

    /// The server adds no key to a map. One that the manager owns comes from another of its writes.
    fn is_key_of_a_map(&self, path: &FieldPath) -> bool {
        struct_fields(self.info, path).last() == Some(false)
    }

    /// A list that is replaced whole, and that a user has edited on top of the module's change, without that change.
    fn without_own_items(&self, field: &Field) -> Option<Value> {
        let current = self.value(&field.path)?.as_array()?;
        // A manifest gives the whole list, and means every item of it.
        if !field.by_value && (self.is_applied(&field.path) || self.is_in_last_applied(&field.path))
        {
            return None;
        }

        let earlier = field.was.as_ref().and_then(Value::as_array);
        let earlier = earlier.map(Vec::as_slice).unwrap_or_default();
        let is_in_own_list = |item: &Value| field.items.contains(&digest(self.object, Some(item)));
        let is_added = |item: &Value| is_in_own_list(item) && !earlier.contains(item);
        if !current.iter().any(is_added) {
            return None;
        }

        let mut list = current.clone();
        list.retain(|item| !is_added(item));
        for (index, item) in earlier.iter().enumerate() {
            if !is_in_own_list(item) && !list.contains(item) {
                list.insert(index.min(list.len()), item.clone());
            }
        }
        Some(list.into())
    }
}
