//! Bindings: results of earlier actions, put into a later one's body.

use serde_json::Value;
use trimtab_model::Verb;
use trimtab_model::schema::Catalog;

use crate::{Action, Binding, Operation, Source};

/// Checks the bindings of one action of a plan.
pub(super) fn check(actions: &[Action], index: usize, catalog: &Catalog) -> Result<(), String> {
    let has_body = |action: &Action| matches!(&action.operation, Operation::Write { verb, .. } if verb.body().is_some());
    let action = &actions[index];
    for Binding {
        action: from,
        source,
        pointer,
    } in &action.bindings
    {
        let Some(earlier) = actions[..index].get(*from) else {
            return Err(format!(
                "it is bound to action {from}, which is not an earlier action"
            ));
        };
        if !has_body(earlier) || !has_body(action) {
            return Err("a binding joins two actions that create, apply or patch".into());
        }
        let kind = &earlier.target.kind;
        if *source == Source::Generation && !catalog.get(kind).has_generation(kind) {
            return Err(format!(
                "it is bound to the generation of a {}, which has none",
                kind.name
            ));
        }
        if is_identity(action, pointer) {
            return Err(format!(
                "the binding's pointer `{pointer}` would change which object is written"
            ));
        }
    }
    match &action.operation {
        Operation::Write { verb, .. } if !action.bindings.is_empty() => {
            bound(verb, &action.bindings, |_| Ok(0.into())).map(drop)
        }
        _ => Ok(()),
    }
}

fn is_identity(action: &Action, pointer: &str) -> bool {
    if let Operation::Write {
        verb: Verb::JsonPatch(_),
        ..
    } = action.operation
    {
        return pointer.split('/').nth(2) != Some("value");
    }
    let fixed = [
        "/metadata",
        "/metadata/name",
        "/metadata/namespace",
        "/metadata/uid",
        "/metadata/resourceVersion",
    ];
    matches!(pointer, "/apiVersion" | "/kind") || fixed.contains(&pointer)
}

/// `verb` with each binding's value in its place.
pub(crate) fn bound(
    verb: &Verb,
    bindings: &[Binding],
    mut resolve: impl FnMut(&Binding) -> Result<Value, String>,
) -> Result<Verb, String> {
    let mut verb = verb.clone();
    for binding in bindings {
        let slot = verb
            .body_mut()
            .and_then(|body| slot(body, &binding.pointer));
        *slot.ok_or_else(|| {
            format!(
                "the binding's pointer `{}` names no place in the body",
                binding.pointer
            )
        })? = resolve(binding)?;
    }
    Ok(verb)
}

fn slot<'a>(body: &'a mut Value, pointer: &str) -> Option<&'a mut Value> {
    let (parent, last) = pointer.rsplit_once('/')?;
    match body.pointer_mut(parent)? {
        Value::Object(map) => Some(
            map.entry(last.replace("~1", "/").replace("~0", "~"))
                .or_insert(Value::Null),
        ),
        Value::Array(items) => items.get_mut(last.parse::<usize>().ok()?),
        _ => None,
    }
}
