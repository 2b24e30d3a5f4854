//! Makes an apply leave what it would leave on a new object.
//!
//! An apply removes only the fields that its manager owns alone. So an edit can leave behind a default that
//! no longer fits, a key that came through `stringData`, or a field that an earlier manager shares. The cure is
//! the one that `kubectl apply --server-side` uses: first patch managedFields, so that the manager owns
//! those fields. The apply then removes them along with its own changes, in one step and one rollout.
//!
//! No value that a user wrote is taken, unless the apply names it.

use serde_json::Value;

use super::fields::{self, FieldPath, FieldSet, field_path};
use super::normalize::not_restored;
use super::owners::Owners;
use super::{Stored, confine, defaults, identity, merge};
use crate::schema::{KindInfo, Origin};
use crate::{Request, Verb};

/// What a module gets from the earlier managers of an object that becomes its child.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Inheritance {
    /// Whether it becomes the only owner of the fields that its apply names.
    pub named: bool,
    /// The manager of the module that had the child before. All its fields pass on.
    pub predecessor: Option<String>,
    /// The marks that no longer hold, for the apply to remove.
    pub marks: Vec<FieldPath>,
}

/// The managedFields that `stored` needs before `request`, if it is an apply and needs others.
pub fn takeover(
    info: &KindInfo,
    stored: &Stored,
    request: &Request,
    inheritance: Option<&Inheritance>,
) -> Option<Value> {
    let current = &stored.value;
    let Verb::Apply { body, .. } = &request.verb else {
        return None;
    };
    let has_defaults = info.origin == Origin::Builtin && defaults::exist_for(current);
    if request.status || !(inheritance.is_some() || has_defaults) {
        return None;
    }

    let mut owners = stored.owners.clone();
    let body = confine(info, request, &identity(&request.target), body.clone());
    let wanted = fields::named(info, &body);

    let mut has_changed = false;
    if let Some(inheritance) = inheritance {
        has_changed |= inherit(info, current, request, &wanted, inheritance, &mut owners);
    }

    // Without an entry of its own, as in a file, there is no telling a default from someone's choice.
    if has_defaults && let Some(own) = owners.applied_by(request) {
        let dropped = dropped_string_data(own, &wanted, current);
        let mut leftovers = dropped.filter(|path| !owners.is_owned_by_other(request, path));
        leftovers |= &stale_defaults(info, current, request, &owners, &body, &wanted);
        has_changed |= owners.claim(request, leftovers);
    }
    has_changed.then(|| owners.into_patch())
}

/// The managedFields of a child that is taken over without the apply `request`, so that a later one can drop a field.
pub fn inherited(
    info: &KindInfo,
    current: &Value,
    request: &Request,
    inheritance: &Inheritance,
) -> Option<Value> {
    let wanted = fields::named(info, request.verb.body()?);
    let mut owners = Owners::of(current);
    inherit(info, current, request, &wanted, inheritance, &mut owners).then(|| owners.into_patch())
}

/// Passes the fields of `inheritance` to the manager of `request`, and says whether there were any.
fn inherit(
    info: &KindInfo,
    current: &Value,
    request: &Request,
    wanted: &FieldSet,
    inheritance: &Inheritance,
    owners: &mut Owners,
) -> bool {
    let mut taken = owners.take(request, |manager, path| {
        let is_mark = inheritance.marks.iter().any(|mark| path.starts_with(mark));
        is_mark || inheritance.predecessor.as_deref() == Some(manager)
    });
    taken |= &inheritance.marks.iter().cloned().collect();

    if inheritance.named {
        // An item goes whole once its last owner drops it, so one that holds another's value stays shared.
        let unnamed = &fields::named(info, current) - wanted;
        let unnamed = unnamed.filter(|path| owners.is_owned_by_other(request, path));
        let chosen = &unnamed & &not_restored(info, current, &unnamed);
        taken |= &owners.take(request, |_, path| {
            wanted.contains(path) && !chosen.reaches(path)
        });
    }
    owners.claim(request, taken)
}

/// A manager that applied `stringData` owns those keys there, and nobody owns them in `data`.
fn dropped_string_data(own: &FieldSet, wanted: &FieldSet, secret: &Value) -> FieldSet {
    let mut dropped = FieldSet::default();
    for path in (own - wanted).paths() {
        if let [top, key] = &path[..]
            && top == "f:stringData"
            && let Some(name) = key.strip_prefix("f:")
            && secret["data"].get(name).is_some()
        {
            dropped.insert(field_path(&["data", name]));
        }
    }
    &dropped - wanted
}

/// The fields that the server once derived from others, and would now derive differently or not at all.
fn stale_defaults(
    info: &KindInfo,
    old: &Value,
    request: &Request,
    owners: &Owners,
    body: &Value,
    wanted: &FieldSet,
) -> FieldSet {
    let root = info.schema.root();
    let mut merged = merge::merge(root, old.clone(), body);
    owners.prune(info, request, wanted, &mut merged);
    // To name a field that was a default can change other defaults, although its value stays.
    let names_nothing_new = wanted.filter(|path| !owners.is_owned(path)).is_empty();
    if merged == *old && names_nothing_new {
        return FieldSet::default();
    }

    // An allocated value or a webhook's choice has no owner either, but defaulting does not restore it.
    let unowned = fields::named(info, old).filter(|path| {
        let is_field = path.last().is_some_and(|last| last.starts_with("f:"));
        is_field && path[0] != "f:status" && !owners.is_owned(path)
    });
    let defaults = &(&unowned - &not_restored(info, old, &unowned)) - wanted;
    &defaults & &not_restored(info, &merged, &defaults)
}
