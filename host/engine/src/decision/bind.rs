//! Bindings: results of earlier actions, put into a later one's body.

use serde_json::Value;
use trimtab_model::Verb;
use trimtab_model::schema::Catalog;

use crate::plan::{Action, Binding, Operation, Source};

/// The places in a body that say which object is written, or that the host's guards use.
const IDENTITY: [&str; 7] = [
    "/apiVersion",
    "/kind",
    "/metadata",
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/uid",
    "/metadata/resourceVersion",
];

/// Checks the bindings of `action`, which follows `earlier` in its plan.
pub(super) fn check(action: &Action, earlier: &[Action], catalog: &Catalog) -> Result<(), String> {
    for binding in &action.bindings {
        let Some(source_action) = earlier.get(binding.action) else {
            return Err(format!(
                "it is bound to action {}, which is not an earlier action",
                binding.action
            ));
        };
        if source_action.body().is_none() || action.body().is_none() {
            return Err("a binding joins two actions that create, apply or patch".into());
        }

        let kind = &source_action.target.kind;
        if binding.source == Source::Generation && !catalog.get(kind).has_generation(kind) {
            return Err(format!(
                "it is bound to the generation of a {}, which has none",
                kind.name
            ));
        }
        if changes_identity(action, &binding.pointer) {
            return Err(format!(
                "the binding's pointer `{}` would change which object is written",
                binding.pointer
            ));
        }
    }

    // A trial with any value shows whether each pointer has a place in the body.
    if let Operation::Write { verb, .. } = &action.operation
        && !action.bindings.is_empty()
    {
        bound(verb, &action.bindings, |_| Ok(0.into()))?;
    }
    Ok(())
}

fn changes_identity(action: &Action, pointer: &str) -> bool {
    match action.operation {
        // Anything but /N/value would change an operation that has already been checked.
        Operation::Write {
            verb: Verb::JsonPatch(_),
            ..
        } => pointer.split('/').nth(2) != Some("value"),
        _ => IDENTITY.contains(&pointer),
    }
}

/// Puts `first` before `actions`, whose bindings go on naming the same actions.
pub(super) fn prepend(actions: &mut Vec<Action>, first: Action) {
    for binding in actions.iter_mut().flat_map(|action| &mut action.bindings) {
        binding.action += 1;
    }
    actions.insert(0, first);
}

/// Replaces each action with those that `replace` gives for it. A binding to it then names the last of them.
pub(super) fn rewrite(
    actions: Vec<Action>,
    mut replace: impl FnMut(Action) -> Result<Vec<Action>, String>,
) -> Result<Vec<Action>, String> {
    let mut rewritten: Vec<Action> = Vec::new();
    let mut new_indexes: Vec<Option<usize>> = Vec::new();
    for mut action in actions {
        for binding in &mut action.bindings {
            let old = binding.action;
            binding.action = new_indexes[old]
                .ok_or_else(|| format!("action {old} needs no write, so it has no result"))?;
        }
        let target = action.target.clone();
        let steps = replace(action)?;
        let is_kept = steps.last().is_some_and(|last| last.target == target);
        rewritten.extend(steps);
        new_indexes.push(is_kept.then(|| rewritten.len() - 1));
    }
    Ok(rewritten)
}

/// `verb` with each binding's value in its place.
pub(crate) fn bound(
    verb: &Verb,
    bindings: &[Binding],
    mut resolve: impl FnMut(&Binding) -> Result<Value, String>,
) -> Result<Verb, String> {
    let mut verb = verb.clone();
    for binding in bindings {
        let value = resolve(binding)?;
        let Some(slot) = slot(&mut verb, &binding.pointer) else {
            return Err(format!(
                "the binding's pointer `{}` names no place in the body",
                binding.pointer
            ));
        };
        *slot = value;
    }
    Ok(verb)
}

/// The place at `pointer` in the body. A missing key is added, but not a missing parent or item.
fn slot<'a>(verb: &'a mut Verb, pointer: &str) -> Option<&'a mut Value> {
    let (parent, last) = pointer.rsplit_once('/')?;
    match verb.body_mut()?.pointer_mut(parent)? {
        Value::Object(map) => {
            // As lenient as `pointer_mut`. jsonptr refuses a bare `~`, which modules may send.
            let name = last.replace("~1", "/").replace("~0", "~");
            Some(map.entry(name).or_insert(Value::Null))
        }
        Value::Array(items) => {
            let index: usize = last.parse().ok()?;
            items.get_mut(index)
        }
        _ => None,
    }
}
