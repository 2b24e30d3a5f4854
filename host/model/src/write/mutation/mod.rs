//! Changes fields of someone else's object, so that each can go back to what it was.
//!
//! A mutation is a merge patch, and not an apply. An apply would make the module an owner of each list item that it
//! reaches into, and the item's author could then no longer remove it.
//!
//! The same patch keeps a [`Record`] of the earlier values. Each decision takes the recorded changes out of a copy of
//! the object, to learn what its users have written. It then undoes those that are no longer wanted, and makes those
//! that are. The fields' earlier managers get them back in a later patch, since whoever changes a field takes it.

mod applied;
mod list;
mod neighbours;
mod place;
mod record;
#[cfg(test)]
mod tests;
mod undo;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use trimtab_conventions::object::group_and_kind;
use trimtab_conventions::status::merge_patch;

pub use self::neighbours::Conflict;
use self::neighbours::Neighbour;
use self::record::{Field, Record, Taken};
use self::undo::Undo;
use super::fields::{FieldPath, field_path};
use super::normalize::{encode_string_data, normalized};
use super::owners::Owners;
use super::{Stored, service};
use crate::schema::KindInfo;

/// One module's mutations of one object.
pub struct Mutation<'a> {
    info: &'a KindInfo,
    manager: &'a str,
    /// The name of the annotation with the record.
    annotation: &'a str,
    /// The object as it is stored, without its managedFields.
    object: Value,
    owners: Owners,
    record: Record,
    /// The other modules' records, by their annotations.
    others: BTreeMap<String, Neighbour>,
    /// Whether `owners` differ from the stored managedFields.
    has_new_owners: bool,
    /// Whether the changes become a part of someone else's write.
    is_at_admission: bool,
}

/// What a [`Mutation`] needs now.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The merge patch to send, which must not land on a newer object.
    pub patch: Option<Value>,
    /// The keys of a Secret that were left out, because they have a value.
    pub refused_keys: Vec<String>,
    /// The fields that were left out, because another module keeps them.
    pub conflicts: Vec<Conflict>,
}

impl<'a> Mutation<'a> {
    /// `current` includes its managedFields.
    pub fn new(
        info: &'a KindInfo,
        current: &Value,
        manager: &'a str,
        annotation: &'a str,
    ) -> Result<Self, String> {
        let Stored {
            value: object,
            owners,
        } = Stored::of(current.clone());
        let mut record = Record::read(&object, annotation)?;
        record.note_origin(&object, &owners, annotation);
        Ok(Self {
            info,
            manager,
            annotation,
            object,
            owners,
            record,
            others: BTreeMap::new(),
            has_new_owners: false,
            is_at_admission: false,
        })
    }

    /// Says that the object is on its way to the server. managedFields will not tell that the module has changed it.
    pub fn make_at_admission(&mut self, is_new: bool) {
        self.is_at_admission = true;
        if is_new {
            self.object["metadata"]["uid"] = "".into();
        }
    }

    /// The merge patch that changes `object` as [`Self::plan`] does, and records nothing.
    pub fn patch_for_good(
        info: &KindInfo,
        object: &Value,
        layers: &[Value],
        kept: &[Value],
    ) -> Option<Value> {
        let root = info.schema.root();
        let mut wanted = json!({});
        for layer in layers {
            place::merge_by_name(root, &mut wanted, spelled(object, layer));
        }
        let mut new = object.clone();
        for layer in kept {
            place::merge_by_name(root, &mut new, spelled(object, layer));
        }
        place::merge(root, &mut new, wanted);
        merge_patch(object, &new)
    }

    /// The merge patch that writes `layers` and records nothing, if `object` needs one.
    pub fn patch_for(info: &KindInfo, object: &Value, layers: &[Value]) -> Option<Value> {
        let mut new = object.clone();
        for layer in layers {
            place::merge_by_name(info.schema.root(), &mut new, spelled(object, layer));
        }
        merge_patch(object, &new)
    }

    /// Tells of the object as it was before `kubectl rollout undo` replaced its annotations.
    pub fn recall(&mut self, earlier: &Value) {
        // The module's own patch may change template and record at once too, and then has the newer record.
        let field = field_path(&["metadata", "annotations", self.annotation]);
        if !self.record.is_empty() && self.owners.users_of(&field).is_empty() {
            return;
        }
        if let Ok(earlier) = Record::read(earlier, self.annotation) {
            self.record.recall(earlier);
        }
    }

    /// Counts what the manager has applied to the object as mutations whose earlier values are lost.
    pub fn take_over_applied(&mut self) {
        let Some(owned) = self.owners.turn_apply_into_update(self.manager) else {
            return;
        };
        self.has_new_owners = true;
        let fields = applied::as_fields(&self.undo(), &owned);
        self.record.add(fields);
    }

    fn undo(&self) -> Undo<'_> {
        Undo::new(self.info, &self.object, &self.owners, self.manager)
    }

    /// The object without the module's changes, and without those that it may take over from gone modules.
    pub fn original(&self) -> Value {
        let mut record = self.record.clone();
        record.add(self.values_of_gone_modules());
        self.undo().without(&record.fields, |_| true)
    }

    /// Keeps the fields of `layers` on the object, and no others. Those of `kept` are written and not recorded.
    ///
    /// Where two layers differ, the later one wins.
    pub fn plan(mut self, layers: &[Value], kept: &[Value]) -> Outcome {
        let root = self.info.schema.root();
        let mut wanted = json!({});
        for layer in layers {
            place::merge_by_name(root, &mut wanted, spelled(&self.object, layer));
        }
        self.drop_repeated_items(&mut wanted);
        self.inherit_from_gone_modules(&wanted);

        let mut original = self.undo().without(&self.record.fields, |_| true);
        for layer in kept {
            place::merge_by_name(root, &mut original, spelled(&self.object, layer));
        }
        let refused_keys = self.spare_secret_values(&original, &mut wanted);

        let mut paths = place::paths(root, &wanted);
        let is_unwanted = |field: &Field| !paths.contains_key(&field.path);
        let mut new = self.undo().without(&self.record.fields, is_unwanted);
        for layer in kept {
            place::merge_by_name(root, &mut new, spelled(&self.object, layer));
        }
        let shared_lists = self.leave_shared_lists(&mut wanted);
        place::merge(root, &mut new, wanted);
        let conflicts = self.yield_to_living_modules(&mut new, &mut paths);
        if !paths.is_empty() {
            drop_unused(&original, &mut new);
        }

        let mut fields = self.changed_fields(paths, original, &new);
        for field in &mut fields {
            if let Some(known) = shared_lists.iter().find(|own| own.path == field.path) {
                field.clone_from(known);
            }
        }
        let taken = self.hand_back(&fields, &new);
        self.record.replace(&self.object, fields, taken);
        Outcome {
            patch: self.patch_to(new),
            refused_keys,
            conflicts,
        }
    }

    /// Leaves the order of each list that someone else has added to, if it has the `wanted` items. Gives their entries.
    ///
    /// Two modules that each append an item would otherwise swap them without end.
    fn leave_shared_lists(&self, wanted: &mut Value) -> Vec<Field> {
        let root = self.info.schema.root();
        let mut entries = Vec::new();
        for field in self
            .record
            .fields
            .iter()
            .filter(|own| !own.items.is_empty())
        {
            let current = place::get(root, &self.object, &field.path);
            let asked = place::get(root, wanted, &field.path);
            if !field.was_set_to(&self.object, current)
                && let (Some(Value::Array(items)), Some(Value::Array(asked))) = (current, asked)
                && list::has_same_items(items, asked)
                && self.undo().without_own_items(field).is_some()
            {
                place::set(root, wanted, &field.path, current.cloned());
                entries.push(field.clone());
            }
        }
        entries
    }

    /// Takes out of `wanted` each key of a Secret that has another value, since that would have to be recorded.
    fn spare_secret_values(&self, original: &Value, wanted: &mut Value) -> Vec<String> {
        let mut refused = Vec::new();
        if record::is_secret(&self.object)
            && let Some(Value::Object(data)) = wanted.get_mut("data")
        {
            data.retain(|key, value| {
                let overrides = original["data"].get(key).is_some_and(|old| old != value);
                if overrides {
                    refused.push(key.clone());
                }
                !overrides
            });
        }
        refused
    }

    /// The entries for those of `paths` at which `new` differs from `original`, and for what the server changes with them.
    fn changed_fields(
        &self,
        mut paths: BTreeMap<FieldPath, place::Part>,
        original: Value,
        new: &Value,
    ) -> Vec<Field> {
        let root = self.info.schema.root();
        let original = normalized(self.info, original);
        let new = normalized(self.info, new.clone());

        if !paths.is_empty() {
            place::add_side_effects(root, &original, &new, &mut paths);
        }

        let undo = self.undo();
        let mut fields = Vec::new();
        for (path, part) in &paths {
            let was = place::get(root, &original, path);
            let value = place::get(root, &new, path);
            let mut field = match part {
                place::Part::Holder if was.is_none() && value.is_some() => Field::holder(path),
                place::Part::Leaf if was != value => {
                    let was = self.before_neighbours(path, was);
                    Field::leaf(&self.object, path, was, value)
                }
                place::Part::Holder | place::Part::Leaf => continue,
            };
            if let Some(known) = self.record.field(path) {
                field.by_value = known.by_value && known.set == field.set;
            }
            field.by_value |= self.is_at_admission && value != undo.value(path);
            field.despite = undo.declaration(path, value);
            fields.push(field);
        }
        fields
    }

    /// Gives up the fields that are no longer mutated, and says which are still to be handed back.
    fn hand_back(&mut self, fields: &[Field], new: &Value) -> Vec<Taken> {
        let root = self.info.schema.root();
        let owned_as = |field: &Field| place::owned_part(root, &self.object, &field.path);
        let held: BTreeSet<FieldPath> = fields.iter().map(owned_as).collect();

        let mut paths: BTreeSet<FieldPath> = self.record.fields.iter().map(owned_as).collect();
        paths.extend(self.record.taken.iter().map(|own| own.path.clone()));
        paths.extend(held.iter().cloned());

        let mut remaining = Vec::new();
        for path in paths {
            let value = place::get(root, new, &path);
            let changes_now = value != place::get(root, &self.object, &path);
            let mut from = self.owners.users_of(&path);
            if from.is_empty() {
                from = self.record.earlier_managers(&path);
            }

            if held.contains(&path) {
                if !from.is_empty() {
                    remaining.push(Taken { path, from });
                }
            } else if value.is_some() && changes_now {
                remaining.push(Taken { path, from });
            } else if value.is_some() {
                let api_version = &self.object["apiVersion"];
                self.has_new_owners |= self.owners.give(self.manager, &path, &from, api_version);
            }
        }
        remaining
    }

    /// The patch that leads to `new`, with the records and the owners as they are now.
    fn patch_to(mut self, mut new: Value) -> Option<Value> {
        self.record.write(&mut new, self.annotation);
        for (annotation, other) in &self.others {
            if other.is_gone {
                other.record.write(&mut new, annotation);
            }
        }
        // The record may have been the first annotation, and its writer then owns the map.
        let had_record = self.object["metadata"]["annotations"][self.annotation].is_string();
        if had_record && self.record.is_empty() {
            let map = field_path(&["metadata", "annotations"]);
            self.has_new_owners |= self.owners.give(self.manager, &map, &[], &Value::Null);
            // It also owns what the server defaulted in its patches, as `externalTrafficPolicy` for `externalIPs`.
            self.has_new_owners |= self.owners.give_up_content(self.manager);
        }

        // The server respells some values, such as quantities.
        let mut patch = merge_patch(&self.object, &new);
        patch.take_if(|_| normalized(self.info, new) == normalized(self.info, self.object));
        if self.has_new_owners {
            let patch = patch.get_or_insert_with(|| json!({}));
            patch["metadata"]["managedFields"] = self.owners.into_patch();
        }
        patch
    }
}

/// Takes out of `new` what the server would drop in a change from `old`.
fn drop_unused(old: &Value, new: &mut Value) {
    if group_and_kind(new) == ("", "Service") {
        service::drop_unused(old, new);
    }
}

/// `layer` with its fields where `object` has them.
fn spelled(object: &Value, layer: &Value) -> Value {
    let mut layer = layer.clone();
    if record::is_secret(object) {
        encode_string_data(&mut layer);
    }
    layer
}
