//! Who owns which fields of an object.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use trimtab_conventions::writers::MODULE_MANAGER_PREFIX;

use super::fields::{self, Comparison, FieldPath, FieldSet};
use super::merge;
use super::normalize::not_restored;
use crate::schema::KindInfo;
use crate::{Refusal, RefusalKind, Request, Verb};

/// The server's name for whoever wrote an object before it had managedFields.
const UNKNOWN_MANAGER: &str = "before-first-apply";

/// The server keeps ten managers that update an object, and merges the oldest under this name.
const MERGED_MANAGERS: &str = "ancient-changes";

/// A manager's name, and its way of writing: `Apply` or `Update`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Manager {
    pub manager: String,
    pub operation: String,
}

/// An object's managedFields.
#[derive(Clone, Debug, Default)]
pub struct Owners {
    entries: Vec<Entry>,
    /// Whether they go back to the object's creation. Those of an object from a file do not.
    is_complete: bool,
}

#[derive(Clone, Debug)]
struct Entry {
    /// The entry without its `fieldsV1`.
    header: Value,
    fields: FieldSet,
}

impl Entry {
    fn decode(entry: &Value) -> Option<Self> {
        let header = entry.as_object()?.iter();
        let header = header.filter(|(name, _)| *name != "fieldsV1");
        Some(Self {
            header: header
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
            fields: FieldSet::decode(&entry["fieldsV1"]),
        })
    }

    fn manager(&self) -> &str {
        self.header["manager"].as_str().unwrap_or_default()
    }

    /// Whether it is for the object itself, and was written in this way.
    fn is(&self, manager: &str, operation: &str) -> bool {
        self.manager() == manager
            && self.header["operation"] == operation
            && self.header["subresource"].is_null()
    }

    /// A manager has one entry for each subresource and way of writing.
    fn is_for(&self, request: &Request) -> bool {
        self.manager() == &*request.manager
            && self.header["operation"] == operation(request)
            && (self.header["subresource"] == "status") == request.status
    }
}

fn operation(request: &Request) -> &'static str {
    if matches!(request.verb, Verb::Apply { .. }) {
        "Apply"
    } else {
        "Update"
    }
}

impl Owners {
    /// Reads them from a whole object. In one that has none, nobody owns anything.
    pub fn of(object: &Value) -> Self {
        Self::of_list(&object["metadata"]["managedFields"])
    }

    /// Reads the value of `metadata.managedFields`.
    pub fn of_list(managed_fields: &Value) -> Self {
        let entries = managed_fields.as_array().into_iter().flatten();
        let entries = Vec::from_iter(entries.filter_map(Entry::decode));
        // Only a real server gives them times.
        let is_complete = entries.iter().any(|entry| entry.header["time"].is_string());
        Self {
            entries,
            is_complete,
        }
    }

    /// Says that they go back to the object's creation, so that no field without an owner is a file's.
    pub fn set_complete(&mut self) {
        self.is_complete = true;
    }

    /// The managers that own `field`, or something inside it. One may come twice.
    pub fn managers_of(&self, field: &FieldPath) -> impl Iterator<Item = &str> {
        let entries = self
            .entries
            .iter()
            .filter(|entry| entry.fields.reaches(field));
        entries.map(Entry::manager)
    }

    /// Whether `manager` owns `field`, or something inside it.
    pub fn owns(&self, manager: &str, field: &FieldPath) -> bool {
        self.managers_of(field).any(|owner| owner == manager)
    }

    pub(super) fn owns_alone(&self, manager: &str, field: &FieldPath) -> bool {
        self.owns(manager, field) && self.managers_of(field).all(|owner| owner == manager)
    }

    /// Whether a manager that is not known to be a module owns `field`.
    pub fn is_users(&self, field: &FieldPath) -> bool {
        !self.users_of(field).is_empty() || self.owns(MERGED_MANAGERS, field)
    }

    pub(super) fn is_owned(&self, field: &FieldPath) -> bool {
        self.managers_of(field).next().is_some()
    }

    pub(super) fn is_owned_by_other(&self, request: &Request, field: &FieldPath) -> bool {
        self.managers_of(field)
            .any(|owner| owner != &*request.manager)
    }

    /// What the manager of `request` owns through earlier requests like it.
    pub(super) fn applied_by(&self, request: &Request) -> Option<&FieldSet> {
        let entry = self.entries.iter().find(|entry| entry.is_for(request))?;
        Some(&entry.fields)
    }

    /// What the manager applied before, and does not want now.
    pub(super) fn released(&self, request: &Request, wanted: &FieldSet) -> Vec<FieldPath> {
        match self.applied_by(request) {
            Some(own) => (own - wanted).paths(),
            None => Vec::new(),
        }
    }

    /// Makes the manager of `request` an owner of `fields`, and says whether there were any.
    pub(super) fn claim(&mut self, request: &Request, fields: FieldSet) -> bool {
        if fields.is_empty() {
            return false;
        }
        self.entry_for(request).fields |= &fields;
        true
    }

    /// The managedFields in which the manager of `request` owns `field` too.
    pub fn shared_with(mut self, request: &Request, field: FieldPath) -> Value {
        self.claim(request, FieldSet::from_iter([field]));
        self.into_patch()
    }

    /// The value that sets these managedFields in a patch. An empty list would leave the old ones.
    pub(super) fn into_patch(self) -> Value {
        let mut holder = json!({"metadata": {"managedFields": [{}]}});
        self.store(&mut holder);
        holder["metadata"]["managedFields"].take()
    }

    /// Takes the fields that `is_taken` picks, by their manager and path, from all but the manager of `request`.
    pub(super) fn take(
        &mut self,
        request: &Request,
        is_taken: impl Fn(&str, &FieldPath) -> bool,
    ) -> FieldSet {
        let mut taken = FieldSet::default();
        for entry in &mut self.entries {
            if !entry.is_for(request) && entry.header["subresource"] != "status" {
                let picked = entry.fields.filter(|path| is_taken(entry.manager(), path));
                entry.fields.remove_all(&picked);
                taken |= &picked;
            }
        }
        taken
    }

    /// The managers that are known to be no modules, and own `field` itself.
    pub(super) fn users_of(&self, field: &FieldPath) -> Vec<Manager> {
        let mut users = Vec::new();
        for entry in &self.entries {
            let manager = entry.manager();
            let is_unknown = manager == UNKNOWN_MANAGER || manager == MERGED_MANAGERS;
            let is_user = !manager.starts_with(MODULE_MANAGER_PREFIX) && !is_unknown;
            if is_user && entry.fields.contains(field) {
                users.push(Manager {
                    manager: manager.into(),
                    operation: entry.header["operation"]
                        .as_str()
                        .unwrap_or("Update")
                        .into(),
                });
            }
        }
        users
    }

    /// Passes `field` from the patches of `manager` to `heirs`, and says whether `manager` had it.
    pub(super) fn give(
        &mut self,
        manager: &str,
        field: &FieldPath,
        heirs: &[Manager],
        api_version: &Value,
    ) -> bool {
        let own = self
            .entries
            .iter_mut()
            .find(|own| own.is(manager, "Update"));
        if !own.is_some_and(|own| own.fields.remove(field)) {
            return false;
        }
        for heir in heirs {
            let entry = self.entry(&heir.manager, &heir.operation, api_version);
            entry.fields.insert(field.clone());
        }
        true
    }

    /// Takes all but metadata from the patches of `manager`, and says whether it had any.
    pub(super) fn give_up_content(&mut self, manager: &str) -> bool {
        let Some(own) = self
            .entries
            .iter_mut()
            .find(|own| own.is(manager, "Update"))
        else {
            return false;
        };
        let content = own.fields.filter(|path| path[0] != "f:metadata");
        own.fields.remove_all(&content);
        !content.is_empty()
    }

    /// Makes it as if `manager` had patched what it has applied, and gives the fields that it then owns.
    ///
    /// A patch takes only what it changes, so those are the ones that no other manager shares.
    pub(super) fn turn_apply_into_update(&mut self, manager: &str) -> Option<FieldSet> {
        let index = self
            .entries
            .iter()
            .position(|own| own.is(manager, "Apply"))?;
        let Entry { header, mut fields } = self.entries.remove(index);
        for other in &self.entries {
            fields.remove_all(&other.fields);
        }
        let entry = self.entry(manager, "Update", &header["apiVersion"]);
        entry.fields |= &fields;
        Some(fields)
    }

    fn entry(&mut self, manager: &str, operation: &str, api_version: &Value) -> &mut Entry {
        match self
            .entries
            .iter()
            .position(|own| own.is(manager, operation))
        {
            Some(index) => &mut self.entries[index],
            None => self.add_entry(manager, operation, api_version),
        }
    }

    fn add_entry(&mut self, manager: &str, operation: &str, api_version: &Value) -> &mut Entry {
        let header = json!({
            "manager": manager,
            "operation": operation,
            "apiVersion": api_version,
            "fieldsType": "FieldsV1",
        });
        let fields = FieldSet::default();
        self.entries.push_mut(Entry { header, fields })
    }

    fn entry_for(&mut self, request: &Request) -> &mut Entry {
        if let Some(index) = self.entries.iter().position(|entry| entry.is_for(request)) {
            return &mut self.entries[index];
        }
        let api_version = json!(request.target.kind.api_version);
        let entry = self.add_entry(&request.manager, operation(request), &api_version);
        if request.status {
            entry.header["subresource"] = "status".into();
        }
        entry
    }

    /// Removes from `merged` what the manager applied before and nobody wants now.
    pub(super) fn prune(
        &self,
        info: &KindInfo,
        request: &Request,
        wanted: &FieldSet,
        merged: &mut Value,
    ) {
        let previous = self.entries.iter().find(|entry| entry.is_for(request));
        let Some(previous) = previous.filter(|entry| !entry.fields.is_subset(wanted)) else {
            return;
        };
        let closed = |set: &FieldSet| fields::with_parents(info, set);
        let candidates = &closed(&previous.fields) & &closed(&fields::named(info, merged));
        let candidates = candidates.filter(|path| fields::is_ownable(path));
        let mut unwanted = &candidates - &closed(wanted);
        for other in self.entries.iter().filter(|entry| !entry.is_for(request)) {
            unwanted.remove_all(&closed(&other.fields));
        }
        if !unwanted.is_subset(&previous.fields) {
            let authored = self.written_in_a_file(info, merged);
            let parents = &unwanted - &previous.fields;
            unwanted.remove_all(&parents.filter(|path| authored.reaches(path)));
        }
        merge::prune(info.schema.root(), merged, &unwanted);
        // A struct that is left with nothing but empty lists goes too, whoever owns it.
        let hollow = &candidates - &closed(&fields::named(info, merged));
        merge::prune(info.schema.root(), merged, &hollow);
    }

    /// The fields of an object from a file that have no owner and are no defaults. On a server, whoever
    /// created the object would own them.
    fn written_in_a_file(&self, info: &KindInfo, object: &Value) -> FieldSet {
        if self.is_complete {
            return FieldSet::default();
        }
        let unowned = fields::named(info, object).filter(|path| !self.is_owned(path));
        &unowned & &not_restored(info, object, &unowned)
    }

    /// Moves ownership for a write, and gives the fields that other managers lose.
    pub(super) fn record(
        &mut self,
        request: &Request,
        applied: Option<FieldSet>,
        Comparison { changed, removed }: &Comparison,
    ) -> Result<Vec<(FieldPath, String)>, Refusal> {
        let mut taken = Vec::new();
        for entry in &mut self.entries {
            if !entry.is_for(request) {
                for path in (changed & &entry.fields).paths() {
                    taken.push((path, entry.manager().to_owned()));
                }
            }
            entry.fields.remove_all(changed);
            entry.fields.remove_all(removed);
        }
        if matches!(request.verb, Verb::Apply { force: false, .. }) && !taken.is_empty() {
            let describe = |(path, manager): &(FieldPath, String)| {
                format!("conflict with \"{manager}\": {}", fields::spell(path))
            };
            let conflicts = taken.iter().map(describe).collect::<Vec<_>>().join("; ");
            return Err(RefusalKind::Ownership.because(format!("Apply failed: {conflicts}")));
        }
        let entry = self.entry_for(request);
        match applied {
            Some(wanted) => entry.fields = wanted,
            None => entry.fields |= changed,
        }
        taken.retain(|(_, manager)| *manager != *request.manager);
        Ok(taken)
    }

    pub(super) fn store(self, object: &mut Value) {
        let entries = self
            .entries
            .into_iter()
            .filter(|entry| !entry.fields.is_empty());
        let write = |Entry { mut header, fields }| {
            header["fieldsV1"] = fields.encode();
            header
        };
        let entries: Vec<_> = entries.map(write).collect();
        if !entries.is_empty() {
            object["metadata"]["managedFields"] = entries.into();
        }
    }
}
