//! The oracle `noHarm`: what modules leave of the objects that users made.
//!
//! A plain patch or delete is taken for the module's job, since it is meant to last. Two other writes are not:
//! one that makes a user's object a child, and one that is to be undone when its policy stops holding.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde_json::Value;
use trimtab_conventions::marks::{CHILD_LABEL, MUTATIONS};
use trimtab_engine::{Action, Decision, Operation};
use trimtab_memory::Change;
use trimtab_model::schema::Catalog;
use trimtab_model::{Key, Object, Request, Verb, write};

use crate::format::Oracle;
use crate::leaves::{self, Leaves};
use crate::violation::Violation;

/// What modules have done to users' objects.
#[derive(Clone, Default, Hash)]
pub(crate) struct Harm {
    /// Those that a module has written as its child.
    taken: OrdMap<Key, Takeover>,
    /// Until a module first writes to an object, that is its own twin, and is not here.
    pub(super) twins: OrdMap<Key, Twin>,
}

#[derive(Clone, Hash)]
struct Takeover {
    module: Arc<str>,
    owner: Key,
    /// An adopted object may be written, and still not deleted.
    is_adoption: bool,
    is_deleted_by_user: bool,
}

/// A user's object as it would be if it had met only the users' edits.
#[derive(Clone)]
pub(super) struct Twin {
    pub object: Object,
    /// The [`field`]s that must go back to the twin's values, each with the module that has changed it.
    pub borrowed: OrdMap<String, Arc<str>>,
    /// Those that need not, since a module has patched them for good, or a user's edit left no sign.
    exempt: OrdSet<String>,
}

/// The object follows from the steps, which a run's hash covers.
impl Hash for Twin {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.borrowed, &self.exempt).hash(hasher);
    }
}

impl Harm {
    /// Judges and notes `change`, which is to an object that no module of this run has made.
    pub fn record(&mut self, change: &Change) -> Result<(), Violation> {
        match (&change.before, &change.after, &change.by) {
            (_, None, _) => self.record_deletion(change),
            (Some(before), Some(after), Some(decision)) => {
                self.record_write(before, after, decision);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Has the twin meet a user's request, which took the object itself from `before` to `after`.
    pub fn follow(
        &mut self,
        catalog: &Catalog,
        request: &Request,
        before: Option<&Object>,
        after: Option<&Object>,
    ) {
        let key = &request.target;
        if matches!(request.verb, Verb::Delete(_)) {
            self.twins.remove(key);
            if let Some(takeover) = self.taken.get_mut(key) {
                takeover.is_deleted_by_user = true;
            }
            return;
        }
        let (Some(twin), Some(before), Some(after)) = (self.twins.get_mut(key), before, after)
        else {
            return;
        };

        let written = write::perform(&catalog.get(&key.kind), Some(&twin.object.whole()), request);
        let edited = written.map(|written| Object::new(&key.kind.cluster, written.object));
        match edited {
            Ok(Ok(edited)) => twin.edit(edited, &before.value(), &after.value()),
            // The edit makes sense only with what a module has added.
            _ => drop(self.twins.remove(key)),
        }
    }

    /// An overwrite waits for the end of a run, so that a story tells of the deletion if one follows.
    pub fn check_takeovers(&self) -> Result<(), Violation> {
        match self.taken.iter().find(|(_, own)| !own.is_adoption) {
            Some((key, takeover)) => Err(takeover.violation(key, "a user's object is overwritten")),
            None => Ok(()),
        }
    }

    fn record_deletion(&mut self, change: &Change) -> Result<(), Violation> {
        let key = &change.key;
        self.twins.remove(key);
        let Some(takeover) = self.taken.get(key).filter(|own| !own.is_deleted_by_user) else {
            return Ok(());
        };
        let goes_as_child = match &change.by {
            Some(decision) => *decision.input.object.key() == takeover.owner,
            // Only the deletion of its namespace reaches one that has no owner reference.
            None => change
                .before
                .iter()
                .any(|own| own.owners().next().is_some()),
        };
        if goes_as_child {
            return Err(takeover.violation(key, "a user's object is deleted"));
        }
        Ok(())
    }

    fn record_write(&mut self, before: &Object, after: &Object, decision: &Decision) {
        let key = after.key();
        let writes = writes_to(key, decision);
        if writes.is_empty() || before.label(CHILD_LABEL).is_some() {
            return;
        }

        let (module, owner) = (decision.input.module.writes_as(), &decision.input.object);
        let is_owned = |object: &Object| object.owners().any(|uid| uid == owner.uid());
        let (old, new) = (before.value(), after.value());
        if !is_owned(before) && (is_owned(after) || after.label(CHILD_LABEL).is_some()) {
            let children = decision.input.module.manifest.children.as_ref();
            let takeover = Takeover {
                module: module.clone(),
                owner: owner.key().clone(),
                is_adoption: children.is_some_and(|own| own.adopts) && !is_owned(after),
                is_deleted_by_user: false,
            };
            self.taken.insert(key.clone(), takeover);
            self.twins.remove(key);
            return;
        }

        // The starting state may have a mutation in it, and then does not show what its user wrote.
        if !self.twins.contains_key(key) && !records(&old).is_empty() {
            return;
        }
        let twin = self.twins.entry(key.clone()).or_insert_with(|| Twin {
            object: before.clone(),
            borrowed: OrdMap::new(),
            exempt: OrdSet::new(),
        });
        match Intent::of(&writes, &old, &new, key == owner.key()) {
            Intent::Lasting => twin.exempt(changed_fields(&old, &new)),
            Intent::Mutation => twin.borrow(changed_fields(&old, &new), module),
            Intent::Apply(body) => {
                let (named, had) = (leaves::of(body), leaves::of(&old));
                let mut released = changed_paths(&old, &new);
                released.retain(|path| had.contains_key(path) && !named.contains_key(path));
                twin.borrow(released.iter().map(|path| field(path).into()), module);
            }
        }
    }
}

impl Takeover {
    fn violation(&self, key: &Key, title: &str) -> Violation {
        let Self { module, owner, .. } = self;
        let detail = format!("a user made {key}, and {module} took it for a child of {owner}");
        Violation::of(Oracle::NoHarm, title, [detail])
    }
}

impl Twin {
    fn borrow(&mut self, fields: impl IntoIterator<Item = String>, module: &Arc<str>) {
        for field in fields {
            if !self.exempt.contains(&field) {
                self.borrowed.insert(field, module.clone());
            }
        }
    }

    fn exempt(&mut self, fields: impl IntoIterator<Item = String>) {
        for field in fields {
            self.borrowed.remove(&field);
            self.exempt.insert(field);
        }
    }

    /// A user's edit makes the twin `edited`, and took the object itself from `before` to `after`.
    fn edit(&mut self, edited: Object, before: &Value, after: &Value) {
        // No host can tell that a user has asked for the very value that a policy had set.
        let meant = changed_paths(&self.object.value(), &edited.value());
        let seen = changed_paths(before, after);
        self.exempt(meant.difference(&seen).map(|path| field(path).into()));
        // Nor can it undo a mutation whose record the user has removed.
        if records(before) != records(after) {
            self.exempt(Vec::from_iter(self.borrowed.keys().cloned()));
        }
        self.object = edited;
    }
}

/// What a module means by a change.
enum Intent<'a> {
    /// It is to stay.
    Lasting,
    /// The host is to undo it, or is undoing it.
    Mutation,
    /// What this body names is to stay. What an earlier one named is given up.
    Apply(&'a Value),
}

impl<'a> Intent<'a> {
    /// One of `writes` has turned `old` into `new`.
    fn of(writes: &[(&Action, &'a Verb)], old: &Value, new: &Value, is_reconciled: bool) -> Self {
        if !is_reconciled {
            return Self::Lasting;
        }
        if let Some((action, _)) = writes.iter().find(|(_, verb)| explains(verb, old, new)) {
            return if action.is_temporary {
                Self::Mutation
            } else {
                Self::Lasting
            };
        }
        let intent = writes.iter().find_map(|(_, verb)| match *verb {
            Verb::Apply { body, .. } => Some(Self::Apply(body)),
            _ => None,
        });
        intent.unwrap_or(Self::Lasting)
    }
}

/// The writes of a plan to the object at `key`, apart from its status.
fn writes_to<'a>(key: &Key, decision: &'a Decision) -> Vec<(&'a Action, &'a Verb)> {
    let mut writes = Vec::new();
    for action in decision.steps().iter().map(|step| &step.action) {
        if let Operation::Write { verb, status } = &action.operation
            && !status
            && action.target == *key
        {
            writes.push((action, verb));
        }
    }
    writes
}

/// Whether `verb` is a patch that makes one of the changes from `old` to `new`.
fn explains(verb: &Verb, old: &Value, new: &Value) -> bool {
    let mut patched = old.clone();
    match verb {
        Verb::MergePatch(patch) => json_patch::merge(&mut patched, patch),
        Verb::JsonPatch(patch) => {
            let patch: json_patch::Patch =
                serde_json::from_value(patch.clone()).unwrap_or_default();
            // One that fails leaves the object as it was.
            let _ = json_patch::patch(&mut patched, &patch);
        }
        _ => return false,
    }
    !changed_paths(old, &patched).is_disjoint(&changed_paths(old, new))
}

fn records(object: &Value) -> Vec<(&String, &Value)> {
    let annotations = object["metadata"]["annotations"].as_object();
    let all = annotations.into_iter().flatten();
    all.filter(|(name, _)| MUTATIONS.module_in(name).is_some())
        .collect()
}

/// The paths of the leaves that differ, apart from the status and the host's marks.
fn changed_paths(old: &Value, new: &Value) -> BTreeSet<String> {
    let (old, new) = (leaves::of(old), leaves::of(new));
    let paths = leaves::differences(&old, &new).map(|(path, ..)| path.clone());
    paths
        .filter(|path| !path.starts_with("status.") && !leaves::is_routine(path))
        .collect()
}

fn changed_fields(old: &Value, new: &Value) -> BTreeSet<String> {
    let paths = changed_paths(old, new);
    paths.iter().map(|path| field(path).into()).collect()
}

/// What the leaf at `path` is judged with: itself, or the whole list if its item is known only by an index.
fn field(path: &str) -> &str {
    let is_index = |start: &usize| {
        let item = path[start + 1..].split(']').next().unwrap_or_default();
        item.parse::<usize>().is_ok()
    };
    let mut items = path.match_indices('[').map(|(start, _)| start);
    &path[..items.find(is_index).unwrap_or(path.len())]
}

/// Those of `leaves` that belong to one [`field`].
pub(super) fn leaves_of_field(leaves: &Leaves, name: &str) -> Leaves {
    let mut own = leaves.clone();
    own.retain(|path, _| field(path) == name);
    own
}
