//! Says whether a module reconciles an object, and if not, why.

use serde_json::json;
use trimtab_api::Note;
use trimtab_engine::{Engine, Manifest, PAUSED};
use trimtab_model::Object;

use crate::module_state::ModuleState;

pub fn note(module: &ModuleState, object: &Object, engine: &Engine) -> Note {
    if let Some(running) = &module.in_engine {
        let canary = engine.canary_for(running.stable_name(), object);
        let decider = canary.map_or(running.stable_name(), |canary| &canary.name);
        return match running.standing(object) {
            Some(_) if *decider != running.name => Note::Skips(format!("leaves it to {decider}")),
            Some(_) if running.is_paused_for(object) => {
                Note::Skips(format!("leaves it alone, since it is paused by {PAUSED}"))
            }
            Some(_) => Note::Reconciles,
            None => Note::Skips(why_not_selected(&running.manifest, object)),
        };
    }
    if module.is_suspended() {
        return Note::Skips("is suspended".into());
    }
    if let Some(cause) = &module.stopped {
        return Note::Skips(format!("has stopped, since {cause}"));
    }
    match module.failure() {
        Some(failure) => Note::Skips(format!("does not run: {}", failure.message)),
        None => Note::Skips("does not run".into()),
    }
}

fn why_not_selected(manifest: &Manifest, object: &Object) -> String {
    let key = object.key();
    let scopes = || manifest.reconciles.iter().map(|access| &access.scope);
    let Some(scope) = scopes().find(|scope| scope.kind.is(key.kind.group(), &key.kind.name)) else {
        let kinds: Vec<_> = scopes().map(|scope| &*scope.kind.name).collect();
        return format!("reconciles {}, not {}", kinds.join(", "), key.kind.name);
    };

    if !scope.kind.cluster.is_empty() {
        return format!("reconciles that kind in the cluster {}", scope.kind.cluster);
    }
    if let Some(namespaces) = &scope.namespaces
        && !key.namespace.is_empty()
        && !namespaces.contains(&key.namespace)
    {
        return format!("is kept to the namespaces {}", json!(namespaces));
    }
    if let Some(names) = &scope.names
        && !names.contains(&key.name)
    {
        return format!("reconciles only the names {}", json!(names));
    }
    if object.is_deleting() {
        return "leaves it alone, since it is being deleted".into();
    }
    format!("selects {}, which its labels do not match", scope.selector)
}
