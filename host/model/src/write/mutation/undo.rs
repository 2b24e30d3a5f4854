//! Takes a module's changes out of an object, apart from those that someone has written since.

use serde_json::Value;

use super::list;
use super::place::{self, Part};
use super::record::{Field, digest};
use crate::schema::{KindInfo, Node};
use crate::write::LAST_APPLIED;
use crate::write::fields::{FieldPath, FieldSet, struct_fields};
use crate::write::normalize::{normalized, not_restored};
use crate::write::owners::Owners;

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
                    put_back(root, &mut object, field);
                } else if let Some(list) = self.without_own_items(field) {
                    place::set(root, &mut object, path, Some(list));
                }
                continue;
            }

            let goes = if self.is_claimed(field, fields) {
                false
            } else if place::is_item(path) || is_probe(path) {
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
        if self.is_in_last_applied(field) {
            return false;
        }
        // A field that had been dropped comes back as a default, with a user's write to another one.
        let was_dropped = field.was_set_to(self.object, None);
        if was_dropped && value.is_some() && self.is_default(&self.stored, &field.path) {
            return true;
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

    /// The digest of the last `kubectl apply`, if it names what is at `path`, with `value` if that is a leaf.
    pub fn declaration(&self, path: &[String], value: Option<&Value>) -> Option<String> {
        let declared = place::get(self.root(), &self.last_applied, path)?;
        let is_named = declared.is_object() || Some(declared) == value;
        is_named.then(|| digest(self.object, Some(&self.last_applied)))
    }

    /// Whether a `kubectl apply` has come to name the field as it is now.
    fn is_in_last_applied(&self, field: &Field) -> bool {
        let declaration = self.declaration(&field.path, self.value(&field.path));
        declaration.is_some() && declaration != field.despite
    }

    /// Whether a user's manifest has come to name a map, list or item that the module added.
    fn is_claimed(&self, holder: &Field, fields: &[Field]) -> bool {
        if holder.by_value {
            return false;
        }
        // The same manifest may have been applied again. Only the values that it has put back show that.
        let is_declared = place::get(self.root(), &self.last_applied, &holder.path).is_some();
        let is_applied_again =
            is_declared && values_in(holder, fields).any(|field| !self.is_untouched(field));
        is_applied_again || self.is_in_last_applied(holder) || self.is_applied(&holder.path)
    }

    fn is_applied(&self, path: &FieldPath) -> bool {
        let users = self.owners.users_of(path);
        users.iter().any(|user| user.operation == "Apply")
    }

    /// Whether users have replaced every value in an item that the module added, as with a variable.
    fn is_overwritten(&self, item: &Field, fields: &[Field]) -> bool {
        let mut values = values_in(item, fields).peekable();
        values.peek().is_some() && values.all(|field| !self.is_untouched(field))
    }

    /// Whether `object` has anything below `path` but defaults, and what the server added to the module's writes.
    pub fn holds_anything(&self, object: &Value, path: &FieldPath) -> bool {
        let mut unowned = FieldSet::default();
        for (inner, part) in place::paths(self.root(), object) {
            let is_content = part == Part::Leaf || place::is_item(&inner);
            if !is_content || inner == *path || !inner.starts_with(path) {
                continue;
            }
            let is_in_whole = place::owned_part(self.root(), object, &inner) != inner;
            if is_in_whole && self.is_default(object, &inner) {
                continue;
            }
            if is_in_whole || place::is_item(&inner) {
                return true;
            }
            if !self.owners.owns_alone(self.manager, &inner) {
                unowned.insert(inner);
            } else if self.is_key_of_a_map(&inner) {
                return true;
            }
        }
        !(&unowned & &not_restored(self.info, object, &unowned)).is_empty()
    }

    fn is_default(&self, object: &Value, path: &FieldPath) -> bool {
        let mut stripped = object.clone();
        place::set(self.root(), &mut stripped, path, None);
        let defaulted = normalized(self.info, stripped);
        place::get(self.root(), &defaulted, path) == place::get(self.root(), object, path)
    }

    /// The server adds no key to a map. One that the manager owns comes from another of its writes.
    fn is_key_of_a_map(&self, path: &FieldPath) -> bool {
        struct_fields(self.info, path).last() == Some(false)
    }

    /// A list that is replaced whole, and that a user has edited on top of the module's change, without that change.
    pub fn without_own_items(&self, field: &Field) -> Option<Value> {
        let current = self.value(&field.path)?.as_array()?;
        // A manifest gives the whole list, and means every item of it.
        if !field.by_value && (self.is_applied(&field.path) || self.is_in_last_applied(field)) {
            return None;
        }

        let earlier = field.was.as_ref().and_then(Value::as_array);
        let earlier = earlier.map(Vec::as_slice).unwrap_or_default();
        let digest_of = |item: &Value| digest(self.object, Some(item));
        list::without_change(earlier, &field.items, current, digest_of).map(Value::from)
    }
}

/// Those of `fields` that are values in `holder`.
fn values_in<'f>(holder: &Field, fields: &'f [Field]) -> impl Iterator<Item = &'f Field> {
    let is_inside = |field: &&Field| field.set.is_some() && field.path.starts_with(&holder.path);
    fields.iter().filter(is_inside)
}

/// Like an item, a probe cannot stay in part: the server refuses one with no handler.
fn is_probe(path: &[String]) -> bool {
    let probes = ["f:livenessProbe", "f:readinessProbe", "f:startupProbe"];
    path.last().is_some_and(|last| probes.contains(&&**last))
}

fn put_back(root: Node<'_>, object: &mut Value, field: &Field) {
    place::set(root, object, &field.path, field.was.clone());

    // The server fills a missing `serviceAccountName` from `serviceAccount`, its deprecated alias.
    // A record that was made from an apply has no entry for that.
    if let [parent @ .., last] = &field.path[..]
        && last == "f:serviceAccountName"
    {
        let alias = [parent, &["f:serviceAccount".into()]].concat();
        let name = place::get(root, object, &alias);
        if name.is_some() && field.was_set_to(object, name) {
            place::set(root, object, &alias, field.was.clone());
        }
    }
}
