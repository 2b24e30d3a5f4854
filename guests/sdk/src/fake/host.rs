//! What a [`Context`] reads from outside the sandbox: a snapshot of the fake cluster, behind the manifest.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jsonptr::Pointer;
use trimtab_conventions::selector::Selector;

use super::{Store, validate};
use crate::Operation;
use crate::export::wit::{Level, Verbs};
use crate::prelude::*;

/// The JSON pointer to the root.
const WHOLE_OBJECT: &str = "";

#[derive(Clone, Default)]
pub(crate) struct Host {
    pub(super) store: Rc<Store>,
    pub(super) manifest: Rc<Manifest>,
    /// The reconciled object.
    pub(super) owner: Option<Object>,
    pub(super) observations: BTreeMap<String, Observation>,
    pub(super) probed: RefCell<Vec<Probe>>,
}

fn covers(access: &Access, target: &Ref) -> bool {
    access.kind == target.kind
        && (access.names.is_empty() || access.names.contains(&target.name))
        && target.namespace.as_ref().is_none_or(|namespace| {
            access.namespaces.is_empty() || access.namespaces.contains(namespace)
        })
}

fn matches(selector: Option<&String>, object: &Object) -> bool {
    let Some(selector) = selector else {
        return true;
    };
    match selector.parse::<Selector>() {
        Ok(selector) => selector.matches(&**object),
        Err(error) => panic!("{error}"),
    }
}

/// Adds the pointer of each field that differs. Of a map that is new or gone, the host names each field.
fn add_changes(
    pointer: &Pointer,
    old: Option<&Value>,
    new: Option<&Value>,
    found: &mut Vec<String>,
) {
    if old == new {
        return;
    }
    let has_fields = |side: Option<&Value>| {
        side.is_none_or(|value| value.as_object().is_some_and(|map| !map.is_empty()))
    };
    match (old, new) {
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            for index in 0..old.len().max(new.len()) {
                let inner = pointer.with_trailing_token(index);
                match (old.get(index), new.get(index)) {
                    (Some(old), Some(new)) => add_changes(&inner, Some(old), Some(new), found),
                    _ => found.push(inner.to_string()),
                }
            }
        }
        (Some(Value::Object(_)), Some(Value::Object(_))) => {
            add_field_changes(pointer, old, new, found)
        }
        _ if has_fields(old) && has_fields(new) => add_field_changes(pointer, old, new, found),
        _ => found.push(pointer.to_string()),
    }
}

fn add_field_changes(
    pointer: &Pointer,
    old: Option<&Value>,
    new: Option<&Value>,
    found: &mut Vec<String>,
) {
    let maps = old.into_iter().chain(new).filter_map(Value::as_object);
    for name in BTreeSet::from_iter(maps.flat_map(|map| map.keys())) {
        let old = old.and_then(|map| map.get(name));
        let new = new.and_then(|map| map.get(name));
        add_changes(&pointer.with_trailing_token(name), old, new, found);
    }
}

impl Host {
    fn entries(&self) -> impl Iterator<Item = &Access> {
        self.manifest.reconciles.iter().chain(&self.manifest.access)
    }

    fn holds(&self, object: &Object) -> bool {
        object
            .finalizers()
            .any(|name| Some(name) == self.manifest.finalizer.as_deref())
    }

    pub(super) fn sees(&self, object: &Object) -> bool {
        self.entries().any(|access| {
            covers(access, &object.into())
                && (matches(access.selector.as_ref(), object)
                    || self.holds(object)
                    || self.prunes_for(object))
        })
    }

    /// Why the host would call the module for `object`, if it would.
    pub(super) fn standing(&self, object: &Object) -> Option<Standing> {
        let entries: Vec<_> = self
            .manifest
            .reconciles
            .iter()
            .filter(|access| covers(access, &object.into()))
            .collect();
        match (
            object.is_deleting(),
            entries
                .iter()
                .any(|access| matches(access.selector.as_ref(), object)),
        ) {
            (false, true) => Some(Standing::Active),
            (false, false) if !entries.is_empty() && self.prunes_for(object) => {
                Some(Standing::Unselected)
            }
            _ if entries.is_empty() || !self.holds(object) => None,
            (true, _) => Some(Standing::Deleting),
            (false, false) => Some(Standing::Unselected),
        }
    }

    pub(super) fn check(&self, action: &Action) {
        let verb = match action.operation {
            Operation::Event { .. } | Operation::Assert => Verbs::READ,
            _ if action.on_subresource() => Verbs::STATUS,
            Operation::Create(_) => Verbs::CREATE,
            Operation::Apply { .. } => Verbs::APPLY,
            Operation::Patch(_) | Operation::JsonPatch(_) => Verbs::PATCH,
            Operation::Delete(_) => Verbs::DELETE,
        };
        let is_reconciled = self
            .owner
            .as_ref()
            .is_some_and(|own| action.target == own.into());
        let mut enough = verb;
        if verb == Verbs::APPLY && is_reconciled && !action.precondition.absent {
            enough |= Verbs::PATCH;
        }
        let allowed = self
            .entries()
            .any(|access| covers(access, &action.target) && access.verbs.intersects(enough));
        assert!(
            allowed,
            "{verb:?} on {} is outside the module's manifest",
            action.target
        );
    }

    /// An object with only the fields that the manifest names for its kind.
    pub(super) fn show(&self, object: &Object) -> Object {
        let Some((kind, paths)) = self
            .manifest
            .fields
            .iter()
            .rfind(|(kind, _)| *kind == object.kind())
        else {
            return object.clone();
        };
        let mut shown = json!({});
        for path in ["apiVersion", "kind", "metadata"]
            .into_iter()
            .chain(paths.iter().map(String::as_str))
        {
            copy_path(object, &Vec::from_iter(path.split('.')), &mut shown);
        }
        Object::new(shown, kind.cluster.as_deref())
    }

    pub(super) fn whole(&self, target: &Ref) -> Option<&Object> {
        self.check(&Action::assert(target));
        self.store
            .objects
            .get(target)
            .filter(|object| self.sees(object))
    }

    pub fn get(&self, target: &Ref) -> Option<Object> {
        self.whole(target).map(|object| self.show(object))
    }

    pub fn list(&self, query: &Query) -> Vec<Object> {
        assert!(
            self.entries().any(|access| access.kind == query.kind),
            "{} is outside the module's manifest",
            query.kind.kind
        );
        let wanted = |object: &&Object| {
            object.kind() == query.kind
                && query
                    .namespace
                    .as_deref()
                    .zip(object.namespace())
                    .is_none_or(|(wanted, actual)| wanted == actual)
                && query
                    .owner_uid
                    .as_deref()
                    .is_none_or(|uid| object.owners().any(|owner| owner["uid"] == uid))
                && matches(query.selector.as_ref(), object)
                && self.sees(object)
        };
        self.store
            .objects
            .values()
            .filter(wanted)
            .map(|object| self.show(object))
            .collect()
    }

    pub fn changes(&self, action: &Action) -> Vec<String> {
        validate::action(action, self);
        match self.marked(action) {
            Ok(marked) => self.changes_of_marked(&marked),
            Err(_) => vec![WHOLE_OBJECT.into()],
        }
    }

    /// The fake keeps no managedFields.
    pub fn writers(&self, _: &Object, _: &[String]) -> Vec<String> {
        Vec::new()
    }

    pub(super) fn changes_of_marked(&self, action: &Action) -> Vec<String> {
        let old = self.whole(&action.target);
        if action.body().is_none() {
            let is_delete = matches!(action.operation, Operation::Delete(_));
            let deletes = is_delete && old.is_some_and(|old| !old.is_deleting());
            return Vec::from_iter(deletes.then(|| WHOLE_OBJECT.into()));
        }

        let (Some(old), Ok(new)) = (old, self.store.result(action)) else {
            return vec![WHOLE_OBJECT.into()];
        };
        let mut pointers = Vec::new();
        add_changes(Pointer::root(), Some(old), Some(&new), &mut pointers);
        pointers.sort();
        pointers
    }

    pub fn probe(&self, probe: &Probe) -> Observation {
        self.probed.borrow_mut().push(probe.clone());
        self.observations
            .get(&probe.target)
            .cloned()
            .unwrap_or(Observation::Pending)
    }

    pub fn log(&self, level: Level, message: &str) {
        // Only a test has a manifest. A benchmark has none, and should not measure printing.
        if !self.manifest.reconciles.is_empty() {
            println!("{level:?}: {message}");
        }
    }
}

/// Copies the field at `path`, or the maps on the way to it as far as they go.
fn copy_path(from: &Value, path: &[&str], to: &mut Value) {
    match (path, from) {
        ([name, below @ ..], Value::Object(map)) => {
            if to.is_null() {
                *to = json!({});
            }
            if let Some(inner) = map.get(*name) {
                copy_path(inner, below, &mut to[*name]);
            }
        }
        _ => *to = from.clone(),
    }
}
