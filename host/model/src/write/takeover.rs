//! Makes an apply leave what it would leave on a new object.
//!
//! An apply removes only the fields that its manager owns alone. So an edit can leave behind a default that
//! no longer fits, a key that came through `stringData`, or whatever `kubectl apply` once set. The cure is
//! the one that `kubectl apply --server-side` uses: first patch managedFields, so that the manager owns
//! those fields. The apply then removes them along with its own changes, in one step and one rollout.

use serde_json::{Value, json};

use super::fields::{self, FieldSet, field_path};
use super::normalize::not_restored;
use super::owners::Owners;
use super::{confine, defaults, identity, merge, remove};
use crate::schema::{KindInfo, Origin};
use crate::{Request, Verb};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The managedFields that `current` needs before `request`, if it is an apply and needs others.
///
/// With `adopts` the manager takes over all that a client-side `kubectl apply` owns.
pub fn takeover(
    info: &KindInfo,
    current: &Value,
    request: &Request,
    adopts: bool,
) -> Option<Value> {
    let Verb::Apply { body, .. } = &request.verb else {
        return None;
    };
    let has_client_side_manager = current["metadata"]["annotations"][LAST_APPLIED].is_string();
    let has_defaults = info.origin == Origin::Builtin && defaults::exist_for(current);
    if request.status || !(has_client_side_manager || has_defaults) {
        return None;
    }

    let mut owners = Owners::of(current);
    let body = confine(info, request, &identity(&request.target), body.clone());
    let wanted = fields::named(info, &body);

    let mut has_changed = false;
    if has_client_side_manager {
        let annotation = field_path(&["metadata", "annotations", LAST_APPLIED]);
        has_changed |= owners.take_from_client_side(request, &annotation, &wanted, adopts);
    }

    // Without an entry of its own, as in a file, there is no telling a default from someone's choice.
    if has_defaults && let Some(own) = owners.applied_by(request) {
        let mut leftovers = dropped_string_data(own, &wanted, current);
        leftovers.retain(|path| !owners.is_owned_by_other(request, path));
        leftovers.extend(stale_defaults(
            info, current, request, &owners, &body, &wanted,
        ));
        has_changed |= owners.claim(request, leftovers);
    }
    if !has_changed {
        return None;
    }

    let mut holder = json!({"metadata": {}});
    owners.store(&mut holder);
    Some(holder["metadata"]["managedFields"].take())
}

/// A manager that applied `stringData` owns those keys there, and nobody owns them in `data`.
fn dropped_string_data(own: &FieldSet, wanted: &FieldSet, secret: &Value) -> FieldSet {
    let mut dropped = FieldSet::new();
    for path in own {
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
    current: &Value,
    request: &Request,
    owners: &Owners,
    body: &Value,
    wanted: &FieldSet,
) -> FieldSet {
    let root = info.schema.root();
    let mut old = current.clone();
    remove(&mut old["metadata"], "managedFields");
    let mut merged = merge::merge(root, old.clone(), body);
    owners.prune(info, request, wanted, &mut merged);
    // To name a field that was a default can change other defaults, although its value stays.
    let names_nothing_new = wanted.iter().all(|path| owners.is_owned(path));
    if merged == old && names_nothing_new {
        return FieldSet::new();
    }

    // An allocated value or a webhook's choice has no owner either, but defaulting does not restore it.
    let mut unowned = fields::named(info, &old);
    unowned.retain(|path| {
        let is_field = path.last().is_some_and(|last| last.starts_with("f:"));
        is_field && path[0] != "f:status" && !owners.is_owned(path)
    });
    let defaults = &(&unowned - &not_restored(info, &old, &unowned)) - wanted;
    &defaults & &not_restored(info, &merged, &defaults)
}
