//! What a mutation does about other modules' mutations of the same object.
//!
//! A value has one module: the first to change it. Two that each built on the other's value would never stop.
//! Several may add items to one list. What a gone module has changed passes to the next that wants it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::place::{self, Part};
use super::record::{Field, Record};
use super::undo::Undo;
use super::{Mutation, drop_unused, list};
use crate::write::fields::{FieldPath, spell};
use crate::write::normalize::normalized;

pub(super) struct Neighbour {
    module: String,
    pub record: Record,
    pub is_gone: bool,
}

/// A field that a mutation has left as it is, since another module keeps it.
#[derive(Debug, PartialEq)]
pub struct Conflict {
    /// The field, as in `.spec.replicas`.
    pub field: String,
    /// The other module.
    pub module: String,
}

impl Mutation<'_> {
    /// Tells of another module, whose record is in `annotation`.
    pub fn add_neighbour(&mut self, module: &str, annotation: &str, is_gone: bool) {
        if let Ok(record) = Record::read(&self.object, annotation) {
            let neighbour = Neighbour {
                module: module.into(),
                record,
                is_gone,
            };
            self.others.insert(annotation.into(), neighbour);
        }
    }

    /// The entries of gone modules, apart from those of lists with no keys. Others may have added to such a list.
    pub(super) fn values_of_gone_modules(&self) -> Vec<Field> {
        let gone = self.others.values().filter(|other| other.is_gone);
        let fields = gone.flat_map(|other| &other.record.fields);
        fields.filter(|own| own.items.is_empty()).cloned().collect()
    }

    /// Keeps `wanted` from adding to a list just the items that another module has added, as after a rename.
    pub(super) fn drop_repeated_items(&self, wanted: &mut Value) {
        let root = self.info.schema.root();
        for field in self.others.values().flat_map(|other| &other.record.fields) {
            if !field.items.is_empty()
                && let Some(Value::Array(asked)) = place::get(root, wanted, &field.path)
                && let Some(Value::Array(current)) = place::get(root, &self.object, &field.path)
                && list::has_same_items(&list::minus(asked, current), &added(&self.undo(), field))
                && list::minus(current, asked).is_empty()
            {
                place::set(root, wanted, &field.path, Some(current.clone().into()));
            }
        }
    }

    /// Takes over the entries of gone modules for the fields that `wanted` names or changes.
    pub(super) fn inherit_from_gone_modules(&mut self, wanted: &Value) {
        if !self.others.values().any(|other| other.is_gone) {
            return;
        }
        let root = self.info.schema.root();
        let mut paths = place::paths(root, wanted);
        if paths.is_empty() {
            return;
        }

        let original = self.original();
        let mut new = original.clone();
        place::merge(root, &mut new, wanted.clone());
        drop_unused(&original, &mut new);
        let [original, new] = [original, new].map(|own| normalized(self.info, own));
        place::add_side_effects(root, &original, &new, &mut paths);

        // In a list that both add to, each takes out its own items.
        paths.retain(|path, _| {
            let has_items = self
                .record
                .field(path)
                .is_some_and(|own| !own.items.is_empty());
            let current = place::get(root, &self.object, path).and_then(Value::as_array);
            let asked = place::get(root, wanted, path).and_then(Value::as_array);
            !has_items
                && !current
                    .zip(asked)
                    .is_some_and(|(a, b)| list::only_adds(a, b))
        });
        for other in self.others.values_mut().filter(|other| other.is_gone) {
            self.record
                .inherit(&mut other.record, |path| paths.contains_key(path));
        }
    }

    /// Puts back into `new` each value of a living module that it would change, and takes that out of `paths`.
    pub(super) fn yield_to_living_modules(
        &self,
        new: &mut Value,
        paths: &mut BTreeMap<FieldPath, Part>,
    ) -> Vec<Conflict> {
        let mut shared = Vec::new();
        for other in self.others.values().filter(|other| !other.is_gone) {
            let is_named = |field: &&Field| field.set.is_some() && paths.contains_key(&field.path);
            let fields = other.record.fields.iter().filter(is_named);
            shared.extend(fields.map(|field| (&other.module, field)));
        }
        if shared.is_empty() {
            return Vec::new();
        }

        let root = self.info.schema.root();
        let undo = self.undo();
        let stored = normalized(self.info, new.clone());
        let mut conflicts = Vec::new();
        for (module, field) in shared {
            let current = undo.value(&field.path);
            let asked = place::get(root, &stored, &field.path);
            let is_undone = if field.items.is_empty() {
                asked != current && field.was_set_to(&self.object, current)
            } else {
                !list::minus(&added(&undo, field), items(asked)).is_empty()
            };
            if is_undone {
                place::set(root, new, &field.path, current.cloned());
                paths.remove(&field.path);
                conflicts.push(Conflict {
                    field: spell(&field.path),
                    module: module.clone(),
                });
            }
        }
        conflicts
    }

    /// What was at `path` before another module put `value` there, if one did. Otherwise `value`.
    pub(super) fn before_neighbours(
        &self,
        path: &FieldPath,
        value: Option<&Value>,
    ) -> Option<Value> {
        for other in self.others.values() {
            // In a list, each module takes out only its own items.
            if let Some(field) = other.record.field(path)
                && field.items.is_empty()
                && field.was_set_to(&self.object, value)
            {
                return field.was.clone();
            }
        }
        value.cloned()
    }
}

fn items(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The items that the list of `field` has now, and would not have without that change.
fn added(undo: &Undo<'_>, field: &Field) -> Vec<Value> {
    match undo.without_own_items(field) {
        Some(rest) => list::minus(items(undo.value(&field.path)), items(Some(&rest))),
        None => Vec::new(),
    }
}
