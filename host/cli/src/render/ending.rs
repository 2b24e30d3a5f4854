//! What is left wrong when a command ends.

use trimtab_engine::Engine;
use trimtab_model::{Parts, text};

use trimtab_conventions::conditions;

/// How many objects with a failing condition or a violation are named.
const SHOWN: usize = 20;

/// Logs all that is left wrong, and says whether a decision or a write is still failing.
///
/// A failing condition or a violation is only a warning: a module that reports a problem has done its work.
pub fn log(engine: &Engine) -> bool {
    warn_of_missing(engine);
    warn_of_conditions(engine);
    warn_of_violations(engine);
    for failing in engine.failing_objects() {
        tracing::error!(
            "{}: {}: {}",
            failing.module,
            failing.object,
            failing.message
        );
    }
    engine.failing_objects().next().is_some()
}

/// Warns of each object that a module is to reconcile by name and that does not exist, and of each
/// canary that has no objects.
pub fn warn_of_missing(engine: &Engine) {
    for module in engine.modules() {
        if let Some(cause) = engine.why_stopped(&module.name) {
            tracing::warn!("{}: the canary has stopped: {cause}", module.name);
        } else if module.canary().is_some()
            && let Err(cause) = engine.stable_of(module)
        {
            tracing::warn!("{}: the canary takes no object: {cause}", module.name);
        }
        let mut warnings = module.manifest.unknown_fields(engine.catalog());
        warnings.extend(engine.missing(module));
        for warning in warnings {
            tracing::warn!("{}: {warning}", module.name);
        }
    }
}

fn warn_of_conditions(engine: &Engine) {
    let parts = Parts::of(["status.conditions"]);
    let mut count = 0;
    for object in engine.cached().iter() {
        if engine
            .modules()
            .all(|module| module.manifest.standing(object).is_none())
        {
            continue;
        }
        let value = conditions::with_annotated_statuses(object.parts(&parts));
        let failing = conditions::of(&value).filter(|condition| conditions::is_failing(condition));
        let failing = Vec::from_iter(failing.map(conditions::describe));
        if failing.is_empty() {
            continue;
        }
        count += 1;
        if count <= SHOWN {
            let said = text::shorten(failing.join("; "), 2000);
            tracing::warn!("{} ends with a failing condition: {said}", object.key());
        }
    }
    if count > SHOWN {
        tracing::warn!("in all, {count} objects end with a failing condition");
    }
}

fn warn_of_violations(engine: &Engine) {
    for violator in engine.violators().take(SHOWN) {
        for violation in violator.violations {
            tracing::warn!(
                "{}: {} violates {violation}",
                violator.module,
                violator.object
            );
        }
    }
    let count = engine.violators().count();
    if count > SHOWN {
        tracing::warn!("in all, {count} objects end with a violation");
    }
}
